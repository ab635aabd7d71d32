"""An import as a whole: folders, the summary, one undo, and files of any size."""

import io
import json
import time
import tracemalloc
from pathlib import Path

import pytest
from command import ltm, ltm_json
from endpoint import manager, rewrite
from exports import chatgpt_chat, said, saved, zipped
from hypothesis import given
from hypothesis import strategies as st
from stored import all_bytes, assert_no_trace, spoken, texts

from ltm import InvalidInputError, Memory, NotFoundError, StoreError
from ltm.memory_store.transfer import json_stream, merge_messages

CHATS = [chatgpt_chat("Oars", "I row on Sundays", said("assistant", "Good")), chatgpt_chat("Cat", "My cat is Zyxwaldo")]


@pytest.fixture
def folder():
    saved("notes/USER.md", "# USER.md\n- Name: Runa\n")
    saved("notes/SOUL.md", "- Name: Bot\n")
    saved("notes/people/ola.md", "- Has asthma\n")
    saved("notes/scan.pdf", b"%PDF-1.4")
    saved("notes/state.json", {"last_run": 3})
    saved("notes/.git/config.txt", "hidden")
    saved("notes/export/conversations.json", CHATS)
    saved("notes/export/user.json", {"email": "r@example.org"})
    saved("notes/export/file-1.txt", "An upload")
    return "notes"


def test_a_folder_is_previewed_imported_and_summed_up(memory, home, folder):
    memory.add("User sails")
    before = all_bytes(home)
    preview = ltm_json("import", folder, "--dry-run")
    assert all_bytes(home) == before
    assert ltm("import", folder).stdout.splitlines()[-5:] == [
        "Read as Markdown (3 files), ChatGPT's export (1 file). Added 2 facts and 2 conversations; 5 skipped.",
        '  Skipped, as the agent\'s own: 1 ("SOUL.md").',
        '  Skipped, as files that ltm does not read: 2 ("scan.pdf", "state.json").',
        "  Skipped, as an export's uploads and account files: 2.",
        "  This export holds no saved memories. Copy them from ChatGPT's settings into a file, and import that.",
    ]
    assert texts(memory) == ["User sails", "Name: Runa", "people: ola: Has asthma"]
    assert (len(preview["edits"]), preview["conversations"], preview["messages"]) == (2, 2, 3)
    again = memory.import_file(folder)
    assert (again.edits, again.messages, again.skipped["facts already known"]) == ((), 0, 2)
    assert len(memory.history()) == 2


def test_a_projects_own_files_are_skipped_in_a_folder(memory):
    names = ["requirements.txt", "docs/requirements-dev.txt", "LICENSE.md", "CMakeLists.txt", "package-lock.json"]
    for name in names:
        saved(f"shop/{name}", "numpy>=2\n")
    saved("shop/requirements.md", "- User needs a ramp\n")
    assert memory.import_file("shop").skipped == {"a software project's own files": len(names)}
    assert texts(memory) == ["User needs a ramp"] and memory.import_file("shop/requirements.txt").edits


def test_a_bad_file_in_a_folder_stops_all_of_it(memory, folder):
    saved("notes/z.json", '[{"text": "Sails"},\n{"text": ')
    with pytest.raises(StoreError, match=r"z\.json: line 2.*cut short"):
        memory.import_file(folder)
    assert texts(memory) == spoken(memory) == []


def test_a_memory_folder_gives_only_its_own_users_facts(memory, tmp_path):
    other = Memory(tmp_path / "other")
    other.for_user("bo").add("User gambles")
    with pytest.raises(StoreError, match="holds no file"):
        memory.import_file(tmp_path / "other")
    other.add("User rows")
    memory.import_file(tmp_path / "other")
    assert texts(memory) == ["User rows"]


@pytest.mark.contract
@pytest.mark.parametrize("has_facts", [False, True])
def test_one_undo_takes_all_of_it_back_and_can_be_undone(memory, folder, has_facts):
    memory.add("User sails")
    memory.import_file(folder if has_facts else "notes/export")
    memory.record([{"speaker": "user", "text": "And on Mondays"}], "Oars")
    whole = (texts(memory), sorted(spoken(memory)), {each.title for each in memory.conversations()})
    for _ in range(2):
        assert "removed 3 messages" in ltm("undo").stdout
        assert (texts(memory), spoken(memory)) == (["User sails"], [("user", "And on Mondays")])
        assert memory.search_messages("Zyxwaldo") == [] and "Zyxwaldo" not in memory.export("json")
        assert memory.undo(memory.history()[-1].id).messages == 3
        assert (texts(memory), sorted(spoken(memory)), {each.title for each in memory.conversations()}) == whole
    memory.undo()
    again = memory.import_file(folder if has_facts else "notes/export")
    assert (again.messages, texts(memory)) == (3, whole[0])
    assert [change.messages for change in memory.history()] == [0, 3, -3, 3, -3, 3, -3, 3]


