"""The model APIs that a connection can speak. It loads no Django, so the keeper and the CLI can use it."""

import json
import re
from typing import NamedTuple


class Provider(NamedTuple):
    api: str
    base_url: str
    #: The engine that `useagent connect` installs, and the model for runs that name none.
    engine: str
    model: str = ""
    key_variable: str = ""


#: Any other name is an OpenAI-compatible server, whose address and model must be given.
PROVIDERS = {
    "anthropic": Provider("anthropic", "https://api.anthropic.com", "claude", "claude-opus-5-5", "ANTHROPIC_API_KEY"),
    "openai": Provider("openai", "https://api.openai.com/v1", "codex", "gpt-6.2-sol", "OPENAI_API_KEY"),
    "google": Provider(
        "google", "https://generativelanguage.googleapis.com", "gemini", "gemini-3.1-pro-preview", "GEMINI_API_KEY"
    ),
    "ollama": Provider("compatible", "http://127.0.0.1:11434/v1", "opencode"),
}
OTHER = Provider("compatible", "", "opencode")
PRIVATE_HOSTS = "USEAGENT_MODEL_PRIVATE_HOSTS"


def canonical(name: str) -> str:
    """People also call a vendor by its engine's name."""
    return {each.engine: vendor for vendor, each in PROVIDERS.items() if each.model}.get(name.lower(), name.lower())


def provider_named(name: str) -> Provider:
    return PROVIDERS.get(name, OTHER)


def key_headers(api: str, key: str) -> dict[str, str]:
    if not key:
        return {}
    if api == "anthropic":
        return {"x-api-key": key}
    return {"x-goog-api-key": key} if api == "google" else {"Authorization": f"Bearer {key}"}


def refuses_key(status: int, body: str) -> bool:
    """Google answers a wrong key with a 400."""
    return status == 401 or (status == 400 and "API_KEY_INVALID" in body)


def explain(status: int, body: str, key: str) -> str:
    """A provider's error in one line. Some repeat the key, or its two ends."""
    try:
        said = json.loads(body)
    except (ValueError, RecursionError):
        said = body
    match said:
        case {"error": {"message": str(text)}} | {"error": str(text)} | {"message": str(text)}:
            body = text
    return f"HTTP {status}: {' '.join(without_key(body, key).split())[:500]}".removesuffix(": ")


def without_key(text: str, key: str) -> str:
    return re.sub(r"(?<![\w-])[\w-]{1,20}\*{4,}\w+", "[key]", text.replace(key, "[key]") if key else text)
