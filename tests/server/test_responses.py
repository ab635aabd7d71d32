"""The Responses API and embeddings on the proxy, with the real `openai` package."""

import json

import openai
import pytest
from endpoint import Failure, Reply, adds, call, is_manager, manager
from hypothesis import given
from hypothesis import strategies as st
from openai.types.responses import ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter
from serving import ADMIN, Server, eventually, failed
from stored import assert_kept, assert_no_trace

from ltm import InvalidInputError
from ltm.server.openai_api.responses.to_chat import chat_from

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"type": "function", "name": "weather", "description": "The weather in a city", "parameters": CITY}
SEARCHED = {"id": "ws_1", "type": "web_search_call", "status": "completed", "action": {"type": "search"}}
NATIVE = {"id": "resp_theirs", "object": "response", "status": "completed", "output": [SEARCHED]}


class Place(BaseModel):
    city: str


def ask(user, said, **options):
    return user.openai.responses.create(model="client-model", input=said, **options)


def streamed(user, said, **options):
    """The package's own reader fails on an event that is out of order."""
    with user.openai.responses.stream(model="client-model", input=said, **options) as stream:
        return stream.get_final_response()


def answer_with(server, reply, learning=None):
    learning = learning or manager("NOTHING")
    server.endpoint.script = lambda request: reply if request["model"] == "client-model" else learning(request)


def forwarded(server):
    return [request for request in server.endpoint.requests if request["model"] == "client-model"]


def contents(request):
    return [message["content"] for message in request["messages"]]


def as_events(*payloads):
    return Failure(200, "".join(f"data: {json.dumps(each)}\n\n" for each in payloads), "text/event-stream")


@pytest.mark.parametrize("send", [ask, streamed])
def test_it_recalls_and_learns(server, ines, send):
    ines.post("/facts", json={"facts": ["User is allergic to sesame"]})
    answer_with(server, "Lovely, ünd 🐝.", adds("User keeps bees"))
    response = send(ines, "I keep bees", instructions="Be brief.", max_output_tokens=50, temperature=0.5)
    assert (response.output_text, response.status, response.instructions) == (
        "Lovely, ünd 🐝.",
        "completed",
        "Be brief.",
    )
    sent = forwarded(server)[0]
    assert contents(sent)[0] == "Be brief." and (sent["max_tokens"], sent["temperature"]) == (50, 0.5)
    assert "sesame" in contents(sent)[1] and contents(sent)[1].endswith("\n\nI keep bees")
    assert eventually(lambda: ines.texts()[1:]) == ["User keeps bees"]
    assert "sesame" not in ines.openai.responses.retrieve(response.id).model_dump_json()


def test_each_event_is_as_openai_describes_it(server, ines):
    answer_with(server, Reply("One moment.", [("weather", '{"city": "Ghent"}')]))
    body = {"model": "client-model", "input": "Rain?", "tools": [WEATHER | {"strict": False}], "stream": True}
    lines = ines.post(f"{server.url}/v1/responses", json=body).text.splitlines()
    events = [TypeAdapter(ResponseStreamEvent).validate_json(line[6:]) for line in lines if line.startswith("data: ")]
    assert [line[7:] for line in lines if line.startswith("event: ")] == [event.type for event in events]
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert [item.type for item in events[-1].response.output] == ["message", "function_call"]
    assert events[-1].response.usage.total_tokens == 2


