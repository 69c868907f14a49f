"""A spreadsheet's content: `[{"name": ..., "rows": [[cell, ...], ...]}, ...]`.

A cell is null, text, a number, a boolean, `{"date": ISO}` or `{"formula": "=..."}`. Only the last is ever a formula.
We calculate nothing, so a formula has a `value` only as imported, and loses it at the first change of any cell.
"""

import math
import re
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from apps.core.problems import Problem, invalid
from apps.core.text import clip

Cell = Any
Sheet = dict[str, Any]

MAX_CELLS = 200_000
MAX_COLUMNS = 500
MAX_SHEETS = 50
MAX_CELL_LENGTH = 32_767
NAME_LENGTH = 31
NOT_IN_NAMES = re.compile(r"[\x00-\x1f\[\]:*?/\\\ufffe\uffff]|^'|'$")
_ADDRESS = re.compile(r"([A-Z]{1,2})([1-9][0-9]{0,5})")
_STRINGS = re.compile(r"'[^']*'|\"[^\"]*\"")
_OUTWARD = re.compile(r"[|\[]|\b(WEBSERVICE|HYPERLINK|DDE|IMAGE|IMPORT\w+|CALL|REGISTER[.\w]*|RTD)\s*\(", re.IGNORECASE)


def too_many_cells() -> Problem:
    return Problem(413, "too_large", f"A spreadsheet may have {MAX_CELLS:,} cells, and {MAX_COLUMNS} columns.")


def reaches_out(formula: str) -> bool:
    """Whether it could call an address, a program or another file from the computer that opens it."""
    bare = _STRINGS.sub(lambda found: '""' if found[0][0] == '"' else re.sub(r"[^\[#]", "", found[0]), formula)
    return bool(_OUTWARD.search(bare) or "'#" in formula)


