"""The one reader of tables that people type or save."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError

MAX_TABLE_BYTES = 1_000_000_000
MAX_TABLE_ROWS = 10_000_000
MAX_TABLE_COLUMNS = 1_000

_SEPARATORS = (",", ";", "\t", "|", " ")
_OPENING_LINES = 40  # the header is sought among these
_SAMPLED_ROWS = 1000  # show which decimal mark a table uses
_BLANKS = ("", "nan", "na", "n/a", "null", "none", "#n/a", "-")
_GROUPED_BY_SPACES = re.compile(r"[+-]?\d{1,3}([\s'\u2019]\d{3})+([.,]\d*)?")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is a thousand to some and one to others
_SPELLINGS = {
    ".": re.compile(r"[+-]?([1-9]\d{0,2}(,\d{3})+(\.\d*)?|\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"),
    ",": re.compile(r"[+-]?([1-9]\d{0,2}(\.\d{3})+,\d*|[1-9]\d{0,2}(\.\d{3}){2,}|\d+,?\d*|,\d+)([eE][+-]?\d+)?"),
}


def spelled_plainly(name: str) -> str:
    """Gives "traffic_sign" for "Traffic Sign", "traffic-sign" and "TrafficSign"."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)
    return re.sub(r"[\s_-]+", "_", words.casefold()).strip("_")


def column_name(written: str) -> str:
    """The name under which `read_table` gives a column."""
    return "_".join(written.strip().lstrip("#").lower().split())


def read_table(path: Path, required: Sequence[str] = (), *, names: Sequence[str] | None = None) -> pd.DataFrame:
    """Every cell as stripped text, under lower-case column names, indexed by its line in the file.

    `names` are the columns of a file that has no header.
    """
    text = _read_text(path)
    opening = text[:1_000_000].split("\n", _OPENING_LINES)[:_OPENING_LINES]
    separator, first, width = _find_layout(opening, required, path)
    if names is None:
        header = [column_name(cell) for cell in _cells(opening[first], separator)]
        first += 1
    else:
        header = [column_name(name) for name in names]
    named = [name for name in header if name]
    if absent := [name for name in required if name not in named]:
        raise WaysideError(
            f"{path}: no column named {', '.join(absent)} among {', '.join(named)[:200]}. Add it to the header."
        )
    if len(set(named)) < len(named):
        raise WaysideError(f"{path}: two columns are named {max(named, key=named.count)}. Rename one.")

    table = _read_rows(text, separator, first, max(width, len(header)), path)
    beyond = (table.iloc[:, len(header) :] != "").any(axis=1)
    if beyond.any():
        raise WaysideError(
            f"{path}: line {beyond.idxmax()} has more than {len(header)} cells. "
            f"Put quotes around a cell that holds {separator!r}, or name the extra column."
        )
    table = table[[place for place, name in enumerate(header) if name]].set_axis(named, axis=1)
    return _without_filler(table).astype(str)


def numbers(table: pd.DataFrame, columns: Sequence[str], path: Path, *, blank_is_nan: bool = False) -> Floats:
    """Columns of `read_table` as finite numbers (rows, columns), written with a decimal point or a decimal comma."""
    values = np.empty((len(table), len(columns)))
    for place, name in enumerate(columns):
        cells = table[name].to_numpy(object)
        try:
            values[:, place] = cells.astype(float)
        except ValueError:
            values[:, place] = _spelled_numbers(table, name, path)
        else:
            _refuse_thousands_points(table, name, path)
        for row in np.flatnonzero(~np.isfinite(values[:, place])):
            if not (blank_is_nan and cells[row].lower() in _BLANKS):
                found = repr(cells[row][:40]) if cells[row] else "nothing"
                raise WaysideError(f"{path}: line {table.index[row]} has {found} under {name}. Write a number there.")
    return values


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise WaysideError(f"{path}: is over the limit of {MAX_TABLE_BYTES:,} bytes for a table. Split it.")
        text = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise WaysideError(f"{path}: no such file. Restore it or correct its name.") from None
    except UnicodeDecodeError:
        raise WaysideError(f"{path}: is not UTF-8 text. Save it as CSV in UTF-8.") from None
    except OSError as error:
        raise WaysideError(f"{path}: cannot be read ({error.strerror}). Give a CSV file that you may read.") from error
    if "\0" in text:
        raise WaysideError(f"{path}: is not UTF-8 text. Save it as CSV in UTF-8.")
    if text.count("\n") > MAX_TABLE_ROWS:
        raise WaysideError(f"{path}: is over the limit of {MAX_TABLE_ROWS:,} rows for a table. Split it.")
    return text


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip().lstrip("# ")
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])