@pytest.mark.contract
def test_erasure_reaches_an_import_that_was_undone(memory, home):
    memory.import_file(saved("a.json", CHATS))
    memory.undo()
    memory.erase("Zyxwaldo")
    assert_no_trace(home, "Zyxwaldo")
    memory.import_file("a.json")
    assert spoken(memory) == [("user", "I row on Sundays"), ("assistant", "Good")]


@pytest.mark.parametrize("in_two_runs", [False, True])
def test_what_was_learned_from_an_import_goes_with_one_undo(endpoint, memory, in_two_runs):
    endpoint.script = manager(lambda r: rewrite("User has a cat, Zyxwaldo|" if "My cat" in str(r) else "User rows|"))
    if in_two_runs:
        memory.import_file(saved("a.json", CHATS))
    for _ in range(2):
        assert len(memory.import_file(saved("a.json", CHATS), learn=True).edits) == 2
        memory.undo()
        assert texts(memory) == [] and len(spoken(memory)) == 3 * in_two_runs


def test_a_fact_that_was_corrected_since_stays_and_does_not_stop_the_undo(memory, folder):
    memory.import_file(folder)
    memory.replace("Runa", "Name: Rúna")
    assert "Name: Rúna" in memory.undo(1).notes[0]
    assert (texts(memory), spoken(memory)) == (["Name: Rúna"], [])


def test_deleted_messages_stay_out_of_conversations_that_open_alike_and_of_branches(memory):
    alike = [[{"role": "user", "content": text} for text in ("Hi", topic)] for topic in ("cats", "taxes")]
    name = "0" * 36
    for file in (saved("a.json", alike), saved("b.json", [chatgpt_chat(name, "I gamble")])):
        memory.import_file(file)
    for each in memory.conversations():
        memory.forget_session(each.session)
    assert (
        memory.import_file(["a.json", saved("c.json", [chatgpt_chat(name, "I gamble", id="a branch")])]).messages == 0
    )


@pytest.mark.parametrize("meanwhile", ["undo", "erase_all"])
def test_an_import_stops_if_it_is_undone_or_erased_meanwhile(memory, monkeypatch, meanwhile):
    monkeypatch.setattr(merge_messages, "_BATCH_CHATS", 1)

    def summarize(text):
        getattr(memory, meanwhile)()
        return "Words"

    with pytest.raises(StoreError, match="undone or erased while it ran"):
        Memory(summarize=summarize).import_file(saved("a.json", [CHATS[0], chatgpt_chat("b", "More words. " * 60)]))
    assert spoken(memory) == []


def test_an_erased_fact_does_not_come_back_with_the_same_notes(memory, home):
    memory.add("User sails")
    memory.import_file(saved("a.md", "- Rows\n- Takes sertraline\n"))
    memory.erase("sertraline")
    assert memory.import_file("a.md").edits == ()
    assert_no_trace(home, "sertraline")
    assert memory.import_file("a.md").held == ()


@pytest.mark.parametrize("path", ["notes/MEMORY.md", "notes"])
@pytest.mark.parametrize("is_edited_first", [False, True])
@pytest.mark.parametrize(
    "lines",
    [
        ["User rows", "User sings", "User takes sertraline", "User dives"],
        ["User rows", "User takes sertraline", "User sings bass"],
        ["User rows", "User sings", "User dives"],
    ],
)
def test_what_may_be_an_erased_fact_is_held(memory, home, path, lines, is_edited_first):
    saved("notes/MEMORY.md", "- User rows\n- User sings\n- User takes sertraline\n")
    memory.import_file(path)
    time.sleep(0.02)  # a file system's clock is coarse
    steps = [lambda: memory.erase("sertraline"), lambda: saved("notes/MEMORY.md", "- " + "\n- ".join(lines))]
    for step in reversed(steps) if is_edited_first else steps:
        step()
    preview, done = memory.import_file(path, dry_run=True), memory.import_file(path)
    assert [each.after for each in done.held] == [line for line in lines if line not in ("User rows", "User sings")]
    assert preview.held == done.held and "You erased" in done.held[0].reason and not done.edits
    assert_no_trace(home, "sertraline")
    memory.approve(done)
    assert set(lines) <= set(texts(memory))


