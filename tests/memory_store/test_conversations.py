"""Keeping messages: `record`, the conversation API, erasure, and import."""

import json
import os
import sqlite3
import zipfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from cluster import run_sql
from command import ltm, ltm_json
from endpoint import Failure, manager, rewrite
from stored import all_bytes, spoken, texts

from ltm import InvalidInputError, Memory, ModelError, NotFoundError, StoreError

pytestmark = pytest.mark.contract
LONG = (
    "Our hive swarmed in June. " + "The weather was mild. " * 20 + "We caught the swarm and started a second hive. Bye."
)


def vectors(home):
    if url := os.environ["LTM_STORE"]:
        return [row[0].encode() for row in run_sql(url, "SELECT vector::text FROM ltm.all_vectors WHERE passage = 0")]
    with closing(sqlite3.connect(home / "index.db")) as db:
        return [row[0] for row in db.execute("SELECT data FROM vectors")]


def chatgpt(title, when, *turns):
    """As ChatGPT exports it, with a hidden system message and an abandoned branch."""

    def node(parent, role, parts, **more):
        content = {"content_type": "multimodal_text", "parts": parts}
        return {
            "parent": parent,
            "message": {"author": {"role": role}, "create_time": when, "content": content, **more},
        }

    mapping = {"root": {"parent": None, "message": None}, "n": node("root", "system", [""])}
    last = "n"
    for text in turns:
        mapping[f"{last}u"] = node(last, "user", [{"content_type": "image_asset_pointer"}, text])
        mapping[f"{last}old"] = node(f"{last}u", "assistant", ["A reply that was regenerated"])
        mapping[f"{last}ut"] = node(f"{last}u", "assistant", ["search('x')"], recipient="browser")
        mapping[f"{last}uta"] = node(f"{last}ut", "assistant", ["Noted."], recipient="all")
        last += "uta"
    return {
        "title": title,
        "create_time": when,
        "conversation_id": f"id-{title[:4]}",
        "current_node": last,
        "mapping": mapping,
    }


def written(data, name="conversations.json"):
    Path(name).write_text(json.dumps(data))
    return name


def test_recording_again_keeps_each_message_once_and_never_overwrites(memory):
    when = datetime(2026, 4, 1, 9, tzinfo=UTC)
    batch = [{"id": "m1", "speaker": "Ines", "text": "We got a hive!", "at": when}, {"speaker": "Tom", "text": " "}]
    assert [(m.id, m.session, m.at) for m in memory.record(batch, session="spring")] == [("m1", "spring", when)]
    assert memory.record(batch, session="spring") == []
    assert len(memory.record(batch, session="autumn")) == 1
    with pytest.raises(InvalidInputError, match='"m1" belongs to another message'):
        memory.record([{"speaker": "Tom", "text": "New"}, {"id": "m1", "speaker": "Tom", "text": "Other"}], "spring")
    assert spoken(Memory()) == [("Ines", "We got a hive!")] * 2
    assert memory.facts() == []


@pytest.mark.parametrize(
    ("messages", "error"),
    [
        ("hello", "list of messages"),
        ([{"speaker": "a", "text": "fine"}, {"text": "who?"}], "`speaker` of message 2"),
        ([{"speaker": "a"}], "`text` of message 1"),
        ([{"speaker": "a", "text": "x", "at": "Tuesday"}], "not an ISO date"),
        ([{"speaker": "a", "text": "x" * 200_001}], "limit is 200,000"),
    ],
)
def test_a_bad_message_is_named_and_none_is_kept(memory, messages, error):
    with pytest.raises(InvalidInputError, match=error):
        memory.record(messages)
    assert memory.conversations() == []


def test_a_secret_is_masked_also_where_a_reply_repeats_it(home):
    Memory(summarize=lambda text: text[:60]).memorize(f"My password is Tr0ub4dor&3. {LONG}", "Tr0ub4dor&3 is weak.")
    assert b"Tr0ub4dor" not in all_bytes(home) and spoken(Memory())[1] == ("assistant", "[secret] is weak.")


