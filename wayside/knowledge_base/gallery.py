"""A category's exemplars as its heads see them."""

from collections.abc import Sequence

from wayside.core.settings import Settings
from wayside.knowledge_base.exemplars import Exemplar, ExemplarStore
from wayside.knowledge_base.head import Looks
from wayside.knowledge_base.index import Features
from wayside.knowledge_base.motifs import Motifs


class Gallery:
    def __init__(self, exemplars: Sequence[Exemplar], settings: Settings) -> None:
        self.settings = settings
        # A job reads its exemplars long before it needs them, and one may have been removed since, picture and all.
        kept = {exemplar.id for exemplar in ExemplarStore(settings).read()} if exemplars else set()
        self.exemplars = [exemplar for exemplar in exemplars if exemplar.id in kept]
        # The parts are large, and are let go once the motifs have been sought in them.
        features = ExemplarStore(settings).features(self.exemplars) if self.exemplars else Features.stack([])
        self._motifs = Motifs(features.parts) if self.exemplars else None
        self.looks = self.describe(features)

    def describe(self, features: Features) -> Looks:
        motifs = self._motifs.presence(features.parts) if self._motifs else features.embeddings[:, :0]
        return Looks(features.embeddings, features.textures, motifs)

    def worn(self, exemplars: Sequence[Exemplar]) -> Looks:
        return self.describe(ExemplarStore(self.settings).worn_features(exemplars))
