"""What an erasure takes with a fact, what it spares, and what an old export can bring back."""

import json
from pathlib import Path

import pytest
from command import ltm
from endpoint import adds, manager, rewrite
from hypothesis import given
from hypothesis import strategies as st
from stored import assert_kept, assert_no_trace, spoken, texts

from ltm import InvalidInputError, Memory, StoreError
from ltm.memory_store.messages.responses_table import StoredResponse

pytestmark = pytest.mark.contract


def chat(endpoint, *turns):
    """Each turn is what the user says, the reply, and the fact that is learned."""
    replies, facts = iter(turn[1] for turn in turns), {said: fact for said, _, fact in turns}

    def learn(request):
        task = request["messages"][1]["content"].rpartition("<message>")[2]
        fact = next((fact for said, fact in facts.items() if said in task), None)
        return rewrite(f"{fact}|") if fact else "NOTHING"

    endpoint.script = manager(learn, lambda _: next(replies))
    ltm("chat", stdin="".join(f"{turn[0]}\n" for turn in turns))


def test_its_messages_their_replies_and_what_tells_the_same_go(endpoint, memory, home):
    chat(
        endpoint,
        ("I was diagnosed with cancer", "Ask about the oncology ward.", "User was diagnosed with cancer"),
        ("My cancer is stage 3, so I knit in waiting rooms", "Wool is calming.", "User knits"),
        ("My star sign is Leo", "A fire sign.", None),
    )
    assert texts(memory) == ["User was diagnosed with cancer", "User knits"]
    assert_kept(home, "cancer", "oncology", "Wool")
    memory.erase(memory.facts()[0].id)
    assert_no_trace(home, "cancer", "oncology", "Wool")
    assert texts(memory) == ["User knits"] and [text for _, text in spoken(memory)] == [
        "My star sign is Leo",
        "A fire sign.",
    ]


@pytest.mark.parametrize(
    ("fact", "goes", "stays"),
    [
        ("User is pregnant", "Is sushi safe during my pregnancy?", "Is sushi hard to make?"),
        ("User has HIV", "My viral load is undetectable now", "My post went viral"),
        ("User had surgery in March", "The stitches from my operation itch", "The tax deadline is in March"),
        ("User's sister Anna lives in London", "I stayed at Anna's flat in London", "Plan a tourist's day in London"),
        ("User has gout", "The weather is mild. " * 40 + "My gout is back. " + "We had tea. " * 40, "I have a goat"),
    ],
)
def test_meaning_decides_and_a_shared_word_does_not(memory, fact, goes, stays):
    memory.add([fact, "User started a job in March"])
    memory.forget("job")
    for text in (goes, stays):
        memory.memorize(text, "I see.")
    assert memory.erase(fact).messages == (goes.strip(), "I see.")
    assert spoken(memory) == [("user", stays), ("assistant", "I see.")] and memory.why("job")


@pytest.mark.parametrize("ids", ["recorded", "lost in an export"])
def test_a_yes_is_known_by_its_id(endpoint, memory, ids):
    chat(endpoint, ("Hi", "Do you like jazz?", None), ("yes", "Good.", None))
    chat(endpoint, ("Hello", "Do you keep bees?", None), ("yes", "Noted.", "User keeps bees"))
    if ids != "recorded":
        Path("all.json").write_text(memory.export("json"))
        (memory := memory.for_user("moved")).import_file("all.json")
    memory.erase("User keeps bees")
    assert [text for _, text in spoken(memory)] == ["Hi", "Do you like jazz?", "yes", "Good.", "Hello"]


def test_deleting_a_conversation_leaves_the_quotes_of_another(endpoint, memory):
    endpoint.script = adds("User keeps bees")
    memory.learn("I keep bees\nThanks!")
    chat(endpoint, ("I row", "Good.", "User rows"))
    for text in ("Thanks!", "I row"):
        memory.forget_session(memory.memorize(text, "Welcome.").session_id)
    assert [fact.source for fact in memory.facts()] == ["I keep bees\nThanks!", "I row"]


@pytest.mark.parametrize("change", ["forget", "replace"])
def test_erasing_shows_nothing_that_was_hidden(memory, change):
    memory.add("User has diabetes")
    for text in ("I am diabetic, so no cake", "My essay on diabetes in cats is due"):
        memory.record([{"speaker": "user", "text": text}])
    assert len(memory.search_messages("diabetes")) == 2
    memory.forget("diabetes") if change == "forget" else memory.replace("diabetes", "User is well")

    def shown():
        return [hit.text for hit in Memory().search_messages("diabetes") if not hit.outdated]

    assert shown() == []
    memory.erase("User has diabetes")
    assert shown() == [] and spoken(memory) == [("user", "My essay on diabetes in cats is due")]


def test_what_is_unsure_can_be_included_and_only_what_was_shown_is_erased(memory):
    memory.add(fact := "User had surgery in March")
    memory.memorize("The tax deadline is in March", "File early.")
    shown = memory.erase(fact, dry_run=True)
    assert (shown.messages, shown.word_still_in) == ((), ("The tax deadline is in March",))
    memory.memorize("My surgery went well", "Good.")
    with pytest.raises(StoreError, match="no longer what the preview showed"):
        memory.erase(fact, preview=shown.preview)
    with pytest.raises(InvalidInputError, match="word_still_in"):
        memory.erase(fact, include=["Something else"])
    assert "from 1 to 1" in ltm("erase", fact, "--include", "2", "--yes", status=2).stderr and len(spoken(memory)) == 4
    asked = ltm("erase", fact, stdin="1\ny\n").stderr
    assert "1. The tax deadline" in asked and "message: File early." in asked and spoken(memory) == []