def test_remember_gives_the_last_messages_and_two_related_older_ones_of_that_session(memory):
    session, question, answer = memory.memorize("My dog is called Biscuit", "A fine name for a dog.")
    memory.memorize("My other dog is called Rex", "Two dogs!")
    for topic in ("the weather", "a tax return", "chess"):
        assert memory.memorize(f"Tell me about {topic}", f"Here is {topic}", session)[0] == session
    found = memory.remember(session, "What is my dog called?")
    assert [row.get("question") or row["answer"] for row in found["recent_memory"]] == [
        "Tell me about a tax return",
        "Here is a tax return",
        "Tell me about chess",
        "Here is chess",
    ]
    assert found["context_memory"] == [
        {"sentence": "My dog is called Biscuit", "session_id": session, "message_id": question, "type": "question"},
        {"sentence": "A fine name for a dog.", "session_id": session, "message_id": answer, "type": "answer"},
    ]
    assert "question: My dog is called Biscuit" in found["suggested_context"]
    assert found["suggested_context"].endswith("answer: Here is chess")
    assert memory.remember(session, "How does basalt form?", 0)["suggested_context"] == ""
    assert memory.remember(session, "my dog", 8)["context_memory"] == []
    assert memory.remember("unknown", "my dog") == {"recent_memory": [], "context_memory": [], "suggested_context": ""}


def test_messages_are_listed_in_pages_and_forgotten_for_good(memory, home):
    ids = [memory.memorize(f"Question {n}", f"Zyxwaldo {n}", "s") for n in range(3)]
    memory.search_messages("question")
    assert memory.list_messages("s", count=True) == len(vectors(home)) == 6
    newest, second = memory.list_messages("s", limit=2)
    assert set(newest) == {"message_id", "session_id", "timestamp", "answer", "answer_summary"}
    assert (second["message_id"], second["question"], second["question_summary"]) == (ids[2][1], *["Question 2"] * 2)
    assert [row["message_id"] for row in memory.list_messages("s", False, 2, 2, False)] == list(ids[1][1:])
    assert memory.list_messages("s", page=2) == []
    assert b"Zyxwaldo 1" in all_bytes(home)
    memory.forget_message("s", ids[1].answer_id)
    assert b"Zyxwaldo 1" not in all_bytes(home) and len(vectors(home)) == 5
    for forget in (lambda: memory.forget_message("s", ids[1].answer_id), lambda: memory.forget_session("t")):
        with pytest.raises(NotFoundError):
            forget()
    ltm("conversations", "s", "--delete", stdin="n\n", status=1)
    memory.memorize("Is it mended?", "Yes", "ticket-10")
    ltm("conversations", "", "--delete", "--yes", status=2)
    refused = ltm("conversations", "ticket-1", "--delete", "--yes", "--json", status=1)
    assert json.loads(refused.stdout)["error"]["type"] == "not_found"
    ltm("conversations", "ticket-1", "--delete", stdin="y\n")
    ltm("conversations", "s", "--delete", "--yes")
    assert b"Zyxwaldo" not in all_bytes(home) and vectors(home) == memory.search_messages("Zyxwaldo") == []


def test_a_long_message_is_summarised_by_default_or_by_the_users_function(notices):
    def summary_by(function):
        memory = Memory(summarize=function, notify=notices.append)
        (row, short) = Memory().list_messages(memory.memorize("Well?", LONG).session_id)
        assert row["answer"] == LONG and short["question_summary"] == "Well?"
        return row["answer_summary"]

    default = summary_by(None)
    assert default.startswith("Our hive swarmed") and "second hive" in default and len(default) <= 300
    assert summary_by(lambda text: "Bees left") == "Bees left"
    assert summary_by(lambda text: 1 / 0) == default and "ZeroDivisionError" in notices[-1]


def test_erasure_reaches_messages_replies_summaries_titles_and_vectors(home):
    memory = Memory(summarize=lambda text: "About the cat Zyxwaldo")
    memory.import_file(written([chatgpt("Zyxwaldo at the vet", 1e9, "My cat is called Zyxwaldo", "I row on Sundays")]))
    memory.memorize(LONG, "Fine")
    memory.add("User's cat is called Zyxwaldo")
    memory.pin("Zyxwaldo")
    memory.search("cat"), memory.search_messages("cat")
    before = vectors(home)
    assert "My cat is called Zyxwaldo" in Memory().erase("Zyxwaldo").messages
    gone = set(before) - set(vectors(home))
    assert len(gone) == 4 and not any(trace in all_bytes(home) for trace in (b"Zyxwaldo", *(v[:32] for v in gone)))
    assert memory.search_messages("Zyxwaldo") == [] and ("user", "I row on Sundays") in spoken(memory)
    memory.erase_all()
    assert all_bytes(home).strip() == b"" and memory.search_messages("rowing") == []