@pytest.mark.parametrize("earlier", ["", "- Rows\n"])
def test_an_import_that_was_erased_whole_does_not_come_back(memory, earlier):
    memory.import_file(saved("a.md", earlier))
    memory.import_file(saved("a.md", earlier + "- Takes sertraline\n"))
    memory.erase("sertraline")
    assert [each.after for each in memory.import_file("a.md").held] == ["Takes sertraline"]


def test_the_command_asks_about_what_is_held(memory):
    ltm("import", saved("a.csv", "text,tags\nRows,\nTakes sertraline,\n"), "--space", "team")
    ltm("erase", "sertraline", "--yes", "--space", "team")
    command = ("import", saved("a.csv", "text,tags\nRows,\nDives,sport\nSkis,\n"), "--space", "team")
    assert "+ Dives  [sport]" in ltm(*command, "--dry-run", "--yes").stdout
    refused = ltm(*command, status=1)
    assert "+ Dives" in refused.stderr and "--yes" in refused.stderr and "Added 0 facts" in refused.stdout
    assert len(ltm_json(*command, status=1)["held"]) == 2
    assert "Added 2 facts" in ltm(*command, stdin="y\n").stdout
    saved("a.csv", "text\nRows\nSwims\n")
    assert ltm_json(*command, "--yes")["held"] == []
    facts = Memory(spaces=["team"]).space("team").facts()
    assert [(f.text, *f.tags) for f in facts] == [("Rows",), ("Dives", "sport"), ("Skis",), ("Swims",)]


def test_an_import_that_is_stopped_goes_on_where_it_was(memory, monkeypatch):
    monkeypatch.setattr(merge_messages, "_BATCH_CHATS", 1)
    chats = [chatgpt_chat(name, f"{name} " + "words and more words. " * 30) for name in "abc"]

    def summarize(text):
        if text.startswith("b"):
            raise KeyboardInterrupt
        return "Words"

    with pytest.raises(KeyboardInterrupt):
        Memory(summarize=summarize).import_file(saved("a.json", chats))
    assert [each.session for each in memory.conversations()] == ["a"]
    assert memory.import_file("a.json").conversations == 2
    memory.undo(), memory.undo()
    with pytest.raises(NotFoundError):
        memory.undo()
    assert memory.conversations() == []


def test_memory_does_not_grow_with_the_file(tmp_path, notices):
    def peak(count):
        chats = [chatgpt_chat(f"c{n}", f"Question {n}", said("tool", "output " * 15_000)) for n in range(count)]
        name = saved(f"{count}.zip", zipped({"conversations.json": chats}))
        memory = Memory(tmp_path / str(count), embeddings="off", notify=notices.append)
        tracemalloc.start()
        assert memory.import_file(name).conversations == count
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(1)  # loads what any import needs
    assert peak(300) < 1.5 * peak(30)
    assert any(notice.startswith("Reading: 5") for notice in notices)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_a_large_file_reads_in_any_form_of_unicode(memory, encoding):
    chats = [chatgpt_chat("a", "Café \ud83d", said("tool", "x" * 1_100_000))]
    memory.import_file(saved("a.json", json.dumps(chats, indent=1).replace("\\u00e9", "é"), encoding))
    assert spoken(memory) == [("user", "Café ?")]
    with pytest.raises(StoreError, match="--encoding"):
        memory.import_file(saved("b.json", Path("a.json").read_text(encoding), "cp1252"))


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
)


@given(st.lists(VALUES, max_size=5), st.integers(1, 9), st.sampled_from([None, 1]), st.data())
def test_json_reads_the_same_in_chunks_of_any_size_and_a_cut_is_refused(items, chunk, indent, data):
    text = json.dumps(items, indent=indent)
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(json_stream, "_CHUNK_CHARS", chunk)
        assert list(json_stream.json_items(io.StringIO(text))) == items
        with pytest.raises(InvalidInputError, match="not valid JSON"):
            list(json_stream.json_items(io.StringIO(text[: data.draw(st.integers(1, len(text) - 1))])))
