"""Types any text.

For a letter that the keyboard lacks, xdotool borrows a key for a few milliseconds, and a busy program looks the key
up too late and drops the letter. So such letters are given keys that stay, in the keyboard's three spare layouts.
"""

import asyncio
from collections.abc import Iterator

from apps.sandboxes.keeper.desktop.display import NUMBER, Display

KEYS = [
    f"{row}{key:02}" for row, count in (("AE", 12), ("AD", 12), ("AC", 11), ("AB", 10)) for key in range(1, count + 1)
]
PLACES = [(key, layout) for layout in (2, 3, 4) for key in KEYS]
#: Before keys get other letters, so that programs have read the last ones.
SETTLE_SECONDS = 1
KEYMAP = """xkb_keymap {
    xkb_keycodes { include "evdev" }; xkb_types { include "complete" }; xkb_compat { include "complete" };
    xkb_symbols { include "pc+us+inet(evdev)" %s };
};"""


def _foreign(text: str) -> list[str]:
    return [letter for letter in dict.fromkeys(text) if not letter.isascii()]


def _parts(text: str) -> Iterator[str]:
    """Each has no more foreign letters than there are places."""
    while text:
        overflow = _foreign(text)[len(PLACES) :]
        end = text.index(overflow[0]) if overflow else len(text)
        yield text[:end]
        text = text[end:]


async def type_text(display: Display, text: str) -> None:
    # xdotool sends Return for CR alone.
    for part in _parts(text.replace("\r\n", "\n").replace("\n", "\r")):
        if letters := _foreign(part):
            keys = (
                f'key <{key}> {{ type[Group{layout}] = "ONE_LEVEL", symbols[Group{layout}] = [U{ord(letter):04X}] }};'
                for letter, (key, layout) in zip(letters, PLACES, strict=False)
            )
            await display.run(["xkbcomp", "-w0", "-", NUMBER], stdin=(KEYMAP % " ".join(keys)).encode())
        await display.run(["xdotool", "type", "--delay", "20", "--file", "-"], stdin=part.encode(errors="replace"))
        if letters:
            await asyncio.sleep(SETTLE_SECONDS)
