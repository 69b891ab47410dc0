"""report.html: one file that needs no server and no network."""

from wayside.inventory.report.page import write_report

__all__ = ["write_report"]
