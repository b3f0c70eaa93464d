"""What a server's log says of scheduling, in readable form."""

import re
from collections.abc import Iterator, Sequence

from allocheck.nomad.driver.incidents import crash_in, entries
from allocheck.nomad.driver.names import Names
from allocheck.nomad.driver.rest import MARKER_PREFIX
from allocheck.nomad.wire import Json

# Workers hold the schedulers. The plan applier logs as plain `nomad`, and `nomad.client` is the
# endpoint that makes evaluations of what nodes report.
_SCHEDULING = re.compile(
    r"worker.*|nomad|nomad\.(plan|drain|deployment|blocked_evals|client|job|alloc|fsm).*"
)
_ROUTINE = ("ack evaluation", "updated evaluation", "node registration without introduction")
_UNSAID = ("worker_id", "namespace", "eval_id", "job_id", "stack_trace")
_EVALUATION = re.compile(r'<Eval "([^"]+)".*>')
_ZERO_COUNT = re.compile(r" ?\([a-z ]+ 0\)")
_ADVICE = re.compile(r", refer to http.*")
_NEVER = "0001-01-01"


def without_noise(log: Sequence[str]) -> list[str]:
    """Without what allocheck's own polling causes at debug level, which is nine lines in ten.
    A line that is no whole entry stays: it may hold Go's last words."""
    return [line for line in log if not any(map(_is_noise, entries([line])))]


def _is_noise(entry: Json) -> bool:
    of_marker = f'JobID: "{MARKER_PREFIX}' in str(entry.get("eval")) or (
        entry.get("namespace") == "default" and str(entry.get("job_id")).startswith(MARKER_PREFIX)
    )
    return entry.get("@level") == "debug" and (entry.get("@module") == "http" or of_marker)


def scheduler_lines(log: Sequence[str], names: Names) -> Iterator[str]:
    for entry in entries(log):
        module, message = str(entry.get("@module")), str(entry.get("@message"))
        if _SCHEDULING.fullmatch(module) and not message.startswith(_ROUTINE):
            source = module.removeprefix("nomad.").removeprefix("worker.")
            level = f" {entry['@level']}" if entry.get("@level") in ("warn", "error") else ""
            fields = ", ".join(_fields(entry, names))
            said = f"{_ADVICE.sub('', message)}{f': {fields}' * bool(fields)}"
            line = f"[{source}{level}] {_subject(entry, names)}{said}"
            yield names.within(" ".join(line.split()))
    if crash := crash_in(log):
        yield names.within(f"[server] {crash.detail}")


def _subject(entry: Json, names: Names) -> str:
    parts = [names.evaluation(str(entry["eval_id"]))] if entry.get("eval_id") else []
    if entry.get("job_id"):
        parts.append(names.job(str(entry.get("namespace", "")), str(entry["job_id"])))
    return f"{' of '.join(parts)}: " if parts else ""


def _fields(entry: Json, names: Names) -> Iterator[str]:
    """The reconciler counts a dozen kinds of change a group, so zeros are left out."""
    for key, value in entry.items():
        if key.startswith("@") or key in _UNSAID or value in (0, "", None) or _NEVER in str(value):
            continue
        text = _EVALUATION.sub(lambda it: names.evaluation(it[1]), str(value))
        if key.endswith("eval_id"):
            text = names.evaluation(text)
        if key == "results":  # before 1.11, a paragraph
            parts = (_ZERO_COUNT.sub("", it).strip() for it in text.splitlines())
            yield "; ".join(it for it in parts if not it.endswith(":")) or "no change"
        else:
            yield f"{key.removesuffix('_id')}={text}"
