"""Which facts go beside a message, and in what words: one way for models that call tools, and one for small models."""

import re
from collections.abc import Sequence
from typing import Literal

from autogen_core.models import AssistantMessage, LLMMessage, UserMessage

from ltm.memory_store import recall
from ltm.memory_store.language.voice import clauses, is_personal, is_question, own_sentences
from ltm.memory_store.language.words import content, expand_contractions, is_english, shared, topics
from ltm.memory_store.meaning import Meaning
from ltm.memory_store.records import Fact
from ltm.prompts import Prompts, as_data

Purpose = Literal["statement", "request", "recall", "unknown"]

_FACTS_BESIDE_A_MESSAGE = 4
_CLOSE_ENOUGH_FOR_TRIVIA = 0.4
_ASKS_ABOUT_THE_USER = re.compile(
    r"\b((what|who|where|when|which|how \w+)( \w+){0,2} (am i|(is|are|was) (my|our))"
    r"|(what|where|when|who|which \w+) do i "
    r"(\w+ ){0,2}\w+\W*$|you (remember|know about|recall)|(have|did) i (tell|told|say|said|mention))",
    re.IGNORECASE,
)
_ASKS_FOR_HELP = re.compile(
    r"\b(help|need|suggest|recommend|advice|ideas?|tips?|(give|tell|show|find|write|plan) me)\b", re.IGNORECASE
)


class Framing:
    """For a model that can look things up by itself."""

    system_prompt, memory_prompt = "conversing", "memory_block"

    def __init__(self, prompts: Prompts, meaning: Meaning) -> None:
        self._prompts, self._meaning = prompts, meaning
        self.instructions = prompts(self.system_prompt)

    def first_messages(self) -> list[LLMMessage]:
        return []

    def block(self, facts: Sequence[Fact]) -> str:
        return self._prompts(self.memory_prompt, facts="\n".join(f"- {as_data(fact.text)}" for fact in facts))

    def message(self, said: str, facts: Sequence[Fact], purpose: Purpose) -> str:
        return f"{self.block(facts)}\n\n{said}" if facts else said

    def choose(
        self, said: str, facts: list[Fact], shown: set[str], talked_of: str, budget: int
    ) -> tuple[list[Fact], Purpose]:
        """While memory is small, what the model has not seen; after that, the part of it that bears on the message."""
        all_fits = len(recall.within_budget(facts, budget)) == len(facts)
        candidates = facts if all_fits else recall.related(facts, said, self._meaning)
        return recall.within_budget((fact for fact in candidates if fact.text not in shown), budget), "statement"


class SmallModelFraming(Framing):
    """A small model copies tags, overlooks a fact that is far from the question, and guesses unless told not to."""

    system_prompt, memory_prompt = "small_system", "small_memory"

    def first_messages(self) -> list[LLMMessage]:
        # Without a greeting behind it, it takes a short first message for the start of a story.
        greeting = AssistantMessage(content=self._prompts("small_greeting"), source="ConversingAgent")
        return [UserMessage(content="Hi", source="user"), greeting]

    def message(self, said: str, facts: Sequence[Fact], purpose: Purpose) -> str:
        if not facts and purpose != "unknown":
            return said
        notes = " ".join(f"{as_data(fact.text).rstrip('.')}." for fact in facts)
        return self._prompts(f"small_{purpose}", said=said, notes=notes)

    def choose(
        self, said: str, facts: list[Fact], shown: set[str], talked_of: str, budget: int
    ) -> tuple[list[Fact], Purpose]:
        parts = [part for sentence in own_sentences(said) for part in clauses(sentence)]
        asks = any(map(is_question, [said, *parts]))
        if is_personal(said) and not asks and not _ASKS_FOR_HELP.search(said):
            return [], "statement"
        is_recall = is_english(said) and bool(_ASKS_ABOUT_THE_USER.search(expand_contractions(said)))
        is_trivia = (
            asks and not is_recall and is_english(said) and not is_personal(said) and not _ASKS_FOR_HELP.search(said)
        )
        related = recall.related(facts, said, self._meaning, _CLOSE_ENOUGH_FOR_TRIVIA if is_trivia else recall.RELEVANT)
        asked_about = topics(said) - content("know remember")
        is_found = any(shared(asked_about, content(fact.text)) for fact in related)
        if is_recall and not is_found and (len(facts) <= _FACTS_BESIDE_A_MESSAGE or not asked_about):
            related += [fact for fact in facts[::-1] if fact not in related]  # "who am I?" is about all of it
        chosen = recall.within_budget(related[:_FACTS_BESIDE_A_MESSAGE], budget // 2)
        if chosen or not is_recall:
            return chosen, "recall" if is_recall else "request"
        return [], "statement" if shared(topics(said), content(talked_of)) else "unknown"
