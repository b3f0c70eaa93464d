"""Every command and flag. Settings that a file may give have no default here: see settings.py."""

import argparse
from collections.abc import Callable
from typing import NoReturn

from allocheck.errors import InputError

_EXIT_STATUS = "Exit status: 0 nothing found, 1 findings, 2 could not run or could not decide."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"allocheck {version('allocheck')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="allocheck",
        description="Find the shortest sequence of events on which a scheduler breaks a promise.",
        epilog=_EXIT_STATUS,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        # An abbreviation that works today would break when a later flag shares its prefix.
        added = commands.add_parser(
            name, help=summary, description=summary, epilog=_EXIT_STATUS, allow_abbrev=False
        )
        added.add_argument("--json", action="store_true", help="print one JSON object")
        return added

    fuzz = command("fuzz", "search for violations, then shrink and confirm them")
    _add_target(fuzz)
    fuzz.add_argument(
        "--engine", metavar="NAME", help="random, hypothesis or atheris (default: all that suit)"
    )
    fuzz.add_argument("--time", help="how long to search, such as 90s, 5m or 1h30m (default 60s)")
    fuzz.add_argument(
        "--steps", metavar="N", help="end the search once at least N steps are judged"
    )
    fuzz.add_argument("--seed", metavar="N", help="fixes the scenarios (default: a new one)")
    fuzz.add_argument("--workers", metavar="N", help="default: one a core; six for Nomad")
    fuzz.add_argument("--dask", metavar="ADDRESS", help="run on this Dask cluster's workers")
    fuzz.add_argument(
        "--job", metavar="FILE", nargs="+", action="extend", help="fuzz your own job files"
    )
    fuzz.add_argument("--snapshot", metavar="FILE", help="with --job: take nodes from this cluster")
    _add_job_options(fuzz)
    _add_against(fuzz)
    _add_results(fuzz)

    replay = command("replay", "play one scenario, and judge it")
    replay.add_argument(
        "scenario", metavar="SCENARIO", help="a file, a finding's ID, or a catalogued fault's name"
    )
    _add_target(replay, several=True)
    replay.add_argument("--runs", metavar="N", help="default: enough to trust a clean result")
    _add_results(replay)

    shrink = command("shrink", "finish or redo the shrinking and confirming of one scenario")
    shrink.add_argument("scenario", metavar="SCENARIO", help="a finding's ID, or a file")
    _add_target(shrink)
    shrink.add_argument(
        "--limit", metavar="TIME", help="the most time for each breach (default 15m)"
    )
    _add_results(shrink)

    explore = command("explore", "visit every reachable state within bounds")
    _add_fault(explore)
    explore.add_argument("--profile", metavar="NAME,...", help="default: all but `deep`")
    explore.add_argument("--nodes", metavar="N", help="instead of the profile's own bound")
    explore.add_argument("--jobs", metavar="N", help="use only the profile's first N jobs")
    explore.add_argument("--depth", metavar="N", help="how many events, after the nodes join")
    explore.add_argument("--graph", metavar="FILE", help="write a small state graph for Graphviz")
    _add_limits(explore, "profile (default: none)")
    _add_results(explore)

    prove = command("prove", "check the contracts with CrossHair")
    _add_fault(prove)
    prove.add_argument("--only", metavar="TEXT", help="only contracts whose name holds this")
    _add_limits(prove, "contract (default 120s)")
    _add_results(prove)

    faults = command("faults", "measure which engine catches which planted fault, and how fast")
    _add_fault(faults)
    faults.add_argument("--list", action="store_true", help="only name and describe them")
    faults.add_argument("--seed", metavar="N", help="default 0")
    _add_limits(faults, "engine on each fault (default 5s, and 2m for a second try)")

    regress = command("regress", "replay the catalogue of known faults on a Nomad release")
    regress.add_argument("--nomad", metavar="VERSION|PATH", help="the release, or your own build")
    regress.add_argument(
        "--only", metavar="TEXT,...", help="only faults whose name or rule holds this"
    )
    regress.add_argument("--workers", metavar="N", help="default: three a core")

    _add_against(regress)
    _add_results(regress)

    report = command("report", "write the HTML, JUnit and Markdown reports of an output folder")
    report.add_argument("folder", metavar="DIR", nargs="?", help="default: as --out")
    _add_out(report)

    accept = command("accept", "add stored findings to a baseline")
    accept.add_argument("findings", metavar="FINDING_ID", nargs="+")
    accept.add_argument("--reason", metavar="TEXT", required=True, help="why it is known")
    accept.add_argument(
        "--baseline", metavar="FILE", action="append", help="default: allocheck-baseline.toml"
    )
    _add_out(accept)

    merge = command("merge", "join output folders into --out, without duplicates")
    merge.add_argument("folders", metavar="DIR", nargs="+")
    _add_out(merge)

    command("rules", "print the rules and their witnesses")
    _add_operators_commands(command)
    return parser


