"""`make track-record`: write docs/track-record.md from the catalogue and the recorded hunts.

To record a hunt, keep the JSON of a blind run:
    allocheck fuzz --nomad 1.9.7 --time 15m --out EMPTY --json > hunt.json
    python benchmarks/track_record.py hunt.json
"""

import json
import sys
import tomllib
from collections import defaultdict
from pathlib import Path

from allocheck.nomad.binaries import version_in
from allocheck.triage.catalogue import MAIN_REVISION, REPLAYED, KnownFault, known_faults
from allocheck.triage.scenario_file import read_scenario

HUNTS = Path(__file__).resolve().parent / "hunts.json"
FIXES = HUNTS.parent / "changelog" / "fixes.toml"
PAGE = HUNTS.parent.parent / "docs" / "track-record.md"
_KEPT = ("target", "seed", "seconds", "steps")
_QUARTER_OF_AN_HOUR_S = 900
_VERDICTS = ("fault", "missed", "inexpressible")


def releases(fault: KnownFault) -> str:
    if fault.faulty == REPLAYED:
        return "all"
    first, last = (REPLAYED.index(fault.faulty[end]) for end in (0, -1))
    unbroken = len(fault.faulty) == last - first + 1 > 2
    return f"{fault.faulty[0]} to {fault.faulty[-1]}" if unbroken else ", ".join(fault.faulty)


def sightings(fault: KnownFault, hunts: list[dict]) -> tuple[list[float], int]:
    """How soon each hunt found it, and how many hunts could have."""
    could = [it["found_after_s"] for it in hunts if fault.is_expected_on(version_in(it["target"]))]
    return [it[fault.name] for it in could if fault.name in it], len(could)


def hunt_of(result: dict) -> dict:
    """From the JSON of a run. Its findings are kept by the names of their faults."""
    found: dict[str, float] = {}
    for finding in result["findings"]:
        if (name := finding["catalogue"]) and (at_s := result["found_after_s"].get(finding["id"])):
            found[name] = min(at_s, found.get(name, at_s))
    return {key: result[key] for key in _KEPT} | {"found_after_s": found}


def table(faults: list[KnownFault], hunts: list[dict]) -> str:
    rows = [
        "| Fault | Rule | Releases | Fixed in | On main | Events | Blind search |",
        "|---|---|---|---|---|---|---|",
    ]
    for fault in faults:
        times, chances = sightings(fault, hunts)
        found = (
            f"{min(times):.0f} s; {len(times)} of {chances}" if times else f"missed; 0 of {chances}"
        )
        link = f" ([upstream]({fault.link}))" if fault.link else ""
        cells = (
            f"`{fault.name}`: {fault.title}{link}",
            f"`{fault.causes[0].rule}`",
            releases(fault),
            ", ".join(fault.fixed_in),
            "yes" if REPLAYED[-1] in fault.faulty else "no",
            len(read_scenario(fault.scenario)),
            found,
        )
        rows.append("| " + " | ".join(map(str, cells)) + " |")
    return "\n".join(rows)


def changelog() -> str:
    fixes = tomllib.loads(FIXES.read_text())["fix"]
    caught, missed, unsaid = ([it for it in fixes if key in it] for key in _VERDICTS)
    said, runnable = len(fixes) - len(unsaid), len(caught) + len(missed)
    whys = [(it, f"Missed. {it['missed']}") for it in missed]
    whys += [(it, f"Cannot be said. {it['inexpressible']}") for it in unsaid]
    rows = "".join(
        f"| {it['number']} | {it['fixed_in']} | {it['what']} | {why} |\n" for it, why in whys
    )
    return f"""`benchmarks/changelog/fixes.toml` lists the {len(fixes)} entries since 1.4.0 that fix
the scheduler, the reconciler, the plan applier, deployments or drains. A scenario can say {said}
of them ({said / len(fixes):.1%}). Of those, {runnable} are in a release that we replay, and a rule
catches {len(caught)} there ({len(caught) / runnable:.1%}). The scenarios were written with the fix
in hand, so this measures the rules and not the search. The rest are these:

| Entry | Fixed in | Fault | Why |
|---|---|---|---|
{rows}"""


def page() -> str:
    hunts, faults = json.loads(HUNTS.read_text()), list(known_faults().values())
    known, new = ([it for it in faults if it.yardstick == wanted] for wanted in (True, False))
    found = sum(
        any(at_s <= _QUARTER_OF_AN_HOUR_S for at_s in sightings(it, hunts)[0]) for it in known
    )
    by_release = defaultdict(list)
    for hunt in sorted(hunts, key=lambda it: version_in(it["target"])):
        by_release[hunt["target"]].append(hunt)
    effort = ""
    for target, its in by_release.items():
        seconds, steps = (sum(hunt[key] for hunt in its) for key in ("seconds", "steps"))
        effort += f"| {target} | {len(its)} | {seconds / 60:.0f} | {steps:,} |\n"
    on_main = [sum(REPLAYED[-1] in it.faulty for it in some) for some in (known, new)]
    return f"""# Track record

`make track-record` writes this page from the [catalogue](nomad.md#the-catalogue) and from
`benchmarks/hunts.json`. "Releases" are those that show a fault, of
{", ".join(REPLAYED)}.
The last is the main branch, at revision {MAIN_REVISION}. "Blind search" gives the soonest hit,
and in how many of the hunts on those releases there was one. A hit counts only if it could be told
from the release's other faults.

## The hunts

Each is `allocheck fuzz --nomad VERSION` on an empty folder. Several ran at a time on one Linux
x86_64 machine with 2 cores, beside other work, so steps say more than minutes.

| Release | Hunts | Minutes | Steps |
|---|---|---|---|
{effort}
## Nomad's changelog

{changelog()}
## Faults that were known beforehand

The blind search found {found} of these {len(known)} within 15 minutes on a release that has them.
The main branch still has {on_main[0]}.

{table(known, hunts)}

## Other faults

The main branch still has {on_main[1]} of these {len(new)}.
That each is a fault is model-labelled, and we have put none to Nomad's maintainers.
`triage/catalogue/faults.toml` gives what it breaks, and its cause. Those that every hunt missed
were met in unrecorded runs, or by reading Nomad's source.

{table(new, hunts)}
"""


if __name__ == "__main__":
    recorded = json.loads(HUNTS.read_text())
    recorded += [hunt_of(json.loads(Path(name).read_text())) for name in sys.argv[1:]]
    HUNTS.write_text("[\n" + ",\n".join(map(json.dumps, recorded)) + "\n]\n")
    PAGE.write_text(page())
