import csv
import io
import re

from apps.workpieces import sheets

#: Text that a spreadsheet program would run. An apostrophe in front stops that, and an import takes it off again.
RUNNABLE = re.compile(r"'*(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])")


def write(kind: str, title: str, content: list[sheets.Sheet]) -> bytes:
    rows, out = content[0]["rows"], io.StringIO()
    width = max(map(len, rows), default=0)
    # All text is quoted, so that a program set to split at semicolons finds no new cell inside it.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([*map(_field, row), *[""] * (width - len(row))] for row in rows)
    return out.getvalue().encode("utf-8-sig")  # Without the mark, Excel reads it in a legacy encoding.


def _field(cell: sheets.Cell) -> str | float:
    value = cell.get("value", cell) if sheets.is_formula(cell) else cell
    if type(value) in (int, float):
        return value
    text = sheets.shown(value)
    return f"'{text}" if RUNNABLE.match(text) else text
