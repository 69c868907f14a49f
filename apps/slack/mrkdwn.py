"""Text to and from Slack's markup, where anything inside `<` and `>` is a command, such as to ping everybody."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

LIMIT = 3900  # Slack splits a message of more than 4,000 UTF-16 units wherever it likes.
MAX_LINK = 1000
FENCE = "```"
STYLES = {"strong": "*", "em": "_", "s": "~"}


@dataclass(frozen=True)
class Block:
    """Text that is already escaped."""

    text: str
    code: bool = False

    def __str__(self) -> str:
        return f"{FENCE}\n{self.text}\n{FENCE}" if self.code else self.text


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def link(url: str, label: str) -> str:
    made = f"<{escape(url)}|{escape(' '.join(label.split()) or url)}>"
    if re.fullmatch(r"(https?://|mailto:)[^\s|]+", url) and len(made) <= MAX_LINK:
        return made
    return escape(f"{label} ({url})" if label and label != url else url)


def code(text: str) -> Block:
    # Slack has no escape for a fence, so a zero-width space breaks one up.
    return Block(re.sub("(?<=``)`", "\u200b`", escape(text.strip("\n"))), code=True)


def convert(markdown: str) -> list[Block]:
    from markdown_it import MarkdownIt, tree  # Only here, so that no process pays for it as it starts.

    lines, root = re.split("\r\n|\r|\n", markdown), tree.SyntaxTreeNode(MarkdownIt("js-default").parse(markdown))
    return [block for node in root.children for block in _blocks(node, lines)]


def _blocks(node: "SyntaxTreeNode", lines: list[str]) -> list[Block]:
    match node.type:
        case "fence" | "code_block":
            return [code(node.content)]
        case "table" if node.map:
            return [code("\n".join(lines[slice(*node.map)]))]
        case "hr":
            return [Block("———")]
        case "heading":
            return [Block(f"*{_inline(node, frozenset({'strong'}))}*")]
        case "paragraph":
            return [Block(_inline(node))]
    inner = [block for child in node.children for block in _blocks(child, lines)]
    if node.type == "blockquote":
        return _joined([_indent(block, "&gt; ", "&gt; ") for block in inner])
    if node.type == "list_item":
        first, *rest = inner if inner and not inner[0].code else [Block(""), *inner]
        bullet = f"{node.info}. " if node.info else "• "
        return _joined([_indent(first, bullet, "    "), *(_indent(block, "    ", "    ") for block in rest)])
    return _joined(inner)


def _indent(block: Block, first: str, others: str) -> Block:
    return block if block.code else Block(first + block.text.replace("\n", f"\n{others}"))


def _joined(blocks: list[Block]) -> list[Block]:
    runs: list[list[Block]] = []
    for block in blocks:
        if runs and not block.code and not runs[-1][0].code:
            runs[-1].append(block)
        else:
            runs.append([block])
    return [Block("\n".join(block.text for block in run), run[0].code) for run in runs]


def _inline(node: "SyntaxTreeNode", styled: frozenset[str] = frozenset()) -> str:
    match node.type:
        case "text":
            return escape(node.content)
        case "softbreak" | "hardbreak":
            return "\n"
        case "code_inline":
            return f"`{escape(node.content)}`"
        case "link" | "image":
            label = "".join(each.content for each in node.walk() if each.type in ("text", "code_inline"))
            return link(str(node.attrs.get("href") or node.attrs.get("src", "")), label)
    mark = "" if node.type in styled else STYLES.get(node.type, "")
    return mark + "".join(_inline(child, styled | {node.type}) for child in node.children) + mark


def size(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def split(blocks: list[Block], limit: int = LIMIT) -> list[str]:
    """Messages of at most `limit`, broken between blocks, lines or words. Each closes its own code block."""
    parts: list[str] = []
    for block in blocks:
        for number, text in enumerate(_cut(block.text, limit - 2 * len(FENCE) - 2)):
            piece = str(Block(text, block.code))
            if parts and not number and size(parts[-1]) + 2 + size(piece) <= limit:
                parts[-1] += f"\n\n{piece}"
            elif text.strip():
                parts.append(piece)
    return parts


def _cut(text: str, limit: int) -> Iterator[str]:
    start = 0
    while start < len(text):
        piece = text[start : start + limit].encode("utf-16-le")[: 2 * limit].decode("utf-16-le", "ignore")
        if start + len(piece) < len(text):
            piece = piece[: piece.rfind("\n", limit // 2) + 1 or piece.rfind(" ", limit // 2) + 1 or None]
            piece = re.sub(r"(<[^<>]*|&\w*)\Z", "", piece)  # Never inside a link or an entity.
        start += len(piece)
        yield piece.removesuffix("\n")


def plain(text: str, bot_user_id: str) -> str:
    """What a person typed, from the markup that Slack made of it."""
    text = re.sub(rf"^\s*<@{re.escape(bot_user_id)}(\|[^<>]*)?>[:,]?|<@{re.escape(bot_user_id)}(\|[^<>]*)?>", "", text)
    text = re.sub("<([^<>|]*)(?:\\|([^<>]*))?>", lambda found: _typed(found[1], found[2] or ""), text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").replace("\xa0", " ").strip()


def _typed(target: str, label: str) -> str:
    if target[:1] in ("@", "#", "!"):
        return target[0].replace("!", "@") + (label.lstrip("@") or target[1:])
    if label and target in (label, f"http://{label}", f"mailto:{label}", f"tel:{label}"):
        return label  # Slack made a link of a word such as setup.py.
    return f"{label} ({target})" if label and "…" not in label else target
