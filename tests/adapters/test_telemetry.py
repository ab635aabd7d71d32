"""The spans, as an application with an exporter gets them. Its provider can be set just once, so it is a process."""

import json
import subprocess
import sys

from endpoint import Failure, adds

PROGRAM = """
import asyncio

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from ltm import LtmError, Memory

trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(formatter=lambda span: span.to_json(None) + "\\n")))
memory = Memory(user="wilhelmina")
memory.learn("I keep bees")
memory.context("Which insects do I have?")
memory.search("insects")
asyncio.run(memory.agent("conversing").run(task="Name my insects"))
try:
    memory.learn("I own a zeppelin")
except LtmError:
    pass
with trace.get_tracer("app").start_as_current_span("run"):
    memory.learn_later("I keep bees, truly", by="app")
"""


def test_spans_tell_of_recall_learning_and_model_calls_without_the_users_words(endpoint):
    learns = adds("User keeps bees", chat="Buzzing ones.")
    endpoint.script = lambda r: Failure(400, "Cannot read: I own a zeppelin") if "zeppelin" in str(r) else learns(r)
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    spans = list(map(json.loads, done.stdout.splitlines()))
    assert {"ltm.recall", "ltm.search", "ltm.learn", "chat pebble-7b"} <= {span["name"] for span in spans}
    assert [word for word in ("bees", "insects", "Buzzing", "zeppelin", "wilhelmina") if word in done.stdout] == []
    first, *_, failed, later = (span for span in spans if span["name"] == "ltm.learn")
    assert first["attributes"]["ltm.edits"] == 1 and failed["attributes"]["error.type"] == "ModelError"
    run = next(span for span in spans if span["name"] == "run")
    assert later["parent_id"] == run["context"]["span_id"]  # so the program waited for it before it ended
