"""Numbers that the spec shares with the optimised scheduler in impl/, and with the checks."""

from typing import Final

# A victim is at least this many priorities below the job that evicts it.
PRIORITY_GAP: Final = 10

# Under an unlimited policy a replacement inherits only this many of the earlier attempts.
ATTEMPTS_REMEMBERED: Final = 5

# Timers here are exact. For the checks, how early a real server's may ring. Nomad reschedules what
# is due within 1 s and batches follow-ups in windows of 5 s, and times here are rounded to seconds.
TIMER_EARLY_S: Final = 7
# How late. Nomad delays none on purpose: this is rounding, and the watchers' batches of 1 s.
TIMER_LATE_S: Final = 3

# One event can cause a chain of evaluations. The longest is of evictions, each of a lower priority
# than the last. So a scheduler that evaluates a job more often than this will never come to rest.
MOST_EVALUATIONS_A_JOB: Final = 100

EARLIER_VERSIONS_KEPT: Final = 5  # of a job, beside its present one
STALE_INDEX: Final = "the job has changed since the index that the write enforces"
LEAST_KILL_TIMEOUT_S: Final = 5  # what the scheduler allows a lost allocation's tasks, at least

# Scores are fixed point, so that two programs can agree to the last digit.
SCORE_ONE: Final = 1_000_000
SHARE_STEPS: Final = 1024
# TEN_TO_THE[i] is 10 ** (i / SHARE_STEPS), in units of SCORE_ONE.
TEN_TO_THE: Final = tuple(
    round(SCORE_ONE * 10 ** (step / SHARE_STEPS)) for step in range(SHARE_STEPS + 1)
)
