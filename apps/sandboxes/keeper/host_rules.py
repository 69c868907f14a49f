"""The entries of an allow-list: `host`, `*.domain` or `*`, each with an optional port."""

import re
from collections.abc import Collection

from apps.core.addresses import join_host, split_host

_PARTS = re.compile(r"(\w+://)?(\*?\.)?(.*)", re.DOTALL)


def read_rule(text: str) -> str:
    """The one spelling of an entry, which may be given as a URL. Raises `ValueError`."""
    scheme, wild, rest = _PARTS.fullmatch(text.strip()).groups("")  # type: ignore[union-attr]
    if re.match(r"\*(:|$)", rest):
        return join_host("*", split_host(f"any{rest[1:]}")[1])
    if re.search(r"^[\d.:a-f]+\d/\d+$|[,;\s]", rest.partition("?")[0]):
        raise ValueError(f"{text[:100]!r} is a range or a list.")
    host, port = split_host(scheme + rest)
    if wild and ":" in host:
        raise ValueError(f"{text[:100]!r} has a wildcard before an address.")
    return ("*." if wild else "") + join_host(host, port)


def allows(rules: Collection[str], host: str, port: int) -> bool:
    labels = host.split(".")
    names = [host, *(".".join(["*", *labels[start:]]) for start in range(1, len(labels) + 1))]
    return any(join_host(name, given) in rules for name in names for given in (None, port))
