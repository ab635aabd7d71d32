"""Stand-ins that behave as real providers are documented to. No fall-back is silent, or outlasts its cause."""

import json

import pytest
from command import ltm
from endpoint import Failure, Reply, adds, call, has_read, in_steps, is_chat, is_manager, manager, rewrite
from stored import texts

from ltm import Memory, ModelError
from ltm.models.chat.replies import Reply as Received

SAVES = adds("User keeps bees")
BLOCKS = [{"type": "reasoning.encrypted", "data": "abc", "index": 0}]
SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}


def error(message, status=400, **more):
    return Failure(status, {"error": {"message": message, **more}})


def calls_in(request):
    return [message for message in request["messages"] if "tool_calls" in message]


def chat(*lines, status=0):
    return ltm("chat", stdin="\n".join(lines), status=status)


def with_tool_calls(**beside):
    """Each agent makes a call before its answer."""

    def first(tool, then):
        return lambda request: then if has_read(request) else Reply(calls=tool.calls, **beside)

    intent = call("write_to_memory_intent", memories=["Keeps bees"])
    return manager(first(call("read_from_memory"), rewrite("User keeps bees")), first(intent, "Noted."))


@pytest.mark.parametrize(
    ("in_the_message", "in_the_call"),
    [({"reasoning_content": "Let me see."}, {}), ({"reasoning_details": BLOCKS}, {}), ({}, SIGNED), ({}, {})],
    ids=["DeepSeek", "OpenRouter", "Gemini", "others"],
)
def test_what_a_server_sent_beside_a_call_goes_back_and_nothing_else(endpoint, memory, in_the_message, in_the_call):
    endpoint.script = with_tool_calls(in_the_message=in_the_message, in_the_call=in_the_call)
    assert "ltm:" not in chat("I keep bees").stderr and texts(memory) == ["User keeps bees"]
    returned = [message for request in endpoint.requests for message in calls_in(request)]
    assert len(returned) == 2
    for message in returned:
        assert {key: message[key] for key in message.keys() - {"role", "tool_calls"}} == in_the_message
        sent = message["tool_calls"][0]
        assert {key: sent[key] for key in sent.keys() - {"id", "type", "function"}} == in_the_call


def test_streamed_reasoning_is_put_together_before_it_goes_back():
    reply, text = Received(), {"type": "reasoning.text", "index": 0}
    for piece in (text | {"text": "Be"}, text | {"text": "es"}, text | {"signature": "s"}, *BLOCKS):
        reply.take({"choices": [{"delta": {"reasoning_content": "m", "reasoning_details": [piece]}}]})
    reply.take({"choices": [{"delta": {"tool_calls": [{"function": {"name": "f"}}]}}]})
    whole = [text | {"text": "Bees", "signature": "s"}, *BLOCKS]
    assert reply.calls[0].in_the_message == {"reasoning_content": "mmmm", "reasoning_details": whole}


def test_a_server_that_refuses_its_own_reasoning_no_longer_gets_it(endpoint, memory):
    plain = with_tool_calls(in_the_message={"reasoning_content": "Hm."})
    refusal = error("Extra inputs are not permitted: reasoning_content", 422)
    endpoint.script = lambda r: refusal if "reasoning_content" in json.dumps(r) else plain(r)
    assert "not sent back" in chat("I keep bees").stderr and texts(memory) == ["User keeps bees"]


def test_deepseek_gets_reasoning_with_every_reply_and_no_tool_choice(endpoint, memory):
    def deepseek(request):
        if any(m["role"] == "assistant" and "reasoning_content" not in m for m in request["messages"]):
            return error("The `reasoning_content` in the thinking mode must be passed back to the API.")
        return error("Thinking mode does not support this tool_choice") if "tool_choice" in request else SAVES(request)

    endpoint.script = deepseek
    done = chat("Hi", "I keep bees")
    assert done.stdout.count("Hello.") == 2 and "tool_choice" in done.stderr and "sent blank" in done.stderr
    assert texts(memory) == ["User keeps bees"]


def test_tool_schemas_hold_nothing_that_gemini_or_ollama_drop(endpoint, memory):
    endpoint.script = SAVES
    assert memory.learn("I keep bees").status == "saved" and len(endpoint.requests) == 2
    assert not any(word in json.dumps(r["tools"]) for r in endpoint.requests for word in ("$ref", "$defs", "anyOf"))


@pytest.mark.parametrize("is_enough", [lambda r: "max_tokens" not in r, lambda r: r.get("reasoning_effort") == "none"])
def test_a_model_that_thinks_until_it_is_cut_off_is_asked_again(endpoint, memory, is_enough):
    thinks = Reply("", finish="length", in_the_message={"reasoning": "Okay, so"})
    endpoint.script = lambda request: SAVES(request) if is_enough(request) else thinks
    done = chat("I keep bees")
    assert done.stdout == "Hello.\n" and "on thinking" in done.stderr and texts(memory) == ["User keeps bees"]
    endpoint.script = lambda _: thinks
    with pytest.raises(ModelError, match="used up its reply"):
        memory.learn("I row")