def _add_operators_commands(command: Callable[[str, str], argparse.ArgumentParser]) -> None:
    audit = command("audit", "check your own cluster as it stands")
    audit.add_argument(
        "--baseline", metavar="FILE", action="append", help="findings that do not fail the run"
    )

    explain = command("explain", "say for every node why a job fits there or not")
    explain.add_argument("subject", metavar="JOB_FILE|JOB_ID")
    explain.add_argument("--all", action="store_true", help="list every node, however many")

    what_if = command("what-if", "see what a failure or a change would move, evict or strand")
    nodes = "a node's name or ID, datacenter=NAME or meta.KEY=VALUE"
    for flag, metavar, text in (
        ("--lose", "NODES", nodes),
        ("--drain", "NODES", "the same"),
        ("--add", "NODE[=COUNT]", "add copies of a node"),
        ("--run", "JOB_FILE", "run or update a job"),
        ("--scale", "JOB.GROUP=COUNT", "set a count"),
    ):
        what_if.add_argument(flag, metavar=metavar, action="append", help=text)
    what_if.add_argument("--each", metavar="node|datacenter|meta.KEY", help="lose each in turn")

    capture = command("capture", "save a cluster's scheduling state, with no secret in it")
    capture.add_argument("file", metavar="FILE")
    capture.add_argument("--force", action="store_true", help="replace the file if it exists")

    for each in (explain, what_if):
        _add_job_options(each)
        each.add_argument("--runs", metavar="N", help="how many ways of choosing nodes to try")
        each.add_argument("--seed", metavar="N", help="default 0")
    for each in (audit, explain, what_if, capture):
        source = each.add_mutually_exclusive_group()
        source.add_argument(
            "--address", metavar="URL", help="a cluster, sent only GETs (default: NOMAD_ADDR)"
        )
        source.add_argument(
            "--snapshot", metavar="FILE", help="a snapshot's archive or state, or a capture"
        )
        each.add_argument(
            "--nomad",
            metavar="VERSION|PATH",
            help="the release that wrote the snapshot; it also reads HCL and archives",
        )


def _add_job_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--var", metavar="NAME=VALUE", action="append", help="an HCL variable")
    parser.add_argument("--var-file", metavar="FILE", action="append", help="a file of them")
    parser.add_argument(
        "--preemption", metavar="TYPE,...|none", help="which types of job may preempt"
    )


class _Joined(argparse.Action):
    """A flag that is given again adds to its list, as a comma does."""

    def __call__(
        self,
        parser: object,
        namespace: argparse.Namespace,
        values: object,
        option_string: object = None,
    ) -> None:
        earlier = getattr(namespace, self.dest)
        setattr(namespace, self.dest, f"{earlier},{values}" if earlier else values)


def _add_against(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--against", metavar="VERSION|PATH", help="fail only on what this other Nomad lacks"
    )


def _add_results(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--baseline",
        metavar="FILE|catalogue",
        action="append",
        help="findings that do not fail the run; may be given again",
    )
    _add_out(parser)


def _add_target(parser: argparse.ArgumentParser, *, several: bool = False) -> None:
    parser.add_argument(
        "--nomad",
        action=_Joined if several else "store",
        metavar="VERSION|PATH" + ",..." * several,
        help="judge a real Nomad server, which allocheck starts on loopback; a version is "
        "installed from conda-forge (default: judge the implementation against the spec)",
    )
    parser.add_argument("--target", metavar="MODULE:FACTORY", help="judge your own scheduler")
    _add_fault(parser)


def _add_fault(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--fault", metavar="NAME,...", help="plant faults in the implementation")


def _add_limits(parser: argparse.ArgumentParser, each: str) -> None:
    parser.add_argument("--limit", metavar="TIME", help=f"the most time for each {each}")
    parser.add_argument("--workers", metavar="N", help="default: one a core")


def _add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="where findings are kept (default .allocheck)")
