"""The chat: read a message, stream the reply, then let memory catch up while the user reads."""

from __future__ import annotations

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from ltm.cli.chat.screen import Screen
from ltm.cli.chat.slash_commands import SlashCommands, command_in
from ltm.cli.chat.status import resumed_rows
from ltm.cli.options import find_resumable
from ltm.cli.output import Row, counted, outcome_rows, warn
from ltm.concurrency import in_background
from ltm.memory import Memory
from ltm.memory_store.errors import LtmError, ModelError, StoreError
from ltm.memory_store.records import Outcome
from ltm.models.download import weights
from ltm.settings import without_credentials

if TYPE_CHECKING:
    from ltm.agents.conversing import ConversingAgent

# Importing AutoGen would compete with drawing the first prompt.
_PROMPT_HEAD_START = 0.1
_MAY = {"none": "does not use", "read": "only reads", "write": "reads and writes"}


def chat(
    memory: Memory, resume: str | None, role_name: str | None, task: str | None, learn: Literal["turn", "end"]
) -> int:
    settings = chat_settings = memory.settings
    role, servers = None, []
    if role_name is not None:
        from ltm.roles.discovery import resolve_role
        from ltm.roles.factory import destinations, grants_of, settings_for

        role = resolve_role(settings, role_name)
        chat_settings, servers = settings_for(settings, role.model), destinations(role, settings)
        memory.agent(role=role, task=task)  # a mistake in its settings stops the chat before anything is said
    count = len(memory.facts())  # an unreadable file stops the chat before anything is said
    has_own_memory = bool(role and role.memory)
    resumed = None if resume is None else find_resumable(memory, resume, by_a_role=has_own_memory)
    is_embedded = chat_settings is settings and settings.base_url is None
    if is_embedded and not weights.on_disk(str(settings.model), settings.cache):
        memory.models.download()
    screen = Screen()
    if sys.stdin.isatty() and sys.stdout.isatty():
        from ltm.cli.chat.terminal import TerminalScreen

        screen = TerminalScreen(memory.input_history())
    urls = filter(None, (*servers, settings.base_url, settings.embeddings_url))
    sent_to = " and ".join(dict.fromkeys(map(without_credentials, urls)))
    not_kept = "" if settings.keep_conversations else ", conversations are not kept"
    model = f"{chat_settings.model or 'what the endpoint serves'}{'' if chat_settings.base_url else ' (embedded)'}"
    rows = [
        Row(f"model   {model}"),
        Row(f"words   {f'are sent to {sent_to}' if sent_to else 'stay on this machine'}"),
        Row(f"user    {memory.user}{', incognito: nothing is written' if settings.incognito else not_kept}"),
        Row(f"memory  {memory.location} ({counted(count, 'fact')})"),
    ]
    spaces = settings.spaces if role is None else grants_of(role, settings)
    shared = [f"{name} ({counted(len(memory.with_spaces(spaces).space(name).facts()), 'fact')})" for name in spaces]
    rows += [Row(f"spaces  {', '.join(shared)}")] if shared else []
    rows += [Row(f"role    {role.name}, which {_MAY[role.access]} memory")] if role else []
    rows += [Row("learns  when the conversation ends")] if learn == "end" else []
    screen.banner(rows)
    if resumed:
        screen.aside(resumed_rows(memory, resumed))

    def make_agent(session: str | None) -> ConversingAgent:
        if is_embedded:  # it loads while AutoGen's agents are imported
            memory.models.start_loading()
        if session and has_own_memory:
            from ltm.memories.scopes import chat_of

            session = chat_of(session) or session
        return memory.agent(session, role=role, task=task, learn=learn)

    writes = role is None or role.access == "write"
    return asyncio.run(_Chat(memory, screen, make_agent, resumed.session if resumed else None).run(catches_up=writes))


