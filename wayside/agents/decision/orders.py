"""Turns findings into ranked work orders, each with the clause that it rests on."""

from collections.abc import Collection, Iterator
from functools import cache

import pandas as pd

from wayside.agents.decision.findings import problems
from wayside.agents.decision.policy import Policy, load_policy
from wayside.core.records import Status
from wayside.core.settings import Settings
from wayside.inventory.entries import WorkOrder
from wayside.inventory.ledger import writing
from wayside.inventory.store import Inventory
from wayside.knowledge_base.schema import in_words
from wayside.knowledge_base.standards import Clause, Standards
from wayside.prompts import render


def decide(inventory: Inventory, settings: Settings, only: Collection[str] | None = None) -> list[WorkOrder]:
    """Writes the inventory's work orders afresh, or just those of the assets in `only`, and returns them all.

    The policy is the policy.toml in the inventory's folder, or else in the knowledge base, or else the shipped one.
    The knowledge base is by default the one last used.
    """
    kb = next((folder for folder in (settings.kb, inventory.kb) if folder and folder.is_dir()), None)
    standards = Standards(kb, settings.model("text_embedder"))
    with writing(inventory) as ledger:
        if kb and only is None:
            ledger.adopt(kb)
        held = ledger.inventory
        policy = load_policy(held.schema, held.folder, kb)
        orders = list(_orders(held, _worth_a_look(held.table(), policy) if only is None else only, policy, standards))
        if only is not None:
            orders += [order for order in held.work_orders() if order.asset_id not in only]
        orders.sort(key=lambda order: (order.priority, not order.sure, order.due, -order.confidence, order.asset_id))
        for rank, order in enumerate(orders, 1):
            order.rank = rank
        ledger.put_work_orders(orders)
    return orders


def _worth_a_look(table: pd.DataFrame, policy: Policy) -> list[str]:
    """Most assets are sound, and need not be read in full."""
    named = {finding for rule in policy.rules for finding in rule.findings}
    wanted = (table["defects"] != "") | (table["suspected"] != "") | table["change"].isin(named)
    for rule in policy.rules:
        if rule.names:
            beyond = table["category"].isin(rule.categories) | (not rule.categories)
            beyond &= (table[list(rule.above)] > list(rule.above.values())).all(axis=1)
            wanted |= beyond & (table[list(rule.below)] < list(rule.below.values())).all(axis=1)
    return table.loc[wanted, "id"].tolist()


def _orders(inventory: Inventory, ids: Collection[str], policy: Policy, standards: Standards) -> Iterator[WorkOrder]:
    schema, surveys, reasons = inventory.schema, inventory.surveys(), inventory.change_reasons()

    @cache
    def clause_for(category: str, finding: str) -> Clause | None:
        names = [in_words(category), *schema.categories[category].aliases]
        query = render("standards_query", category=names[0], finding=in_words(finding))
        return next(iter(standards.search(query, 1, mentioning=names, keyword=in_words(finding).lower())), None)

    for state in inventory.states(ids, boxes=False):
        asset, ordered = state.current, set()
        if asset.status == Status.REJECTED:
            continue
        found = problems(state, reasons.get(asset.id, []), len(surveys), schema, policy)
        # Two attributes may show one defect; the surer speaks for both.
        for problem in sorted(found, key=lambda problem: (not problem.sure, -problem.confidence)):
            rule = policy.rule_for(asset, problem.finding)
            if rule is None or problem.finding in ordered:
                continue
            level = policy.level(rule)
            priority, found_on = policy.priorities[level - 1], surveys[problem.survey - 1].day
            if not problem.sure and problem.confidence < priority.inspect_from:
                continue
            ordered.add(problem.finding)
            clause = clause_for(asset.category, problem.finding)
            yield WorkOrder(
                asset_id=asset.id,
                category=asset.category,
                finding=problem.finding,
                action=rule.action if problem.sure else "inspect",
                task=rule.task if problem.sure else f"Confirm on site: {in_words(problem.finding)}",
                priority=level,
                priority_name=priority.name,
                due=priority.due(found_on),
                deadline_basis=f"{policy.name} (policy, not a standard): {priority.period}, from {found_on}",
                sure=problem.sure,
                confidence=round(problem.confidence, 3),
                evidence=problem.evidence,
                crop=asset.views[0].crop if asset.views else "",
                clause_id=clause.id if clause else "",
                citation=clause.citation if clause else "",
                clause_text=clause.text if clause else "",
            )
