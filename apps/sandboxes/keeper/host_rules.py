"""The entries of an allow-list: `host`, `*.domain` or `*`, each with an optional port."""

from collections.abc import Collection

from apps.core.addresses import join_host, split_host


def read_rule(text: str) -> str:
    """The one spelling of an entry, which may be given as a URL. Raises `ValueError`."""
    scheme, separator, rest = text.strip().rpartition("://")
    if rest == "*" or rest.startswith("*:"):
        return join_host("*", split_host(f"any{rest[1:]}")[1])
    wild = "*." if rest.startswith(("*.", ".")) else ""
    return wild + join_host(*split_host(scheme + separator + (rest.partition(".")[2] if wild else rest)))


def allows(rules: Collection[str], host: str, port: int) -> bool:
    labels = host.split(".")
    names = [host, *(".".join(["*", *labels[start:]]) for start in range(1, len(labels) + 1))]
    return any(join_host(name, given) in rules for name in names for given in (None, port))
