"""Maintenance standards as clauses, and the search over them."""

from wayside.knowledge_base.standards.documents import Clause
from wayside.knowledge_base.standards.store import Standards, add_standard

__all__ = ["Clause", "Standards", "add_standard"]
