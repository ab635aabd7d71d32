"""Runs the steps for one turn, and issues the same tool calls that a capable model would."""

import json
import re
from collections.abc import Callable
from dataclasses import replace

from autogen_core import FunctionCall
from autogen_core.models import ChatCompletionClient

from ltm.agents.manager import Strategy
from ltm.agents.model_use import in_background
from ltm.agents.steps import forgetting
from ltm.agents.steps.kinds import Kind, is_question, kind_of
from ltm.agents.steps.plan import Note, Plan
from ltm.agents.steps.restate import restate
from ltm.memory_store import pipe_format
from ltm.memory_store.evidence import Evidence
from ltm.memory_store.language.claims import claims
from ltm.memory_store.language.dates import anchor_dates, relative_dates
from ltm.memory_store.language.secrets import MASK
from ltm.memory_store.language.voice import asks_to_keep, is_personal, own_sentences, third_person
from ltm.memory_store.language.words import content, is_english, names, shared, topics, words
from ltm.memory_store.meaning import Meaning, similarities
from ltm.memory_store.turn import Line, Turn
from ltm.prompts import Prompts

SENTENCES_READ = 60
_NEWS = 0.4
_PLAINLY_NEWS = 0.75
_FORGET = 0.5
_PRETEND = 0.6
_PASSAGE_CHARS = 240
_FAITHFUL_TRANSLATION = 0.6
_POINTS_BACK = frozenset("he she they him her them his their we it that".split())
_CLAUSE_BREAK = re.compile(r"[,;] | - | (?:and|but|so) (?=(?:I|i|im|we|my|the)\b)")


