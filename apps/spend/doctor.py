from collections.abc import Iterator

from django.conf import settings

from apps.core.checkup import Finding
from apps.engines.models import Engine, ModelConnection
from apps.spend.prices import price_list


def checks() -> Iterator[Finding]:
    most = settings.RUN_LIMITS
    yield Finding(
        "ok",
        "run limits",
        f"Enforced even with the server down: {most['timeout_seconds']:,.0f} s a run, {most['tool_seconds']:,.0f} s a "
        f"tool call, {most['silence_seconds']:,.0f} s of silence, {most['max_tool_calls']:,.0f} tool calls, "
        f"{most['max_output_bytes']:,.0f} bytes of output.",
    )
    dollars = f"${most['max_cost_usd']:,g} a run and ${settings.MAX_DAILY_USD:,g} a day"
    tokens = f"{most['max_tokens']:,.0f} tokens a run and {settings.MAX_DAILY_TOKENS:,} a day"
    for each in ModelConnection.objects.select_related("organization").order_by("organization__name", "provider"):
        subject = f"spend of {each.organization}"
        if each.model.lower() in price_list(each.provider, each.base_url, each.model):
            yield Finding("ok", subject, f"{each} has a price for {each.model}. Enforced: at most {dollars}.")
        else:
            unknown = f"{each} has no known price for {each.model}, so limits in dollars are not enforced."
            yield Finding("warn", subject, f"{unknown} Enforced: at most {tokens}.")
    for engine in Engine.objects.filter(connection="").select_related("organization").order_by("name"):
        unmetered = f"{engine} has no connection, so its tokens and cost are neither counted nor limited."
        yield Finding("warn", f"spend of {engine.organization}", unmetered)
