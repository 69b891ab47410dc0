"""Wayside turns a drive down a street into a verified register of roadside assets."""

from importlib import import_module
from typing import Any

# Each job is imported when first used, since most of them bring in a large library.
_HOMES = {
    "Inventory": "inventory.store",
    "Settings": "core.settings",
    "WaysideError": "core.errors",
    "add_standard": "knowledge_base.standards",
    "ask": "agents.inspector",
    "check_survey": "tools.check",
    "decide": "agents.decision",
    "detect_images": "tools.detect.files",
    "diagnose": "agents.comprehension",
    "evaluate_attributes": "evals.attributes",
    "evaluate_change": "evals.change",
    "evaluate_detection": "evals.detection",
    "evaluate_fusion": "evals.fusion",
    "evaluate_inventory": "evals.inventory",
    "evaluate_matching": "evals.matching",
    "evaluate_questions": "evals.questions",
    "evaluate_segmentation": "evals.segmentation",
    "export": "inventory.exports",
    "import_register": "inventory.register",
    "learn": "training.learn",
    "run": "agents.orchestrator",
    "simulate": "simulation.write",
    "train_detector": "training.detector",
    "train_fusion": "training.fusion",
    "train_lora": "training.lora",
    "train_matcher": "training.matcher",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wayside' has no attribute {name!r}")
    return getattr(import_module(f"wayside.{_HOMES[name]}"), name)