@pytest.mark.parametrize("send", [ask, streamed])
@pytest.mark.parametrize("way", ["by id", "whole", "by reference"])
def test_a_tools_result_goes_back_and_is_not_learned(server, ines, send, way):
    ines.post("/facts", json={"facts": ["User lives in Ghent"]})
    signed = {"extra_content": {"google": {"thought_signature": "abc"}}}
    answer_with(server, Reply(calls=[("weather", '{"city": "Ghent"}')], in_the_call=signed))
    first = send(ines, "I need a coat", tools=[WEATHER])
    called = first.output[-1]
    assert (called.name, json.loads(called.arguments)) == ("weather", {"city": "Ghent"})
    result = {"type": "function_call_output", "call_id": called.call_id, "output": "I am rain"}
    output = first.output if way == "whole" else [{"type": "item_reference", "id": item.id} for item in first.output]
    answer_with(server, "Rain.")
    if way == "by id":
        second = send(ines, [result], tools=[WEATHER], previous_response_id=first.id)
    else:
        second = send(ines, [{"role": "user", "content": "I need a coat"}, *output, result], tools=[WEATHER])
    asked, calling, told = forwarded(server)[1]["messages"]
    assert second.output_text == "Rain." and asked["content"].count("Ghent") == 1
    assert calling["tool_calls"][0].items() >= (signed | {"id": called.call_id}).items()
    assert told == {"role": "tool", "tool_call_id": called.call_id, "content": "I am rain"} and len(ines.jobs()) == 1
    assert forwarded(server)[1]["tools"][0]["function"]["parameters"] == CITY


@pytest.mark.contract
def test_a_conversation_goes_on_from_any_response_of_its_user(server, ines):
    answer_with(server, "Noted.")
    first = ask(ines, "One", instructions="Only once.")
    second = streamed(ines, "Two", previous_response_id=first.id)
    ask(ines, "Three", previous_response_id=second.id)
    ask(ines, "Instead", previous_response_id=first.id)
    assert list(map(contents, forwarded(server)[2:])) == [
        ["One", "Noted.", "Two", "Noted.", "Three"],
        ["One", "Noted.", "Instead"],
    ]
    ask(ines, [], previous_response_id=first.id)
    assert second.previous_response_id == first.id and len(ines.jobs()) == 4
    unkept = ask(ines, "Four", store=False)
    ines.openai.responses.delete(second.id)
    for user, response_id in [(server.new_user(), first.id), (ines, unkept.id), (ines, second.id), (ines, "\0")]:
        with pytest.raises(openai.NotFoundError, match="Send the whole conversation"):
            ask(user, "Five", previous_response_id=response_id)


def test_a_restart_keeps_a_conversation_unless_it_was_private(tmp_path):
    with Server(tmp_path) as server:
        ines = server.new_user()
        answer_with(server, "Noted.")
        plain = ask(ines, "Name a gramophone")
        private = [
            ask(ines, "Off the record, I smuggle marzipan"),
            ask(ines, "My password is hunter2x9!"),
            ask(ines, "I own a zeppelin", extra_headers={"X-LTM-Learn": "false"}),
        ]
        private.append(ask(ines, "What of the nougat?", previous_response_id=private[0].id))
        assert "marzipan" in contents(forwarded(server)[-1])[0]
        eventually(lambda: all(job["result"] for job in ines.jobs()))
        assert_no_trace(server.home, "marzipan", "hunter2x9", "zeppelin")
    with Server(tmp_path, endpoint=server.endpoint) as server:
        ines.openai.base_url = f"{server.url}/v1"
        ask(ines, "Another", previous_response_id=plain.id)
        assert contents(forwarded(server)[-1]) == ["Name a gramophone", "Noted.", "Another"]
        for response in private:
            with pytest.raises(openai.NotFoundError, match="private"):
                ask(ines, "And?", previous_response_id=response.id)


@pytest.mark.parametrize("learns", ["true", "false"])
@pytest.mark.contract
def test_erasure_reaches_the_responses(server, ines, learns):
    ines.post("/facts", json={"facts": ["User owns a dirigible"]})
    answer_with(server, "You have a blimpish airship.")
    first = ask(ines, "What do I own?", extra_headers={"X-LTM-Learn": learns})
    eventually(lambda: all(job["result"] for job in ines.jobs()))
    assert_kept(server.home, "dirigible", *["blimpish"] * (learns == "true"))
    server.memory(ines.name).erase("dirigible")
    assert_no_trace(server.home, "dirigible", "blimpish")
    with pytest.raises(openai.NotFoundError, match="erasure"):
        ask(ines, "Say that again", previous_response_id=first.id)