def _find_layout(opening: list[str], required: Sequence[str], path: Path) -> tuple[str, int, int]:
    """The separator, the first line under any title, and the most cells in a line from there on."""
    layouts = []
    for separator in _SEPARATORS:
        rows = {line: _cells(text, separator) for line, text in enumerate(opening)}
        rows = {line: cells for line, cells in rows.items() if any(map(str.strip, cells))}
        if not rows:
            continue
        named = {line: len(set(required) & set(map(column_name, cells))) for line, cells in rows.items()}
        filled = {line: sum(bool(cell.strip()) for cell in cells) for line, cells in rows.items()}
        most_filled = max(filled.values())
        first = max(rows, key=lambda line: (named[line], filled[line] > 0.6 * most_filled))
        widths = [len(cells) for line, cells in rows.items() if line >= first]
        even = np.mean(np.array(widths) == widths[0]) > 0.8 and 2 * len(widths) >= len(rows) and widths[0] > 1
        # Decimal commas and spaces in names can split rows evenly too, so those two come after the other marks.
        preference = 0 if separator == " " else 1 if separator == "," else 2 if widths[0] > 1 else -1
        layouts.append(((named[first], even, preference), separator, first, widths))
    if not layouts:
        raise WaysideError(f"{path}: is empty. Give it a header and a row for each entry.")
    _, separator, first, widths = max(layouts, key=lambda layout: layout[0])
    if max(widths) > MAX_TABLE_COLUMNS:
        raise WaysideError(f"{path}: is over the limit of {MAX_TABLE_COLUMNS:,} columns. Remove those not needed.")
    return separator, first, max(widths)


def _read_rows(text: str, separator: str, first: int, width: int, path: Path) -> pd.DataFrame:
    body = "".join(text.split("\n", first)[first:])
    try:
        table = pd.read_csv(
            io.BytesIO(body.encode() or b"\n"),
            sep=r"\s+" if separator == " " else separator,
            names=range(width + 1),  # one spare, for a separator left at a line's end
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except ValueError as error:
        cause = re.sub(r"(?<=line )\d+", lambda line: str(int(line[0]) + first), str(error).split(": ")[-1].strip())
        raise WaysideError(f"{path}: cannot be read as a table ({cause}). Mend its separators and quotes.") from error
    if any(blank in body for blank in " \t\u00a0" if blank != separator):
        table = table.apply(lambda cells: pd.Series([cell.strip() for cell in cells.tolist()], dtype=object))
    return table.set_axis(np.arange(len(table)) + first + 1)


def _without_filler(table: pd.DataFrame) -> pd.DataFrame:
    """Drops empty rows, a closing row of totals, and the header where it is repeated by joining files."""
    rows = np.arange(len(table))
    for name in table:
        rows = rows[table[name].to_numpy()[rows] == ""]
    leading, first_name = table.iloc[:, 0].to_numpy(), table.columns[0]
    spellings = [cell for cell in set(leading) if cell.lower() == first_name]
    repeats = [
        row
        for row in np.flatnonzero(np.isin(leading, spellings))
        if len(table.columns) > 1 and list(map(column_name, table.iloc[row])) == list(table.columns)
    ]
    table = table.drop(table.index[[*rows, *repeats]]) if len(rows) or repeats else table
    return table.iloc[:-1] if len(table) and table.iat[-1, 0].lower().rstrip(":") in ("total", "totals") else table


def _refuse_thousands_points(table: pd.DataFrame, column: str, path: Path) -> None:
    """1.234 reads as a number, but not as the one meant if the rest of the table has decimal commas."""
    pointed = {line: cell for line, cell in table[column].head(_SAMPLED_ROWS).items() if "." in cell}
    if pointed and all(map(_EITHER_WAY.fullmatch, pointed.values())):
        cells = table.head(_SAMPLED_ROWS).to_numpy().ravel().tolist()
        with_point, with_comma = ([cell for cell in cells if mark in cell] for mark in ".,")
        if _decimal_mark(with_comma) == "," and _decimal_mark(with_point) != ".":
            line, cell = next(iter(pointed.items()))
            raise _ambiguous(path, line, column, cell)


def _ambiguous(path: Path, line: int, column: str, cell: str) -> WaysideError:
    mark, digits = "comma" if "," in cell else "point", re.sub("[.,]", "", cell)
    return WaysideError(
        f"{path}: line {line} has {cell} under {column}, where the {mark} may mark decimals or thousands. "
        f"Write {cell}0 or {digits}."
    )


def _spelled_numbers(table: pd.DataFrame, column: str, path: Path) -> Floats:
    """A column with blanks, decimal commas or grouped digits; NaN for a cell that is not a number."""
    places, distinct = pd.factorize(table[column])
    cells = [_without_spaces(cell) for cell in distinct.tolist()]
    mark = "."
    if with_comma := [cell for cell in cells if "," in cell]:
        others = map(_without_spaces, table.head(_SAMPLED_ROWS).to_numpy().ravel())
        mark = _decimal_mark(with_comma) or _decimal_mark(cells) or _decimal_mark(list(others))
    if not mark and (unsure := next(filter(_EITHER_WAY.fullmatch, cells), None)):
        raise _ambiguous(path, table.index[np.argmax(places == cells.index(unsure))], column, unsure)
    spelling, grouping = _SPELLINGS[mark or "."], "." if mark == "," else ","
    plain = [cell.replace(grouping, "").replace(",", ".") if spelling.fullmatch(cell) else "nan" for cell in cells]
    return np.array(plain, object).astype(float)[places]


def _without_spaces(cell: str) -> str:
    cell = cell.replace("\u2212", "-")
    return re.sub(r"[\s'\u2019]", "", cell) if _GROUPED_BY_SPACES.fullmatch(cell) else cell


def _decimal_mark(cells: list[str]) -> str:
    """The mark shown by the first cell that reads only one way; empty if there is none."""
    for cell in cells:
        marks = [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(cell)]
        if len(marks) == 1 and not _EITHER_WAY.fullmatch(cell):
            return marks[0]
    return ""
