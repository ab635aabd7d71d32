"""How the embedded model is shared, and what happens when its process ends."""

import os
import signal
import threading

import pytest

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
