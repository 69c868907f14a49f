"""Text as it is searched. PostgreSQL knows case and punctuation only as far as its locale does, and that may be C."""

import re
import unicodedata
from typing import Any

from django.db import models

_ACCENTS = re.compile("[\u0300-\u036f]")
#: Chinese and Japanese have no spaces, so each character counts as a word.
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")


def fold(text: str) -> str:
    bare = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))
    words = "".join(each if each.isascii() or unicodedata.category(each)[0] in "LMN" else " " for each in bare)
    return _UNSPACED.sub(r" \g<0> ", words)


class FoldedText(models.TextField[str, str]):
    """Always the row's `text`, folded."""

    def pre_save(self, model_instance: Any, add: bool) -> str:
        return fold(model_instance.text)
