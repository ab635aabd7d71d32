"""The settings, their defaults and their checks."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import urlsplit

from ltm.memory_store import files as files
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.owners import DEFAULT_USER, Grant, Grants, checked_grants
from ltm.settings.sources import Sources

STRATEGIES = ("rewrite", "steps")
OPENAI_URL = "https://api.openai.com/v1"
OPENAI_MODEL = "gpt-5.4-mini"
EMBEDDED_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

_OLLAMA_PORT = 11434
_SWITCH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}
_PRIVATE_WHEN = {"LTM_LOCAL": True, "LTM_INCOGNITO": True, "LTM_KEEP_CONVERSATIONS": False}

_PASSWORD = re.compile(r"^\s*\w+://[^:@/]*:[^@/]+@")
_NAMED_EMBEDDINGS = ("english", "multilingual", "off")

EmbedFunction = Callable[[list[str]], Any]
"""Gives one vector for each text, as lists of numbers or an array."""
Spaces = str | Iterable[str] | Mapping[str, Grant] | None
"""Names, each of which may end in `:read` or `:write`; or a dict that says which."""


class Options(TypedDict, total=False):
    """The settings that `Memory` takes by keyword, beside `home` and `user`."""

    base_url: str | None
    api_key: str | None
    local: bool | None
    model: str | None
    strategy: str | None
    incognito: bool | None
    context: int | None
    timeout: int | None
    prompts: str | Path | None
    cache: str | Path | None
    embeddings: str | Path | EmbedFunction | None
    embeddings_url: str | None
    embeddings_key: str | None
    keep_conversations: bool | None
    roles: str | Path | None
    store: str | None
    spaces: Spaces


VARIABLES = {name: f"LTM_{name.upper()}" for name in ("home", "user", *Options.__annotations__)} | {
    "base_url": "OPENAI_BASE_URL",
    "api_key": "OPENAI_API_KEY",
}


@dataclass(frozen=True)
class Settings:
    home: Path
    store: str | None = field(repr=False)
    """A PostgreSQL URL, which takes the place of `home`."""
    user: str
    spaces: Grants
    has_only_those: bool
    """Its spaces were stated, if only as none, so a role cannot bring others."""
    base_url: str | None
    """None means the embedded model."""
    api_key: str | None = field(repr=False)
    model: str | None
    strategy: str
    incognito: bool
    context: int
    timeout: int
    prompts: Path | None
    chosen_cache: Path | None
    embeddings: str | EmbedFunction
    """`english`, `multilingual`, `off`, a hub name, a folder's absolute path, or the model at `embeddings_url`."""
    embeddings_url: str | None
    embeddings_key: str | None = field(repr=False)
    keep_conversations: bool
    roles: Path | None
    trusts_roles: bool
    """False if `.env` named their folder: then they may run no code and name no key."""
    stays_local: bool
    sources: Sources = field(repr=False, compare=False)

    @property
    def calls_tools(self) -> bool:
        return self.strategy == "rewrite" and self.base_url is not None

    @property
    def learners(self) -> int:
        """How many queued messages are learned from at once."""
        return 8 if self.base_url else 1

    @property
    def has_adapters(self) -> bool:
        """Whether the trained adapters fit the model: the embedded one, by any name or path that says so."""
        return self.base_url is None and EMBEDDED_MODEL.partition("/")[2].lower() in str(self.model).lower()

    @property
    def cache(self) -> Path:
        import platformdirs

        return self.chosen_cache or platformdirs.user_cache_path("ltm", appauthor=False)

    @property
    def destination(self) -> str | None:
        """Where the user's words are sent."""
        return self.base_url and without_credentials(self.base_url)

    @property
    def place_flag(self) -> str:
        """For a command in a hint, if the memory is not where that command would look. A URL may hold a password."""
        if self.store:
            return " --store URL" if self.sources.is_given("LTM_STORE") else ""
        return f" --home {shlex.quote(str(self.home))}" if self.sources.is_given("LTM_HOME") else ""

    def tell_if_from_dotenv(self, name: str, notify: Callable[[str], None]) -> None:
        """Before anything goes to the address in that setting. A key alone chooses OpenAI, and whose account."""
        url, sources, variable = getattr(self, name), self.sources, VARIABLES[name]
        stated = (sources.get(variable) or "").strip()
        chooser = VARIABLES["api_key"] if name == "base_url" and not stated else variable
        if url == (stated or OPENAI_URL) and sources.is_from_dotenv(chooser):  # a role may have another
            notify(f"Memory is sent to {without_credentials(url)}, because {sources.origin(chooser)} sets {chooser}.")


