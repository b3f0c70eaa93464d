"""Where Nomad changed on purpose. A fault that a release fixed is no entry here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Release:
    """The intended behaviour of the releases from `since` up to the next row."""

    since: tuple[int, int, int]
    # Whether a new version of a system job stops its allocations on ineligible nodes, where it
    # cannot update them. Begun in 1.11.0 by commit c844d1378c, whose subject says so.
    stops_outdated_on_ineligible: bool


RELEASES = (
    Release((1, 9, 7), stops_outdated_on_ineligible=False),
    Release((1, 11, 0), stops_outdated_on_ineligible=True),
)
NEWEST = RELEASES[-1]


def release_of(version: tuple[int, int, int]) -> Release:
    """The row for a version; for one outside the table, the nearest row."""
    return next((row for row in reversed(RELEASES) if row.since <= version), RELEASES[0])