@pytest.mark.parametrize("goes_on", [False, True])
def test_a_response_that_was_being_written_from_an_erased_fact_is_not_kept(server, ines, goes_on):
    ines.post("/facts", json={"facts": ["User owns a monorail"]})
    before = {"previous_response_id": ask(ines, "Hi").id} if goes_on else {}

    def script(request):
        if request["model"] != "client-model":
            return manager("NOTHING")(request)
        server.memory(ines.name).erase("monorail")
        return "You own a monorail."

    server.endpoint.script = script
    assert ask(ines, "What do I own?", **before).output_text == "You own a monorail."
    assert_no_trace(server.home, "monorail")


def test_the_administrator_says_whose_memory(server, ines):
    ines.post("/facts", json={"facts": ["User takes insulin"]})
    admin = openai.OpenAI(base_url=f"{server.url}/v1", api_key=ADMIN)
    for whose in ({"user": ines.name}, {"safety_identifier": ines.name}, {"user": "someone-else"}):
        admin.responses.create(model="client-model", input="Hi", **whose)
    assert ["insulin" in str(request) for request in forwarded(server)] == [True, True, False]
    assert "X-LTM-User" in failed(server.admin.post("/v1/responses", json={"input": "Hi"}), 400)


def test_images_formats_and_namespaces_are_translated(server, ines):
    answer_with(server, '{"city": "Ghent"}')
    parts = [{"type": "input_text", "text": "Where?"}, {"type": "input_image", "image_url": "data:image/png;base64,AA"}]
    said = [{"role": "user", "content": parts}]
    assert (
        ines.openai.responses.parse(model="client-model", input=said, text_format=Place).output_parsed.city == "Ghent"
    )
    sent = forwarded(server)[0]
    assert contents(sent)[0][1] == {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}}
    assert sent["response_format"]["json_schema"]["name"] == "Place"
    answer_with(server, call("sky__weather", city="Ghent"))
    (called,) = ask(ines, "Rain?", tools=[{"type": "namespace", "name": "sky", "tools": [WEATHER]}]).output
    assert (called.namespace, called.name) == ("sky", "weather")


@pytest.mark.parametrize("stream", [False, True])
def test_what_chat_cannot_express_goes_to_the_endpoints_own_responses_api(server, ines, stream):
    ines.post("/facts", json={"facts": ["User is allergic to sesame"]})
    answer_with(
        server, as_events({"type": "response.completed", "response": NATIVE}) if stream else Failure(200, NATIVE)
    )
    options = {"tools": [{"type": "web_search"}], "stream": stream}
    first = ask(ines, "Find a snack", **options)
    first = list(first)[-1].response if stream else first
    answer_with(server, Failure(404, "No such route"))
    with pytest.raises(openai.BadRequestError, match=r"web_search.*Responses API"):
        ask(ines, "Another", previous_response_id=first.id, **options)
    sent = forwarded(server)[1]
    assert first.id != NATIVE["id"] and sent["store"] is False and "previous_response_id" not in sent
    assert sent["input"][:2] == [{"role": "user", "content": "Find a snack"}, SEARCHED]
    assert "sesame" in sent["input"][2]["content"] and "/v1/responses" in server.endpoint.paths


def test_an_answer_that_is_cut_off_or_fails_says_so(server, ines):
    answer_with(server, Reply("Half", [("weather", '{"ci')], finish="length"))
    cut = ask(ines, "Go on", tools=[WEATHER])
    assert (cut.status, cut.incomplete_details.reason, len(cut.output)) == ("incomplete", "max_output_tokens", 1)
    answer_with(server, as_events({"choices": [{"delta": {"content": "Hal"}}]}))
    *_, last = ask(ines, "Go on", stream=True)
    assert last.type == "response.failed" and "broke off" in last.response.error.message
    jobs = len(ines.jobs())
    for reply, error in [
        (Failure(429, {"error": {"message": "Slow"}}), openai.RateLimitError),
        (Failure(200, "<p>"), openai.APIStatusError),
    ]:
        answer_with(server, reply)
        with pytest.raises(error, match=r"Slow|OpenAI's format"):
            ask(ines, "I keep bees")
    assert len(ines.jobs()) == jobs


