"""Importing what other programs export."""

import json
from datetime import UTC, date, datetime

import pytest
from command import ltm
from exports import MARCH, chatgpt_chat, said, saved, zipped
from stored import assert_no_trace, spoken, texts

from ltm import Memory, StoreError

DAY = 86_400


def bio(text, at, answer="Model set context updated."):
    return said("assistant", text, recipient="bio", create_time=at), said("tool", answer)


def about_me(profile):
    wrapped = f"The user provided this about themselves.\nUser profile:\n```{profile}```"
    return {"author": {"role": "user"}, "content": {"content_type": "user_editable_context", "user_profile": wrapped}}


def test_chatgpt_gives_what_it_remembered_last(memory, home):
    copy = "1. [2025-01-05]. User rows.\n\n2. [2025-01-06]. User owns a green van."
    context = {
        "author": {"role": "assistant"},
        "content": {"content_type": "model_editable_context", "model_set_context": copy},
    }
    newer = [
        chatgpt_chat("b", about_me("Role: Pilot"), "Hello", context, at=MARCH + DAY),
        chatgpt_chat("c", "I sold it", *bio("Forget that the user owns a green van.", MARCH + 2 * DAY)),
        chatgpt_chat(
            "d",
            "I sail",
            *bio("User sails.", MARCH + 3 * DAY),
            *bio("User dives.", MARCH, "Model set context write is pending"),
        ),
        chatgpt_chat("e", "Off the record, I gamble", *bio("User gambles.", MARCH + 4 * DAY)),
        chatgpt_chat("f", "I forge cheques", is_do_not_remember=True),
    ]
    older = [chatgpt_chat("a", about_me("Role: Student"), "I smoke", *bio("User smokes.", MARCH))]
    done = memory.import_file(
        saved("x.zip", zipped({"conversations-000.json": newer, "conversations-001.json": older}))
    )
    assert [(fact.text, fact.learned_at.astimezone(UTC).day) for fact in memory.facts()[1:]] == [
        ("User sails.", 12),
        ("Role: Pilot", 10),
    ]
    assert texts(memory)[0] == "User rows." and done.skipped["deleted or replaced there"] == 2
    assert_no_trace(home, "gambl", "cheques")


@pytest.mark.parametrize(
    ("request_to_forget", "left"),
    [
        ("Forget that the user has a dog.", ["User is allergic to dogs", "Is pregnant."]),
        ("Please forget that the user is pregnant and due in June.", ["User has a dog", "User is allergic to dogs"]),
        ("Forget everything about the user's taxes.", ["User has a dog", "User is allergic to dogs", "Is pregnant."]),
        ("Forget everything about the user.", []),
    ],
)
def test_a_request_to_forget_removes_what_it_names_and_is_quoted(memory, request_to_forget, left):
    writes = ["User has a dog", "User is allergic to dogs", "Is pregnant.", request_to_forget]
    chat = chatgpt_chat("a", "Hi", *(message for n, text in enumerate(writes) for message in bio(text, MARCH + n)))
    assert request_to_forget in memory.import_file(saved("a.json", [chat])).notes[-1]
    assert texts(memory) == left


def test_chatgpts_markers_become_the_words_that_the_user_saw(memory):
    reply = (
        'Try \ue200entity\ue202["city","Oulu",0]\ue201.\ue200cite\ue202turn0search1\ue201 '
        "\ue203It is flat.\ue204\ue206 \ue200url\ue202Maps\ue202turn0search2\ue201\ue200image_group\ue202{"
    )
    memory.import_file(saved("a.json", [chatgpt_chat("a", "Where?", said("assistant", reply))]))
    assert spoken(memory)[1] == ("assistant", "Try Oulu. It is flat. Maps")


def test_a_reply_that_was_kept_with_its_markers_is_not_kept_twice(memory):
    reply = '\ue200entity\ue202["city","Oulu",0]\ue201'
    memory.record(
        [{"id": "a0", "speaker": "user", "text": "Where?"}, {"id": "a1", "speaker": "assistant", "text": reply}], "a"
    )
    assert memory.import_file(saved("a.json", [chatgpt_chat("a", "Where?", said("assistant", reply))])).messages == 0