@pytest.mark.parametrize("zipped", [False, True])
def test_a_chatgpt_export_gives_the_branch_that_the_user_saw(memory, zipped):
    name = written([chatgpt("Van", 1663149600.5, "I sold my van \ud83d"), chatgpt("Bees", 1e9, "I keep bees")])
    if zipped:
        with zipfile.ZipFile(name := "export.zip", "w") as archive:
            archive.write("conversations.json")
    assert "would keep 4 messages" in ltm("import", name, "--dry-run").stdout and memory.conversations() == []
    assert ltm_json("import", name)["messages"] == 4
    noted = ("assistant", "Noted.")
    assert spoken(memory) == [("user", "I keep bees"), noted, ("user", "I sold my van ?"), noted]
    assert [(each["title"], each["last_at"][:7]) for each in ltm_json("conversations")] == [
        ("Bees", "2001-09"),
        ("Van", "2022-09"),
    ]
    assert "I sold my van" in ltm("conversations", "id-V").stdout
    assert "already kept: 4" in ltm("import", name).stdout and memory.facts() == []


TURNS = [
    {"role": "system", "content": "Be brief"},
    {"role": "user", "content": [{"type": "text", "text": "I keep bees"}, {"type": "image_url", "image_url": {}}]},
    {"role": "assistant", "content": None, "tool_calls": []},
    {"role": "tool", "content": "42"},
    {"role": "assistant", "content": "Nice"},
]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(TURNS, indent=2),
        json.dumps({"model": "m", "messages": TURNS}),
        json.dumps([TURNS]),
        "\n".join(map(json.dumps, TURNS)),
        "\n".join([json.dumps(TURNS)] * 2),
    ],
    ids=["list", "request", "lists", "a message a line", "a conversation a line"],
)
def test_openai_style_messages_are_read_in_their_usual_forms(memory, text):
    Path("chat.jsonl").write_text(text, encoding="utf-16")
    assert memory.import_file("chat.jsonl").status == "saved"
    assert spoken(memory) == [("user", "I keep bees"), ("assistant", "Nice")]
    assert memory.import_file(written([*TURNS, {"role": "user", "content": "More"}])).messages == 1


@pytest.mark.parametrize(
    ("data", "error"),
    [
        ([TURNS, [TURNS[1], {"role": "user"}]], "conversation 2: message 2 has no"),
        ([TURNS[1] | {"timestamp": "01/02/2026"}], "message 1 has the time '01/02/2026'"),
        ([{"mapping": {"a": {"message": {"content": 3}}}}], "conversation 1 is not laid out"),
    ],
)
def test_a_bad_conversation_is_named_and_nothing_is_imported(memory, data, error):
    with pytest.raises(StoreError, match=error):
        memory.import_file(written(data))
    assert memory.conversations() == []


def test_the_json_export_carries_conversations_and_pins(tmp_path):
    memory = Memory(summarize=lambda text: "Bees left")
    memory.import_file(written([chatgpt("Bees", 1e9, LONG)]))
    memory.add(["User keeps bees", "User is allergic to dust"])
    memory.pin("bees"), memory.unpin("dust")
    Path("all.json").write_text(memory.export("json"))
    copy = Memory(tmp_path / "copy")
    copy.import_file("all.json")
    assert (copy.conversations(), copy.messages("id-Bees")) == (memory.conversations(), memory.messages("id-Bees"))
    assert [fact.text for fact in copy.standing()] == ["User keeps bees"]


def test_learning_from_an_import_goes_by_the_messages_dates_and_resumes(endpoint, memory):
    hobbies = ["cello", "banjo", "oboe", "flute"]
    name = written([chatgpt("Music", 1663149600, *(f"I play the {hobby}" for hobby in hobbies))])

    asked = set()

    def script(up_to):
        def answer(request):
            hobby = max(filter(json.dumps(request["messages"][1:2]).__contains__, hobbies), key=hobbies.index)
            asked.add(hobby)
            return (
                rewrite(f"User plays the {hobby}|") if hobbies.index(hobby) < up_to else Failure(401, {"error": "no"})
            )

        return manager(answer)

    endpoint.script = script(up_to=1)
    with pytest.raises(ModelError, match=r"1 of 4 were learned from\. Import the file again"):
        memory.import_file(name, learn=True)
    endpoint.script = script(up_to=4)
    asked.clear()
    assert len(ltm_json("import", name, "--learn")["edits"]) == 3
    assert asked == set(hobbies[1:])
    assert texts(memory) == [f"User plays the {hobby}" for hobby in hobbies]
    assert {fact.learned_at.year for fact in memory.facts()} == {2022}


