"""What a witness is."""

from dataclasses import dataclass

from allocheck.spec.target import Feature


@dataclass(frozen=True)
class Witness:
    id: str
    description: str
    needs: Feature | None = None  # a target without this feature is not expected to reach it
