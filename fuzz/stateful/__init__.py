"""The Hypothesis engine.

- `machine`: the state machine, with a rule for each kind of event.
- `strategies`: the generator's functions, as the strategies of those rules.
- `pasting`: how a drawn event is printed.
- `search`: the machine as one engine of a campaign, or of `allocheck.check`.
"""