class Steps:
    def __init__(
        self,
        client: ChatCompletionClient,
        prompts: Prompts,
        meaning: Meaning,
        turn: Turn,
        trace: Callable[[str, str], None],
    ) -> None:
        self.known: list[str] = []
        self.notes: list[str] = []
        """What the user should hear that the store cannot tell them."""
        self._client, self._prompts, self._meaning, self._turn = client, prompts, meaning, turn
        self._trace: Callable[[str], None] = lambda text: trace("MemoryManagerAgent", text)

    async def run(self) -> Strategy:
        sentences = self._sentences()
        kinds = await in_background(lambda: [kind_of(sentence, self._meaning) for sentence in sentences])
        news, requests = self._sorted(sentences, kinds)
        if not news and not requests:
            return
        results = yield [FunctionCall("read", "{}", "read_from_memory")]
        plan = Plan(pipe_format.parse(results[0].content), self._meaning, self._trace)
        await self._translate_old_facts(plan, [*news, *(request for request, _ in requests)])
        for request, before in requests:
            await in_background(lambda r=request, b=before: self._forget(plan, r, b))  # type: ignore[misc]
        for passage in _passages(news):
            for note in await self._notes(passage, sentences, plan):
                await in_background(lambda n=note: plan.fit_in(n))  # type: ignore[misc]
        self.known = plan.known
        if plan.changes_memory:
            yield [FunctionCall("rewrite", json.dumps(plan.as_rewrite(), ensure_ascii=False), "rewrite_memory")]

    def _sentences(self) -> list[str]:
        sentences = [kept for sentence in own_sentences(self._turn.said) if (kept := _without_secrets(sentence))]
        if len(sentences) > SENTENCES_READ:
            sentences = [
                sentence for sentence in dict.fromkeys(sentences) if is_personal(sentence) or not is_english(sentence)
            ]
        if len(sentences) > SENTENCES_READ:
            self.notes.append(
                f"Only the first and last {SENTENCES_READ // 2} sentences of that message were read for facts."
            )
            del sentences[SENTENCES_READ // 2 : -SENTENCES_READ // 2]
        return sentences

    def _sorted(self, sentences: list[str], kinds: list[Kind]) -> tuple[dict[str, Kind], list[tuple[str, str]]]:
        """The news, and each request to forget with the sentence before it."""
        news, requests = {}, []
        before = self._last_said()
        for sentence, kind in zip(sentences, kinds, strict=True):
            self._trace(
                f"{sentence[:100]!r}: {', '.join(f'{name} {p:.2f}' for name, p in kind._asdict().items() if p >= 0.1)}"
            )
            if kind.pretend >= _PRETEND:
                break  # what follows is said in character
            if kind.forget >= _FORGET:
                requests.append((sentence, before))
                news.pop(before, None) if not forgetting.target_of(sentence, "") else None
            elif (
                asks_to_keep(sentence)
                and not is_question(sentence)
                and len(content(sentence)) > 2
                and kind.forget < 0.2
            ):
                news[sentence] = kind if kind.news >= _NEWS else Kind(_NEWS, 0, 0, 0, 0)
            elif kind.news >= _NEWS and (
                is_personal(sentence)
                or not is_question(sentence)
                or not is_english(sentence)
                or kind.news >= _PLAINLY_NEWS
            ):
                news[sentence] = kind
            before = sentence
        return news, requests

    def _forget(self, plan: Plan, request: str, before: str) -> None:
        target = forgetting.target_of(request, before)
        meant = forgetting.claims_meant(target, plan.claims(), self._meaning)
        plan.drop(meant, quote=request)
        if not meant:
            self.notes.append(
                "Nothing was forgotten: no fact plainly matches. Name one with forget, or use erase --all."
            )

    async def _notes(self, passage: dict[str, Kind], sentences: list[str], plan: Plan) -> list[Note]:
        said = " ".join(passage)
        first = sentences.index(next(iter(passage)))
        earlier = (sentences[first - 1] if first else self._last_said()) if _points_back(said) else ""
        restated = await restate(self._client, self._prompts, said, earlier[-_PASSAGE_CHARS:])
        self._trace(f"restated as {restated}")
        if not restated:
            return []
        if not is_english(said):
            return await in_background(lambda: self._in_the_users_language(said, restated))
        turn = replace(self._turn, said=said, earlier=(Line("user", earlier),) if earlier else ())
        texts = await in_background(lambda: self._faithful(restated, passage, Evidence(turn, self._meaning)))
        return [Note(anchor_dates(text, turn.at.date()), said) for text in _with_dates_kept(texts, said)]

    def _faithful(self, restated: list[str], passage: dict[str, Kind], evidence: Evidence) -> list[str]:
        """The notes that the user's words support, and the user's own words for news that the notes missed."""
        today = self._turn.at.date()
        kept = [
            note
            for note in dict.fromkeys(restated)
            if evidence.supports(anchor_dates(note, today), []) and self._is_lasting(note, passage)
        ]
        for sentence, kind in passage.items():
            for clause in _CLAUSE_BREAK.split(sentence):
                said = topics(clause)
                missed = 2 * len(shared(said, content(" ".join(kept)))) < len(said)
                if (
                    missed
                    and is_personal(clause)
                    and not is_question(clause)
                    and min(kind.news, kind_of(clause, self._meaning).news) >= _PLAINLY_NEWS
                ):
                    kept.append(third_person(re.sub(r"(?i)^.*?\b(?=(i|im|ive|we|my|our)\b)", "", clause)))
        return kept

    def _is_lasting(self, note: str, passage: dict[str, Kind]) -> bool:
        """A note is junk if it comes from the part of a sentence that only asks or chats."""
        clauses = [clause for sentence in passage for clause in _CLAUSE_BREAK.split(sentence)]
        if re.match(r"User (asks|asked|is asking|wants to know|wonders|is wondering|needs to know|should)\b", note):
            return False
        source = max(clauses, key=lambda clause: len(shared(topics(note), content(clause))))
        return len(clauses) == 1 or len(words(source)) < 3 or kind_of(source, self._meaning).news >= 0.1

    def _in_the_users_language(self, said: str, restated: list[str]) -> list[Note]:
        """A small model cannot be trusted to write other languages, so the user's own words are what is kept."""
        parts = [part.strip() for part in re.split(r"(?<=[,，、])", said)]
        text = " ".join(parts[:-1]).rstrip(",，、") if is_question(said) and len(parts) > 1 else said
        return [Note(text.rstrip(".。!！,， "), said, self._checked_translation(text, restated))]

    async def _translate_old_facts(self, plan: Plan, sentences: list[str]) -> None:
        foreign = [fact for fact in plan.read if not is_english(fact) and len(fact) <= _PASSAGE_CHARS]
        if not foreign:
            return
        closeness = await in_background(lambda: similarities(self._meaning, " ".join(sentences), foreign))
        for close, fact in sorted(zip(closeness or [], foreign, strict=False), reverse=True)[:2]:
            if close >= 0.3:
                plan.read_as(fact, self._checked_translation(fact, await restate(self._client, self._prompts, fact)))

    def _checked_translation(self, text: str, restated: list[str]) -> tuple[str, ...]:
        closeness = similarities(self._meaning, text, restated) if restated else None
        return tuple(
            note
            for note, close in zip(restated, closeness or [], strict=False)
            if close >= _FAITHFUL_TRANSLATION and is_english(note)
        )

    def _last_said(self) -> str:
        earlier = [s for line in self._turn.earlier if line.speaker == "user" for s in own_sentences(line.text)]
        return earlier[-1] if earlier else ""


def _without_secrets(sentence: str) -> str:
    if MASK not in sentence:
        return sentence
    return ", ".join(clause for clause in re.split(r"[,;] | and | but ", sentence) if MASK not in clause)


def _passages(news: dict[str, Kind]) -> list[dict[str, Kind]]:
    """Neighbouring sentences are restated together, so that a pronoun meets its name."""
    passages: list[dict[str, Kind]] = []
    for sentence, kind in news.items():
        if not passages or len(" ".join([*passages[-1], sentence])) > _PASSAGE_CHARS or not is_english(sentence):
            passages.append({})
        passages[-1][sentence] = kind
    return passages


def _points_back(said: str) -> bool:
    """Whether a pronoun comes before anything that it could stand for."""
    for word in words(said)[:6]:
        if word in _POINTS_BACK:
            return True
        if word in ("my", "our") or word in map(str.casefold, names(said)):
            return False
    return False


def _with_dates_kept(notes: list[str], said: str) -> list[str]:
    """Give a date that the model dropped back to the note that is nearest to it."""
    for when in relative_dates(said):
        if notes and when.lower() not in " ".join(notes).lower():
            clause = next(clause for clause in [*_CLAUSE_BREAK.split(said), said] if when in clause)
            nearest = max(notes, key=lambda note: len(shared(content(note), content(clause))))
            if (
                not relative_dates(nearest)
                and len(claims(nearest)) == 1
                and not re.match(r"(is|has|lives|works) (?!\w+ing)", claims(nearest)[0].predicate)
            ):
                notes = [f"{note} {when}" if note is nearest else note for note in notes]
    return notes
