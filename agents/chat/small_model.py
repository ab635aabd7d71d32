"""What the embedded model is shown from memory, and in what words."""

import re
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from autogen_core.models import AssistantMessage, LLMMessage, SystemMessage, UserMessage

from ltm.agents.chat.framing import Framing, Purpose, Recalled, Seen, day_of, quoted
from ltm.agents.chat.window import ContextWindow, Exchange
from ltm.agents.dependencies import Dependencies
from ltm.memory_store.language.budget import shortened
from ltm.memory_store.language.cues import what_to_forget
from ltm.memory_store.language.questions import asks_of_memory
from ltm.memory_store.language.voice import clauses, is_personal, is_question, own_sentences
from ltm.memory_store.language.words import content, shared, stem, stems, topics
from ltm.memory_store.records import ASSISTANT, Fact, Line
from ltm.memory_store.search.query import parse
from ltm.models.chat.hints import Hints
from ltm.prompts import as_data

_ASKS_FOR_ALL = re.compile(r"(what do you (know|remember)|do you (know|remember) anything) about ", re.IGNORECASE)
_ASKS_YES_OR_NO = re.compile(r"(am|was|have|do) i\b", re.IGNORECASE)
_OF_ASKING = stems("know remember tell told whats far")
_ASKS_FOR_HELP = re.compile(
    r"\b(help|need|suggest|recommend|advice|ideas?|tips?|(give|tell|show|find|write|plan|remind) me)\b", re.IGNORECASE
)
# A sentence about one member is too far from the group's name for search to find it.
_GROUPS = {
    stem("family"): stems(
        "wife husband partner son daughter child children grandchildren mother father mum dad sister brother"
    ),
    stem("pet"): stems("dog cat puppy kitten rabbit parrot hamster horse"),
}
_NEWEST_READ = 2_000
_EXCHANGES_READ = 50


class SmallModelFraming(Framing):
    """A small model copies tags, overlooks a fact that is far from the question, and guesses unless told not to.

    It also reads slowly, and a date is ten of its tokens.
    """

    system_prompt, memory_prompt = "small_system", "small_memory"
    most_facts, most_messages = 4, 2

    def first_messages(self) -> list[LLMMessage]:
        # Without a greeting behind it, it takes a short first message for the start of a story.
        greeting = AssistantMessage(content=self._prompts("small_greeting"), source="ConversingAgent")
        return [UserMessage(content="Hi", source="user"), greeting] if self._is_the_assistant else []

    def block(self, recalled: Recalled) -> str:
        return self._prompts(self.memory_prompt, facts="\n".join(f"- {as_data(fact.text)}" for fact in recalled.facts))

    def message(self, said: str, recalled: Recalled, purpose: Purpose) -> str:
        if not recalled and purpose not in ("unknown", "forget"):
            return said
        notes = [
            f"{as_data(fact.text).rstrip('.')}{'' if day_of(fact) == self.today else f' (noted {day_of(fact)})'}."
            for fact in recalled.facts
        ]
        notes += [*map(quoted, recalled.messages), *(f'Earlier in this chat: "{as_data(n)}"' for n in recalled.notes)]
        name = "role_request" if not self._is_the_assistant and purpose not in ("unknown", "forget") else purpose
        return self._prompts(f"small_{'request' if name == 'statement' else name}", said=said, notes=" ".join(notes))

    def choose(self, said: str, facts: list[Fact], seen: Seen, budget: int) -> tuple[Recalled, Purpose]:
        parts = [part for sentence in own_sentences(said) for part in clauses(sentence)]
        asks = any(map(is_question, [said, *parts]))
        if len(parts) == 1 and what_to_forget(said):  # or it recites what is to go
            return Recalled(), "forget"
        if is_personal(said) and not asks and not _ASKS_FOR_HELP.search(said):
            return Recalled(), "statement"
        is_recall = asks_of_memory(said)
        related = self._related(said)
        query = parse(said, self.today)
        in_question = content(said) - _OF_ASKING
        asked_about = topics(said) - _OF_ASKING
        for group, members in _GROUPS.items():
            if group in asked_about:
                related += [fact for fact in facts[: -_NEWEST_READ - 1 : -1] if members & content(fact.text)]
        is_found = any(shared(asked_about, content(fact.text)) for fact in related)
        messages = []
        if is_recall or (asks and query.kind == "personal") or not query.is_english:
            # Its own earlier replies are often wrong, so it gets them only when they are asked about.
            messages = self._past_messages(said, related, seen, replies=query.speakers == [ASSISTANT])
        # "Who am I?" is about all of memory, and a loose match in a tiny one may be only part of the answer.
        is_partly_found = bool(related) and not is_found and len(facts) <= self.most_facts
        if is_recall and not messages and (is_partly_found or not in_question):
            related += facts[: -self.most_facts - 1 : -1]
        missing = [fact for fact in self._standing(budget) if fact.text not in seen.facts]
        chosen = list({fact.id: fact for fact in missing + related[: self.most_facts]}.values())
        recalled = Recalled(chosen, messages).within(budget if messages or missing else budget // 2)
        if is_recall and is_found and (_one_covers(recalled.facts, in_question) or _ASKS_YES_OR_NO.match(said)):
            # Left a way out, it may say that it does not know, or deny what it has just read.
            return recalled, "overview" if _ASKS_FOR_ALL.match(said) else "request"
        if related or messages or not is_recall:
            return recalled, "recall" if is_recall else "request"
        return recalled, "statement" if shared(topics(said), content(seen.talked_of)) else "unknown"


def _one_covers(facts: list[Fact], words: frozenset[str]) -> bool:
    return any(shared(words, content(fact.text)) == words for fact in facts)


class FittedPrompt(NamedTuple):
    messages: list[LLMMessage]
    hints: Hints
    facts_shown: list[str]


def fit_prompt(
    deps: Dependencies, lines: Sequence[Line], query: str | None, system: str, context: int, reserved: int
) -> FittedPrompt:
    """`lines` end with the user's. Without a `query`, nothing is recalled."""
    exchanges: list[Exchange] = []
    for speaker, text in lines:
        if speaker == "user":
            exchanges.append(Exchange(text))
        elif exchanges:
            exchanges[-1].reply = f"{exchanges[-1].reply}\n\n{text}".strip()
    framing = SmallModelFraming(deps.prompts, deps.recall, date.today(), shortened(system, context // 4) or None)
    window = ContextWindow([], exchanges[-_EXCHANGES_READ:])
    if query is not None:
        facts, budget, newest = deps.store.facts(), context // 7, exchanges[-1]
        window.opening = deps.recall.opening(facts, budget)
        newest.recalled, newest.purpose = framing.choose(query, facts, window.seen(), budget)
    shown, prefix = list(window.seen().facts), () if system else (SystemMessage(content=framing.instructions),)
    return FittedPrompt(window.messages(framing, context - reserved), Hints("conversing", prefix), shown)
