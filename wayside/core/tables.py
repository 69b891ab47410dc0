"""The one reader of tables that people type or save."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError


def read_table(path: Path, required: Sequence[str] = ()) -> pd.DataFrame:
    """Every cell as stripped text, under lower-case column names, indexed by its line in the file."""
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise WaysideError(f"{path}: cannot be read as a table ({error}).") from error
    table.columns = table.columns.str.strip().str.lower()
    table.index += 2
    if absent := [name for name in required if name not in table]:
        raise WaysideError(f"{path}: no column named {', '.join(absent)}. Add it to the header.")
    return table


def numbers(table: pd.DataFrame, columns: Sequence[str], path: Path, *, blank_is_nan: bool = False) -> Floats:
    """Columns of `read_table` as finite numbers (rows, columns)."""
    values = table[list(columns)].apply(pd.to_numeric, errors="coerce").to_numpy(float)
    bad = pd.isna(values) & ~(blank_is_nan & (table[list(columns)] == "").to_numpy())
    if bad.any():
        row, column = (int(index[0]) for index in bad.nonzero())
        raise WaysideError(f"{path}: line {table.index[row]} has no number under {columns[column]}.")
    return values