def column_name(index: int) -> str:
    return (column_name(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def clean(content: Any) -> list[Sheet]:
    """Check it, and drop the empty cells and rows at each end. A bare list of rows is one sheet."""
    if not isinstance(content, list):
        raise invalid("content", 'A spreadsheet is a list of rows, or of sheets like {"name": "A", "rows": [[1, 2]]}.')
    if all(isinstance(row, list) for row in content):
        content = [{"rows": content}]
    if len(content) > MAX_SHEETS:
        raise invalid("content", f"A spreadsheet may have {MAX_SHEETS} sheets.")
    sheets = [_sheet(sheet, number) for number, sheet in enumerate(content, 1)]
    if len({sheet["name"].casefold() for sheet in sheets}) < len(sheets):
        raise invalid("content", "Two sheets have the same name.")
    if sum(len(row) or 1 for sheet in sheets for row in sheet["rows"]) > MAX_CELLS:
        raise too_many_cells()
    return sheets


def trimmed(items: list[Any]) -> list[Any]:
    while items and items[-1] in (None, []):
        items.pop()
    return items


def _sheet(sheet: Any, number: int) -> Sheet:
    rows = sheet.get("rows") if isinstance(sheet, dict) and sheet.keys() <= {"name", "rows"} else None
    if not isinstance(rows, list) or not all(isinstance(row, list) for row in rows):
        raise invalid("content", f"Sheet {number} must have only a name and rows, each row a list of cells.")
    name = sheet.get("name", f"Sheet{number}")
    if not isinstance(name, str) or not 0 < len(name) <= NAME_LENGTH or NOT_IN_NAMES.search(name):
        raise invalid("content", f"The name of sheet {number} must have 1 to 31 characters, and none of []:*?/\\.")
    cleaned = [trimmed([_checked(cell, name, r, c) for c, cell in enumerate(row)]) for r, row in enumerate(rows)]
    if any(len(row) > MAX_COLUMNS for row in cleaned):
        raise too_many_cells()
    return {"name": name, "rows": trimmed(cleaned)}


def _checked(cell: Cell, sheet: str, row: int, column: int) -> Cell:
    try:
        return _cell(cell)
    except (ValueError, OverflowError) as cause:
        raise invalid("content", f"{sheet}!{column_name(column)}{row + 1}: {clip(str(cause), 200)}.") from None


def _cell(cell: Cell) -> Cell:
    match cell:
        case None | bool():
            return cell
        case float() if not math.isfinite(cell):
            raise ValueError("a number must be finite")
        case float():
            return int(Decimal(f"{cell:.15g}")) if cell.is_integer() else cell
        case str() if len(cell) > MAX_CELL_LENGTH:
            raise ValueError(f"a cell may have {MAX_CELL_LENGTH:,} characters")
        case str():
            return cell or None
        case int() if Decimal(f"{cell:.15g}") != cell:
            raise ValueError("spreadsheets keep 15 digits of a number, so send this one as text")
        case int():
            return cell
        case {"date": str(text)} if len(cell) == 1:
            return {"date": as_date(text).isoformat()}
        case {"formula": str(text)} if cell.keys() <= {"formula", "value"} and 1 < len(text) <= 8192:
            if reaches_out(text):
                raise ValueError("a formula may not reach outside the spreadsheet")
            value = cell.get("value")
            if not is_formula(value):
                known = {} if value is None else {"value": _cell(value)}
                return {"formula": "=" + text.removeprefix("="), **known}
    raise ValueError('a cell is null, text, a number, a boolean, {"date": "2030-01-31"} or {"formula": "=A1"}')


def as_date(text: str) -> date:
    moment = datetime.fromisoformat(text)
    if moment.tzinfo:
        raise ValueError("a spreadsheet's times have no zone")
    return moment if moment.time() != datetime.min.time() else moment.date()


def is_formula(cell: Cell) -> bool:
    return isinstance(cell, dict) and "formula" in cell


def uncalculated(sheets: list[Sheet]) -> list[Sheet]:
    def bare(cell: Cell) -> Cell:
        return {"formula": cell["formula"]} if is_formula(cell) else cell

    return [{"name": sheet["name"], "rows": [list(map(bare, row)) for row in sheet["rows"]]} for sheet in sheets]


def with_cells(sheets: list[Sheet], cells: dict[str, Cell]) -> list[Sheet]:
    """Set cells by address: `B2` in the first sheet, or `Costs!B2`. A sheet that is not there is added."""
    changed = {sheet["name"].casefold(): sheet for sheet in uncalculated(sheets)}
    added = 0
    for address, cell in cells.items():
        name, _, place = address.rpartition("!")
        if not (found := _ADDRESS.fullmatch(place.strip().upper().replace("$", ""))):
            raise invalid("cells", f"{clip(address, 60)!r} is not an address like B2 or Costs!B2.")
        name = name.strip("'") or sheets[0]["name"]
        rows = changed.setdefault(name.casefold(), {"name": name, "rows": []})["rows"]
        row, column = int(found[2]), sum((ord(letter) - 64) * 26**n for n, letter in enumerate(reversed(found[1])))
        added += _grow(rows, row, list) + _grow(rows[row - 1], column, lambda: None)
        if added > 2 * MAX_CELLS:
            raise too_many_cells()
        rows[row - 1][column - 1] = cell
    return list(changed.values())


def _grow(items: list[Any], length: int, filler: Any) -> int:
    missing = max(0, length - len(items))
    items.extend(filler() for _ in range(missing))
    return missing


def shown(cell: Cell) -> str:
    """As a reader sees it."""
    match cell:
        case None:
            return ""
        case bool():
            return str(cell).upper()
        case float():
            return f"{cell:.15g}"
        case {"date": text}:
            return text.replace("T", " ")
        case {"formula": text}:
            return shown(cell.get("value", text))
    return str(cell)


def typed(cell: Cell) -> str:
    """As a person would type it: text that could be taken for something else has an apostrophe in front."""
    if isinstance(cell, str) and re.match(r"['=]|\s*(true|false)\s*$|[-+.\d\s:eT]*\d\s*$", cell, re.IGNORECASE):
        return f"'{cell}"
    return cell["formula"] if is_formula(cell) else shown(cell)
