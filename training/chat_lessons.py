"""Turns the chat's examples into conversations, worded by the code that words the real ones."""

import json
import random
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from ltm.agents.chat.framing import SmallModelFraming
from ltm.agents.chat.recalled import Recalled
from ltm.agents.chat.window import ContextWindow, Exchange
from ltm.memory_store.language.words import content
from ltm.memory_store.records import Fact, MessageHit
from ltm.memory_store.search.embedder import without_subject
from ltm.memory_store.search.standing import kind_of
from ltm.models.chat.requests import wire_messages
from ltm.prompts import Prompts
from training.packing import ANSWER, END, Sample
from training.tools import Embed, Example, Tools

_DECOYS_ADDED, _MOST_FACTS = (0, 0, 1, 1, 2, 3, 4), 6
_UNRELATED = 0.27  # a closer decoy might change the right reply
_ABOUT_ALL = 0.45  # this close to "what do you know about me?", no fact is unrelated
_WITH_SHARED = 0.7
_DOUBTED, _DOUBTED_IF_CHANGED = 0.25, 0.75
_PLAIN = "You are a helpful assistant. Keep replies short."
_SHARE_A_DAY = 12  # so that lessons in one pack open alike
# How a reply starts decides which fact it uses, and a turn after a comma or a full stop whether it warns or admits.
_START_TOKENS, _WORDING = 5, 0.5


def read_examples(folder: Path) -> list[Example]:
    files = sorted(folder.glob("*.jsonl"))
    return [json.loads(line) for path in files for line in path.read_text(encoding="utf-8").splitlines()]


def lessons(examples: Sequence[Example], tools: Tools, chance: random.Random) -> Iterator[list[Sample]]:
    """Unrelated examples are sometimes made turns of one conversation."""
    decoys, prompts, number = _Decoys(examples, tools.embed, chance), Prompts(), 0
    waiting = list(examples)
    while waiting:
        if number % _SHARE_A_DAY == 0:
            now = datetime(2026, 10, 1) + timedelta(chance.randrange(900))
        turns, number = [waiting.pop()], number + 1
        while waiting and len(turns) < 4 and chance.random() < 0.5 and decoys.may_follow(turns, waiting[-1]):
            turns.append(waiting.pop())
        window, taught = ContextWindow([], []), {}
        for example in turns:
            extra = decoys.unrelated_to(turns, _MOST_FACTS - len(example["facts"] + example.get("shared", [])))
            _add_turn(window, example | {"shared": example.get("shared") or decoys.shared(turns)}, extra, now, chance)
            taught[len(window.exchanges) - 1] = example
        if chance.random() < 0.3:
            window.opening += [Fact("", text, now) for text in decoys.unrelated_to(turns, 2, standing=True)]
        framing = SmallModelFraming(prompts, now.date(), turns[0].get("role"))
        yield [_sample(window, framing, taught, tools)]


