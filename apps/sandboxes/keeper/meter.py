"""Counts the tokens in a model's answer as it passes, in any of the APIs, and prices them."""

import json
import re
from contextlib import suppress
from typing import Any

MAX_LINE_BYTES = 16 * 2**20
BYTES_PER_TOKEN = 4
MOST_TOKENS = 10**9  # In one call. It keeps a wild figure from overflowing a column.
INPUTS = ("input", "cache_read", "cache_write", "cache_write_1h")
KINDS = (*INPUTS, "output")
#: Whose rate a kind of token has if the price list gives it none.
LIKE = {"cache_read": "input", "cache_write": "input", "cache_write_1h": "cache_write"}
_VARIANT = re.compile(r"-(\d{8}|\d{4}-\d\d-\d\d|customtools)$")
Tokens = dict[str, int]


class Reading:
    """Of one answer, which is an event stream or one JSON value."""

    def __init__(self, request_bytes: int, *, streamed: bool) -> None:
        self._request_bytes, self._streamed = request_bytes, streamed
        self._unread = bytearray()
        self._reported: dict[str, Any] = {}
        self._events = 0
        #: Whether the provider gave its final count.
        self.exact = False
        #: An error that the provider reported inside a successful response.
        self.error: str | None = None

    def add(self, chunk: bytes) -> None:
        self._unread += chunk
        if self._streamed and b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._read_line(line)
        if len(self._unread) > MAX_LINE_BYTES:
            self._events += len(self._unread) // BYTES_PER_TOKEN
            self._unread.clear()

    def close(self) -> Tokens:
        """With no final count, this is an estimate: so a cut stream or a silent server is never free."""
        if self._streamed:
            self._read_line(self._unread)
        else:
            self._events += len(self._unread) // BYTES_PER_TOKEN
            self._read(self._unread)
        tokens = _tokens(self._reported)
        if not self.exact:
            tokens["output"] = max(tokens["output"], self._events)
            if not any(tokens[kind] for kind in INPUTS):
                tokens["input"] = self._request_bytes // BYTES_PER_TOKEN
        return tokens

    def _read_line(self, line: bytearray) -> None:
        if line.startswith(b"data:"):
            self._events += 1
            if b'"usage' in line or b'"error"' in line:
                self._read(line[5:])

    def _read(self, text: bytearray) -> None:
        with suppress(ValueError, RecursionError):
            said = json.loads(text)
            for part in said if isinstance(said, list) else [said]:
                self._take(part)

    def _take(self, said: Any) -> None:
        match said:
            case {"message": {"usage": dict(usage)}}:
                self._reported |= usage
            case {"usage": dict(usage)} | {"response": {"usage": dict(usage)}} | {"usageMetadata": dict(usage)}:
                self._reported |= {name: value for name, value in usage.items() if value is not None}
                self.exact = any(_tokens(self._reported).values())
        match said:
            case {"error": {"message": str(text)}} | {"response": {"error": {"message": str(text)}}}:
                self.error = text


def _tokens(usage: dict[str, Any]) -> Tokens:
    """Kinds that do not overlap. Anthropic leaves cached tokens out of its input, and the others count them in."""

    def count(*paths: str) -> int:
        total = 0
        for path in paths:
            value: Any = usage
            for name in path.split("."):
                value = value.get(name) if isinstance(value, dict) else None
            total += min(value, MOST_TOKENS) if isinstance(value, int) and value > 0 else 0
        return total

    read = count("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens", "cachedContentTokenCount")
    written = count("prompt_tokens_details.cache_write_tokens", "input_tokens_details.cache_write_tokens")
    given = count("prompt_tokens", "input_tokens", "promptTokenCount", "toolUsePromptTokenCount")
    for_an_hour = count("cache_creation.ephemeral_1h_input_tokens")
    return {
        "input": max(0, given - read - written),
        "cache_read": read or count("cache_read_input_tokens"),
        "cache_write": written or max(0, count("cache_creation_input_tokens") - for_an_hour),
        "cache_write_1h": for_an_hour,
        "output": count("completion_tokens", "output_tokens", "candidatesTokenCount", "thoughtsTokenCount"),
    }


def cost(prices: dict[str, Any], model: str, tokens: Tokens) -> float | None:
    """In dollars, or None if the list has no price for the model."""
    if not (rates := prices.get(model.lower()) or prices.get(_VARIANT.sub("", model.lower()))):
        return None
    given = sum(tokens[kind] for kind in INPUTS)

    def rate(kind: str) -> float:
        return [price for start, price in rates[kind] if given > start][-1] if kind in rates else rate(LIKE[kind])

    return sum(count * rate(kind) for kind, count in tokens.items()) / 1e6


class Tally:
    """Of one run."""

    def __init__(self) -> None:
        self._tokens = dict.fromkeys(KINDS, 0)
        self._calls, self._estimated = 0, False
        self.usd, self.unpriced_tokens = 0.0, 0

    @property
    def tokens(self) -> int:
        return sum(self._tokens.values())

    def add(self, tokens: Tokens, usd: float | None, *, exact: bool) -> None:
        self._tokens = {kind: self._tokens[kind] + tokens[kind] for kind in KINDS}
        self._calls += 1
        self._estimated |= not exact
        if usd is None:
            self.unpriced_tokens += sum(tokens.values())
        else:
            self.usd += usd

    def usage(self) -> dict[str, Any]:
        return {
            "input_tokens": self.tokens - self._tokens["output"],
            "cached_tokens": self._tokens["cache_read"],
            "output_tokens": self._tokens["output"],
            "total_tokens": self.tokens,
            "cost_usd": None if self.unpriced_tokens else round(self.usd, 8),
            "model_calls": self._calls,
            "estimated": self._estimated,
        }
