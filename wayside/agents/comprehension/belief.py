"""One attribute of one asset, as evidence from several sources adds up in log-odds."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import log_ndtr, softmax

from wayside.core.arrays import Floats
from wayside.core.records import Finding, Measurement
from wayside.knowledge_base.evidence import Evidence, Neighbour
from wayside.knowledge_base.index import Features

SURE = 0.8  # the probability below which the answer is unknown
SURE_OF_UNTAUGHT_DEFECT = 0.95  # a false defect costs a visit, and no exemplar has shown what this one looks like
BACKED = 0.5  # the share of the evidence that exemplars must give for an answer to count as taught
DEFAULT_SIGMA_SHARE = 0.2  # of its limit, for a measurement that states no uncertainty
NEIGHBOURS_KEPT = 3


class Belief:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.logits = np.zeros(len(evidence.attribute.values))
        self.sources: list[str] = []
        self.views: list[str] = []
        self.neighbours: list[Neighbour] = []

    def measure(self, measurements: Mapping[str, Measurement]) -> None:
        rule, values = self.evidence.attribute.measured, self.evidence.attribute.values
        if rule is None or (measurement := measurements.get(rule.by)) is None:
            return
        sigma = max(measurement.sigma or DEFAULT_SIGMA_SHARE * abs(rule.limit), 1e-6)
        excess = (measurement.value - rule.limit) / sigma
        if np.isfinite(excess):
            self.logits[values.index(rule.below)] += log_ndtr(-excess)
            self.logits[values.index(rule.above)] += log_ndtr(excess)
            self.sources.append("measurement")

    def look(self, features: Features, views: Sequence[str]) -> None:
        """Views of one asset share their errors, so their logits are averaged and not summed."""
        count = 1 if self.evidence.attribute.passing else len(views)  # a passing state differs from view to view
        logits, backing = self.evidence.weigh(features[:count])
        self.logits += logits.mean(axis=0)
        self.sources.append("exemplars" if backing.mean() >= BACKED else "zero_shot")
        self.views = list(views[:count])
        self.neighbours = self.evidence.neighbours(features.embeddings[0])[:NEIGHBOURS_KEPT]

    def hear(self, probabilities: Floats, say: float) -> None:
        """The VLM moves the log-odds by at most `say`, however sure it claims to be."""
        self.logits += say * probabilities
        self.sources.append("vlm")

    def could_be_swayed(self, say: float) -> bool:
        """Whether any reply of the VLM would change the answer. The extremes are its being sure of one value."""
        return any(self._answer(self.logits + say * vote) != self.value for vote in np.eye(len(self.logits)))

    @property
    def suspects_a_defect(self) -> bool:
        attribute = self.evidence.attribute
        return attribute.values[self.logits.argmax()] in attribute.defects

    @property
    def probabilities(self) -> Floats:
        return softmax(self.logits)

    @property
    def value(self) -> str | None:
        return self._answer(self.logits)

    def finding(self) -> Finding:
        cited = self.neighbours if {"exemplars", "vlm"} & set(self.sources) else []
        return Finding(
            value=self.value,
            confidence=round(float(self.probabilities.max()), 4),
            best_guess=self.evidence.attribute.values[self.logits.argmax()],
            sources=self.sources,
            views=self.views,
            exemplars=[neighbour.exemplar.id for neighbour in cited],
        )

    def _answer(self, logits: Floats) -> str | None:
        attribute = self.evidence.attribute
        value = attribute.values[logits.argmax()]
        grounded = {"exemplars", "measurement"} & set(self.sources)
        bar = SURE_OF_UNTAUGHT_DEFECT if value in attribute.defects and not grounded else SURE
        # An attribute that was taught only one value has had nothing to be told apart from.
        return value if len(logits) > 1 and softmax(logits).max() >= bar else None
