"""Price lists for keepers, which must count money with no backend and are too small to load the price library."""

from datetime import datetime
from functools import lru_cache
from typing import Any

from django.utils import timezone

from apps.engines.providers import provider_named

#: For each kind of token, `[start, dollars per million]` pairs. A rate applies to a call with more input than `start`.
Rates = dict[str, list[list[float]]]
KINDS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")


def price_list(provider: str, base_url: str, model: str) -> dict[str, Rates]:
    """By model. A vendor's whole list goes, since its engines call smaller models on the side."""
    return _price_list(provider, base_url, model, timezone.now().replace(minute=0, second=0, microsecond=0))


@lru_cache(256)
def _price_list(provider: str, base_url: str, model: str, hour: datetime) -> dict[str, Rates]:
    # Imported on first use: it takes 0.3 s, which every process would pay as it starts.
    from genai_prices.data_snapshot import get_snapshot

    vendor = provider_named(provider).api != "compatible"
    try:
        seller = get_snapshot().find_provider(None, *((provider, None) if vendor else (None, base_url)))
    except LookupError:
        return {}
    models = {each.id: each for each in seller.models} if vendor else {}
    if found := seller.find_model(model.lower(), all_providers=get_snapshot().providers):
        models[model.lower()] = found
    rates = {name: _rates(each.get_prices(hour)) for name, each in models.items()}
    return {name: each for name, each in rates.items() if "input" in each and "output" in each}


def _rates(prices: Any) -> Rates:
    return {kind: _steps(price) for kind in KINDS if (price := getattr(prices, f"{kind}_mtok")) is not None}


def _steps(price: Any) -> list[list[float]]:
    tiers = [[tier.start, float(tier.price)] for tier in getattr(price, "tiers", ())]
    return [[-1, float(getattr(price, "base", price))], *tiers]
