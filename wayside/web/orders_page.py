"""The work orders, most urgent first."""

from nicegui import ui

from wayside.inventory.entries import WorkOrder
from wayside.inventory.query_words import counted, spoken
from wayside.web.site import Site, asset_address, frame

MOST_ROWS = 500
COLUMNS = ["rank", "asset", "category", "finding", "task", "priority", "due", "standard"]


def orders_page(site: Site) -> None:
    frame(site, "Work orders")
    rows = [_row(order) for order in site.desk.work_orders]

    def narrow() -> None:
        words = (search.value or "").casefold().split()
        found = [row for row in rows if all(word in " ".join(row.values()).casefold() for word in words)]
        table.rows = found[:MOST_ROWS]
        tally.text = counted(len(found), "work order") + f"; the first {MOST_ROWS} are listed" * (
            len(found) > MOST_ROWS
        )

    with ui.row().classes("items-baseline w-full"):
        tally = ui.label().classes("title")
        ui.label("Due dates are the authority's policy, not a standard's.").classes("quiet")
        ui.space()
        search = ui.input("Search", on_change=narrow).props("dense clearable debounce=300")
    columns = [{"name": name, "field": name, "label": name.capitalize(), "align": "left"} for name in COLUMNS]
    table = ui.table(rows=[], columns=columns, row_key="rank", pagination=25).classes("w-full cursor-pointer")
    table.props("flat bordered wrap-cells")
    table.on("rowClick", lambda event: ui.navigate.to(asset_address(event.args[1]["asset"])))
    narrow()


def _row(order: WorkOrder) -> dict[str, str]:
    cells = (
        order.rank,
        order.asset_id,
        spoken(order.category),
        spoken(order.finding),
        order.task,
        order.priority_name,
        order.due,
        order.citation,
    )
    return dict(zip(COLUMNS, map(str, cells), strict=True))
