"""Text as ReportLab's markup, each letter in a font that has it."""

from functools import cache
from html import escape
from itertools import groupby
from pathlib import Path

from django.conf import settings
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont

from apps.workpieces.blocks import Span

#: PDF readers supply these. Each has the letters of one legacy encoding.
ASIAN = {"STSong-Light": "gbk", "HeiseiMin-W3": "cp932", "HYSMyeongJo-Medium": "cp949"}


@cache
def _wide_letters() -> frozenset[str]:
    """Registers the fonts, and gives the letters that DejaVu has."""
    for name in ASIAN:
        pdfmetrics.registerFont(UnicodeCIDFont(name))
    files = {name: Path(settings.PDF_FONTS, f"{name}.ttf") for name in ("DejaVuSans", "DejaVuSans-Bold")}
    if not all(file.exists() for file in files.values()):
        return frozenset()
    regular, bold = (TTFont(name, file) for name, file in files.items())
    for font in (regular, bold):
        pdfmetrics.registerFont(font)
    pdfmetrics.registerFontFamily("DejaVuSans", *[regular.fontName, bold.fontName] * 2)
    return frozenset(chr(code) for code in regular.face.charToGlyph if code <= 0xFFFF)


@cache
def _font(letter: str) -> str | None:
    """Empty for the paragraph's own font, and None if no font has it."""
    if letter.encode("cp1252", "ignore"):
        return ""
    if letter in _wide_letters():
        return "DejaVuSans"
    return next((name for name, encoding in ASIAN.items() if letter.encode(encoding, "ignore")), None)


def markup(spans: list[Span]) -> str:
    return "".join(map(_span, spans))


def _span(span: Span) -> str:
    text = ""
    for font, letters in groupby(span.text, _font):
        part = escape("".join(each if font is not None else f"[U+{ord(each):04X}]" for each in letters))
        part = part.replace("\n", "<br/>")
        if span.code:
            part = part.replace("  ", "&nbsp;&nbsp;")
        for tag, on in (("b", span.bold), ("i", span.italic), ("strike", span.struck)):
            part = f"<{tag}>{part}</{tag}>" if on else part
        face = font or ("Courier" if span.code else "")
        text += f'<font face="{face}">{part}</font>' if face else part
    return f'<a href="{escape(span.link)}" color="#1560c0">{text}</a>' if span.link else text
