import csv
import io
import subprocess
import zipfile
from datetime import datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook, load_workbook
from openpyxl.styles import Font

from apps.core.problems import Problem
from apps.workpieces import sheets
from apps.workpieces.exports import csv_file as csv_out
from apps.workpieces.exports import docx_file, pdf_file, pptx_file, printable
from apps.workpieces.imports import csv_file as csv_in

ROWS = [
    ["name", "zip", "sum", "day"],
    ["Zoë, Jr.", "01234", 1234.5, {"date": "2030-01-31"}],
    ['5" x\ny', "90210", -7, {"date": "2030-02-01"}],
]
CLEAN = 'name,zip,sum,day\n"Zoë, Jr.",01234,1234.5,2030-01-31\n"5"" x\ny",90210,-7,2030-02-01\n'
GERMAN = 'name;zip;sum;day\nZoë, Jr.;01234;1.234,50;31.01.2030\n"5"" x\ny";90210;-7,00;01.02.2030\n'
RUNNABLE = ["=1+1", "+1+1", "-1+1", "@SUM(1)", "\t=1", " =1", "'=1", "#N/A", "007"]
TEXT = """# Plan für Łódź <b>&

Some **bold**, *slanted*, ~~struck~~ and `coded` text, a [link](https://example.com/?a=1&b="2") and \x07.

- first
  1. inner
- второй

## Figures

| Item | Cost |
|---|---|
| Rent | 900 |

> Quoted

```
if a < b:
    pass
```

Notes: speak slowly
"""


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode("cp1252"),
        f"\n{CLEAN}\n,,,\n,,,\n".replace("day\n", "day,,\n\n").encode(),
        GERMAN.encode(),
        GERMAN.replace("-7,00", "7,00-").replace("day\n", "day\n  \n").encode(),
        CLEAN.replace("-7", "(7.00)").replace("1234.5", "\uff11\uff12\uff13\uff14\uff0e\uff15").encode(),
        f"sep=;\n{GERMAN}".encode(),
        GERMAN.replace(";", "\t").encode("utf-16"),
        CLEAN.replace("1234.5", '"1,234.50"')
        .replace("2030-01-31", "1/31/2030")
        .replace("2030-02-01", "2/1/2030")
        .encode(),
        CLEAN.replace("2030-01-31", "31/01/2030").replace("2030-02-01", "1-Feb-2030").encode(),
    ],
)
def test_csv_gives_the_same_cells_however_it_was_saved(bring, data):
    assert bring("a.CSV", data)["content"][0]["rows"] == ROWS


def test_what_has_two_readings_stays_text_and_says_so(bring):
    made = bring("a.csv", b"day;sum\n01/02/2030;1.234\n")
    assert made["content"][0]["rows"][1] == ["01/02/2030", "1.234"]
    assert sorted(warning[:8] for warning in made["warnings"]) == ["Column A", "Column B"]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", b'a,b\n1,"open\n2,3\n', "line 2"),
        ("a.csv", b"\x89PNG\0\0", "not text"),
        ("a.csv", b"1\n" * 200_001, "200,000 cells"),
        ("a.xls", b"\xd0\xcf\x11\xe0....", "old .xls"),
        ("a.xlsx", b"PK\x03\x04 cut off", "damaged"),
        ("a.pdf", b"%PDF", "Only .csv"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_read_says_why(bring, name, data, cause):
    assert cause in bring(name, data)["detail"]


@given(st.text('ab1,;.\t"\r\n -/', max_size=40))
def test_any_text_is_a_sheet_or_a_problem(text):
    try:
        rows = csv_in.read(text, [])
    except Problem as problem:
        assert "quotation mark" in problem.detail
    else:
        assert sheets.clean(sheets.clean(rows)) == sheets.clean(rows)


@example([RUNNABLE])
@given(st.lists(st.lists(st.text("=+-@'\t\n\";,|x ", min_size=1), min_size=1, max_size=4), min_size=1, max_size=4))
def test_text_goes_through_csv_unchanged_and_never_as_a_formula(rows):
    written = csv_out.write("", "", [{"rows": rows}]).decode("utf-8-sig")
    assert not [cell for row in csv.reader(io.StringIO(written)) for cell in row if cell.lstrip()[:1] in set("=+-@")]
    assert csv_in.read(written, []) == rows


def test_a_workbook_keeps_its_types_and_places_whatever_size_it_claims(api, bring):
    book, saved, wrong = Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["007", 42, datetime(2030, 1, 31, 8, 30), True, "=B1*2", '=HYPERLINK("x")'])
    book.active["B1"].number_format, book.active["Z900"].font = "00000", Font(bold=True)
    book.create_sheet("Später")["B2"] = 0.1
    book.save(saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(wrong, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b'ref="A1:Z900"', b'ref="A1"'))
    made = bring("a.xlsx", wrong.getvalue())
    assert made["content"] == [
        {"name": "Sheet", "rows": [["007", "00042", {"date": "2030-01-31T08:30:00"}, True, {"formula": "=B1*2"}]]},
        {"name": "Später", "rows": [[], [None, 0.1]]},
    ]
    assert made["warnings"][0].startswith("Sheet!F1")
    path = f"/api/v1/workpieces/{made['id']}/export"
    assert bring("b.xlsx", api.get(path).content)["content"] == made["content"]
    assert "Sheet, Später" in api.get(f"{path}?format=csv").json()["detail"]


