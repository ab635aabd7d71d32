"""The chat's slash commands."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import time
from typing import TYPE_CHECKING, Protocol

from ltm.cli import erase_dialog, output
from ltm.cli.chat import status
from ltm.cli.chat.screen import Screen
from ltm.cli.editor import open_in_editor
from ltm.cli.options import find_resumable, parse_time
from ltm.cli.output import Row, print_rows
from ltm.memory import Memory
from ltm.memory_store.errors import InvalidInputError, ReadOnlyError
from ltm.memory_store.records import Outcome

if TYPE_CHECKING:
    from ltm.agents.conversing import ConversingAgent

HELP = """\
/memory [DATE]     what is remembered now, or was on a date such as 2026-03-10
/add TEXT          store a fact as typed
/forget FACT       take a fact out of memory; name it by its id or its words
/undo [CHANGE]     reverse the last change, or one named by its number or a fact's id
/history [N]       the last changes
/why [FACT]        what was recalled for the last reply; or where a fact came from and what it replaced
/search WORDS      the facts and earlier messages that are relevant to them
/pin [FACT]        have a fact go with every turn, or list those that do; /unpin FACT ends that
/conversations     the kept conversations; /resume [ID] goes on with the last one, or that one
/scratch [NOTE]    this conversation's notes, or add one; at its end, the lasting ones become facts
/cost              the tokens spent since the chat started
/edit              open the memory in your editor
/erase FACT        remove every trace of a fact for good; /erase --all for everything
/clear             start a new conversation; long-term memory stays
/help              this list
/exit              leave, as Ctrl-D does

Alt-Enter (or Esc, then Enter) starts a new line, and a pasted block is one message.
The up arrow and Ctrl-R recall earlier input. Ctrl-C cancels a reply."""
_COMMAND = re.compile(r"/([a-z]+)(?:\s.*)?", re.DOTALL | re.IGNORECASE)  # not a path such as /etc/hosts
_HISTORY_SHOWN = 10
_HITS_SHOWN = 5
_CONVERSATIONS_SHOWN = 20


def command_in(line: str) -> str:
    """Its name, or nothing if the line is a message."""
    match = _COMMAND.fullmatch(line)
    return match[1].lower() if match else ""


class Chat(Protocol):
    async def agent(self) -> ConversingAgent: ...

    async def start(self, session: str | None) -> None:
        """End the conversation, and begin a new one or go on with the one that is given."""

    async def end(self) -> None: ...


class SlashCommands:
    def __init__(self, memory: Memory, screen: Screen, chat: Chat) -> None:
        self._memory, self._screen, self._chat = memory, screen, chat

    async def run(self, line: str) -> None:
        name, argument = command_in(line), "".join(line.split(maxsplit=1)[1:]).strip()
        if name in ("add", "forget", "erase", "unpin", "search") and not argument:
            raise InvalidInputError(f"Say what, as in /{name} {'User keeps bees' if name == 'add' else 'bees'}.")
        result = await self._erase(argument) if name == "erase" else await self._result(name, argument)
        print_rows(output.outcome_rows(result) if isinstance(result, Outcome) else result)

    async def _result(self, name: str, argument: str) -> Outcome | Iterable[Row]:
        memory = self._memory
        match name:
            case "memory":
                as_of = parse_time(argument.removeprefix("--as-of").strip(), time.max) if argument else None
                return output.fact_rows(memory.facts(as_of=as_of)) or [Row("Memory is empty.", "dim")]
            case "add":
                return memory.add(argument)
            case "forget":
                return memory.forget(argument)
            case "undo":
                return memory.undo(argument or None)
            case "history":
                if not re.fullmatch(r"([1-9]\d{0,8})?", argument):
                    raise InvalidInputError("Say how many changes, as in /history 20. For one fact, use /why FACT.")
                changes = memory.history(int(argument or _HISTORY_SHOWN))
                return output.change_rows(changes) if changes else [Row("Nothing has changed yet.", "dim")]
            case "why":
                return (
                    output.change_rows(memory.why(argument))
                    if argument
                    else status.recalled_rows(await self._chat.agent())
                )
            case "scratch":
                agent = await self._chat.agent()
                if argument:
                    agent.note(argument)
                return [Row(f"- {output.one_line(note)}") for note in agent.scratch] or [
                    Row("The scratch pad is empty.", "dim")
                ]
            case "cost":
                return status.cost_rows(memory.models.client.usage)
            case "search":
                facts, messages = memory.search(argument, _HITS_SHOWN), memory.search_messages(argument, _HITS_SHOWN)
                found = [*output.fact_hit_rows(facts), *output.message_hit_rows(messages)]
                return found or [Row("Nothing is relevant to that.", "dim")]
            case "pin" if not argument:
                return output.fact_rows(memory.standing()) or [Row("No fact goes with every turn.", "dim")]
            case "pin" | "unpin":
                return [Row(f"{name}ned: {(memory.pin if name == 'pin' else memory.unpin)(argument).text}")]
            case "conversations":
                kept = memory.conversations()[-_CONVERSATIONS_SHOWN:]
                return output.conversation_rows(kept) or [Row("No conversation is kept.", "dim")]
            case "resume":
                return await self._resume(argument)
            case "edit":
                return memory.edit(open_in_editor)
            case "clear":
                await self._chat.start(None)
                return [Row("This is a new conversation. Long-term memory stays.", "dim")]
            case "help":
                return [Row(HELP)]
        raise InvalidInputError(f"There is no command /{name}. /help lists them.")

    async def _resume(self, start_of_id: str) -> Iterable[Row]:
        agent = await self._chat.agent()
        conversation = find_resumable(self._memory, start_of_id, by_a_role=bool(agent.memories), besides=agent.session)
        await self._chat.start(conversation.session)
        return status.resumed_rows(self._memory, conversation)

    async def _erase(self, argument: str) -> list[Row]:
        memory, everything = self._memory, argument == "--all"
        if memory.settings.incognito:
            raise ReadOnlyError()
        await self._chat.end()  # or what is still to be learned would come after the erasure
        include: list[str] = []
        while True:
            with self._screen.busy("looking for it"):
                shown = (
                    memory.erase_all(dry_run=True)
                    if everything
                    else memory.erase(argument, dry_run=True, include=include)
                )
            self._screen.aside([Row("This will be erased for good:"), *erase_dialog.rows(shown)])
            answer = (await self._screen.read(erase_dialog.question(shown)) or "").strip().lower()
            if not (shown.word_still_in and erase_dialog.is_a_choice(answer)):
                break
            include += erase_dialog.chosen(shown, answer)
        if answer not in ("y", "yes"):
            return [Row("Nothing was erased.")]
        memory.erase_all() if everything else memory.erase(argument, include=include, preview=shown.preview)
        # The conversation and the up arrow would both bring it back.
        await self._chat.start(None)
        self._screen.reload_history()
        return [Row("Erased. This is a new conversation.")]
