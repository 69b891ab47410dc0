"""Cheap evidence first: measurements, then exemplars or phrases, then the VLM where it can change the answer."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from wayside.agents.comprehension.belief import SURE, Belief
from wayside.agents.comprehension.difference import Pair, compare_pairs, trusted_categories
from wayside.agents.comprehension.fusion import load_fusion
from wayside.agents.comprehension.questions import enquiry_about
from wayside.core.arrays import Floats, Pixels
from wayside.core.errors import UnreadableImage
from wayside.core.images import read_image
from wayside.core.records import Asset, Finding, Measurement
from wayside.core.settings import Settings
from wayside.knowledge_base.evidence import Knowledge
from wayside.knowledge_base.exemplars import Exemplar, real_exemplars
from wayside.knowledge_base.index import Features
from wayside.models.vlm import Enquiry, Vlm
from wayside.models.vlm_loading import load_vlm
from wayside.tools.faces import showing_the_face

VIEWS_UNTAUGHT = 2
VIEWS_TAUGHT = 3
VIEWS_READ = 4
SETTLED = 0.99  # a measurement this sure is not put to the pictures
IMAGES_A_BATCH = 16
# The most log-odds by which the VLM can move an answer.
SMALL_SAY = 0.2
TUNED_SMALL_SAY = 1.5
LARGE_SAY = 4.0


@dataclass(frozen=True)
class Subject:
    category: str
    crops: Mapping[str, Pixels]  # by name, best first
    measurements: Mapping[str, Measurement] = field(default_factory=dict)
    points: Floats | None = None  # (n, 4): x, y, z and intensity


@dataclass(frozen=True)
class Diagnosis:
    image: str
    attributes: dict[str, Finding]


class Comprehension:
    """`exemplars` and `vlm` are by default those that the settings name."""

    def __init__(
        self,
        settings: Settings,
        exemplars: Sequence[Exemplar] | None = None,
        vlm: Vlm | None = None,
        fuses: bool = True,
    ) -> None:
        self.settings = settings
        self.knowledge = Knowledge(settings, real_exemplars(settings) if exemplars is None else exemplars)
        self.schema = self.knowledge.schema
        self._given_vlm = vlm
        self.fusion = load_fusion(settings) if fuses else None

    @cached_property
    def vlm(self) -> Vlm:
        return self._given_vlm or load_vlm(self.settings)

    @property
    def models(self) -> dict[str, str]:
        return {"embedder": self.settings.model("embedder"), "vlm": self.vlm.title}

    @cached_property
    def fingerprint(self) -> str:
        """Changes when the answers could."""
        taught = sorted((exemplar.id, sorted(exemplar.labels.items())) for exemplar in self.knowledge.exemplars)
        choices = (self.models, self.settings.profile, bool(self.settings.vlm_url), self.schema, taught)
        digest = hashlib.sha256(repr(choices).encode())
        if self.fusion:
            digest.update(self.fusion.digest.encode())
        if self.vlm.adapter and not self.settings.vlm_url:
            digest.update((Path(self.vlm.adapter) / "adapter_model.safetensors").read_bytes())
        return digest.hexdigest()

    def describe(self, assets: Sequence[Asset], folder: Path, *, thorough: bool = False) -> list[Asset]:
        """The assets with their attributes. `thorough` uses every view, and asks the VLM about all that is unsure."""
        known = [
            asset
            for asset in assets
            if asset.category in self.schema.categories and (asset.views or asset.measurements)
        ]
        subjects = []
        for asset in known:
            taught = any(evidence.exemplars for evidence in self.knowledge.about(asset.category).values())
            crops = {
                view.crop: read_image(folder / view.crop) for view in asset.views[: None if thorough else VIEWS_READ]
            }
            if self.schema.categories[asset.category].texts:
                crops = showing_the_face(crops)
            crops = dict(list(crops.items())[: None if thorough else VIEWS_TAUGHT if taught else VIEWS_UNTAUGHT])
            points = np.load(folder / asset.points) if self.fusion and asset.points else None
            subjects.append(Subject(asset.category, crops, asset.measurements, points))
        read_texts = any(subject.crops for subject in subjects) and not self.vlm.is_small
        findings = self.examine(subjects, thorough=thorough, read_texts=read_texts)
        found = {id(asset): attributes for asset, attributes in zip(known, findings, strict=True)}
        return [
            asset.model_copy(update={"attributes": found.get(id(asset), {}) | _set_by_people(asset)})
            for asset in assets
        ]

    def examine(
        self, subjects: Sequence[Subject], *, thorough: bool = False, read_texts: bool = False
    ) -> list[dict[str, Finding]]:
        beliefs = self.weigh(subjects)
        self.consult(subjects, beliefs, thorough=thorough)
        return [
            {name: belief.finding() for name, belief in own.items() if belief.sources}
            | (self._read_texts(subject) if read_texts else {})
            for subject, own in zip(subjects, beliefs, strict=True)
        ]

    def weigh(self, subjects: Sequence[Subject], features: Features | None = None) -> list[dict[str, Belief]]:
        """All the evidence but the VLM's. `features` has a row for each crop, if they are already embedded."""
        crops = [crop for subject in subjects for crop in subject.crops.values()]
        if features is None:
            features = Features.of(crops, self.settings.model("embedder")) if crops else Features.stack([])
        ends = np.cumsum([len(subject.crops) for subject in subjects])
        beliefs = []
        for subject, end in zip(subjects, ends, strict=True):
            own = {name: Belief(evidence) for name, evidence in self.knowledge.about(subject.category).items()}
            for belief in own.values():
                belief.measure(subject.measurements)
                if subject.crops and not (belief.sources and belief.probabilities.max() >= SETTLED):
                    belief.look(features[end - len(subject.crops) : end], list(subject.crops))
            if self.fusion:
                self.fusion.advise(own, features[end - len(subject.crops) : end], subject.points, subject.measurements)
            beliefs.append(own)
        return beliefs

    def consult(
        self, subjects: Sequence[Subject], beliefs: Sequence[Mapping[str, Belief]], *, thorough: bool = False
    ) -> None:
        """Adds the VLM's opinion of each subject's best view, or with `thorough` of all its views."""
        enquiries: list[Enquiry] = []
        cases = []
        for subject, own in zip(subjects, beliefs, strict=True):
            if asked := [belief for belief in own.values() if self._worth_asking(belief, thorough)]:
                topics = [(belief.evidence, belief.neighbours) for belief in asked]
                every_view = thorough and max(map(self._say, asked)) > SMALL_SAY
                crops = list(subject.crops.values())[: None if every_view else 1]
                cases.append((asked, slice(len(enquiries), len(enquiries) + len(crops))))
                enquiries += [enquiry_about(crop, topics, self.settings) for crop in crops]
        replies = self.vlm.score(enquiries) if enquiries else []
        for asked, rows in cases:
            for index, belief in enumerate(asked):
                of_views = [reply[index] for reply in replies[rows]][: len(belief.views)]
                belief.hear(np.mean(of_views, axis=0), self._say(belief))

    def _say(self, belief: Belief) -> float:
        if not self.vlm.is_small:
            return LARGE_SAY
        return TUNED_SMALL_SAY if self.vlm.adapter and belief.evidence.exemplars else SMALL_SAY

    def _worth_asking(self, belief: Belief, thorough: bool) -> bool:
        if not belief.views:
            return False
        # Whoever names a server or an adapter wants its opinion of what is left unknown.
        invited = thorough or self.settings.vlm_url or self.settings.adapter
        say = self._say(belief)
        # An untuned small model is near chance, and costs ten crops' embeddings: it only tips a suspected defect.
        matters = say > SMALL_SAY or belief.suspects_a_defect
        return bool(invited and belief.value is None) or (matters and belief.could_be_swayed(say))

    def _read_texts(self, subject: Subject) -> dict[str, Finding]:
        findings = {}
        for name, question in self.schema.categories[subject.category].texts.items():
            for view, crop in list(subject.crops.items())[:1]:
                written = self.vlm.write([crop], question, max_tokens=24)
                findings[name] = Finding(
                    value=written.text if written.text and written.confidence >= SURE else None,
                    confidence=round(written.confidence, 4),
                    best_guess=written.text,
                    sources=["vlm"],
                    views=[view],
                )
        return findings