def test_text_in_a_workbook_stays_text(api, make):
    book = load_workbook(io.BytesIO(api.get(f"{make('spreadsheet', [RUNNABLE])}/export?format=XLSX").content))
    assert [(cell.value, cell.data_type) for cell in book.active[1]] == [(text, "s") for text in RUNNABLE]


def test_a_formulas_imported_value_goes_when_a_cell_changes(api, make):
    path = make("spreadsheet", [[2, {"formula": "=A1*2", "value": 4}]])
    api.patch(path, {"base_revision": 1, "title": "Renamed"})
    assert api.get(f"{path}/export?format=csv").content.endswith(b"2,4\r\n")
    api.patch(path, {"base_revision": 2, "cells": {"A1": 3}})
    assert api.get(f"{path}/export?format=csv").content.endswith(b'3,"\'=A1*2"\r\n')


PIECES = [
    "# ",
    "- ",
    "1. ",
    "> ",
    "\n",
    "\n\n",
    "---",
    "|a|b|\n|-|-|\n|",
    "**",
    "`",
    "```",
    "<b>",
    "&",
    "[a](http://x)",
]


@settings(max_examples=15)
@example("")
@example("*a " * 600 + "b* " * 600)
@given(st.lists(st.sampled_from([*PIECES, "x", "\x0b", "中", "😀", "Notes:"])).map("".join))
def test_any_markdown_can_be_exported(text):
    assert docx_file.write("document", "t", printable(text)).startswith(b"PK")
    assert pptx_file.write("presentation", "t", printable(text)).startswith(b"PK")
    assert pdf_file.write("document", "t", printable(text)).startswith(b"%PDF")


@pytest.mark.journey
def test_every_export_opens_in_libreoffice_with_its_text(api, make, tmp_path):
    cells = [["Łódź", 20], ["=1+1", {"formula": "=B1*45"}]]
    pieces = {
        "document": (TEXT, "docx pdf"),
        "presentation": (TEXT, "pptx pdf"),
        "spreadsheet": (cells, "xlsx csv pdf"),
    }
    for kind, (content, formats) in pieces.items():
        path = make(kind, content)
        for suffix in formats.split():
            (tmp_path / f"{kind}-{suffix}.{suffix}").write_bytes(api.get(f"{path}/export?format={suffix}").content)
    office = [
        "soffice",
        f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}",
        "--headless",
        "--convert-to",
        "pdf",
    ]
    subprocess.run([*office, "--outdir", tmp_path, *tmp_path.glob("*.???x")], check=True)
    # With no dialog to ask in, it must be told of the comma, the quotation mark and UTF-8.
    subprocess.run([*office, "--outdir", tmp_path, "--infilter=CSV:44,34,76", *tmp_path.glob("*.csv")], check=True)
    seen = {file.stem: subprocess.check_output(["pdftotext", file, "-"], text=True) for file in tmp_path.glob("*.pdf")}
    assert len(seen) == 7
    for name, text in seen.items():
        wanted = ["=1+1"] if "spreadsheet" in name else ["<b>&", "второй", "Rent", "a < b", "inner"]
        assert [each for each in ["Łódź", *wanted] if each not in text] == [], name
    assert "900" in seen["spreadsheet-xlsx"]
    assert "speak slowly" not in seen["presentation-pptx"]


def test_a_docx_of_too_many_links_is_refused():
    with pytest.raises(Problem, match="2,000 links"):
        docx_file.write("document", "t", "[a](http://x) " * 2001)