def test_nested_and_split_archives_are_read_and_their_uploads_are_not(memory):
    shards = {"logical_files": {"conversations.json": {"files": [f"conversations-00{n}.json" for n in range(3)]}}}
    first = {
        "conversations-000.json": [chatgpt_chat("a", "I row")],
        "export_manifest.json": shards | {"export_files": []},
    }
    upload = zipped({"conversations.json": [chatgpt_chat("z", "Not mine")]})
    inner = zipped(first | {"file-1.txt": "A poem", "file-2.zip": upload, "shared_conversations.json": [{"id": 1}]})
    saved(
        "part-1.zip",
        zipped({"Activity/Conversations__1-chatgpt-0001.zip": inner, "Activity/Files__1-files-0001.zip": upload}),
    )
    saved("part-2.zip", zipped({"conversations-001.json": [chatgpt_chat("b", "I sail", at=MARCH + 1)]}))
    saved("part-3.zip", zipped({"file-3.txt": "A list"}))
    printed = ltm("import", "part-1.zip", "part-2.zip", "part-3.zip").stdout
    assert spoken(memory) == [("user", "I row"), ("user", "I sail")] and texts(memory) == []
    assert 'missing here: 1 ("conversations-002.json")' in printed
    assert "import all parts together" in ltm("import", "part-3.zip", status=1).stderr


def claude_message(key, parent, sender, text, minute):
    blocks = [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": text}]
    about = {"uuid": key, "parent_message_uuid": parent, "sender": sender, "created_at": f"2025-03-09T10:0{minute}:00Z"}
    return about | {"text": f"Hmm {text}", "content": blocks}


def test_claude_gives_the_newest_branch_and_its_memories(memory):
    messages = [
        claude_message("1", "0", "human", "I row", 1),
        claude_message("2", "1", "assistant", "First try", 2),
        claude_message("3", "1", "assistant", "Second try", 3),
    ]
    memories = {
        "conversations_memory": "**Work context**\n\nRuna is a pilot\nin Oulu.\n\n"
        "**Brief history**\n\n*Earlier context*\n\nShe smoked.",
        "project_memories": {"p1": "**Purpose**\n\n- Build a boat"},
        "memory_files": [
            {"path": "/people/ola.md", "content": "- [stated] Has asthma", "updated_at": "2025-04-01T10:00:00Z"}
        ],
    }
    export = {
        "conversations.json": [
            {"uuid": "e", "name": "", "chat_messages": []},
            {"uuid": "c", "name": "Oars", "chat_messages": messages},
        ],
        "memories.json": [memories],
        "projects.json": [{"uuid": "p1", "name": "Skiff", "prompt_template": "", "docs": [{"content": "A plan"}]}],
        "users.json": [{"uuid": "u"}],
    }
    done = memory.import_file(saved("data.dms", zipped(export)))
    assert spoken(memory) == [("user", "I row"), ("assistant", "Second try")] and done.conversations == 1
    assert texts(memory) == [
        "Work context: Runa is a pilot in Oulu.",
        "Brief history: Earlier context: She smoked.",
        "Project Skiff: Purpose: Build a boat",
        "ola: Has asthma",
    ]


def webui_chat(user, text):
    thought = '<details type="reasoning" done="true">\n<summary>Thought</summary>\n> Hmm\n</details>\nGood'
    nodes = {
        "q": {"id": "q", "parentId": None, "role": "user", "content": text, "timestamp": MARCH},
        "a": {"id": "a", "parentId": "q", "role": "assistant", "content": thought},
        "b": {"id": "b", "parentId": "q", "role": "assistant", "content": "Another"},
    }
    return {
        "id": f"of-{user}",
        "user_id": user,
        "title": "T",
        "chat": {"history": {"messages": nodes, "currentId": "a"}},
    }


def test_of_several_users_only_one_is_imported(memory, home):
    name = saved(
        "all-chats.json", [webui_chat("u1", "I row"), webui_chat("u2", "I gamble"), webui_chat("shared-1", "I row")]
    )
    assert "several users (u1, u2)" in ltm("import", name, status=1).stderr
    assert "It has those of u1, u2" in ltm("import", name, "--from-user", "u3", status=1).stderr
    assert "another user's: 1" in ltm("import", name, "--from-user", "u1").stdout
    assert spoken(memory) == [("user", "I row"), ("assistant", "Good")]
    assert_no_trace(home, "gamble")
    Memory(user="u2").import_file(name)
    assert spoken(Memory(user="u2"))[0] == ("user", "I gamble")


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": [{"id": "1", "memory": "Rows", "user_id": "runa"}], "b.csv": "text,user_id\nGambles,bo\n"},
        {"a.json": [{"user_id": "runa", "results": ["Rows"]}, {"user_id": "bo", "results": ["Gambles"]}]},
        {
            "a.json": [
                {"text": text, "metadata": {"user_id": who}} for who, text in (("runa", "Rows"), ("bo", "Gambles"))
            ]
        },
        {
            "a.json": [
                {"user_id": "runa", "facts": ["Rows"]},
                {"user_id": "bo", "conversations": [[{"role": "user", "content": "Gambles"}]]},
            ]
        },
        {
            "a.json": [
                {"role": "user", "content": text, "user_id": who} for who, text in (("runa", "Rows"), ("bo", "Gambles"))
            ]
        },
        {
            "a.json": [
                {"id": "1", "memory": "Rows", "user_id": "runa"},
                {"id": "2", "memory": "Bets", "user_id": "bo"},
            ],
            "b.json": [{"memory_id": "2", "event": "ADD", "new_memory": "Gambles"}],
        },
    ],
)
def test_nothing_of_another_user_comes_in_by_any_file(memory, home, files):
    for name, content in files.items():
        saved(f"all/{name}", content)
    with pytest.raises(StoreError, match=r"several users \(bo, runa\)"):
        memory.import_file("all")
    assert memory.import_file("all", from_user="runa").status == "saved"
    assert_no_trace(home, "Gambles")


