"""Applies the rules, sends requests upstream for two rounds at most, and gives each asset its status."""

from dataclasses import dataclass

from wayside.agents.job import Job
from wayside.agents.verification import claims, existence
from wayside.agents.verification.case import Case, Verdict
from wayside.agents.workspace import Piece
from wayside.core.images import read_image
from wayside.core.records import Asset, Check, Request, Status
from wayside.prompts import render

MOST_ROUNDS = 2
VLM_SURE = 0.9


@dataclass(frozen=True)
class Verify:
    round: int  # how many second looks have been taken
    asks_models: bool

    def __call__(self, job: Job, tile: str, piece: Piece) -> Piece:
        place = job.place(tile)
        for asset in piece.assets:
            if not asset.checks or any(request.round == self.round for request in asset.requests):
                self._judge(Case(job, place, asset, piece.assets))
        return piece

    def _judge(self, case: Case) -> None:
        asset = case.asset
        for request in asset.waiting:
            request.reply = _after_closer_look(asset, request.subject or "")
        verdicts = {rule.__name__: verdict for rule in existence.RULES if (verdict := rule(case))}
        on_claims = {name: verdict for rule in claims.RULES for name, verdict in rule(case)}
        hopeless = any(verdict.outcome == "fail" and not verdict.ask for verdict in verdicts.values())
        for verdict in () if hopeless else (*verdicts.values(), *on_claims.values()):
            if verdict.ask and self._may_ask(case, verdict):
                request = Request(
                    kind=verdict.ask, round=self.round + 1, reason=verdict.reason, subject=verdict.subject
                )
                asset.requests.append(request)
        if not asset.waiting:
            if not hopeless:
                verdicts = {name: self._put_to_vlm(case, verdict) for name, verdict in verdicts.items()}
            for name, verdict in on_claims.items():
                if verdict.outcome != "pass":  # a disputed finding must not become a work order
                    asset.attributes[name].value = None
        asset.checks = [
            Check(name=name, outcome=verdict.outcome, reason=verdict.reason)
            for name, verdict in (*verdicts.items(), *on_claims.items())
        ]
        outcomes = {check.outcome for check in asset.checks}
        asset.status = (
            Status.REJECTED if "fail" in outcomes else Status.REVIEW if "doubt" in outcomes else Status.VERIFIED
        )

    def _may_ask(self, case: Case, verdict: Verdict) -> bool:
        if self.round >= MOST_ROUNDS or (verdict.ask == "closer_crop" and not case.asset.views):
            return False
        asked = any(
            (request.kind, request.subject) == (verdict.ask, verdict.subject) for request in case.asset.requests
        )
        return not asked

    def _put_to_vlm(self, case: Case, verdict: Verdict) -> Verdict:
        """A large or tuned VLM settles a doubt from a marked-up view. The small one is near chance, so is not asked."""
        marked = [view.context for view in case.asset.views[:1] if view.context]
        if not (self.asks_models and verdict.outcome == "doubt" and verdict.question and marked):
            return verdict
        vlm = case.job.comprehension.vlm
        if vlm.is_small:
            return verdict
        pictures = [read_image(case.job.out / name) for name in marked]
        yes, _ = vlm.choose(pictures, render(verdict.question, noun=case.noun), ["Yes", "No"])
        reason = f"{verdict.reason} Shown a marked view, the VLM is {yes:.0%} sure that it is a real {case.noun}."
        return Verdict("pass" if yes >= VLM_SURE else "fail" if yes <= 1 - VLM_SURE else "doubt", reason)


def _after_closer_look(asset: Asset, attribute: str) -> str:
    finding = asset.attributes.get(attribute)
    return f"From {len(asset.views)} views, its {attribute} is {(finding and finding.value) or 'unknown'}."
