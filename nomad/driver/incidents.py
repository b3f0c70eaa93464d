"""Reading crashes, panics and refused plans out of a server's log."""

import json
import re
from collections.abc import Iterator, Sequence

from allocheck.nomad.records.evaluations import Evaluation
from allocheck.nomad.wire import Json
from allocheck.spec.model import Incident

_FRAME = re.compile(r"^github\.com/hashicorp/nomad/\S*?([\w.()*]+)\([^()]*\)$", re.MULTILINE)
# Nomad writes an entry and its newline apart, and Go's last words can land between the two.
_LAST_WORDS = re.compile(r"(?:^|\})((?:panic|fatal error):.*)")
# From 2.0.0 (pull request 27739), the plan for a job that was purged meanwhile is refused, in
# either of these words, and the evaluation runs again. That is the mend of a crash. If it is
# refused every time, `evaluation.finishes` says so.
_JOB_IS_GONE = re.compile(r'job "[^"]*" in namespace "[^"]*" not found|plan without job info')
_REFUSALS = {
    "port": "ports",
    "cores": "cores",
    "device": "devices",
    "node is": "node-state",
    "cpu": "capacity",
    "memory": "capacity",
    "disk": "capacity",
}


def crash_in(log: Sequence[str]) -> Incident | None:
    """A server that ends without a Go panic was ended by the machine, which is no finding."""
    for number, line in enumerate(log):
        if (words := _LAST_WORDS.search(line)) and "out of memory" not in line:
            where = _culprit("\n".join(log[number:]))
            return Incident("crash", where, f"it exited in {where}: {words[1]}")
    return None


def panic_in(log: Sequence[str], *, alone: bool = True) -> Incident | None:
    """A scheduler that is not alone may meet an error through no fault, but not twice."""
    errors: set[str] = set()
    for entry in entries(log):
        message, error = entry.get("@message", ""), str(entry.get("error", ""))
        if "panicked" in message:
            # What precedes the panic's own frame is the code that recovered from it.
            where = _culprit(str(entry.get("stack_trace", "")).rpartition("\npanic(")[2])
            return Incident("panic", where, f"an evaluation panicked in {where}: {error}")
        is_harmless = "context canceled" in error or _JOB_IS_GONE.search(error)
        if message == "error invoking scheduler" and not is_harmless:
            if alone or error in errors:
                return Incident("panic", _gist(error), f"an evaluation failed: {error}")
            errors.add(error)
    return None


def out_of_attempts(evaluation: Evaluation, log: Sequence[str]) -> Incident:
    reasons = [
        str(entry.get("reason", ""))
        for entry in entries(log)
        if "plan for node rejected" in entry.get("@message", "")
        and entry.get("eval_id") == evaluation.id
    ]
    # Allocation IDs would make one cause read differently on every run.
    reason = re.sub(r" for alloc [0-9a-f-]{36}", "", reasons[-1]) if reasons else "none logged"
    where = next((word for text, word in _REFUSALS.items() if text in reason), "other")
    detail = f"{evaluation.job_id}: {evaluation.status_description}; last refusal: {reason}"
    return Incident("plan-attempts", where, detail)


def _gist(error: str) -> str:
    """Its last few plain words: no ID or name."""
    words = re.sub(r'"[^"]*"|\S*[0-9]\S*', "", error).lower()
    return "-".join(re.findall("[a-z]+", words)[-3:])


def entries(log: Sequence[str]) -> Iterator[Json]:
    for line in log:
        try:
            entry = json.loads(line)
        except ValueError:
            continue
        if isinstance(entry, dict):
            yield entry


def _culprit(stack: str) -> str:
    """The innermost function of Nomad's own, without its package, which releases rename."""
    match = _FRAME.search(stack)
    return re.sub(r"[()*]", "", match[1]).partition(".")[2] if match else "unknown"