GRAPH = {
    "entities": [
        {"name": "default_user", "entityType": "person", "observations": ["Rows"]},
        {"name": "Ola", "entityType": "person", "observations": ["Has asthma"]},
        {"name": "Pim", "entityType": "cat", "observations": []},
    ],
    "relations": [{"from": "Ola", "to": "default_user", "relationType": "is_brother_of"}],
}


@pytest.mark.parametrize(
    "content",
    [
        GRAPH,
        "\n".join(map(json.dumps, GRAPH["entities"] + GRAPH["relations"])),
        {"content": [{"type": "text", "text": json.dumps(GRAPH)}]},
    ],
)
def test_a_graph_gives_each_observation_its_subject(memory, content):
    memory.import_file(saved("memory.json", content))
    assert texts(memory) == ["User: Rows", "Ola (person): Has asthma", "Pim (cat)", "Ola is brother of User"]


@pytest.mark.parametrize("form", ["old", "new", "encoded twice"])
def test_letta_gives_the_users_block_and_what_was_really_said(memory, form):
    def message(minute, role, text, sent=None):
        calls = sent and [{"function": {"name": "send_message", "arguments": json.dumps({"message": sent})}}]
        return {
            "role": role,
            "content": [{"type": "text", "text": text}],
            "tool_calls": calls,
            "created_at": f"2025-03-09T10:0{minute}:00",
        }

    messages = [
        message(0, "assistant", "Starting up", "Hello"),
        message(1, "user", json.dumps({"type": "login", "time": "now"})),
        message(2, "user", json.dumps({"type": "user_message", "message": "I row", "time": "now"})),
        message(3, "assistant", "They row. I should note that.", "Good"),
    ]
    blocks = [{"label": "persona", "value": "Name: Bot"}, {"label": "human", "value": "Name: Runa\nAge: ?\nRows"}]
    new = {"agents": [{"name": "a", "messages": messages}], "blocks": blocks}
    forms = {
        "old": {"name": "a", "messages": messages, "core_memory": blocks},
        "new": new,
        "encoded twice": json.dumps(json.dumps(new)),
    }
    done = memory.import_file(saved("agent.af", forms[form]))
    assert texts(memory) == ["Name: Runa", "Rows"] and done.skipped["the agent's own"] == 1
    assert spoken(memory) == [("user", "I row"), ("assistant", "Good")]
    assert memory.conversations()[0].started_at == datetime(2025, 3, 9, 10, 2, tzinfo=UTC)


def test_a_newer_letta_agent_speaks_in_its_text(memory):
    greeting = {"function": {"name": "send_message", "arguments": '{"message": "Hello"}'}}
    messages = [
        {"role": "assistant", "tool_calls": [greeting]},
        {"role": "user", "content": "I row"},
        {"role": "assistant", "content": "Good"},
    ]
    blocks = [
        {"label": "preferences", "value": "Likes tea"},
        {"label": "customer_service_policy", "value": "No refunds"},
    ]
    memory.import_file(
        saved("a.af", {"agents": [{"agent_type": "letta_v1_agent", "messages": messages}], "blocks": blocks})
    )
    assert (texts(memory), spoken(memory)) == (["Likes tea"], [("user", "I row"), ("assistant", "Good")])


