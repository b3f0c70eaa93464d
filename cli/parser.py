"""Every command and flag. Settings that a file may give have no default here: see settings.py."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from allocheck.errors import InputError

_EXIT_STATUS = "Exit status: 0 nothing found, 1 findings, 2 could not run or could not decide."
_BINARY = "VERSION|PATH"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")

    def add(self, name: str, metavar: str, text: str | None = None, **more: Any) -> None:
        self.add_argument(name, metavar=metavar, help=text, **more)

    def add_repeatable(self, flag: str, metavar: str, text: str) -> None:
        self.add(flag, metavar, text, action="append")

    def add_switch(self, flag: str, text: str) -> None:
        self.add_argument(flag, action="store_true", help=text)


class _Version(argparse.Action):
    """argparse's own action needs the version beforehand, and looking it up is slow."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"allocheck {version('allocheck')}")
        parser.exit()


class _Joined(argparse.Action):
    """A flag that is given again adds to its list, as a comma does."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        earlier = getattr(namespace, self.dest)
        setattr(namespace, self.dest, f"{earlier},{values}" if earlier else values)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="allocheck",
        description="Find the shortest sequence of events on which a scheduler breaks a promise.",
        epilog=_EXIT_STATUS,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> _Parser:
        # An abbreviation that works today would break when a later flag shares its prefix.
        added = commands.add_parser(
            name, help=summary, description=summary, epilog=_EXIT_STATUS, allow_abbrev=False
        )
        added.add_switch("--json", "print one JSON object")
        return added

    fuzz = command("fuzz", "search for violations, then shrink and confirm them")
    _add_target(fuzz)
    fuzz.add(
        "--engine", "NAME", "random, hypothesis, atheris, guided or vetted (default: all that suit)"
    )
    fuzz.add("--time", "TIME", "how long to search, such as 90s, 5m or 1h30m (default 60s)")
    fuzz.add("--steps", "N", "end the search once at least N steps are judged")
    fuzz.add("--seed", "N", "fixes the scenarios (default: a new one)")
    fuzz.add("--workers", "N", "default: one a core; eight for Nomad")
    fuzz.add("--features", "NAME,...", "concentrate on these features", action=_Joined)
    fuzz.add("--around", "SCENARIO", "explore near a file, a finding or a catalogued fault")
    fuzz.add("--changed", "DIFF", "favour scenarios that reach these lines; needs coverage")
    fuzz.add("--max-findings", "N", "stop after this many findings that fail the run")
    text = "the packages whose coverage guides Atheris (default: those behind --target)"
    fuzz.add("--instrument", "PACKAGE,...", text, action=_Joined)
    fuzz.add("--dask", "ADDRESS", "run on this Dask cluster's workers")
    fuzz.add("--job", "FILE", "fuzz your own job files", nargs="+", action="extend")
    fuzz.add("--snapshot", "FILE", "with --job: take nodes from this cluster")
    _add_job_options(fuzz)
    _add_against(fuzz)
    _add_results(fuzz)

    replay = command("replay", "play one scenario, and judge it")
    replay.add("scenario", "SCENARIO", "a file, a finding's ID, or a catalogued fault's name")
    _add_target(replay, several=True)
    replay.add("--runs", "N", "default: enough to trust a clean result")
    _add_results(replay)

    shrink = command("shrink", "finish or redo the shrinking and confirming of one scenario")
    shrink.add("scenario", "SCENARIO", "a finding's ID, or a file")
    _add_target(shrink)
    shrink.add("--limit", "TIME", "the most time for each breach (default 15m)")
    _add_results(shrink)

    explore = command("explore", "visit every reachable state within bounds")
    _add_python_target(explore)
    explore.add("--profile", "NAME,...", "default: all but `deep`")
    explore.add("--nodes", "N", "instead of the profile's own bound")
    explore.add("--jobs", "N", "use only the profile's first N jobs")
    explore.add("--depth", "N", "how many events, after the nodes join")
    explore.add("--graph", "FILE", "write a small state graph for Graphviz")
    _add_limits(explore, "profile (default: none)")
    _add_results(explore)

    prove = command("prove", "check the contracts with CrossHair")
    _add_fault(prove)
    prove.add("--only", "TEXT", "only contracts whose name holds this")
    _add_limits(prove, "contract (default 120s)")
    _add_results(prove)

    faults = command("faults", "measure which engine catches which planted fault, and how fast")
    _add_fault(faults)
    faults.add_switch("--list", "only name and describe them")
    faults.add("--seed", "N", "default 0")
    _add_limits(faults, "engine on each fault (default 5s, and 2m for a second try)")

    regress = command("regress", "replay the catalogue of known faults on a Nomad release")
    regress.add("--nomad", _BINARY, "the release, or your own build")
    regress.add("--only", "TEXT,...", "only faults whose name or rule holds this")
    regress.add("--workers", "N", "default: three a core")
    _add_against(regress)
    _add_results(regress)

    report = command("report", "write the HTML, JUnit and Markdown reports of an output folder")
    report.add("folder", "DIR", "default: as --out", nargs="?")
    _add_out(report)

    accept = command("accept", "add stored findings to a baseline")
    accept.add("findings", "FINDING_ID", nargs="+")
    accept.add("--reason", "TEXT", "why it is known", required=True)
    accept.add_repeatable("--baseline", "FILE", "default: allocheck-baseline.toml")
    _add_out(accept)

    merge = command("merge", "join output folders into --out, without duplicates")
    merge.add("folders", "DIR", nargs="+")
    _add_out(merge)

    command("rules", "print the rules and their witnesses")
    _add_operators_commands(command)
    return parser


def _add_operators_commands(command: Callable[[str, str], _Parser]) -> None:
    audit = command("audit", "check your own cluster as it stands")
    audit.add_repeatable("--baseline", "FILE", "findings that do not fail the run")

    explain = command("explain", "say for every node why a job fits there or not")
    explain.add("subject", "JOB_FILE|JOB_ID")
    explain.add_switch("--all", "list every node, however many")

    what_if = command("what-if", "see what a failure or a change would move, evict or strand")
    nodes = "a node's name or ID, datacenter=NAME or meta.KEY=VALUE"
    what_if.add_repeatable("--lose", "NODES", nodes)
    what_if.add_repeatable("--drain", "NODES", "the same")
    what_if.add_repeatable("--add", "NODE[=COUNT]", "add copies of a node")
    what_if.add_repeatable("--run", "JOB_FILE", "run or update a job")
    what_if.add_repeatable("--scale", "JOB.GROUP=COUNT", "set a count")
    what_if.add("--each", "node|datacenter|meta.KEY", "lose each in turn")

    what_if.add_switch("--strict", "exit 1 if work can be stranded, and 2 if it cannot tell")
    for each in (audit, explain, what_if):
        each.add("--html", "FILE", "also write a page that draws the nodes")

    capture = command("capture", "save a cluster's scheduling state, with no secret in it")
    capture.add("file", "FILE")
    capture.add_switch("--force", "replace the file if it exists")

    for each in (explain, what_if):
        _add_job_options(each)
        each.add("--runs", "N", "how many ways of choosing nodes to try")
        each.add("--seed", "N", "default 0")
    for each in (audit, explain, what_if, capture):
        either = each.add_mutually_exclusive_group().add_argument
        either("--address", metavar="URL", help="a cluster, sent only GETs (default: NOMAD_ADDR)")
        either("--snapshot", metavar="FILE", help="a snapshot's archive or state, or a capture")
        text = "the release that wrote the snapshot; it also reads HCL and archives"
        each.add("--nomad", _BINARY, text)


def _add_job_options(parser: _Parser) -> None:
    parser.add_repeatable("--var", "NAME=VALUE", "an HCL variable")
    parser.add_repeatable("--var-file", "FILE", "a file of them")
    parser.add("--preemption", "TYPE,...|none", "which types of job may preempt")


def _add_against(parser: _Parser) -> None:
    parser.add("--against", _BINARY, "fail only on what this other Nomad lacks")


def _add_results(parser: _Parser) -> None:
    text = "findings that do not fail the run; may be given again"
    parser.add_repeatable("--baseline", "FILE|catalogue", text)
    _add_out(parser)


def _add_target(parser: _Parser, *, several: bool = False) -> None:
    text = (
        "judge a real Nomad server, which allocheck starts on loopback; a version is "
        "installed from conda-forge (default: judge the implementation against the spec)"
    )
    parser.add("--nomad", _BINARY + ",..." * several, text, action=_Joined if several else "store")
    _add_python_target(parser)


def _add_python_target(parser: _Parser) -> None:
    parser.add("--target", "MODULE:FACTORY", "judge your own scheduler")
    _add_fault(parser)
    text = "judge only by these rules, families or sets (safety, liveness, nomad)"
    parser.add("--rules", "RULE,...", text, action=_Joined)
    parser.add("--skip-rules", "RULE,...", "judge by all but these", action=_Joined)
    text = "judge by your own functions too"
    parser.add("--invariants", "MODULE[:FUNCTION],...", text, action=_Joined)


def _add_fault(parser: _Parser) -> None:
    parser.add("--fault", "NAME,...", "plant faults in the implementation")


def _add_limits(parser: _Parser, each: str) -> None:
    parser.add("--limit", "TIME", f"the most time for each {each}")
    parser.add("--workers", "N", "default: one a core")


def _add_out(parser: _Parser) -> None:
    parser.add("--out", "DIR", "where findings are kept (default .allocheck)")
