"""The chat: read a message, stream the reply, then let memory catch up while the user reads."""

from __future__ import annotations

import asyncio
import signal
import sys
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from ltm.cli.commands import find_conversation
from ltm.cli.insight import resumed_rows
from ltm.cli.screen import PipeScreen, Screen
from ltm.cli.slash import SlashCommands
from ltm.cli.text import Row, counted, outcome_rows, warn
from ltm.memory import Memory
from ltm.memory_store.errors import LtmError, ModelError
from ltm.memory_store.records import Outcome
from ltm.models import weights
from ltm.settings import without_credentials

if TYPE_CHECKING:
    from ltm.agents.conversing import ConversingAgent

# Importing AutoGen would compete with drawing the first prompt.
_PROMPT_HEAD_START = 0.1


def chat(memory: Memory, resume: str | None) -> int:
    settings = memory._settings
    count = len(memory.facts())  # an unreadable file stops the chat before anything is said
    resumed = None if resume is None else find_conversation(memory, resume)
    if settings.base_url is None and not weights.on_disk(str(settings.model), settings.cache):
        memory._models.download()
    screen: Screen = PipeScreen()
    if sys.stdin.isatty() and sys.stdout.isatty():
        from ltm.cli.terminal import TerminalScreen

        screen = TerminalScreen(memory._store.folder, keeps_input=settings.keep_conversations)
    destinations = filter(None, (settings.base_url, settings.embeddings_url))
    sent_to = " and ".join(dict.fromkeys(map(without_credentials, destinations)))
    not_kept = "" if settings.keep_conversations else ", conversations are not kept"
    rows = [
        Row(f"model   {settings.model or 'what the endpoint serves'}{'' if settings.base_url else ' (embedded)'}"),
        Row(f"words   {f'are sent to {sent_to}' if sent_to else 'stay on this machine'}"),
        Row(f"user    {memory.user}{', incognito: nothing is written' if settings.incognito else not_kept}"),
        Row(f"memory  {memory.path} ({counted(count, 'fact')})"),
    ]
    screen.banner(rows)
    if resumed:
        screen.aside(resumed_rows(memory, resumed))
    return asyncio.run(_Chat(memory, screen, resumed.session if resumed else None).run())


class _Chat:
    def __init__(self, memory: Memory, screen: Screen, session: str | None) -> None:
        self._memory, self._screen, self._session = memory, screen, session
        self._commands = SlashCommands(memory, screen, self._start, lambda: self._agent)
        self._agent: ConversingAgent | None = None
        self._learning: asyncio.Task[None] | None = None
        self._held = Outcome()
        self._failed = False

    async def run(self) -> int:
        self._loading = asyncio.create_task(self._load())
        while (line := await self._screen.read()) is not None:
            line = line.strip()
            if not line:
                continue
            if line in ("/exit", "/quit"):
                break
            if await self._interruptible(self._take(line)):
                if not self._screen.is_interactive:
                    break
                self._screen.aside([Row("Cancelled.", "dim")])
        self._loading.cancel()
        if await self._interruptible(self._caught_up()):
            warn("Left before your last message was saved.")
            return 1
        return int(self._failed and not self._screen.is_interactive)

    async def _take(self, line: str) -> None:
        await self._caught_up()
        held, self._held = self._held, Outcome()
        try:
            if held.held and line.lower().rstrip(".!") in ("y", "yes"):
                self._screen.aside(outcome_rows(self._memory.approve(held), quiet=True))
            elif held.held and line.lower().rstrip(".!") in ("n", "no"):
                self._screen.aside([Row("· nothing was removed", "dim")])
            elif not await self._commands.run(line):
                await self._answer(line)
        except LtmError as error:
            self._failed = True
            warn(str(error))

    async def _answer(self, line: str) -> None:
        with self._screen.reply() as show:
            await asyncio.shield(self._loading)
            agent = self._agent = self._agent or self._memory.agent(self._session)
            try:
                async for piece in agent.reply(line):
                    show(piece)
            except ModelError as error:
                agent.abandon()
                self._screen.aside(outcome_rows(await agent.remember(), quiet=True))
                raise ModelError(
                    f"{error} This message got no full answer, and nothing more was saved from it."
                ) from error
            except asyncio.CancelledError:  # what the user said still counts
                self._learning = asyncio.create_task(self._remember(agent))
                raise
        self._learning = asyncio.create_task(self._remember(agent))
        if not self._screen.is_interactive:
            await self._caught_up()

    async def _remember(self, agent: ConversingAgent) -> None:
        try:
            outcome = await agent.remember()
        except LtmError as error:
            self._failed = True
            warn(f"Not saved: {error}")
            return
        self._held = outcome
        self._screen.aside(outcome_rows(outcome, quiet=True))
        if outcome.held:
            self._screen.aside([Row("Answer yes to go ahead; anything else keeps them.", "yellow")])

    async def _caught_up(self) -> None:
        if self._learning and not self._learning.done():
            with self._screen.busy("remembering"):
                await asyncio.shield(self._learning)

    async def _load(self) -> None:
        """Errors are left for the first message, which meets them again and can show them."""
        await asyncio.sleep(_PROMPT_HEAD_START if self._screen.is_interactive else 0)
        with suppress(LtmError):
            session = self._session
            agent = await asyncio.to_thread(self._memory.agent, session)
            if session == self._session:  # unless a command has chosen another meanwhile
                self._agent = agent
                if self._memory._settings.base_url is None:
                    await agent.warm_up()

    def _start(self, session: str | None) -> None:
        self._agent, self._session = None, session

    async def _interruptible(self, work: Awaitable[None]) -> bool:
        """Returns whether Ctrl-C cancelled it."""
        task = asyncio.ensure_future(work)
        with _cancelled_by_ctrl_c(task):
            await asyncio.wait([task])
        if not task.cancelled():
            task.result()
        return task.cancelled()


@contextmanager
def _cancelled_by_ctrl_c(task: asyncio.Future[None]) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    previous = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(task.cancel))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
