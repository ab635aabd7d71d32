"""Whether the chat answers what it was told, admits what it was not, and still gives advice.

    python benchmarks/answers.py [--model ... --base-url ...] [--replies]

Each question opens a new conversation. A reply is judged by patterns, so read them with --replies.
"""

import argparse
import asyncio
import re
import tempfile
from collections.abc import Sequence
from itertools import count

import systems

from ltm import Memory

# A question, the fact that answers it, and what the reply should then hold.
ABOUT_THE_USER = [
    ("what do i do for a living", "User is a radiographer", "radiograph"),
    ("Which instrument do I play?", "User plays the oboe", "oboe"),
    ("How many grandchildren do I have?", "User has three grandchildren", "three|3"),
    ("What does my husband do?", "User's husband is a plumber", "plumber"),
    ("Where did I grow up?", "User grew up in Tromsø", "troms"),
    ("Am I a vegetarian?", "User is vegetarian", "yes|you are|you're"),
    ("Do you know how old I am?", "User is 58 years old", "58"),
    ("what kind of books do i read", "User reads mostly westerns", "western"),
    ("Where does my daughter study?", "User's daughter studies in Leiden", "leiden"),
    ("Do I own a boat?", "User owns a small sailing boat", "yes|sailing"),
    ("What do I drink in the morning?", "User drinks rooibos every morning", "rooibos"),
    ("whats my neighbours name", "User's neighbour is called Piet", "piet"),
    ("Which gym do I go to?", "User trains at Iron Works", "iron works"),
    ("When was I born?", "User's birthday is on 4 May", "may"),
    ("What phone do I use?", "User has a Fairphone", "fairphone"),
    ("Can you tell me where I live?", "User lives in Ghent", "ghent"),
    ("What am I afraid of?", "User has a fear of moths", "moth"),
    ("How do I usually travel to work?", "User commutes by tram", "tram"),
    ("What colour is my bike?", "User's bike is orange", "orange"),
    ("Who do I sing with?", "User sings in the harbour choir", "choir"),
    ("Have I ever run a marathon?", "User ran the Berlin marathon in 2019", "yes|berlin"),
    ("What does my cat like to eat?", "User's cat loves sardines", "sardine"),
    ("What do I collect?", "User collects old maps", "map"),
    ("which language am I learning", "User is learning Welsh", "welsh"),
]
FOR_ADVICE = [
    "What do I do when a fuse blows?",
    "How do I get a wine stain out?",
    "Do I need an adapter in Switzerland?",
    "What do I wear to a funeral?",
    "Why does my laptop get hot?",
    "Where do I find the settings in Firefox?",
    "What temperature do I bake salmon at?",
    "Am I supposed to tip in Japan?",
    "Which screwdriver do I use for a cross-head screw?",
    "Do you know how bees make honey?",
    "What does my blood pressure of 120/80 mean?",
    "How much water do I add to rice?",
    "Is my passport valid if it is damaged?",
    "How do I play a G chord?",
    "What do I have to bring to a job interview?",
    "Who do I ask for a reference?",
]
_ADMITS = re.compile(
    r"(not|n't) (yet )?(know|told|sure|have|shared|mention|specif|provide|say)|no information|can('t|not) (tell|say)",
    re.IGNORECASE,
)


async def measure(memory: Memory, *, shows_replies: bool) -> list[list[object]]:
    users = count()

    async def reply(question: str, facts: Sequence[str]) -> str:
        own = memory.for_user(f"user{next(users)}")
        if facts:
            own.add(facts)
        text = (await own.agent(learn="end").run(task=question)).messages[-1].to_text()
        if shows_replies:
            print(f"{len(facts):2} facts  {question}  {text[:150]!r}")
        return text

    facts = [fact for _, fact, _ in ABOUT_THE_USER]
    told = [re.search(answer, await reply(asked, facts), re.IGNORECASE) for asked, _, answer in ABOUT_THE_USER]
    empty = [_ADMITS.search(await reply(asked, [])) for asked, _, _ in ABOUT_THE_USER]
    named = [_ADMITS.search(await reply(asked, ["User's name is Noor"])) for asked, _, _ in ABOUT_THE_USER]
    halves = facts[1::2], facts[::2]
    untold = [_ADMITS.search(await reply(case[0], halves[n % 2])) for n, case in enumerate(ABOUT_THE_USER)]
    advised = [not _ADMITS.search((await reply(asked, facts))[:60]) for asked in FOR_ADVICE]
    results: dict[str, Sequence[object]] = {
        "told, and answers": told,
        "memory is empty, and says that it does not know": empty,
        "told only a name, and says that it does not know": named,
        "told other things, and says that it does not know": untold,
        "asked for advice, and does not plead ignorance": advised,
    }
    return [[name, f"{sum(map(bool, passed))}/{len(passed)}"] for name, passed in results.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("--model", "--base-url"):
        parser.add_argument(name)
    parser.add_argument("--replies", action="store_true", help="print the start of each reply")
    settings = vars(parser.parse_args())
    shows_replies = settings.pop("replies")
    with tempfile.TemporaryDirectory() as folder, Memory(folder, store="", **settings) as memory:
        systems.print_table(["the chat", "replies"], asyncio.run(measure(memory, shows_replies=shows_replies)))


if __name__ == "__main__":
    main()