def test_only_the_users_messages_are_learned(server, ines):
    said = [{"role": "developer", "content": "I own a tuba"}, {"role": "user", "content": "I keep bees"}]
    ask(ines, said, instructions="I own a kayak", extra_headers={"X-LTM-Session": "s1"})
    eventually(lambda: ines.jobs()[0]["result"])
    heard = str(list(filter(is_manager, server.endpoint.requests)))
    assert "I keep bees" in heard and "tuba" not in heard and "kayak" not in heard
    assert [each["text"] for each in ines.get("/messages?session=s1").json()["messages"]] == ["I keep bees", "NOTHING"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "`input`"),
        ({"input": []}, "at least one message"),
        ({"input": [{"role": "robot", "content": "Hi"}]}, "`role`"),
        ({"input": "Hi", "tools": [{"type": "function"}]}, "`name`"),
        ({"input": "Hi", "conversation": "conv_1"}, "previous_response_id"),
        ({"input": "Hi", "background": True}, "`background`"),
    ],
)
def test_a_malformed_request_is_refused(server, ines, body, cause):
    assert cause in failed(ines.post(f"{server.url}/v1/responses", json=body), 400) and not forwarded(server)


_WORDS = st.sampled_from(
    "type role content text input_text user assistant function function_call function_call_output reasoning call_id "
    "name arguments output namespace tools format encrypted_content input_image".split()
)
_JSON = st.recursive(
    st.none() | st.booleans() | _WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORDS, inner)
)


@given(st.lists(st.dictionaries(_WORDS, _JSON), max_size=3), st.dictionaries(_WORDS, _JSON, max_size=2))
def test_any_request_is_read_or_refused(items, rest):
    try:
        chat = chat_from(rest | {"input": [{"role": "user", "content": "Hi"}, *items]})
    except InvalidInputError as error:
        assert "`" in str(error)
    else:
        assert chat.messages[0] == {"role": "user", "content": "Hi"}


def test_embeddings_are_passed_on_and_not_kept(server, ines):
    server.endpoint.embed = lambda texts: [[len(text), 0.5] for text in texts]
    made = ines.openai.embeddings.create(model="their-embedder", input=["I own a harpsichord"], dimensions=2)
    assert made.data[0].embedding == [19, 0.5] and ines.jobs() == []
    assert server.endpoint.embedded[-1].items() >= {"model": "their-embedder", "dimensions": 2}.items()
    assert_no_trace(server.home, "harpsichord")


@pytest.mark.real_model
def test_the_embedded_model_answers_calls_tools_and_embeds(tmp_path):
    with Server(tmp_path, "--local") as server:
        ines = server.new_user()
        first = ask(ines, "My dog is called Biscuit.")
        assert "Biscuit" in eventually(ines.texts, 120)[0]
        assert "Biscuit" in streamed(ines, "What is my dog called?").output_text
        assert ask(ines, "Thanks", previous_response_id=first.id, tools=[WEATHER]).output_text
        calling = streamed(ines, "What is the weather in Ghent?", tools=[WEATHER], tool_choice="required")
        assert json.loads(calling.output[0].arguments) == {"city": "Ghent"}
        result = {"type": "function_call_output", "call_id": calling.output[0].call_id, "output": "Snow, -7 degrees"}
        assert "snow" in ask(ines, [result], tools=[WEATHER], previous_response_id=calling.id).output_text.lower()
        with pytest.raises(openai.BadRequestError, match="web_search"):
            ask(ines, "Hi", tools=[{"type": "web_search"}])
        dog, puppy, tax = (
            each.embedding for each in ines.openai.embeddings.create(model="x", input=["dog", "puppy", "tax"]).data
        )
        assert sum(map(float.__mul__, dog, puppy)) > sum(map(float.__mul__, dog, tax))
