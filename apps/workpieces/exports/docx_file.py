import io
from typing import Any

from docx import Document
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, RGBColor

from apps.core.problems import Problem
from apps.workpieces.blocks import Block, Span, parse

INDENT = 0.25
#: python-docx compares each new link with all before it.
MAX_LINKS = 2000


def write(kind: str, title: str, content: str) -> bytes:
    document, out = Document(), io.BytesIO()
    properties = document.core_properties
    properties.title, properties.author, properties.comments = title, "UseAgent", ""
    # Finding a style by name, or the end of the body, takes python-docx longer than all else that it does.
    names = ["Quote", "List Bullet", *(f"Heading {level}" for level in range(1, 7))]
    styles = {name: document.styles[name].style_id for name in names}
    end = document.add_paragraph()
    blocks = parse(content)
    lines = (line for block in blocks for line in (block.spans, *(cell for row in block.rows for cell in row)))
    if sum(bool(span.link) for line in lines for span in line) > MAX_LINKS:
        raise Problem(413, "too_large", f"A DOCX may have {MAX_LINKS:,} links. Export it as pdf or md.")
    for block in blocks:
        if block.kind == "table":
            end._p.addprevious(_table(document, block))
            end.insert_paragraph_before()
        else:
            _paragraph(end.insert_paragraph_before(), block, styles)
    document.save(out)
    return out.getvalue()


def _paragraph(paragraph: Any, block: Block, styles: dict[str, str]) -> None:
    if block.kind == "heading":
        paragraph._p.style = styles[f"Heading {block.level}"]
    elif block.kind == "rule":
        paragraph.add_run("* * *")
        paragraph.alignment = 1
    elif block.marker == "•" or block.kind == "quote":
        paragraph._p.style = styles["List Bullet" if block.marker == "•" else "Quote"]
    if block.level and block.kind != "heading":
        paragraph.paragraph_format.left_indent = Inches(INDENT * block.level)
    if block.marker not in ("", "•"):  # Word's own numbers would run on from one list to the next.
        paragraph.paragraph_format.first_line_indent = Inches(-INDENT)
        paragraph.add_run(f"{block.marker}\t")
    _fill(paragraph, block.spans)


def _table(document: Any, block: Block) -> Any:
    table = document.add_table(len(block.rows), len(block.rows[0]), "Table Grid")
    for row, given in zip(table.rows, block.rows, strict=True):
        for cell, spans in zip(row.cells, given, strict=True):
            _fill(cell.paragraphs[0], spans)
    return table._tbl


def _fill(paragraph: Any, spans: list[Span]) -> None:
    for span in spans:
        run = paragraph.add_run(span.text)
        for name, on in (("bold", span.bold), ("italic", span.italic), ("strike", span.struck)):
            if on:
                setattr(run.font, name, True)
        if span.code:
            run.font.name = "Courier New"
        if span.link:
            run.font.underline, run.font.color.rgb = True, RGBColor(0x15, 0x60, 0xC0)
            target = paragraph.part.relate_to(span.link, RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
            link = OxmlElement("w:hyperlink", {qn("r:id"): target})
            run._r.addprevious(link)
            link.append(run._r)
