"""The ways of answering that `wayside eval attributes` compares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from wayside.agents.comprehension import Comprehension, Subject
from wayside.agents.comprehension.belief import SURE, Belief
from wayside.agents.comprehension.questions import enquiry_about
from wayside.core.errors import WaysideError
from wayside.core.records import Finding
from wayside.core.settings import Settings
from wayside.knowledge_base.exemplars import ExemplarStore, real_exemplars
from wayside.knowledge_base.index import Features
from wayside.models.vlm import Vlm
from wayside.models.vlm_loading import caching_vlm, load_vlm

# Answers the named attributes of each subject, given the features of its one crop.
Answerer = Callable[[Sequence[Subject], Sequence[Sequence[str]], Features], list[dict[str, Finding]]]


@dataclass(frozen=True)
class Method:
    vlm_alone: bool
    exemplars: bool
    tuned: bool = False
    synthetic: bool = False


METHODS = {
    "zero_shot": Method(vlm_alone=True, exemplars=False),
    "lora": Method(vlm_alone=True, exemplars=False, tuned=True),
    "retrieval": Method(vlm_alone=True, exemplars=True),
    "both": Method(vlm_alone=True, exemplars=True, tuned=True),
    "untaught": Method(vlm_alone=False, exemplars=False),
    "default": Method(vlm_alone=False, exemplars=True),
    "default_lora": Method(vlm_alone=False, exemplars=True, tuned=True),
    "synthetic": Method(vlm_alone=False, exemplars=True, synthetic=True),
}


def chosen_methods(names: Sequence[str], settings: Settings) -> dict[str, Method]:
    """With no names, all that the settings make possible."""
    stored = ExemplarStore(settings).read() if settings.kb else []
    possible = {
        name: method
        for name, method in METHODS.items()
        if (settings.adapter or not method.tuned)
        and (stored or not method.exemplars or name == "default")
        and (any(exemplar.synthetic for exemplar in stored) or not method.synthetic)
    }
    if impossible := [name for name in names if name not in possible]:
        raise WaysideError(
            f"--method {impossible[0]}: choose among {', '.join(possible)}. The others of {', '.join(METHODS)} "
            "need --adapter, or a --kb with real or synthetic exemplars."
        )
    return {name: possible[name] for name in names or possible}


class Answerers:
    """The methods share the base model and the tuned one."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def of(self, method: Method) -> Answerer:
        settings = self._settings if method.tuned else replace(self._settings, adapter=None)
        exemplars = ExemplarStore(settings).read() if method.synthetic else real_exemplars(settings)
        agent = Comprehension(
            settings, exemplars if method.exemplars else [], self._tuned if method.tuned else self._base
        )

        def answer(
            subjects: Sequence[Subject], asked: Sequence[Sequence[str]], seen: Features
        ) -> list[dict[str, Finding]]:
            weighed = agent.weigh(subjects, seen)
            beliefs = [{name: own[name] for name in names} for own, names in zip(weighed, asked, strict=True)]
            if method.vlm_alone:
                return _vlm_alone(agent, subjects, beliefs)
            agent.consult(subjects, beliefs)
            return [{name: belief.finding() for name, belief in own.items()} for own in beliefs]

        return answer

    @cached_property
    def _base(self) -> Vlm:
        return _vlm(replace(self._settings, adapter=None))

    @cached_property
    def _tuned(self) -> Vlm:
        return _vlm(self._settings)


def _vlm(settings: Settings) -> Vlm:
    return load_vlm(settings) if settings.vlm_url else caching_vlm(settings)


def _vlm_alone(
    agent: Comprehension, subjects: Sequence[Subject], beliefs: Sequence[Mapping[str, Belief]]
) -> list[dict[str, Finding]]:
    """The beliefs lend only their attributes and their nearest exemplars."""
    enquiries = [
        enquiry_about(crop, [(belief.evidence, belief.neighbours) for belief in own.values()], agent.settings)
        for subject, own in zip(subjects, beliefs, strict=True)
        for crop in subject.crops.values()
    ]
    findings = []
    for own, reply in zip(beliefs, agent.vlm.score(enquiries), strict=True):
        found = {}
        for (name, belief), probabilities in zip(own.items(), reply, strict=True):
            guess, confidence = belief.evidence.attribute.values[probabilities.argmax()], float(probabilities.max())
            value = guess if confidence >= SURE else None
            found[name] = Finding(value=value, confidence=confidence, best_guess=guess, sources=["vlm"])
        findings.append(found)
    return findings
