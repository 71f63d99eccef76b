"""The row of sums or means that people add under a table."""

import numpy as np
import polars as pl

from pensolve.data.numerals import Mark, read_numbers
from pensolve.errors import warn

TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")
# A summary may have been rounded to three digits.
ROUNDING = 5e-3


def without_totals(frame: pl.DataFrame, decimal: Mark, file: str) -> pl.DataFrame:
    """Skip a last row whose label and numbers both show it to be a summary. Warn if only its label does."""
    if not (frame.height and frame.width and (labels := frame.to_series()).dtype == pl.String):
        return frame
    last = labels[-1] or ""
    if last.strip(" :").lower() not in TOTALS or (labels == last).sum() > 1:
        return frame
    if _summarizes(frame, decimal):
        warn(f"{file}: the last row, {last!r}, holds the sums or means of the others, and is skipped.")
        return frame.head(-1)
    warn(f"{file}: the last row, {last!r}, looks like a summary of the others, and is used as data.")
    return frame


def _summarizes(frame: pl.DataFrame, decimal: Mark) -> bool:
    """Whether most of the last row's numbers are the sum or the mean of two or more above them."""
    matches: list[bool] = []
    for cells in frame.get_columns()[1:]:
        values = read_numbers(cells, decimal)[0] if cells.dtype == pl.String else cells.to_numpy()
        above = values[:-1][np.isfinite(values[:-1])]
        if np.isfinite(values[-1]) and len(above) > 1:
            matches.append(any(np.isclose(values[-1], [above.sum(), above.mean()], rtol=ROUNDING, atol=0)))
    return 2 * matches.count(True) > len(matches)
