import io
from collections.abc import Iterator
from typing import Any

from reportlab.lib.pagesizes import A4, landscape
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import HRFlowable, PageBreak, Paragraph, SimpleDocTemplate, Table
from reportlab.platypus.doctemplate import LayoutError

from apps.core.problems import Problem
from apps.workpieces import sheets
from apps.workpieces.blocks import Block, Span, parse, slides
from apps.workpieces.exports.pdf_text import markup
from apps.workpieces.models import Kind

MARGIN = 50
MAX_CELLS = 20_000
COLUMNS_ON_A_PAGE = 12
#: ReportLab lays out the whole rest of a table or paragraph again for each page, so both go in pieces.
ROWS_IN_A_PIECE, LETTERS_IN_A_PIECE = 200, 10_000
HEADINGS = (1.9, 1.5, 1.25, 1.1, 1.0, 1.0)
GRID: Any = [("GRID", (0, 0), (-1, -1), 0.4, "#c8c8d0"), ("VALIGN", (0, 0), (-1, -1), "TOP")]


def write(kind: str, title: str, content: Any) -> bytes:
    if kind == Kind.SPREADSHEET:
        paper, size, pages = landscape(A4), 8, _sheets(content)
    elif kind == Kind.PRESENTATION:
        paper, size = landscape(A4), 18
        pages = [[Block("heading", [Span(slide.title)], 1), *slide.body] for slide in slides(content)]
    else:
        paper, size, pages = A4, 11, [parse(content)]
    story: list[Any] = []
    for blocks in pages:
        story += [each for block in blocks for each in _flowables(block, size, paper[0] - 2 * MARGIN - 12)]
        story.append(PageBreak())
    out, margins = io.BytesIO(), {f"{side}Margin": MARGIN for side in ("left", "right", "top", "bottom")}
    try:
        SimpleDocTemplate(out, pagesize=paper, title=title, author="UseAgent", **margins).build(story)  # type: ignore[arg-type]
    except LayoutError:
        raise Problem(413, "too_large", "A table does not fit on the PDF's pages. Use another format.") from None
    return out.getvalue()


def _sheets(content: list[sheets.Sheet]) -> list[list[Block]]:
    widths = [max(map(len, sheet["rows"]), default=0) for sheet in content]
    if sum(width * len(sheet["rows"]) for width, sheet in zip(widths, content, strict=True)) > MAX_CELLS:
        raise Problem(413, "too_large", f"A PDF may have {MAX_CELLS:,} cells. Export it as xlsx or csv.")
    return [
        [
            Block("heading", [Span(sheet["name"])], 1),
            Block(
                "table",
                rows=[[[Span(sheets.shown(c))] for c in (row + [None] * width)[:width]] for row in sheet["rows"]],
            ),
        ]
        for width, sheet in zip(widths, content, strict=True)
    ]


def _flowables(block: Block, size: float, width: float) -> Iterator[Any]:
    if block.kind == "rule":
        yield HRFlowable(width="100%", spaceBefore=size, spaceAfter=size)
    elif block.kind == "table":
        yield from _tables(block.rows, min(size, 14), width)
    elif block.kind == "heading":
        large = size * HEADINGS[block.level - 1]
        style = _style(large, spaceBefore=large * 0.7, spaceAfter=size * 0.6)
        yield Paragraph(markup([span._replace(bold=True) for span in block.spans]), style)
    else:
        indent = size * 1.8 * min(block.level + (block.kind == "quote"), 8)
        look = {"backColor": "#f3f3f6"} if block.kind == "code" else {}
        style = _style(size * (0.85 if look else 1), leftIndent=indent, spaceAfter=size * 0.55, **look)
        style.bulletIndent, style.bulletFontSize = indent - size * 1.6, size
        for number, spans in enumerate(_pieces(block.spans)):
            yield Paragraph(markup(spans), style, bulletText=None if number else block.marker)


def _pieces(spans: list[Span]) -> Iterator[list[Span]]:
    piece, length = list[Span](), 0
    for span in spans:
        for start in range(0, len(span.text), LETTERS_IN_A_PIECE):
            if length >= LETTERS_IN_A_PIECE:
                yield piece
                piece, length = [], 0
            piece.append(span._replace(text=span.text[start : start + LETTERS_IN_A_PIECE]))
            length += len(piece[-1].text)
    yield piece


def _tables(rows: list[list[list[Span]]], size: float, width: float) -> Iterator[Table]:
    style = _style(size)
    for left in range(0, len(rows[0]) if rows else 0, COLUMNS_ON_A_PAGE):
        band = [row[left : left + COLUMNS_ON_A_PAGE] for row in rows]
        longest = (max(sum(len(span.text) for span in cell) for cell in column) for column in zip(*band, strict=True))
        weights = [min(max(length, 8), 40) + 3 for length in longest]
        scale = min(width / sum(weights), size * 0.7)
        for top in range(0, len(band), ROWS_IN_A_PIECE):
            cells = [[Paragraph(markup(cell), style) for cell in row] for row in band[top : top + ROWS_IN_A_PIECE]]
            after = size if top + ROWS_IN_A_PIECE >= len(band) else 0
            yield Table(
                cells, [each * scale for each in weights], style=GRID, hAlign="LEFT", splitInRow=1, spaceAfter=after
            )


def _style(size: float, **more: Any) -> ParagraphStyle:
    return ParagraphStyle("text", fontName="Helvetica", fontSize=size, leading=size * 1.35, **more)
