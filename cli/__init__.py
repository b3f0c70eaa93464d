"""The command line.

`main` parses the flags (`parser`), fills them in from the settings file (`settings`), and calls
`run(arguments, output)` in the module that is named after the command. The other modules hold what
commands share:

- `output`: text for people, and the one object of `--json`.
- `targets`, `subjects`, `inputs`, `user_jobs`: from flags to a target, a scenario, or a cluster and
  its job files.
- `findings`: the start and the end of a run that stores findings.
- `progress`: storing and announcing what a campaign finds while it runs.
- `aim`: what `fuzz` concentrates on.
- `against`: comparing two Nomad binaries.
- `interrupts`: Ctrl-C and SIGTERM.
"""
