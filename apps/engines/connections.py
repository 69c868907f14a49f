"""Makes an organization's model connections, after one small real call has shown that they work."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import httpx
from django.db import transaction
from django.utils import timezone

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.accounts.encryption import encrypt
from apps.accounts.models import Organization
from apps.core.addresses import Guard, PrivateAddress
from apps.core.guarded_httpx import GuardedTransport
from apps.core.problems import invalid
from apps.core.text import storable
from apps.engines.catalog import PACKAGED
from apps.engines.models import Engine, ModelConnection
from apps.engines.providers import PRIVATE_HOSTS, explain, key_headers, provider_named, refuses_key

#: A server on the user's own machine may first have to load the model.
TIMEOUT = httpx.Timeout(45, connect=5)
MAX_ANSWER_BYTES = 4 * 2**20


def connect(actor: Actor, *, provider: str, key: str, check: bool, default: bool, **chosen: Any) -> ModelConnection:
    """Replaces the provider's earlier connection. With `default`, its engine takes the runs that name none."""
    known = provider_named(provider)
    fields = {"base_url": known.base_url, "model": known.model, "engine": known.engine} | chosen
    draft = ModelConnection(organization_id=actor.organization_id, provider=provider, private=actor.superuser, **fields)
    _validate(draft, key)
    if check:
        with _client(draft, key) as client:
            draft.model = draft.model or _only_model(client, draft, key)
            _try(client, draft, key)
    elif not draft.model:
        raise invalid("model", "Name the model for runs that name none.")
    kept = {name: getattr(draft, name) for name in ("base_url", "model", "engine", "retry_seconds", "private")}
    with transaction.atomic():
        connection, _ = ModelConnection.objects.update_or_create(
            organization_id=actor.organization_id,
            provider=provider,
            defaults={**kept, "encrypted_key": encrypt(key), "created_at": timezone.now()},
        )
        if default:
            Organization.objects.filter(id=actor.organization_id).update(default_engine=draft.engine)
        audit(actor, "connection.set", connection, base_url=draft.base_url)
    return connection


def _validate(draft: ModelConnection, key: str) -> None:
    if not draft.base_url:
        known = "anthropic, openai, google and ollama"
        raise invalid(
            "base_url", f"Give the address of {draft.provider}'s OpenAI-compatible API. Only {known} have one."
        )
    if draft.api in ("anthropic", "google"):  # Their engines add the version themselves.
        draft.base_url = draft.base_url.removesuffix("/v1").removesuffix("/v1beta")
    elif not httpx.URL(draft.base_url).path.strip("/") and draft.provider in ("openai", "ollama"):
        draft.base_url += "/v1"
    if not key and draft.api != "compatible":
        raise invalid("key", f"{draft.provider} needs a key.")
    if draft.engine in PACKAGED:
        if draft.api not in PACKAGED[draft.engine].apis:
            raise invalid("engine", f"{draft.engine} cannot use {draft.provider}'s models. opencode can use any.")
    elif not Engine.objects.filter(organization_id=draft.organization_id, name=draft.engine, connection=draft.provider):
        raise invalid("engine", f"No engine named {draft.engine!r} uses {draft.provider}.", code="unknown_engine")


@contextmanager
def _client(draft: ModelConnection, key: str) -> Iterator[httpx.Client]:
    guard = Guard(draft.private_hosts, PRIVATE_HOSTS)
    headers = {**key_headers(draft.api, key), "anthropic-version": "2023-06-01", "Accept-Encoding": "identity"}
    transport = GuardedTransport(guard)
    try:
        with httpx.Client(base_url=draft.base_url, headers=headers, timeout=TIMEOUT, transport=transport) as client:
            yield client
    except PrivateAddress as error:
        raise invalid("base_url", str(error), code="private_address") from None
    except httpx.HTTPError as error:
        cause = f"{draft.base_url} did not answer: {str(error) or type(error).__name__}"
        raise invalid("base_url", cause, code="model_unavailable") from None


def _ask(client: httpx.Client, draft: ModelConnection, key: str, path: str, body: Any = None) -> httpx.Response:
    """Returns only a success in JSON."""
    with client.stream("POST" if body else "GET", path, json=body) as answer:
        read = bytearray()
        for chunk in answer.iter_raw():
            read += chunk
            if len(read) > MAX_ANSWER_BYTES:
                break
    status, said = answer.status_code, storable(read.decode(errors="replace"))
    if answer.is_success and said.lstrip().startswith("{"):
        return httpx.Response(status, text=said)
    cause = storable(explain(status, said, key))
    if refuses_key(status, said) or status == 403:
        raise invalid("key", f"{draft.provider} refused the key ({cause}).", code="model_auth")
    if status == 404 and body and "model" in said.lower():
        raise invalid("model", f"{draft.provider} has no model named {draft.model!r} ({cause}).", code="unknown_model")
    if status in (402, 429):
        raise invalid("key", f"{draft.provider} takes no calls on this key now ({cause}).", code="model_rate_limited")
    hint = " Such addresses often end in /v1." if status < 500 and not draft.base_url.endswith("/v1") else ""
    raise invalid("base_url", f"{answer.url} gave no model's answer ({cause}).{hint}", code="model_unavailable")


def _only_model(client: httpx.Client, draft: ModelConnection, key: str) -> str:
    try:
        names = [storable(str(each["id"]))[:200] for each in _ask(client, draft, key, "models").json()["data"] or []]
    except (ValueError, LookupError, TypeError, RecursionError):
        names = []
    if len(names) == 1:
        return names[0]
    listed = f"It has: {', '.join(names[:20])}{', and more' * (len(names) > 20)}." if names else "It lists none."
    raise invalid(
        "model", f"Name the model to use at {draft.provider}, as with --model. {listed}", code="unknown_model"
    )


def _try(client: httpx.Client, draft: ModelConnection, key: str) -> None:
    """A list of models proves too little: some servers give it to anyone, and it leaves out aliases."""
    model, messages = draft.model, [{"role": "user", "content": "Hi"}]
    path, body = {
        "anthropic": ("v1/messages", {"model": model, "messages": messages, "max_tokens": 16}),
        "openai": ("responses", {"model": model, "input": messages, "max_output_tokens": 16, "store": False}),
        "compatible": ("chat/completions", {"model": model, "messages": messages, "max_tokens": 16}),
        "google": (
            f"v1beta/models/{quote(model, safe='')}:generateContent",
            {"contents": [{"parts": [{"text": "Hi"}]}], "generationConfig": {"maxOutputTokens": 16}},
        ),
    }[draft.api]
    _ask(client, draft, key, path, body)
