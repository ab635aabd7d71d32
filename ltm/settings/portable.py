"""The settings in a form that may be written to another program's file: with no key and no password."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from ltm.memory_store.errors import InvalidInputError
from ltm.settings import OPENAI_URL, VARIABLES, Settings
from ltm.settings.sources import Sources

_PLAIN = ("user", "model", "strategy", "incognito", "context", "timeout", "embeddings", "keep_conversations")
_KEY_OF = {"base_url": "api_key", "embeddings_url": "embeddings_key", "store": None}
_SAFE_IN_A_QUERY = ("api-version", "dbname", "host", "port", "sslmode", "user")


def portable(settings: Settings) -> dict[str, Any]:
    """What opens the same memory with the same models."""
    if callable(settings.embeddings):
        raise InvalidInputError(
            "A memory whose `embeddings` is a function cannot be dumped. Name a model in its place."
        )
    return (
        {name: getattr(settings, name) for name in _PLAIN}
        | {name: without_secrets(getattr(settings, name) or "") for name in _KEY_OF}
        | {"local": settings.base_url is None, "spaces": dict(settings.spaces)}
        | {
            "home": None if settings.store else str(settings.home),
            "prompts": settings.prompts and str(settings.prompts),
        }
        | {"cache": settings.chosen_cache and str(settings.chosen_cache)}
    )


def with_own_keys(dumped: Mapping[str, Any]) -> dict[str, Any]:
    """The keys and passwords that are set here, each only for the address that it is set for."""
    given, sources = dict(dumped), Sources()
    for name, key in _KEY_OF.items():
        here = sources.get(VARIABLES[name]) or (OPENAI_URL if name == "base_url" else "")
        if given.get(name) and given[name].rstrip("/") == without_secrets(here).rstrip("/"):
            given[name] = None if sources.get(VARIABLES[name]) else here
        elif key:
            given[key] = ""
    return given


def without_secrets(url: str) -> str:
    if not url:
        return ""
    parts = urlsplit(url.strip())
    user = f"{parts.username}@" if parts.username and parts.scheme.startswith("postgres") else ""
    query = urlencode([pair for pair in parse_qsl(parts.query) if pair[0] in _SAFE_IN_A_QUERY])
    return f"{parts.scheme}://{user}{parts.netloc.rpartition('@')[2]}{parts.path}{'?' * bool(query)}{query}"