def test_an_old_message_neither_replaces_a_newer_fact_nor_brings_back_a_forgotten_one(endpoint, memory):
    memory.add(["User lives in Berlin", "User keeps bees"])
    memory.forget("bees")
    moved = rewrite("User lives in Paris|", ("User lives in Berlin", "I moved to Paris", "User lives in Paris"))
    endpoint.script = manager(lambda request: moved if "Paris" in str(request) else rewrite("User keeps bees|"))
    memory.import_file(written([chatgpt("A", 1e9, "I moved to Paris"), chatgpt("B", 1e9, "I keep bees")]), learn=True)
    assert texts(memory) == ["User lives in Berlin"]
    assert "I moved to Paris" in endpoint.sent() and ("user", "I keep bees") in spoken(memory)
    assert "I keep bees" not in endpoint.sent()


def test_a_secret_is_masked_in_later_calls_and_as_the_answer_to_a_question(memory, home):
    memory.memorize("my password is hunter2xyz", "And what is your wifi password?", "s")
    memory.memorize("Tr0ub4dor&3", "So hunter2xyz and Tr0ub4dor&3", "s")
    assert b"hunter2xyz" not in all_bytes(home) and b"Tr0ub4dor" not in all_bytes(home)
    assert spoken(memory)[2:] == [("user", "[secret]"), ("assistant", "So [secret] and [secret]")]


def test_erasure_spares_and_names_conversations_that_only_share_a_word(memory):
    spared = ["Explain dynamic programming", "Who was Jack London?"]
    for text in (*spared, "I do programming for fun", "It rains all the time here in London, where I live"):
        memory.record([{"speaker": "user", "text": text}])
    memory.add(["User enjoys programming", "User lives in London"])
    named = [text for fact in memory.facts() for text in memory.erase(fact.id).word_still_in]
    assert named == spared == [text for _, text in spoken(memory)]


def test_a_deleted_message_is_not_quoted_by_history(endpoint, memory, home):
    said = "I keep bees, and my divorce from Zorblax is final"
    endpoint.script = manager(rewrite("User keeps bees|"))
    ltm("chat", stdin=f"{said}\n")
    assert memory.facts()[0].source == said
    memory.forget_session(memory.conversations()[0].session)
    assert b"Zorblax" not in all_bytes(home) and texts(memory) == ["User keeps bees"]


def test_importing_again_does_not_bring_back_what_was_erased(memory, home):
    name = written([chatgpt("Our Wobble", 1e9, "My tortoise is named Wobble", "I row")])
    memory.import_file(name)
    memory.erase("Wobble")
    longer = written([chatgpt("Our Wobble", 1e9, "My tortoise is named Wobble", "I row", "I sing")])
    assert "deleted or erased before: 2" in ltm("import", longer).stdout and b"Wobble" not in all_bytes(home)


def test_conversations_that_open_alike_or_share_an_id_stay_apart(memory):
    def chat(topic, **more):
        turns = [("Human", "Hi"), ("AI", "Hello!【4†source】"), ("Human", topic)]
        return more | {
            "messages": [{"role": who, "content": text, "id": more and n} for n, (who, text) in enumerate(turns, 1)]
        }

    for _ in range(2):
        memory.import_file(written([[], chat("cats"), chat("taxes")]))
        memory.import_file(written([chat("rowing", id=1)]))
        memory.import_file(written([chat("chess", id=1)]))
    assert [each.messages for each in memory.conversations()] == [3] * 4
    assert spoken(memory)[:3] == [("user", "Hi"), ("assistant", "Hello!"), ("user", "cats")]


def test_a_message_without_a_date_counts_as_older_than_memory(endpoint, memory):
    endpoint.script = manager(rewrite("User keeps bees in Ghent|"))
    memory.learn("I keep bees in Ghent", at=datetime(2020, 1, 1))
    endpoint.script = manager(rewrite("", ("User keeps bees in Ghent", "Forget the bees")))
    memory.learn("Forget the bees", at=datetime(2020, 2, 1))
    memory.add("User lives in Berlin")
    endpoint.script = manager(
        rewrite("User lives in Paris|", ("User lives in Berlin", "I moved to Paris", "User lives in Paris"))
    )
    turns = [{"role": "user", "content": text} for text in ("Bees in Ghent are my joy", "I moved to Paris")]
    memory.import_file(written(turns), learn=True)
    assert "I moved to Paris" in endpoint.sent() and ("user", "Bees in Ghent are my joy") in spoken(memory)
    assert texts(memory) == ["User lives in Berlin"] and memory.search_messages("bees") == []