class _Decoys:
    def __init__(self, examples: Sequence[Example], embed: Embed, chance: random.Random) -> None:
        self._embed, self._chance = embed, chance
        self._texts = sorted({fact for example in examples for fact in example["facts"]})
        self._vectors = embed(list(map(without_subject, self._texts)))
        self._is_standing = np.array([kind_of(text) is not None for text in self._texts])
        self._shared = sorted({fact for example in examples for fact in example.get("shared", ())})
        self._of_shared = embed(self._shared) if self._shared else self._vectors[:0]
        self._about_all = embed(["What do you know about me?", "who am i", "tell me about my family"])
        self._subjects = {id(example): embed(_subjects(example)) for example in examples}

    def unrelated_to(self, turns: Sequence[Example], most: int, *, standing: bool = False) -> list[str]:
        if any(map(self._is_about_all, turns)):
            return []
        closeness = (self._vectors @ np.concatenate([self._subjects[id(each)] for each in turns]).T).max(1)
        rows = np.flatnonzero((closeness < _UNRELATED) & (self._is_standing == standing))
        # Search brings what is nearest, so the nearer half is drawn from.
        rows = rows[np.argsort(-closeness[rows])[: len(rows) // 2]]
        count = max(0, min(self._chance.choice(_DECOYS_ADDED), most, len(rows)))
        return [self._texts[row] for row in self._chance.sample(rows.tolist(), count)]

    def shared(self, turns: Sequence[Example]) -> list[str]:
        """Shared facts also stand beside the user's own, or they become a sign that the model was not told."""
        if not self._shared or self._chance.random() > _WITH_SHARED:
            return []
        closeness = (self._of_shared @ np.concatenate([self._subjects[id(each)] for each in turns]).T).max(1)
        rows = np.flatnonzero(closeness < _UNRELATED).tolist()
        return [self._shared[row] for row in self._chance.sample(rows, min(self._chance.randint(1, 3), len(rows)))]

    def may_follow(self, turns: Sequence[Example], example: Example) -> bool:
        if any(each.keys() & {"role", "last"} or self._is_about_all(each) for each in (*turns, example)):
            return False
        before = np.concatenate([self._subjects[id(each)] for each in turns])
        return example["kind"] != "recap" and float((before @ self._subjects[id(example)].T).max()) < _UNRELATED + 0.08

    def _is_about_all(self, example: Example) -> bool:
        return float((self._about_all @ self._subjects[id(example)][0]).max()) > _ABOUT_ALL


def _subjects(example: Example) -> list[str]:
    return [example["say"], example["reply"][:300], *map(without_subject, example["facts"] + example.get("shared", []))]


def _add_turn(window: ContextWindow, example: Example, extra: list[str], now: datetime, chance: random.Random) -> None:
    def hits(key: str, days: int) -> list[MessageHit]:
        lines, at = (line.split(": ", 1) for line in example.get(key, ())), now - timedelta(chance.randint(0, days))
        return [
            MessageHit(key + str(n), "", who, text, at, score=n, passage=text, outdated=False)
            for n, (who, text) in enumerate(lines)
        ]

    facts = [Fact("", text, now - timedelta(chance.random())) for text in example["facts"] + extra]
    facts += [Fact("", text, now - timedelta(1 + chance.random() / 9)) for text in example.get("outdated", ())]
    facts += [
        Fact("", text, now - timedelta(chance.uniform(-0.3, 1.6)), space="a") for text in example.get("shared", ())
    ]
    earlier = [Exchange(said, reply=reply) for said, reply in example.get("earlier", ())]
    newest = Exchange(example["say"], Recalled([], hits("past", 200), [], hits("last", 9)), reply=example["reply"])
    share = _DOUBTED_IF_CHANGED if example["kind"] == "changed" else _DOUBTED
    newest.recalled.doubted = frozenset(hit.key for hit in newest.recalled.quoted if chance.random() < share)
    for fact in facts:
        if (
            is_standing := not fact.space
            and kind_of(fact.text) is not None
            and "outdated" not in example
            and chance.random() < 0.85
        ):
            window.opening.append(fact)
        if not is_standing or chance.random() < 0.5:
            (earlier[0] if earlier and chance.random() < 0.3 else newest).recalled.facts.append(fact)
    window.exchanges += [*earlier, newest]


def _sample(window: ContextWindow, framing: SmallModelFraming, taught: dict[int, Example], tools: Tools) -> Sample:
    encode, (system, *messages) = tools.encode, wire_messages(window.messages(framing, 100_000))
    sample, pauses = Sample(encode(f"<|im_start|>system\n{system['content']}{END}"), []), encode(",") + encode(".")
    for number, (message, exchange) in enumerate(zip(messages[::2], window.exchanges, strict=True)):
        example = taught.get(number, {})
        sample.tokens.extend(encode(f"\n<|im_start|>user\n{message['content']}{ANSWER}{example.get('begun', '')}"))
        reply, before = encode(exchange.reply + END), len(sample.tokens) - 1
        sample.tokens.extend(reply)
        if example and _needs_no_memory(example):
            own = encode(f"<|im_start|>system\n{_PLAIN}{END}\n<|im_start|>user\n{example['say']}{ANSWER}") + reply[:-1]
            for n, likeliest in enumerate(tools.predict(own, len(reply))):
                sample.targets.extend((before + n, token, chance) for token, chance in likeliest)
        elif example:
            for n, token in enumerate(reply):
                decides = n < _START_TOKENS or token in pauses or reply[n - 1] in pauses or reply[n - 2] in pauses
                sample.targets.append((before + n, token, 1 if decides else _WORDING))
    return sample


def _needs_no_memory(example: Example) -> bool:
    from_facts = content(" ".join(map(without_subject, example["facts"]))) - content(example["say"])
    is_alone = not example.keys() & {"role", "earlier", "begun"}
    return example["kind"] == "ordinary" and is_alone and not from_facts & content(example["reply"])
