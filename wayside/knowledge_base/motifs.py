"""The small things that recur in a category's exemplars, such as a bag on the pavement, and how plainly each shows.

An average over the picture drowns a thing that fills a fiftieth of it. The best match among its parts does not.
"""

import numpy as np

from wayside.core.arrays import Floats
from wayside.core.vectors import unit

MOST_MOTIFS = 256
PARTS_A_MOTIF = 24  # at the least, or each motif would be a copy of one exemplar's corner
MOST_PARTS = 12_000  # to find them from; more take longer and find the same
IMAGES_A_BATCH = 256


class Motifs:
    def __init__(self, parts: Floats) -> None:
        """`parts` is (exemplars, parts, d). No label is used, so the exemplars can still be held out in turn."""
        from sklearn.cluster import KMeans

        pool = parts.reshape(-1, parts.shape[-1])
        sample = pool[np.random.default_rng(0).permutation(len(pool))[:MOST_PARTS]].astype(np.float32)
        self._mean, self._spread = sample.mean(0), sample.std(0) + 1e-6
        count = min(MOST_MOTIFS, len(sample) // PARTS_A_MOTIF)
        clusters = KMeans(count, init="random", n_init=1, max_iter=6, random_state=0).fit(self._standardised(sample))
        self._centres = unit(clusters.cluster_centers_)

    def presence(self, parts: Floats) -> Floats:
        """(images, motifs): the cosine between each motif and the part that is most like it."""
        batches = np.split(parts, range(IMAGES_A_BATCH, len(parts), IMAGES_A_BATCH))
        return np.concatenate([self._likeness(batch).max(axis=1) for batch in batches])

    def _likeness(self, parts: Floats) -> Floats:
        return np.tensordot(self._standardised(parts), self._centres, (-1, -1))

    def _standardised(self, parts: Floats) -> Floats:
        return unit((parts - self._mean) / self._spread)
