import io
from itertools import groupby
from typing import Any

from pptx import Presentation
from pptx.oxml.xmlchemy import OxmlElement
from pptx.util import Inches, Pt

from apps.core.problems import Problem
from apps.workpieces.blocks import Block, Slide, Span, slides

TITLE_SLIDE, WITH_BODY = 0, 1
MAX_SLIDES = 500
#: The area under a slide's title, in inches.
LEFT, TOP, WIDTH, HEIGHT = 0.5, 1.7, 9.0, 5.3
SIZES = (24, 20, 18, 16, 14, 12, 10, 8)


def write(kind: str, title: str, content: str) -> bytes:
    deck, out, made = Presentation(), io.BytesIO(), slides(content)
    if len(made) > MAX_SLIDES:
        raise Problem(413, "too_large", f"An export may have {MAX_SLIDES} slides.")
    deck.core_properties.title, deck.core_properties.author = title, "UseAgent"
    for number, slide in enumerate(made):
        plain = all(block.kind == "paragraph" and not block.level for block in slide.body)
        opens = number == 0 and plain and sum(len(block.text) for block in slide.body) < 150
        page = deck.slides.add_slide(deck.slide_layouts[TITLE_SLIDE if opens else WITH_BODY])
        page.shapes.title.text = slide.title
        if opens:
            page.placeholders[1].text = "\n".join(block.text for block in slide.body)
        else:
            page.shapes.title.text_frame.paragraphs[0].font.size = Pt(36 if len(slide.title) < 40 else 26)
            _body(page, slide)
        if slide.notes:
            page.notes_slide.notes_text_frame.text = "\n".join(slide.notes)
    deck.save(out)
    return out.getvalue()


def _height(block: Block, size: int) -> float:
    """A guess in inches: a letter is about half as wide as it is high."""

    def lines(spans: list[Span], width: float) -> int:
        return sum(int(len(line) * size / 130 / width) + 1 for line in "".join(s.text for s in spans).split("\n"))

    rows = [max(lines(cell, WIDTH / len(row)) for cell in row) for row in block.rows] or [lines(block.spans, WIDTH - 1)]
    return sum(count * size * 1.2 / 72 + 0.12 for count in rows)


def _body(page: Any, slide: Slide) -> None:
    """Text and tables one under another, in the largest size that fits."""
    size = next((each for each in SIZES if sum(_height(block, each) for block in slide.body) <= HEIGHT), SIZES[-1])
    top, holder = TOP, page.placeholders[1]
    for _, group in groupby(slide.body, lambda block: block.kind == "table" and id(block)):
        blocks = list(group)
        height = sum(_height(block, size) for block in blocks)
        area = [Inches(each) for each in (LEFT, top, WIDTH, height)]
        if rows := blocks[0].rows:
            table = page.shapes.add_table(len(rows), len(rows[0]), *area).table
            for cell, spans in zip(table.iter_cells(), (spans for row in rows for spans in row), strict=True):
                _fill(cell.text_frame.paragraphs[0], spans, size)
        else:
            shape, holder = holder or page.shapes.add_textbox(*area), None
            shape.left, shape.top, shape.width, shape.height = area
            _text(shape.text_frame, blocks, size)
        top += height + 0.1
    if holder:
        holder.element.getparent().remove(holder.element)


def _text(frame: Any, blocks: list[Block], size: int) -> None:
    frame.word_wrap = True
    for number, block in enumerate(blocks):
        paragraph = frame.add_paragraph() if number else frame.paragraphs[0]
        depth = 0 if block.kind == "heading" else min(block.level, 9)
        paragraph.level = max(depth - 1, 0)
        layout = paragraph._p.get_or_add_pPr()
        layout.set("marL", str(Inches(0.4 * depth)))
        layout.set("indent", str(Inches(-0.4 if block.marker else 0)))
        layout.append(bullet := OxmlElement("a:buChar" if block.marker == "•" else "a:buNone"))
        if block.marker == "•":
            bullet.set("char", "•")
        counted = [Span(f"{block.marker} ")] if block.marker not in ("", "•") else []
        stressed = (span._replace(bold=span.bold or block.kind == "heading") for span in block.spans)
        _fill(paragraph, [*counted, *stressed], size)


def _fill(paragraph: Any, spans: list[Span], size: int) -> None:
    for span in spans or [Span("")]:
        for number, line in enumerate(span.text.split("\n")):
            if number:
                paragraph.add_line_break()
            run = paragraph.add_run()
            run.text, run.font.size, run.font.bold, run.font.italic = line, Pt(size), span.bold, span.italic
            if span.struck:
                run.font._element.set("strike", "sngStrike")
            if span.code:
                run.font.name = "Courier New"
            if span.link:
                run.hyperlink.address = span.link
