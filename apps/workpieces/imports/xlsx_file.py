"""Reads a workbook's values, dates and formulas. Its looks, charts and macros are left behind."""

import io
import warnings as python_warnings
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from apps.core.problems import Problem
from apps.core.text import storable
from apps.workpieces import sheets
from apps.workpieces.imports.errors import unreadable

MAX_UNPACKED_BYTES = 64 * 2**20
#: People colour whole rows and columns, which makes a great many empty cells.
MAX_CELLS_SEEN = 5_000_000

python_warnings.filterwarnings("ignore", module="openpyxl")


def read(data: bytes, warnings: list[str]) -> list[sheets.Sheet]:
    try:
        if sum(part.file_size for part in ZipFile(io.BytesIO(data)).infolist()) > MAX_UNPACKED_BYTES:
            raise Problem(413, "too_large", f"A workbook may unpack to {MAX_UNPACKED_BYTES:,} bytes.")
        books = [load_workbook(io.BytesIO(data), read_only=True, data_only=only) for only in (False, True)]
        pages = zip(books[0].worksheets, books[1].worksheets, strict=True)
        seen, kept = iter(range(MAX_CELLS_SEEN)), iter(range(sheets.MAX_CELLS))
        return [_sheet(written, calculated, seen, kept, warnings) for written, calculated in pages]
    except Problem:
        raise
    except StopIteration:
        raise sheets.too_many_cells() from None
    except Exception as error:  # A damaged file gets errors of a dozen types out of openpyxl.
        raise unreadable("It is not an .xlsx workbook, or it is damaged.") from error


def _sheet(written: Any, calculated: Any, seen: Iterator[int], kept: Iterator[int], warnings: list[str]) -> Any:
    for page in (written, calculated):
        page.reset_dimensions()  # Many programs write a wrong one, and openpyxl would stop there.
    rows = []
    for cells, values in zip(written.iter_rows(), calculated.iter_rows(values_only=True), strict=True):
        row = []
        next(seen)
        for cell, value in zip(cells, values, strict=True):
            next(seen if cell.value is None else kept)
            row.append(None if cell.value is None else _cell(cell, _value(value, cell.number_format), warnings))
        rows.append(sheets.trimmed(row))
    name = sheets.NOT_IN_NAMES.sub("_", written.title[: sheets.NAME_LENGTH])
    return {"name": name, "rows": sheets.trimmed(rows)}


def _cell(cell: Any, value: sheets.Cell, warnings: list[str]) -> sheets.Cell:
    if cell.data_type != "f":
        return value
    if isinstance(cell.value, str) and len(cell.value) > 1 and not sheets.reaches_out(cell.value):
        return {"formula": cell.value, "value": value}
    place = f"{cell.parent.title}!{cell.coordinate}"
    warnings.append(f"{place} keeps only its value: its formula is an array's, or names a table, file or address.")
    return value


def _value(value: Any, number_format: str | None) -> sheets.Cell:
    match value:
        case None | bool() | float():
            return value
        case int() if number_format and len(number_format) > 1 and not number_format.strip("0"):
            return str(value).zfill(len(number_format))  # A code, shown with its leading zeros.
        case int():
            return value if abs(value) < 10**15 else str(value)
        case date():
            return {"date": value.isoformat()}
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return storable(unescape(str(value)))
