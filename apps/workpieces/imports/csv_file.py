"""Reads CSV as programs really write it: with any of four separators, and any line ends."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from apps.core.problems import Problem
from apps.workpieces import sheets
from apps.workpieces.imports.errors import unreadable
from apps.workpieces.imports.values import read_values

#: In a tie the first wins, because commas also turn up inside numbers and sentences.
SEPARATORS = "\t;,|"
SAMPLE_ROWS = 200
_DECLARED = re.compile(r'"?sep=([^"\r\n])"?[\r\n]+', re.IGNORECASE)


def read(text: str, warnings: list[str], *, tabs: bool = False) -> list[list[sheets.Cell]]:
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if declared := _DECLARED.match(text):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = "\t" if tabs else _separator(text)
    rows, count, blanks = list[list[sheets.Cell]](), 0, 0
    for fields in _rows(text, separator):
        if not (row := sheets.trimmed([field or None for field in fields])):
            blanks += bool(rows)
            continue
        count += len(row) + blanks
        if count > sheets.MAX_CELLS or len(row) > sheets.MAX_COLUMNS:
            raise sheets.too_many_cells()
        rows += [*([] for _ in range(blanks)), row]
        blanks = 0
    return read_values(rows, warnings, semicolons=separator == ";")


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    """A line with nothing but spaces is no row. One with only separators is an empty row."""
    source = io.StringIO(text)
    reader = csv.reader(source, delimiter=separator, strict=True, skipinitialspace=True)
    line, start = 1, 0
    try:
        for fields in reader:
            if len(fields) > 1 or text[start : source.tell()].strip():
                yield fields
            line, start = reader.line_num + 1, source.tell()
    except csv.Error as error:
        raise unreadable(f"The row at line {line} has a stray or unclosed quotation mark ({error}).") from None


def _separator(text: str) -> str:
    if re.fullmatch(r"[^,;\t|\n]*(\n+-?\d+(,\d+)?)+\n*", text[:2000].rpartition("\n")[0]) and "," in text[:2000]:
        return ";"  # A heading, over one column of numbers with decimal commas.

    def fit(separator: str) -> tuple[bool, float, float]:
        try:
            widths = [len(row) for row in islice(_rows(text, separator), SAMPLE_ROWS)] or [1]
        except Problem:
            return False, 0, 0
        split = Counter(width for width in widths if width > 1)
        share = split.total() / len(widths)
        return share > 0.5 or separator == ",", max(split.values(), default=0) / len(widths), share

    best = max(SEPARATORS, key=fit)
    # If no separator splits the rows cleanly, the likeliest one's complaint is the most useful.
    return best if fit(best)[0] else max(",;\t", key=text[:2000].count)