class _Chat:
    def __init__(
        self, memory: Memory, screen: Screen, make_agent: Callable[[str | None], ConversingAgent], session: str | None
    ) -> None:
        self._memory, self._screen, self._make_agent, self._session = memory, screen, make_agent, session
        self._input_history = memory.input_history()
        self._commands = SlashCommands(memory, screen, self)
        self._agent: ConversingAgent | None = None
        self._learning: asyncio.Task[None] | None = None
        self._no_reply = asyncio.Event()
        self._no_reply.set()
        self._held = self._unasked = Outcome()
        self._failed = False

    async def run(self, *, catches_up: bool) -> int:
        self._agent_ready = asyncio.create_task(self._make_first_agent())
        self._warming_up = asyncio.create_task(self._warm_up())
        if catches_up and self._memory.needs_catch_up():
            self._screen.aside([Row("· catching up with earlier messages that were not learned from", "dim")])
            self._start_learning(self._catch_up())
        while (line := await self._screen.read()) is not None:
            line = line.strip()
            if not line:
                continue
            self._keep_input_history(line)
            if command_in(line) in ("exit", "quit"):
                break
            if await self._interruptible(self._handle_line(line)):
                if not self._screen.is_interactive:
                    break
                self._screen.aside([Row("Cancelled.", "dim")])
        self._warming_up.cancel()
        if await self._interruptible(self._leave()):
            warn("Left before all that you said was saved.")
            return 1
        return int(self._failed and not self._screen.is_interactive)

    async def agent(self) -> ConversingAgent:
        await asyncio.shield(self._agent_ready)
        self._agent = self._agent or self._make_agent(self._session)
        return self._agent

    async def start(self, session: str | None) -> None:
        await self.end()
        self._agent, self._session = None, session

    async def end(self) -> None:
        await self._wait_for_learning()
        if self._agent:
            self._start_learning(self._agent.end())
            await asyncio.sleep(0)  # mostly there is nothing to do, and then no spinner is shown
            await self._wait_for_learning()

    def _keep_input_history(self, line: str) -> None:
        if self._screen.is_interactive and self._memory.settings.keep_conversations:
            with suppress(OSError, StoreError):  # a full disk must not end the chat
                before = self._agent.last_reply if self._agent else ""
                if self._session and not before:
                    before = "".join(message.text for message in self._memory.messages(self._session)[-1:])
                self._input_history.append(line, before)

    async def _catch_up(self) -> Outcome:
        await asyncio.shield(self._agent_ready)
        return await in_background(self._memory.catch_up)

    async def _leave(self) -> None:
        await self._wait_for_learning()
        self._drop_question()
        await self.end()
        if self._held.held and (answer := (await self._screen.read() or "").strip().lower()) in ("y", "yes"):
            await self._handle_line(answer)
        self._drop_question()

    async def _handle_line(self, line: str) -> None:
        answer = line.lower().rstrip(".!") if self._held.held else ""
        try:
            if command_in(line):
                await self._run_command(line)
            elif answer in ("y", "yes"):
                held, self._held = self._held, Outcome()
                self._screen.aside(outcome_rows(self._memory.approve(held), quiet=True))
            else:
                self._drop_question()
                if answer not in ("n", "no"):
                    await self._answer(line)
        except LtmError as error:
            self._failed = True
            warn(str(error))

    async def _run_command(self, line: str) -> None:
        await self._wait_for_learning()  # a command is about memory as it stands after all that was said
        facts = self._memory.facts() if self._held.held else None
        try:
            await self._commands.run(line)
        finally:
            # A yes would be to changes that were worked out from other facts, or could bring back what was erased.
            if command_in(line) == "erase" or (facts is not None and facts != self._memory.facts()):
                self._drop_question()
            elif facts is not None:  # the question has been pushed out of sight
                self._show(self._held)

    def _drop_question(self) -> None:
        if self._held.held:
            self._held = Outcome()
            self._screen.aside([Row("· the question got no plain yes, so nothing was changed for it", "yellow")])

    async def _answer(self, line: str) -> None:
        with self._replying() as show:
            try:
                await asyncio.shield(self._warming_up)
            except asyncio.CancelledError:
                self._start_learning(self._remember_unanswered(line))
                raise
            agent = await self.agent()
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
                self._start_learning(agent.remember())
                raise
            self._start_learning(agent.remember())
        if not self._screen.is_interactive:
            await self._wait_for_learning()

    async def _remember_unanswered(self, line: str) -> Outcome:
        agent = await self.agent()
        agent.hear(line)
        return await agent.remember()

    @contextmanager
    def _replying(self) -> Iterator[Callable[[str], None]]:
        self._no_reply.clear()
        try:
            with self._screen.reply() as show:
                yield show
        finally:
            self._no_reply.set()

    def _start_learning(self, work: Awaitable[Outcome]) -> None:
        self._learning = asyncio.create_task(self._learn(work, self._learning))

    async def _learn(self, work: Awaitable[Outcome], before: asyncio.Task[None] | None) -> None:
        """Shows what came of it, in order, and never in the middle of a reply."""
        outcome, failure = Outcome(), None
        try:
            outcome = await work
        except LtmError as error:
            self._failed, failure = True, error
        if before:
            await before
        await self._no_reply.wait()
        if failure:
            warn(f"Not saved: {failure}")
        outcome, self._unasked = self._unasked + outcome, Outcome()
        if self._learning is not asyncio.current_task():  # a question comes last, right above the prompt
            outcome, self._unasked = replace(outcome, held=()), Outcome(held=outcome.held)
        self._held += Outcome(held=outcome.held)
        self._show(outcome)

    def _show(self, outcome: Outcome) -> None:
        self._screen.aside(outcome_rows(outcome, quiet=True))
        if outcome.held:
            self._screen.aside([Row("Answer yes to go ahead; anything else leaves memory as it is.", "yellow")])

    async def _wait_for_learning(self) -> None:
        if self._learning and not self._learning.done():
            with self._screen.busy("remembering"):
                await asyncio.shield(self._learning)

    async def _warm_up(self) -> None:
        """Errors are left for the first message, which meets them again and can show them."""
        await asyncio.shield(self._agent_ready)
        with suppress(LtmError):
            if self._agent and self._memory.settings.base_url is None:
                await self._agent.warm_up()

    async def _make_first_agent(self) -> None:
        await asyncio.sleep(_PROMPT_HEAD_START if self._screen.is_interactive else 0)
        with suppress(LtmError):
            session = self._session
            agent = await asyncio.to_thread(self._make_agent, session)
            self._agent = agent if session == self._session else None  # a command may have chosen another meanwhile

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