def without_credentials(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def load_settings(given: Mapping[str, object], *, dotenv: bool = True) -> Settings:
    if unknown := sorted(set(given) - set(VARIABLES)):
        raise InvalidInputError(f"Unknown setting {unknown[0]!r}; the settings are {', '.join(VARIABLES)}.")
    sources = Sources({VARIABLES[name]: value for name, value in given.items()}, dotenv=dotenv)
    _keep_private(sources)
    stated = {name: sources.get(variable) for name, variable in VARIABLES.items()}
    found = {name: value for name, value in stated.items() if value}
    for name in ("home", "user"):
        # An empty user or folder is a script's mistake, and falling back would open somebody else's memory.
        if stated[name] == "":
            raise InvalidInputError(f"The {name} is empty (--{name} or {VARIABLES[name]}).")

    has_endpoint = "base_url" in found or "api_key" in found
    embedded = _switch(found, "local") or not has_endpoint
    base_url = None if embedded else _url(found.get("base_url", OPENAI_URL), "base_url")
    model = found.get("model")
    if embedded and has_endpoint and not given.get("model") and "gguf" not in (model or "").lower():
        model = None  # that name was meant for the endpoint
    is_openai = urlsplit(base_url or "").hostname == urlsplit(OPENAI_URL).hostname
    strategy = found.get("strategy", "steps" if embedded else "rewrite")
    if strategy not in STRATEGIES:
        raise InvalidInputError(f"Unknown strategy {strategy!r} (--strategy or LTM_STRATEGY); choose rewrite or steps.")
    embeddings_url = _url(found["embeddings_url"], "embeddings_url") if "embeddings_url" in found else None
    function = given.get("embeddings")
    embeddings_url = None if callable(function) or found.get("embeddings") == "off" else embeddings_url
    chat_url = found.get("base_url", OPENAI_URL).strip().rstrip("/")
    chat_key = partial(_key, sources, "api_key", "base_url", OPENAI_URL)
    embeddings_key = _key(sources, "embeddings_key", "embeddings_url") if embeddings_url else None
    if embeddings_url and not embeddings_key and embeddings_url.rstrip("/") == chat_url:
        embeddings_key = chat_key()  # it is for the chat's server alone
    needs_password = "store" in found and not _PASSWORD.match(found["store"])
    if needs_password and sources.is_from_dotenv("LTM_STORE") and os.environ.get("PGPASSWORD"):
        raise InvalidInputError(
            "LTM_STORE comes from .env, so it does not get the shell's PGPASSWORD. Put the password in its URL, "
            "or set LTM_STORE in the shell."
        )
    return Settings(
        home=_path(found, "home", sources) or _data_folder(),
        store=_database_url(found["store"].strip()) if "store" in found else None,
        user=found.get("user", DEFAULT_USER),
        spaces=checked_grants(found.get("spaces") if given.get("spaces") is None else given["spaces"], "write"),
        has_only_those=stated["spaces"] is not None,
        base_url=base_url,
        api_key=None if embedded else chat_key(),
        model=model or (EMBEDDED_MODEL if embedded else OPENAI_MODEL if is_openai else None),
        strategy=strategy,
        incognito=_switch(found, "incognito"),
        context=_number(found, "context", default_context(base_url), 1024, 2_000_000),
        timeout=_number(found, "timeout", 120, 1, 86_400),
        prompts=_path(found, "prompts", sources),
        chosen_cache=_path(found, "cache", sources),
        embeddings=function if callable(function) else _embeddings(found, sources),
        embeddings_url=embeddings_url,
        embeddings_key=embeddings_key,
        keep_conversations=_switch(found, "keep_conversations", "1") and not _switch(found, "incognito"),
        roles=_path(found, "roles", sources),
        trusts_roles=not sources.is_from_dotenv("LTM_ROLES"),
        stays_local=_switch(found, "local"),
        sources=sources,
    )


def _keep_private(sources: Sources) -> None:
    """`.env` may make ltm more private than the user's own settings do, but never less."""
    for variable, private in _PRIVATE_WHEN.items():
        if _SWITCH.get((sources.without_dotenv(variable) or "").strip().lower()) is private:
            sources.ignore_in_dotenv(variable)
    if not _SWITCH.get((sources.get("LTM_LOCAL") or "").strip().lower()):
        return
    if sources.is_from_dotenv("LTM_EMBEDDINGS_URL") and sources.get("LTM_EMBEDDINGS_URL"):
        sources.ignore_in_dotenv("LTM_EMBEDDINGS_URL", "LTM_EMBEDDINGS", "LTM_EMBEDDINGS_KEY")
    if sources.is_from_dotenv("LTM_STORE") and sources.get("LTM_STORE"):  # ignoring it would open another memory
        raise InvalidInputError(
            f"{sources.origin('LTM_STORE')} sets LTM_STORE, but --local or LTM_LOCAL allows no address from .env. "
            'If you trust it, set LTM_STORE in the shell or in your settings file. For the folder, give --store "".'
        )


def default_context(base_url: str | None) -> int:
    if base_url is None:
        return 2048
    url = urlsplit(base_url)
    if url.port == _OLLAMA_PORT:  # its default on a laptop, past which it cuts a prompt without a word
        return 4096
    return 32_768 if url.hostname == urlsplit(OPENAI_URL).hostname else 8192


def _data_folder() -> Path:
    import platformdirs

    return platformdirs.user_data_path("ltm", appauthor=False)


def _path(found: dict[str, str], name: str, sources: Sources) -> Path | None:
    if name not in found:
        return None
    return (sources.folder_of(VARIABLES[name]) / os.path.expanduser(found[name])).absolute()  # noqa: PTH111 (never raises)


def _switch(found: dict[str, str], name: str, default: str = "0") -> bool:
    value = found.get(name, default).strip().lower()
    if value not in _SWITCH:
        raise InvalidInputError(f"{VARIABLES[name]} is {found[name]!r}; use 1 or 0.")
    return _SWITCH[value]


def _number(found: dict[str, str], name: str, default: int, least: int, most: int) -> int:
    value = found.get(name, str(default)).strip()
    if not (value.isdecimal() and len(value) < 10 and least <= int(value) <= most):
        raise InvalidInputError(
            f"--{name} or {VARIABLES[name]} is {value!r}; use a whole number from {least} to {most}."
        )
    return int(value)


def _key(sources: Sources, name: str, address: str, usual: str = "") -> str | None:
    key = sources.key_for(VARIABLES[address], VARIABLES[name], usual)
    if key and not (key.isascii() and key.strip().isprintable()):
        raise InvalidInputError(f"{VARIABLES[name]} holds characters that no key has; copy it again.")
    return key.strip() if key else None


def _url(url: str, name: str) -> str:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.strip()
    except ValueError:
        pass
    raise InvalidInputError(
        f"--{name.replace('_', '-')} or {VARIABLES[name]} must be a URL such as http://localhost:11434/v1."
    )


def _database_url(url: str) -> str:
    scheme, _, rest = url.partition("://")
    if scheme not in ("postgresql", "postgres"):
        raise InvalidInputError(
            "--store or LTM_STORE must be a URL such as postgresql://user:password@host/database. A folder is --home."
        )
    # Otherwise part of the password would be taken for the host or the database, and be shown in errors.
    if "@" in re.sub(r"^[^@/]*@|[?&](user|password)=[^&]*", "", rest):
        raise InvalidInputError("In the name and password of --store or LTM_STORE, write @ as %40 and / as %2F.")
    return url


def _embeddings(found: dict[str, str], sources: Sources) -> str:
    name = found.get("embeddings", "english").strip()
    if "embeddings_url" in found and name != "off":
        if name in _NAMED_EMBEDDINGS:
            raise InvalidInputError("With --embeddings-url, name that server's model: --embeddings or LTM_EMBEDDINGS.")
        return name
    if name.lower() in _NAMED_EMBEDDINGS:
        return name.lower()
    if (folder := _path(found, "embeddings", sources)) and os.path.isdir(folder):  # noqa: PTH112 (never raises)
        return str(folder)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]{0,95}", name, re.ASCII) or re.search(r"--|\.\.|[.-](/|$)", name):
        raise InvalidInputError(
            f"--embeddings or LTM_EMBEDDINGS is {name!r}; use english, multilingual, off, a hub name such as "
            "owner/model, a folder that exists, or a model's name together with --embeddings-url."
        )
    return name