def _set_by_people(asset: Asset) -> dict[str, Finding]:
    return {name: finding for name, finding in asset.attributes.items() if "person" in finding.sources}


def diagnose(
    images: Sequence[str | Path],
    category: str,
    settings: Settings | None = None,
    *,
    read_texts: bool = False,
    reference: str | Path | None = None,
) -> Iterator[Diagnosis]:
    """Each image is a crop of one asset of the category. Answers come a batch at a time, in the images' order.

    With `reference`, an earlier crop of that asset in good order, the category's conditions are judged too.
    An unreadable image is passed over, and raised when the others have been answered.
    """
    comprehension = Comprehension(settings or Settings())
    category = comprehension.schema.require_category(category)
    earlier, faults = read_image(Path(reference)) if reference else None, []
    trusted = trusted_categories(comprehension.settings, comprehension.schema) if reference else set()
    for start in range(0, len(images), IMAGES_A_BATCH):
        subjects = []
        for image in images[start : start + IMAGES_A_BATCH]:
            try:
                subjects.append(Subject(category, {str(image): read_image(Path(image))}))
            except UnreadableImage as error:
                faults.append(error)
        names = [name for subject in subjects for name in subject.crops]
        findings = comprehension.examine(subjects, read_texts=read_texts)
        if earlier is not None:
            pairs = [Pair(category, crop, earlier) for subject in subjects for crop in subject.crops.values()]
            conditions = compare_pairs(comprehension.vlm, comprehension.schema, pairs, trusted)
            findings = [own | more for own, more in zip(findings, conditions, strict=True)]
        yield from map(Diagnosis, names, findings)
    if faults:
        raise UnreadableImage(f"{faults[0]} Images skipped: {len(faults)} of {len(images)}.")
