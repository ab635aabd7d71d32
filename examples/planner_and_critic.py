"""A planner and a critic solve a task within the user's remembered constraints, and keep a lesson for the next run.

python examples/planner_and_critic.py [MEMORY_FOLDER]
"""

import asyncio
import sys
import tempfile
from pathlib import Path

from autogen_agentchat.messages import TextMessage
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core import CancellationToken

from ltm import Memory

ASK_FOR_THE_LESSON = 'What is the one rule for next time? Answer in one short sentence that begins with "Always".'


async def solve(memory: Memory, task: str) -> None:
    planner, critic = memory.agent(role="planner"), memory.agent(role="critic")
    result = await RoundRobinGroupChat([planner, critic], max_turns=2).run(task=task)
    for message in result.messages:
        print(f"{message.source}: {message.to_text()}\n")

    # A model that calls tools may keep a lesson by itself. Asking for one also works with the smallest.
    await critic.on_messages([TextMessage(source="moderator", content=ASK_FOR_THE_LESSON)], CancellationToken())
    for edit in critic.propose(f"Lesson: {critic.last_reply.strip()}").edits:
        print(f"kept: {edit.after}\n")


async def main(home: str) -> None:
    with Memory(home, roles=Path(__file__).parent / "roles") as memory:
        memory.add(["User is allergic to peanuts", "User has no oven", "User is vegetarian"])
        await solve(memory, "In one sentence, what should I cook for four friends?")
        await solve(
            memory, "In one sentence, what should I cook for my parents?"
        )  # new agents, which begin with the lesson


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else scratch))
