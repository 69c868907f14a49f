import io
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from apps.workpieces import sheets

MEASURED_ROWS = 100


def write(kind: str, title: str, content: list[sheets.Sheet]) -> bytes:
    book, out = Workbook(write_only=True), io.BytesIO()
    book.properties.title, book.properties.creator = title, "UseAgent"
    for sheet in content:
        page = book.create_sheet(sheet["name"])
        widths: dict[int, int] = {}
        for row in sheet["rows"][:MEASURED_ROWS]:
            for column, cell in enumerate(row):
                widths[column] = max(widths.get(column, 10), 0 if sheets.is_formula(cell) else len(sheets.shown(cell)))
        for column, width in widths.items():
            page.column_dimensions[sheets.column_name(column)].width = min(width, 60) + 2
        for row in sheet["rows"]:
            page.append([_cell(page, cell) for cell in row])
    book.save(out)
    return out.getvalue()


def _cell(page: Any, cell: sheets.Cell) -> Any:
    match cell:
        case str():
            made = WriteOnlyCell(page, cell)
            made.data_type = "s"  # openpyxl takes "=1" for a formula, and "#N/A" for an error.
            if cell[0] in "=+-@":
                made.quotePrefix = True  # So that it is still text after somebody edits it.
            return made
        case {"date": text}:
            day = sheets.as_date(text)
            return day if day.year >= 1900 else text  # Excel's calendar starts there.
        case {"formula": text}:
            return text
    return cell
