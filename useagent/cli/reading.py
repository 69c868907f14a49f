"""Text that people pipe in, or name a file of."""

import codecs
import re
import sys
from typing import IO

import click

MAX_BYTES = 16 * 2**20


def read_text(file: IO[bytes] | None = None) -> str:
    """From stdin by default, with each line ending in `\\n`. PowerShell and Notepad write UTF-16."""
    name, data = file.name if file else "The input", (file or sys.stdin.buffer).read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise click.ClickException(f"{name} is larger than {MAX_BYTES:,} bytes.")
    try:
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise click.ClickException(f"{name} is not UTF-8 text, at byte {error.start}. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_key(asked: str) -> str:
    """A key or token, typed unseen or piped in, without what was copied along with it."""
    text = click.prompt(asked, hide_input=True, err=True) if sys.stdin.isatty() else read_text()
    return bare_key(text)


def bare_key(text: str) -> str:
    return re.sub(r"^((export +)?[A-Z][A-Z0-9_]*_(KEY|TOKEN) *= *)?[\"']?(Bearer )?|[\"']$", "", text.strip())
