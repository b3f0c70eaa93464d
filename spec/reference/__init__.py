"""The reference scheduler: the chapters, joined into a whole.

It takes an event in, and then repeats two moves until no job awaits evaluation. `propose` evaluates
one job against a snapshot of the cluster and gives a plan. `commit` applies the plan. Nomad keeps
the two apart so that several workers can plan at once, while one applier has the last word.

1. `scheduler.py`: the loop.
2. `intake.py`: queueing the jobs that an event concerns.
3. `plan.py`: what a plan is.
4. `propose.py`: one evaluation. It calls on the next three.
5. `ordering.py`: the order in which slots are tried, and what a failure ends.
6. `placement.py`: finding a node for one slot.
7. `deploy.py`: beginning a deployment.
8. `commit.py`: the plan applier.
9. `watchers.py`: what happens between evaluations.

`examples.py` has the shorthand that the examples use.
"""
