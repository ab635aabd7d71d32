"""The tokens that learning at the end of a conversation saves against learning on every turn.

    python benchmarks/learning_cost.py [--model ... --base-url ... --strategy ... --context ...]

The same ten messages go to the same model both ways, with ten facts in memory. The tokens are those that the model's
server counts, or with --stub ltm's own estimate.
The last row is how many of the five things that are worth keeping ended up in memory.
"""

import argparse
import asyncio
import re
import tempfile
from typing import Any, Literal

import datasets
import systems
from prompt_size import serve_stub

from ltm import Memory, ModelError

MESSAGES = {
    "Hi there": "",
    "I moved to Porto last month": "porto",
    "It has been raining all week": "",
    "My sister Ana is a vet": "vet",
    "Give me one word for a small dog": "",
    "I am allergic to walnuts": "walnut",
    "Thanks, that helps": "",
    "I play the cello": "cello",
    "I work as a nurse": "nurse",
    "Talk to you later": "",
}


async def run(learn: Literal["turn", "end"], settings: dict[str, Any]) -> list[object]:
    with tempfile.TemporaryDirectory() as folder, Memory(folder, store="", **settings) as memory:
        memory.add(datasets.made_up_facts(10))
        agent = memory.agent(learn=learn)
        for message in [*MESSAGES, None]:
            try:
                await (agent.run(task=message) if message else agent.end())
            except ModelError as error:
                print(error)
        usage = memory.models.client.usage
        tokens = [usage[name].prompt_tokens + usage[name].completion_tokens for name in ("conversing", "manager")]
        facts = " ".join(fact.text for fact in memory.facts() if fact.source)
        kept = sum(bool(re.search(word, facts, re.IGNORECASE)) for word in MESSAGES.values() if word)
        return [*(f"{count:,}" for count in (*tokens, sum(tokens))), usage["manager"].calls, kept]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("--model", "--base-url", "--strategy", "--context"):
        parser.add_argument(name)
    parser.add_argument("--stub", action="store_true", help="a stand-in that reads memory, saves nothing and says OK")
    settings = vars(parser.parse_args())
    if settings.pop("stub"):
        settings |= {"base_url": serve_stub(), "model": "stub"}
    each_turn, at_the_end = asyncio.run(run("turn", settings)), asyncio.run(run("end", settings))
    labels = ["tokens for replies", "tokens for memory", "tokens in all", "calls for memory", "facts kept, of 5"]
    systems.print_table(["", "every turn", "at the end"], list(zip(labels, each_turn, at_the_end, strict=True)))


if __name__ == "__main__":
    main()