def test_a_model_that_refuses_tools_with_and_without_reasoning_goes_on_in_steps(endpoint, memory):
    def astra(request):
        if "reasoning_effort" in request:
            return error("Unsupported value: 'reasoning_effort' does not support 'none' with this model.")
        refusal = "Function tools with reasoning_effort are not supported in /v1/chat/completions."
        return error(refusal, param="reasoning_effort") if "tools" in request else "+ User keeps bees"

    endpoint.script = astra
    told = chat("I keep bees").stderr
    assert "answers without tools" in told and "read in steps" in told and texts(memory) == ["User keeps bees"]


@pytest.mark.parametrize(
    "wrapped",
    [
        "<think>Perhaps\n+ Owns a barge\nNo.</think> Noted {briefly}:\n```\n+ Owns a kayak\n```",
        "+ Owns a barge\nNo.</think>+ Owns a kayak\nAnything else?",
    ],
)
def test_prose_from_the_manager_means_steps_for_that_turn_alone(endpoint, memory, wrapped):
    endpoint.script = in_steps(wrapped)
    for _ in range(3):
        assert "read in steps" in memory.learn("I own a kayak").notes[-1]
    endpoint.script = SAVES
    assert memory.learn("I'm into apiculture").notes == ()
    assert texts(memory) == ["Owns a kayak", "User keeps bees"]


def test_the_chat_offers_tools_again_once_the_server_takes_them(endpoint):
    endpoint.script = lambda r: error("no tools today") if len(endpoint.requests) == 1 else manager("NOTHING")(r)
    chat("Hi", "Hi again")
    assert ["tools" in request for request in endpoint.requests if is_chat(request)] == [True, False, True]


@pytest.mark.parametrize("finish", ["error", "insufficient_system_resource", "content_filter"])
def test_a_reply_that_ended_in_an_error_saves_nothing(endpoint, memory, finish):
    endpoint.script = manager(Reply(calls=rewrite("User is allergic to pe").calls, finish=finish))
    with pytest.raises(ModelError, match="content filter" if finish == "content_filter" else "ended in an error"):
        memory.learn("I am allergic to penicillin")
    endpoint.script = lambda _: Reply("You are allergic to pe", finish=finish)
    assert "no full answer" in chat("What am I allergic to?", status=1).stderr
    assert texts(memory) == [] and len(endpoint.requests) == 2


def test_the_error_inside_a_200_is_named(endpoint, memory):
    failed = {"message": {"content": "User is"}, "finish_reason": "error", "error": {"message": "Provider hung up"}}
    endpoint.script = lambda _: Failure(200, {"choices": [failed]})
    with pytest.raises(ModelError, match="Provider hung up"):
        memory.learn("I keep bees")


@pytest.mark.parametrize("reason", ["upstream connect error", "The stream was interrupted"])
def test_a_passing_400_does_not_turn_streaming_off(endpoint, reason):
    endpoint.script = lambda r: error(reason) if len(endpoint.requests) == 1 else manager("NOTHING")(r)
    assert "refused" in chat("Hi", "Hi again").stderr
    last = [request for request in endpoint.requests if not is_manager(request)][-1]
    assert last["stream"] and "stream_options" in last


def test_a_dropped_field_is_told_once_and_tried_again_later(endpoint, memory, notices, monkeypatch):
    endpoint.script = lambda r: error("Unsupported", param="temperature") if "temperature" in r else "NOTHING"
    monkeypatch.setattr("ltm.models.chat.adjustments.REMEMBERED_SECONDS", 0)
    memory.learn("Hi")
    memory.learn("Hi")
    assert ["temperature" in request for request in endpoint.requests] == [True, False] * 2
    assert [notice for notice in notices if "temperature" in notice] == notices[:1] != []


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (
            error("Quota exceeded.", 429, type="insufficient_quota", code="insufficient_quota"),
            "credit",
        ),
        (error("No balance.", 429, type="insufficient_quota", code="credit_balance_exhausted"), "credit"),
        (error("The response was filtered.", code="content_filter", param="prompt"), "content filter"),
        (Failure(400, [{"error": {"code": 400, "message": "Bad argument."}}]), r"HTTP 400: Bad argument\.$"),
    ],
)
def test_what_waiting_cannot_mend_is_tried_once_and_named(endpoint, failure, cause):
    endpoint.script = lambda _: failure
    with pytest.raises(ModelError, match=cause):
        Memory().learn("I keep bees")
    assert len(endpoint.requests) == 1
