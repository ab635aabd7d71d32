"""How the embedded model is shared, what it does with tools, and what happens when its process ends."""

import asyncio
import os
import signal
import threading

import pytest
from autogen_agentchat.agents import AssistantAgent
from autogen_core.models import UserMessage
from autogen_core.tools import FunctionTool

from ltm import Role
from ltm.memory_store.errors import ModelError
from ltm.models.chat.hints import Hints
from ltm.models.chat.replies import Reply

pytestmark = pytest.mark.real_model


def ask(memory, text, agent, tokens, on_event=lambda: None):
    reply = Reply()

    def take(event):
        reply.take(event)
        on_event()
        return False

    request = {"messages": [{"role": "user", "content": text}], "max_tokens": tokens}
    memory.models.transport.send(request, Hints(agent), take)
    return reply.text


def test_a_reply_overtakes_learning_which_then_gives_its_whole_answer(memory):
    counting, has_begun, finished = "Count from 1 to 40, with commas.", threading.Event(), []
    undisturbed = ask(memory, counting, "manager", 60)
    events = iter(range(10**6))

    def learn():
        finished.append(ask(memory, counting, "manager", 60, lambda: next(events) > 10 and has_begun.set()))

    learning = threading.Thread(target=learn)
    learning.start()
    assert has_begun.wait(60)
    assert "Paris" in ask(memory, "What is the capital of France?", "conversing", 12) and not finished
    learning.join()
    assert finished == [undisturbed]


def test_a_model_that_is_killed_gives_an_error_and_is_loaded_again(memory):
    ask(memory, "Hi", "conversing", 1)
    child, events = memory.models.transport._engine.llama._child, iter(range(10**6))
    with pytest.raises(ModelError, match="its process ended"):
        ask(memory, "Tell a story.", "conversing", 99, lambda: next(events) == 3 and os.kill(child.pid, signal.SIGKILL))
    assert "Paris" in ask(memory, "What is the capital of France?", "conversing", 12)


@pytest.mark.parametrize("kind", ["role", "AutoGen's"])
def test_an_agent_with_tools_answers_without_running_any_and_says_so_once(memory, notices, kind):
    ordered = []

    def order(item: str) -> str:
        """Order an item from the shop."""
        ordered.append(item)
        return "ordered"

    if kind == "role":
        agent = memory.agent(role=Role("chef", "Answer in one sentence.", tools=[order]))
    else:
        agent = AssistantAgent("chef", memory.models.client, tools=[order], system_message="Answer in one sentence.")
    for country, capital in (("France", "Paris"), ("Italy", "Rome")):
        assert capital in asyncio.run(agent.run(task=f"What is the capital of {country}?")).messages[-1].content
    assert not ordered and sum("answers without tools" in notice for notice in notices) == 1


def test_a_tool_that_is_required_is_called(memory):
    first, last = (FunctionTool(ask_for, "Asks.", name=name) for name in ("first", "last"))
    said = [UserMessage(content="Rice, please", source="user")]
    reply = asyncio.run(memory.models.client.create(said, tools=[first, last], tool_choice=first))
    assert [call.name for call in reply.content] == ["first"]


def ask_for(item: str) -> str:
    return item
