"""Makes a role into the persona of an agent: its model, and the memories that fill its prompt."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache
from typing import Any

from ltm.agents.chat.persona import Persona
from ltm.agents.dependencies import Dependencies
from ltm.memories.base import ModelChoice, PromptMemory, RoleContext
from ltm.memories.scopes import session_id
from ltm.memory_store.errors import InvalidInputError, NotFoundError
from ltm.memory_store.language.budget import shortened
from ltm.memory_store.owners import Grants
from ltm.memory_store.records import Fact, Message
from ltm.models.chat.client import ChatModel
from ltm.models.registry import Models
from ltm.roles.discovery import descriptions
from ltm.roles.role import Role
from ltm.settings import EMBEDDED_MODEL, Settings, default_context


def settings_for(settings: Settings, choice: str | ModelChoice | None) -> Settings:
    """With `--local`, nothing leaves the machine, whatever a role asks for."""
    if choice is None:
        return settings
    wanted = ModelChoice(model=choice) if isinstance(choice, str) else choice
    if settings.stays_local and not wanted.local and "gguf" not in (wanted.model or "").lower():
        return settings
    base_url = None if wanted.local or settings.stays_local else wanted.base_url or settings.base_url
    is_same = base_url == settings.base_url
    key = settings.sources.get(wanted.api_key_env) if wanted.api_key_env else settings.api_key if is_same else None
    if wanted.api_key_env and not key:
        raise InvalidInputError(f"{wanted.api_key_env} is not set, and a role's model needs it.")
    return replace(
        settings,
        base_url=base_url,
        api_key=key,
        model=wanted.model or (settings.model if is_same else None if base_url else EMBEDDED_MODEL),
        strategy=settings.strategy if is_same else "rewrite" if base_url else "steps",
        context=wanted.context or (settings.context if is_same else default_context(base_url)),
    )


def destinations(role: Role, settings: Settings) -> list[str]:
    """Every server that the role sends the user's words to."""
    own = settings_for(settings, role.model)
    configs = [entry.config for entry in role.memory]
    models = [settings_for(own, getattr(config, "llm", None)).base_url for config in configs]
    return list(filter(None, (own.base_url, *models, *(getattr(config, "url", None) for config in configs))))


def grants_of(role: Role, settings: Settings) -> Grants:
    """A role writes to a space only if it says so itself, and never to one that its memory may only read."""
    if role.spaces is None:
        return {} if role.access == "none" else dict.fromkeys(settings.spaces, "read")
    if settings.has_only_those and (missing := [name for name in role.spaces if name not in settings.spaces]):
        raise NotFoundError(f'The role {role.name} needs the space "{missing[0]}", which is not among those given.')
    return {name: "read" if settings.spaces.get(name) == "read" else grant for name, grant in role.spaces.items()}


def persona_of(
    role: Role, task: str | None, settings: Settings, models: Models, deps: Dependencies, notify: Callable[[str], None]
) -> Persona:
    @cache
    def client_for(choice: str | ModelChoice | None) -> ChatModel:
        return copy(models.client_for(settings_for(settings_for(settings, role.model), choice)))

    if task is None and any(entry.config.session_scope == "task" for entry in role.memory):
        raise InvalidInputError(f"The role {role.name} keeps memory by task, so name one: --task, or task= in Python.")
    own, client = settings_for(settings, role.model), client_for(None)
    tokens = client.remaining_tokens([]) * 2 // (5 * max(len(role.memory), 1))
    context = RoleContext("", settings.user, role.name, tokens, deps, client_for, notify, settings.keep_conversations)
    variables = RoleMemories(role, task or "", context) if role.memory else None
    # The plain assistant on a small model is better off without tools, but a role's are offered to any model.
    calls_tools = own.calls_tools or bool(role.tools)
    described = descriptions(settings) if "" in role.handoffs.values() else {}
    handoffs = {name: purpose or described.get(name, "") for name, purpose in role.handoffs.items()}
    return Persona(
        client, calls_tools, role.name, role.description, role.prompt, role.access, role.tools, variables, handoffs
    )


class RoleMemories:
    def __init__(self, role: Role, task: str, context: RoleContext) -> None:
        self._role, self._task, self._context = role, task, context
        self._made: dict[tuple[str, str], PromptMemory] = {}
        self.keeps_history = any(entry.kind.keeps_history for entry in role.memory)

    def of(self, chat: str) -> dict[str, PromptMemory]:
        ids = {"chat": chat, "agent": self._role.name, "task": self._task, "user": self._context.user}
        found = {}
        for kind, config in self._role.memory:
            session = session_id(config.session_prefix, config.session_scope, ids[config.session_scope])
            if (config.memory_key, session) not in self._made:
                self._made[config.memory_key, session] = kind(config, replace(self._context, session=session))
            found[config.memory_key] = self._made[config.memory_key, session]
        return found

    def tools(self, chat: str) -> list[Callable[..., Any]]:
        return [tool for memory in self.of(chat).values() for tool in memory.tools()]

    async def load(self, chat: str, message: str) -> dict[str, str]:
        values = {}
        self._context.facts_shown.clear()
        for key, memory in self.of(chat).items():
            values[key] = shortened(str(await memory.load(message)), memory.tokens) or "(nothing yet)"
        return values

    def facts_shown(self) -> list[Fact]:
        return list(self._context.facts_shown)

    async def save(self, chat: str, messages: Sequence[Message]) -> None:
        for memory in self.of(chat).values():
            await memory.save([replace(message, session=memory.session) for message in messages])
