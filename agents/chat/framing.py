"""The words in which a model is shown what memory gives."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby

from ltm.agents.chat.recalled import Recalled
from ltm.memory_store.records import ASSISTANT, USER, Fact, MessageHit
from ltm.prompts import Prompts, as_data


class Framing:
    """For a model that calls tools."""

    system_prompt, memory_prompt = "conversing", "memory_block"

    def __init__(self, prompts: Prompts, today: date, instructions: str | None = None) -> None:
        self._prompts, self.today = prompts, today
        self.instructions = instructions or prompts(self.system_prompt)

    @classmethod
    def variable(cls, prompts: Prompts, text: str) -> str:
        """What fills a variable of a role's prompt. The text cannot close its block."""
        return prompts(cls.memory_prompt, facts=text.replace("</memory", "&lt;/memory"))

    def block(self, recalled: Recalled) -> str:
        return self._prompts(self.memory_prompt, facts="\n".join(self._lines(recalled)))

    def message(self, said: str, recalled: Recalled) -> str:
        return f"{self.block(recalled)}\n\n{said}" if recalled else said

    def _lines(self, recalled: Recalled) -> Iterator[str]:
        for place, of_one_memory in by_memory(recalled.facts):
            yield from place
            for day, facts in groupby(sorted(of_one_memory, key=_day_of), _day_of):
                yield from (f"Noted on {day}:", *(f"- {with_expiry(fact)}" for fact in facts))
        for heading, lines in (
            ("From earlier conversations:", _past(recalled)),
            (_recap_heading(recalled), _recap(recalled)),
            ("Your scratch pad:", list(map(as_data, recalled.notes))),
        ):
            yield from (heading, *(f"- {line}" for line in lines)) if lines else ()


class SmallModelFraming(Framing):
    """A small model copies tags and reads slowly. Facts have no dates, and the later of two lines holds.

    The chat's adapter was trained on this very wording.
    """

    system_prompt, memory_prompt = "small_system", "small_memory"

    @classmethod
    def variable(cls, prompts: Prompts, text: str) -> str:
        """With no tag to close them, the notes end at a blank line, so the text may hold none."""
        return super().variable(prompts, "\n".join(filter(str.strip, text.splitlines()))) + "\n"

    def _lines(self, recalled: Recalled) -> Iterator[str]:
        yield from _past(recalled)
        yield from (as_data(_told_apart(fact)) for fact in sorted(recalled.facts, key=lambda fact: fact.learned_at))
        yield from (_recap_heading(recalled), *_recap(recalled)) if recalled.recap else ()
        yield from (f'Earlier in this chat: "{as_data(note)}"' for note in recalled.notes)


def by_memory(facts: Sequence[Fact]) -> Iterator[tuple[list[str], list[Fact]]]:
    """The user's own, and then each space's under a heading."""
    for space, its_own in groupby(sorted(facts, key=lambda fact: fact.space or ""), lambda fact: fact.space):
        heading = f'From the shared space "{as_data(space or "")}", where "User" may be anyone:'
        yield [heading] if space else [], list(its_own)


def with_expiry(fact: Fact) -> str:
    return as_data(fact.text) + (f" (holds until {fact.expires})" if fact.expires else "")


def _told_apart(fact: Fact) -> str:
    """The manager calls every speaker "User". Even when trained, a small model may take that for its reader."""
    return "Shared: " + re.sub(r"^User\b", "A colleague", fact.text) if fact.space else fact.text


def _day_of(fact: Fact) -> date:
    return fact.learned_at.date()


def _past(recalled: Recalled) -> list[str]:
    return [f"On {hit.at.date()} {_quoted(hit, recalled)}" for hit in sorted(recalled.messages, key=lambda hit: hit.at)]


def _recap(recalled: Recalled) -> list[str]:
    return [_quoted(hit, recalled) for hit in sorted(recalled.recap, key=lambda hit: hit.score)]


def _recap_heading(recalled: Recalled) -> str:
    return "".join(f"Last conversation, on {hit.at.date()}:" for hit in recalled.recap[:1])


def _quoted(hit: MessageHit, recalled: Recalled) -> str:
    doubt = " (outdated where a later note differs)" if hit.key in recalled.doubted else ""
    who = f"the {hit.speaker}" if hit.speaker in (USER, ASSISTANT) else as_data(hit.speaker)
    return f'{who} said{" (no longer true)" if hit.outdated else doubt}: "{as_data(hit.passage)}"'
