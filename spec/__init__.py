"""How Nomad's scheduler decides, as a program that is short enough to read.

You tell Nomad what should run (a **job**), and it has machines to run it on (**nodes**). Each
running copy of one of a job's groups is an **allocation**. Whenever something happens, the
scheduler **evaluates** the jobs that it may concern. An evaluation compares what should run with
what does, and makes a **plan** of stops and placements. The plan is committed, and when no job
awaits evaluation the cluster is **at rest**.

In the examples, `node` and `job` are the events that add a node and run a job, and `play` gives the
cluster at rest after some events. Unless told otherwise, a node has 4 cores of 1000 MHz and 1000
MB, and a job is a service with one group `app`, whose one allocation takes 100 MHz and 100 MB.
`listing` shows the allocations, oldest first: name and node, what the scheduler desires of each,
and what its node last said of it. Here a node goes down, and its allocation is replaced on the
other:

>>> from allocheck.spec.reference.examples import ev, job, listing, node, play
>>> cluster = play(node("n1"), node("n2"), job("web"), ev.NodeDown("n1"))
>>> print(listing(cluster))
web.app[0]@n1 stop lost
web.app[0]@n2 run pending

Read in this order. Each folder's `__init__.py` gives the order of its files, and each file starts
with what its concept is for and an example. The examples run as tests.

1. `model/`: nodes, jobs, allocations, deployments, the cluster, and the events that change it.
2. `allocation/`: which nodes suit a group, what fits, which node is best, and what should run.
3. `rescheduling/`: what follows when an allocation fails, or a node falls silent or is drained.
4. `preemption/`: evicting work of lower priority to make room.
5. `rollouts/`: how a new version of a job replaces the old.
6. `history/`: earlier versions, the children of periodic jobs, and garbage collection.
7. `intake.py`: what an event changes by itself, and which jobs it gets evaluated.
8. `reference/`: the scheduler that joins all of these.

The text at the top of each file tells the whole story, so read those first and the code afterwards.
The reconciler in chapter 2 has cases for chapters 3 and 5: its code is easiest after them.

All of it is frozen data, pure functions and integers, with no I/O. It states what Nomad promises,
and leaves out Nomad's faults. Where Nomad chooses at random, any choice is right: see
`model/choices.py`. Consul, Vault, several regions and Enterprise features are left out.

The rest of allocheck plays the same events on other schedulers, and judges what they do. A few
fields and functions here are only for that. They say "for the checks", and you can pass over them.
"""
