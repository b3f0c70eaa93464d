"""The reference scheduler as a target."""

from allocheck.spec.model import Cluster
from allocheck.spec.model import events as ev
from allocheck.spec.model.choices import Choose
from allocheck.spec.model.releases import USUAL, Release
from allocheck.spec.reference.scheduler import step
from allocheck.target import ALL_FEATURES, Target


class Reference(Target):
    features = ALL_FEATURES

    def __init__(self, release: Release = USUAL, choose: Choose | None = None) -> None:
        self._choose, self._release = choose, release
        self._cluster = Cluster(release=release)

    def reset(self) -> Cluster:
        self._cluster = Cluster(release=self._release)
        return self._cluster

    def apply(self, event: ev.Event) -> Cluster:
        self._cluster = self.outcome(self._cluster, event)
        return self._cluster

    @property
    def chooses_for_itself(self) -> bool:
        return self._choose is None

    def outcome(self, cluster: Cluster, event: ev.Event) -> Cluster:
        """On any cluster. Its own stays as it is."""
        return step(cluster, event, self._choose)

    def resume(self, cluster: Cluster) -> None:
        self._cluster = cluster