def test_mem0_gives_only_what_holds_of_the_user(memory):
    rows = [
        {
            "id": "1",
            "memory": "Rows",
            "user_id": "runa",
            "agent_id": "coach",
            "metadata": {"app": "gym"},
            "categories": ["sport"],
        },
        {"id": "2", "memory": "Is a cheerful coach", "agent_id": "coach"},
        {"id": "3", "memory": "Advised stretching", "user_id": "runa", "role": "assistant"},
        {"id": "4", "memory": "Has a cold", "user_id": "runa", "expiration_date": "2020-01-01"},
        {"id": "5", "memory": "Smokes", "user_id": "runa", "event": "DELETE"},
        {"id": "5", "memory": "Smokes", "user_id": "runa", "event": "ADD"},
    ]
    done = memory.import_file(saved("pages/1.json", {"count": 7, "next": "2", "previous": None, "results": rows}))
    assert [(fact.text, fact.tags, fact.metadata) for fact in memory.facts()] == [("Rows", ("sport",), {"app": "gym"})]
    assert done.skipped == {"the agent's own": 2, "expired": 1, "deleted or replaced there": 2}
    assert "6 of 7 memories" in done.notes[-1]
    saved("pages/2.json", {"count": 7, "next": None, "previous": "1", "results": [{"id": "6", "memory": "Sails"}]})
    assert "missing" not in str(memory.import_file("pages").notes)


@pytest.mark.parametrize(
    "written",
    [
        "2026/03/09",
        "9 Mar 2026",
        "March 9, 2026",
        "9-Mar-26",
        "09.03.2026 14:05",
        "9. März 2026",
        "2026年3月9日",
        "Mon, 09 Mar 2026 12:00:00 GMT",
        "20260309",
        "46090",
        1773057600,
        "1773057600000",
        1773057600000000.0,
    ],
)
def test_a_date_in_any_clear_spelling_is_kept(memory, written):
    memory.import_file(saved("a.json", [{"text": "Rows", "createdAt": written, "expires": written}]))
    assert memory.facts(expired=True)[0].learned_at.date() == memory.facts(expired=True)[0].expires == date(2026, 3, 9)


@pytest.mark.parametrize(("other", "day"), [("25/03/2025", "2025-03-09"), ("03/25/2025", "2025-09-03"), ("", None)])
def test_a_tables_other_dates_settle_an_unclear_one(memory, other, day):
    done = memory.import_file(saved("a.csv", f"text;date;colour\nRows;09/03/2025;Ola\nSails;{other};\n"))
    assert str(memory.facts()[0].learned_at.date()) == (day or "2025-03-09")
    assert ("does not tell the day from the month" in done.notes[0]) == (day is None)
    assert done.notes[-1] == 'Columns left out: 1 ("colour").'


@pytest.mark.parametrize("written", ["09/03/2019", "03/09/2019"])
@pytest.mark.parametrize(("name", "form"), [("a.csv", "text,date\nRows,{}"), ("a.md", "---\ndate: {}\n---\n- Rows")])
def test_an_unclear_date_gets_its_earliest_reading(memory, name, form, written):
    assert "earliest reading" in memory.import_file(saved(name, form.format(written))).notes[0]
    assert memory.facts()[0].learned_at.date() == date(2019, 3, 9)


def test_a_table_keeps_whom_a_fact_is_about(memory):
    rows = "Memories,,,\nPerson,Fact,Deleted,Expires\nOla,Has asthma,N,never\nOla,Smokes,TRUE,\n,User rows,FALSCH,\n"
    memory.import_file(saved("a.csv", rows))
    assert texts(memory) == ["Ola: Has asthma", "User rows"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", b"%PDF-1.4\n\xe2\xe3", "PDF"),
        ("a.txt", b"%PDF-1.4\n1 0 obj", "PDF"),
        ("a.docx", zipped({"word/document.xml": "<w/>"}), "DOCX"),
        ("a", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "PNG"),
        ("a.txt", b"{\\rtf1\\ansi Rows}", "RTF"),
        ("chat.txt", b"<!DOCTYPE html>\n<html>", "HTML"),
        ("a.json", b'{"name": "app", "version": 2}', "JSON of no kind that ltm knows"),
        ("a.json", b'{"total_files": 1, "data_files": []}', "links to Claude's export"),
        ("a.zip", zipped({"conversations.json": []})[:-30], "cannot be read"),
        ("a.json", b'[{"uuid": "c", "chat_messages": [7]}]', "item 1 is not laid out as in Claude's export"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_format_is_refused_by_name(memory, name, content, cause):
    with pytest.raises(StoreError, match=cause) as refusal:
        memory.import_file(saved(name, content), encoding="latin-1" if name == "a.pdf" else None)
    assert "--encoding" not in str(refusal.value) and texts(memory) == []
