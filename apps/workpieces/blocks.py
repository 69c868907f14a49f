"""Markdown as a flat list of blocks, which the page and every export lay out. HTML in it stays text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

_markdown = MarkdownIt("js-default", {"maxNesting": 60})
# Between slides, `---` is a rule even with no blank line above it.
_slide_markdown = MarkdownIt("js-default", {"maxNesting": 60}).disable("lheading")
_LINK = re.compile("https?://|mailto:", re.IGNORECASE)
_BR = re.compile(r"<br ?/?>")


class Span(NamedTuple):
    text: str
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False
    link: str = ""


@dataclass
class Block:
    #: heading, paragraph, quote, code, table or rule.
    kind: str
    spans: list[Span] = field(default_factory=list)
    #: A heading's level, or how many lists the block is in.
    level: int = 0
    #: A list item's bullet or number.
    marker: str = ""
    rows: list[list[list[Span]]] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


@dataclass
class Slide:
    title: str = ""
    body: list[Block] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def parse(text: str) -> list[Block]:
    return _parse(_markdown, text)


def _parse(markdown: MarkdownIt, text: str) -> list[Block]:
    try:
        return list(_blocks(Node(markdown.parse(text)), "paragraph", 0))
    except RecursionError:  # Emphasis has no limit on its depth.
        return [Block("code", [Span(text, code=True)])]


def slides(text: str) -> list[Slide]:
    """A rule, or a heading of level 1 or 2, starts a slide. From `Notes:` on, the text is for the speaker."""
    made = [Slide()]
    for block in _parse(_slide_markdown, text):
        heads = block.kind == "heading" and (block.level <= 2 or made[-1] == Slide())
        if (heads or block.kind == "rule") and made[-1] != Slide():
            made.append(Slide())
        if heads:
            made[-1].title = block.text
        elif made[-1].notes or (block.kind == "paragraph" and block.text.lower().startswith("notes:")):
            made[-1].notes.append(block.text if made[-1].notes else block.text[6:].strip())
        elif block.kind != "rule":
            made[-1].body.append(block)
    return [slide for slide in made if slide != Slide()] or [Slide()]


def _blocks(parent: Node, kind: str, depth: int) -> Iterator[Block]:
    for node in parent.children:
        match node.type:
            case "heading":
                yield Block("heading", list(_spans(node, Span(""))), int(node.tag[1]))
            case "paragraph":
                yield Block(kind, list(_spans(node, Span(""))), depth)
            case "fence" | "code_block":
                yield Block("code", [Span(node.content.rstrip("\n").expandtabs(4), code=True)], depth)
            case "blockquote":
                yield from _blocks(node, "quote", depth)
            case "bullet_list" | "ordered_list":
                for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
                    inner = list(_blocks(item, kind, depth + 1))
                    if not inner or inner[0].kind != kind or inner[0].marker:
                        inner.insert(0, Block(kind, level=depth + 1))
                    inner[0].marker = "•" if node.type == "bullet_list" else f"{number}."
                    yield from inner
            case "table":
                rows = [row.children for part in node.children for row in part.children]
                yield Block(
                    "table", rows=[[list(_spans(c, Span("", bold=c.type == "th"))) for c in row] for row in rows]
                )
            case "hr":
                yield Block("rule")


def _spans(parent: Node, style: Span) -> Iterator[Span]:
    for node in parent.children:
        match node.type:
            case "text":
                yield style._replace(text=_BR.sub("\n", node.content))
            case "code_inline":
                yield style._replace(text=node.content, code=True)
            case "softbreak" | "hardbreak":
                yield style._replace(text=" " if node.type == "softbreak" else "\n")
            case "link":
                address = str(node.attrs["href"])
                yield from _spans(node, style._replace(link=address if _LINK.match(address) else ""))
            case "strong":
                yield from _spans(node, style._replace(bold=True))
            case "em":
                yield from _spans(node, style._replace(italic=True))
            case "s":
                yield from _spans(node, style._replace(struck=True))
            case _:  # An image gives its description: fetching it would tell its host who is reading.
                yield from _spans(node, style)
