"""Read one sheet of an xlsx workbook."""

import io
import warnings
import zipfile
from itertools import islice
from typing import Any

import narwhals as nw
import polars as pl

from pensolve.data.dialect import SAMPLE_ROWS
from pensolve.data.frame_table import FrameTable, cell_label
from pensolve.data.grid import SHEET_ROWS, column_keys, data_rows, without_margins
from pensolve.data.header import NUMERAL, column_names, find_header, warn_of_title
from pensolve.data.limits import check_unpacked
from pensolve.data.numerals import Mark, decimal_mark
from pensolve.data.totals import without_totals
from pensolve.errors import DataError, suggestion, warn
from pensolve.text import listed

# The rows that hold anything, by their numbers in the sheet.
Cells = dict[int, list[Any]]
# Empty cells take no room in the file. A sheet may span this many, or one for each byte that it unpacks to.
ALWAYS_SPANNED = 2**23
SAVE_AS_CSV = "Save the data as CSV."


def read_workbook(content: bytes, file: str, sheet: str | None = None) -> FrameTable:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and charts, which it would not save
            cells = Workbook(content, file).cells(sheet)
    except (DataError, Warning):
        raise
    except Exception as error:  # openpyxl lets through whatever zipfile, the XML parser and its own classes raise
        advice = "If it is an archive, unpack it. Otherwise save it again, as xlsx or CSV."
        raise DataError(f"is a zip file, but not a valid xlsx workbook: {error}", advice, file=file) from None
    return _table(cells, file)


class Workbook:
    def __init__(self, content: bytes, file: str) -> None:
        self._content, self._file = content, file
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(part.file_size for part in archive.infolist())
            check_unpacked(size, len(content), file, SAVE_AS_CSV)
            # Programs that write formulas without computing them store 0 or nothing, and set this.
            self._uncomputed = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        self._most_cells = max(ALWAYS_SPANNED, size)
        self._sheets = self._open(results=False)

    def cells(self, name: str | None) -> Cells:
        """Return a sheet's values, with formulas as they were last computed."""
        if name is not None and name not in self._sheets:
            raise DataError(f"there is no sheet {name!r}", suggestion(name, self._sheets), file=self._file)
        name = name or self._only_table()
        cells = self._read(self._sheets[name])
        formulas = [(n, at) for n, row in cells.items() for at, cell in enumerate(row) if cell.data_type == "f"]
        if formulas:
            results = self._read(self._open(results=True)[name])
            for number, at in formulas:
                cells[number][at] = self._result(results.get(number, [])[at : at + 1], cells[number][at])
        return {number: [cell.value for cell in row] for number, row in cells.items()}

    def _open(self, *, results: bool) -> dict[str, Any]:
        import openpyxl

        book = openpyxl.load_workbook(io.BytesIO(self._content), read_only=True, data_only=results, keep_links=False)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state too small a range
        return {sheet.title: sheet for sheet in book.worksheets}

    def _only_table(self) -> str:
        """Return the one visible sheet that holds anything, or else the one that holds a table of numbers."""
        visible = (name for name, sheet in self._sheets.items() if sheet.sheet_state == "visible")
        heads = {name: head for name in visible if (head := self._read(self._sheets[name], SAMPLE_ROWS))}
        if len(heads) <= 1:
            return next(iter(heads or self._sheets))
        tables = [name for name, head in heads.items() if sum(map(_is_data, head.values())) > 1]
        if len(tables) != 1:
            advice = f"Name one after the path, as in '{self._file}#{(tables or list(heads))[0]}'."
            raise DataError(f"has several sheets ({listed(list(heads))})", advice, file=self._file)
        others = listed([name for name in heads if name not in tables])
        warn(f"{self._file}: the sheet {tables[0]!r} is read, since the others ({others}) hold no table of numbers.")
        return tables[0]

    def _read(self, sheet: Any, most_rows: int | None = None) -> Cells:
        cells: Cells = {}
        width = 0
        for number, row in enumerate(islice(sheet.iter_rows(), most_rows), 1):
            width = max(width, len(row))
            if number > SHEET_ROWS or (row and number * width > self._most_cells):
                message = f"the sheet {sheet.title!r} spans too many empty cells: {width:,} columns by row {number:,}"
                raise DataError(message, f"Delete what lies outside the table. {SAVE_AS_CSV}", file=self._file)
            if any(cell.value is not None or cell.data_type == "str" for cell in row):
                cells[number] = list(row)
        return cells

    def _result(self, found: list[Any], formula: Any) -> Any:
        """A formula that gave empty text has no value either, but keeps its type."""
        if found and (found[0].value or found[0].data_type != "n" or (found[0].value == 0 and not self._uncomputed)):
            return found[0]
        advice = "Open the file in a spreadsheet program and save it, which stores the results."
        raise DataError(f"the formula in cell {formula.coordinate} has no stored result", advice, file=self._file)


def _is_data(row: list[Any]) -> bool:
    values = [cell_label(cell.value) for cell in row if cell.value is not None]
    return len(values) > 1 and any(NUMERAL.fullmatch(value) or value.startswith("=") for value in values)


def _table(cells: Cells, file: str) -> FrameTable:
    """Spell the cells as a text file would, with the decimal mark of any numbers that are stored as text."""
    texts = pl.Series([value for row in cells.values() for value in row if isinstance(value, str)], dtype=pl.String)
    decimal = decimal_mark(texts, Mark.ASSUMED_POINT)
    width = max(map(len, cells.values()), default=0)
    rows = {n: [_spelled(value, decimal) for value in row] + [""] * (width - len(row)) for n, row in cells.items()}
    trimmed = ((number, [cell.strip() for cell in row]) for number, row in rows.items())
    if not (sample := dict(islice(((number, row) for number, row in trimmed if any(row)), SAMPLE_ROWS))):
        raise DataError("is empty", file=file)
    head = list(sample.values())
    header = list(sample)[at := find_header(head)]
    names = column_names(head[at], place := f"sheet row {header}", file)
    warn_of_title(head[:at], place, file)

    blank = [""] * width
    body = data_rows(((n, rows.get(n, blank)) for n in range(header + 1, max(rows) + 1)), width, "sheet row", file)
    frame = pl.DataFrame(list(body), schema=dict.fromkeys(column_keys(width), pl.String), orient="row")
    frame, kept = without_margins(frame.select(pl.all().replace("", None)), names, file)
    frame = without_totals(frame, decimal, file)
    return FrameTable(nw.from_native(frame), file, decimal=decimal, names=kept)


def _spelled(value: object, decimal: Mark) -> str:
    text = "" if value is None else cell_label(value)
    return text.replace(".", ",") if decimal is Mark.COMMA and isinstance(value, float) else text
