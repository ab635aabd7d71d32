"""Reads the public data sets, which are not part of this project, and makes up filler."""

import json
import random
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from systems import Said


class Question(NamedTuple):
    text: str
    evidence: set[str]
    answer: str = ""


def locomo(path: Path) -> Iterator[tuple[list[Said], list[Question]]]:
    """Each conversation, with its questions of categories 1 to 4 that name a real turn as evidence."""
    for sample in json.loads(path.read_text(encoding="utf-8")):
        sessions = sample["conversation"]
        messages = [
            {
                "id": turn["dia_id"],
                "speaker": turn["speaker"],
                "text": turn["text"],
                "session": name,
                "at": datetime.strptime(sessions[f"{name}_date_time"], "%I:%M %p on %d %B, %Y"),
            }
            for name, turns in sessions.items()
            if isinstance(turns, list)
            for turn in turns
        ]
        ids = {message["id"] for message in messages}
        questions = [
            Question(
                asked["question"], set(re.findall(r"D\d+:\d+", " ".join(asked["evidence"]))) & ids, str(asked["answer"])
            )
            for asked in sample["qa"]
            if asked["category"] <= 4
        ]
        yield messages, [question for question in questions if question.evidence]


def prefeval(path: Path, users: int = 3) -> Iterator[tuple[list[str], list[Question]]]:
    """User u holds the items 10u to 10u + 9 of every topic."""
    topics = json.loads(path.read_text(encoding="utf-8")).values()
    for user in range(users):
        items = [item for topic in topics for item in topic[10 * user : 10 * user + 10]]
        questions = [Question(item["question"], {item["preference"].strip()}) for item in items]
        yield [item["preference"] for item in items], questions


class Person(NamedTuple):
    now: datetime
    facts: list[str]
    fact_questions: list[Question]
    messages: list[Said]
    message_questions: list[Question]
    unrelated: list[str]


def person(path: Path) -> Person:
    """One of the files benchmarks/cases/recall_*.json."""
    data = json.loads(path.read_text(encoding="utf-8"))
    messages = [
        {"id": f"{chat['session']}:{index}", "speaker": speaker, "text": text}
        | {"session": chat["session"], "at": datetime.fromisoformat(chat["at"])}
        for chat in data["conversations"]
        for index, (speaker, text) in enumerate(chat["messages"])
    ]
    about_facts, about_messages = (
        [Question(asked["ask"], set(asked["finds"])) for asked in data[f"{kind}_questions"]]
        for kind in ("fact", "message")
    )
    now = datetime.fromisoformat(data["now"])
    return Person(now, data["facts"], about_facts, messages, about_messages, data["unrelated"])


_PEOPLE = "sister brother aunt uncle cousin neighbour colleague manager friend dentist landlord coach".split()
_NAMES = "Amara Bruno Chen Dalia Emil Farah Goran Hana Ivo Jonas Kaia Lucio Mirit Nadia Omar Petra Quinn Rosa".split()
_VERBS = "collects|repairs|wants to buy|dislikes|writes about|sells|is allergic to|photographs|borrowed|teaches about"
_THINGS = """bicycles cameras orchids stamps violins kayaks telescopes teapots walnuts tents maps clocks quilts drones
mushrooms sneakers candles typewriters pigeons fossils kites radios saddles lanterns chessboards""".split()
_PLACES = "Porto Ghent Tartu Osaka Quito Perth Accra Cork Turin Leeds Graz Pune Cusco Bergen Malmo Split Izmir".split()


def made_up_facts(count: int) -> list[str]:
    """Different facts of a usual length. A longer list begins with the shorter one."""
    pick = random.Random(0).choice
    facts: dict[str, None] = {}
    while len(facts) < count:
        whose = f"User's {pick(_PEOPLE)} {pick(_NAMES)}"
        facts[f"{whose} {pick(_VERBS.split('|'))} {pick(_THINGS)} in {pick(_PLACES)}"] = None
    return list(facts)


def made_up_questions(count: int) -> list[str]:
    pick = random.Random(1).choice
    return [
        f"Does my {pick(_PEOPLE)} {pick(_NAMES)} have any {pick(_THINGS)} in {pick(_PLACES)}?" for _ in range(count)
    ]