@pytest.mark.folder_only
def test_an_editors_backup_beside_the_target_of_a_link_goes(memory, tmp_path):
    memory.add(["User rows", "User takes insulin"])
    (synced := tmp_path / "synced").mkdir()
    memory.path.rename(target := synced / "facts.txt")
    memory.path.symlink_to(target)
    for name in ("facts.txt~", "facts.txt.bak", "notes.txt~"):
        (synced / name).write_text("User takes insulin")
    erased = memory.erase("insulin")
    assert (erased.files, erased.backups) == ((synced / "facts.txt~",), (synced / "facts.txt.bak",))
    assert sorted(path.name for path in synced.iterdir()) == ["facts.txt", "facts.txt.bak", "notes.txt~"]


@pytest.mark.folder_only
@pytest.mark.parametrize(("flags", "typed"), [([], "y\n"), (["--yes", "--embeddings", "off"], "")])
def test_without_its_model_it_goes_by_words_only_if_the_user_chooses_that(memory, tmp_path, home, flags, typed):
    memory.add(fact := "User takes insulin")
    memory.memorize("I take insulin at noon", "I see.")
    offline = {"LTM_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    assert "Nothing was erased" in ltm("erase", fact, "--yes", env=offline, status=1).stderr and texts(memory) == [fact]
    done = ltm("erase", fact, *flags, stdin=typed, env=offline)
    assert "in other words may stay" in done.stdout + done.stderr
    assert_no_trace(home, "insulin")


@pytest.mark.parametrize("suffix", ["json", "csv", "txt", "md"])
def test_an_old_export_brings_back_nothing_that_was_given_up(memory, home, suffix):
    memory.add(["User rows", "User smokes", "User lives in Ghent", "User takes sertraline"])
    memory.replace("sertraline", "User takes sertraline daily")
    memory.memorize("My sertraline makes me sleepy", "Take it at night.")
    ltm("export", f"old.{suffix}")
    memory.forget("smokes")
    memory.replace("Ghent", "User lives in Porto")
    memory.erase("sertraline")
    held = int(suffix in ("txt", "md"))  # with no id, the erased fact may be a line that was edited since
    assert f"corrected or erased since: {3 - held}" in ltm("import", f"old.{suffix}", status=held).stdout
    assert texts(memory) == ["User rows", "User lives in Porto"]
    assert_no_trace(home, "sertraline", "at night")
    assert len(memory.for_user("elsewhere").import_file(f"old.{suffix}").edits) == 4


def test_other_files_an_undone_import_and_a_lost_file_are_imported_as_ever(memory):
    memory.add(["User rows", "User smokes"])
    memory.erase("smokes")
    Path("new.txt").write_text("User sings|\n")
    for _ in range(2):
        assert memory.import_file("new.txt").status == "saved"
        memory.undo()
    Path("backup.json").write_text(memory.export("json"))
    memory.edit(lambda copy: copy.write_text(""))
    memory.import_file("backup.json")
    assert texts(memory) == ["User rows"]


def test_a_roles_erased_history_does_not_come_back(memory, home):
    memory.record([{"speaker": "user", "text": "I take insulin"}], "agent_chef")
    memory._wiring.store.conversations.note_partition("agent_chef")
    Path("old.json").write_text(memory.export("json"))
    assert "I take insulin" in Path("old.json").read_text()
    memory.erase("insulin")
    memory.import_file("old.json")
    assert_no_trace(home, "insulin")


@pytest.mark.folder_only
@given(fates=st.lists(st.sampled_from(["stays", "forget", "replace"]), min_size=1, max_size=4), data=st.data())
def test_importing_an_export_of_this_memory_changes_nothing(tmp_path_factory, fates, data):
    memory, path = Memory(tmp_path_factory.mktemp("home")), tmp_path_factory.mktemp("export") / "old"
    memory.add([f"Fact {number}" for number in range(len(fates))])
    path.write_text(memory.export(data.draw(st.sampled_from(["json", "csv", "pipe", "markdown"]))))
    for fact, fate in zip(memory.facts(), fates, strict=True):
        if fate != "stays":
            memory.forget(fact.id) if fate == "forget" else memory.replace(fact.id, f"{fact.text} is over")
    before = json.loads(memory.export("json"))
    assert memory.import_file(path).edits == () and json.loads(memory.export("json")) == before


def test_of_an_undone_import_only_what_reveals_the_fact_goes(memory, home, monkeypatch):
    monkeypatch.setattr("ltm.memory_store.erasure.judge._MOST_EMBEDDED", 2)  # as in a large memory
    said = ["The stitches from my operation itch", "I row on Sundays", "My cat is grey", "The kettle is broken"]
    Path("chat.json").write_text(json.dumps([{"role": "user", "content": text} for text in said]))
    memory.import_file("chat.json")
    memory.undo()
    undo = memory.history()[-1].id
    memory.add(fact := "User had surgery in March")
    assert memory.erase(fact).messages == (said[0],)
    assert_no_trace(home, "stitches")
    memory.undo(undo)
    assert [text for _, text in spoken(memory)] == said[1:]


def test_the_preview_says_that_stored_responses_go(memory):
    memory.add("User rows")
    memory.store_response(StoredResponse("r1", "r1", None, "", "Hello", "{}"), [])
    assert "the proxy has stored" in ltm("erase", "rows", "--dry-run").stdout
    assert "the proxy has stored" in ltm("erase", "rows", "--dry-run", "--json").stdout


@pytest.mark.folder_only
def test_the_preview_says_how_many_more_are_unsure(memory):
    memory.add(fact := "User had surgery in March")
    memory.record({"speaker": "user", "text": f"Invoice {number} is due in March"} for number in range(100, 133))
    shown = ltm("erase", fact, "--dry-run").stdout
    assert "  30. " in shown and "And 3 more" in shown
