import argparse

from benchmarks.speed import Row, blind, exploring, fuzzing, growth, limits, placement, what_if

PARTS = {
    "placement": placement.rows,
    "steps": fuzzing.steps,
    "blind": blind.first_three,
    "causes": blind.causes,
    "explore": exploring.rows,
    "growth": growth.rows,
    "audit": growth.audit_rows,
    "replay": growth.replay_rows,
    "limits": limits.rows,
    "what-if": what_if.rows,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of: {', '.join(PARTS)}")
chosen = parser.parse_args().parts or list(PARTS)
if unknown := set(chosen) - PARTS.keys():
    parser.error(f"no such part: {', '.join(unknown)}")
print(
    f"| {' | '.join(field.capitalize() for field in Row._fields)} |\n|{'---|' * len(Row._fields)}"
)
for part in chosen:
    for row in PARTS[part]():
        print(f"| {' | '.join(row)} |", flush=True)
