"""Erasure leaves no trace in any file, and takes nothing else with it."""

import pytest
from command import ltm, ltm_json
from endpoint import adds, manager, rewrite
from stored import assert_kept, assert_no_trace, texts

from ltm import Memory, NotFoundError, StoreError

pytestmark = pytest.mark.contract


@pytest.fixture
def lived_in(endpoint, memory, home, store):
    """A fact with an earlier version, shared sources, repeats, and copies kept aside."""
    memory.add(["User rows", "User's shed code is 5482"])
    if not store:
        (home / "memory.db").rename(home / "memory.db.damaged-1")
        (home / ".editing-0a1b2c3d.txt.swp").write_bytes(memory.path.read_bytes())
        (home / ".MemFile.txt.77.new").write_bytes(memory.path.read_bytes())
    endpoint.script = manager(
        rewrite(
            "User's shed code is 7316|User keeps bees",
            ("User's shed code is 5482", "shed code", "User's shed code is 7316"),
        )
    )
    memory.learn("My shed code is 7316 now, and I keep bees")
    endpoint.script = adds("User grows figs")
    memory.learn("I grow figs behind the 7316 door")
    memory.forget("shed")
    memory.undo()
    memory.add([f"User owns stamp {number}" for number in range(100, 400)])
    for line in ("7316 opens it", "what was the code for my shed?", "Nice weather"):
        memory.input_history().append(line)
    assert_kept(home, "is 7316", "the 7316", "7316 opens", "is 5482", "my shed", "bees", "stamp", "weather")
    return memory


@pytest.mark.parametrize("forgotten_first", [False, True])
def test_erase_removes_a_fact_from_every_file(lived_in, home, forgotten_first):
    others = [fact for fact in texts(lived_in) if "shed" not in fact]
    if forgotten_first:
        lived_in.forget("shed")
    assert_kept(home, "is 7316", "is 5482")
    ltm("erase", "User's shed code is 7316", "--yes")
    assert_no_trace(home, "is 7316", "the 7316", "7316 opens", "is 5482", "shed")
    assert texts(lived_in) == others
    assert lived_in.input_history().read() == ["Nice weather"]
    while texts(lived_in) not in (["User rows"], []):
        lived_in.undo()
    assert_no_trace(home, "shed")


@pytest.mark.folder_only
def test_erase_shows_what_will_go_and_asks_first(lived_in, home):
    before = texts(lived_in)
    shown = ltm("erase", "shed", status=1).stderr
    for expected in (
        "fact: User's shed code is 7316",
        "earlier version: User's shed code is 5482",
        "7316 opens it",
        "damaged-1",
        "--yes",
    ):
        assert expected in shown
    ltm("erase", "shed", stdin="n\n", status=1)
    assert texts(lived_in) == before
    ltm("erase", "shed", stdin="y\n")
    assert_no_trace(home, "shed")


def test_erasing_an_old_version_keeps_the_present_one(lived_in, home):
    lived_in.erase("User's shed code is 5482")
    assert_no_trace(home, "is 5482")
    assert "User's shed code is 7316" in texts(lived_in)


def test_another_fact_that_repeats_it_is_named_and_stays(memory):
    memory.add(["Shed code is 7316", "Told Maren the number 7316"])
    assert memory.erase("Shed code is 7316").still_mentioned_in == ("Told Maren the number 7316",)
    assert texts(memory) == ["Told Maren the number 7316"]


def test_words_that_never_became_a_fact_can_be_erased(lived_in, home):
    lived_in.erase("nice weather")
    assert_no_trace(home, "weather")
    with pytest.raises(NotFoundError):
        lived_in.erase("nice weather")


@pytest.mark.parametrize("user", ["default", "ines"])
def test_erase_all_takes_one_user_and_no_other(lived_in, home, user):
    Memory(user="ines").add("User takes insulin")
    Memory(user="ines2").add("User plays the oboe")
    untouched = Memory(user="ines2").history()
    assert ltm_json("erase", "--all", "--yes", "--user", user)["status"] == "erased"
    assert_no_trace(home, *(["insulin"] if user == "ines" else ["shed", "bees", "stamp", "weather"]))
    assert Memory(user="ines2").history() == untouched
    assert ltm_json("history", "--user", user) == []
    assert (texts(lived_in) == []) == (user == "default")


@pytest.mark.folder_only
def test_an_unreadable_memory_can_still_be_erased(home, memory):
    memory.add("User takes insulin")
    memory.path.write_bytes(b"User takes insulin|Caf\xe9")
    memory.erase_all()
    assert_no_trace(home, "insulin")


def test_erasing_an_undone_update_keeps_the_fact_that_came_back(lived_in, home):
    lived_in.undo(next(change.id for change in lived_in.history() if change.origin == "turn"))
    lived_in.erase("User's shed code is 7316")
    assert "User's shed code is 5482" in texts(lived_in)
    assert_no_trace(home, "is 7316")


@pytest.mark.folder_only
def test_other_wordings_go_and_look_alikes_stay(memory, home):
    for fact in ("User was diagnosed with herpes", "User has herpes", "User has a carer on Mondays"):
        memory.add(fact)
        memory.forget(fact)
    memory.add(["User has herpes", "User has a car", "User takes sertraline daily for depression"])
    memory.input_history().append("side effects of sertraline?")
    (home / "MemFile.txt~").write_bytes(memory.path.read_bytes())
    for name in ("User has herpes", "User has a car", "sertraline"):
        memory.erase(name)
    assert_no_trace(home, "herpes", "sertraline")
    assert memory.why("carer")


def test_the_number_of_an_erased_change_is_not_used_again(memory):
    memory.add("User rows")
    memory.add("User swims")
    memory.erase("swims")
    memory.add("User sings")
    assert memory.history()[-1].id > 2


def test_a_fact_that_is_erased_while_the_manager_thinks_does_not_come_back(endpoint, memory, home):
    old, said = "User takes sertraline every morning", "I now take it in the evening, not the morning"
    memory.add(old)

    def erase_and_answer(_):
        Memory().erase("sertraline")
        return rewrite("User takes sertraline every evening", (old, said, "User takes sertraline every evening"))

    endpoint.script = manager(erase_and_answer)
    with pytest.raises(StoreError, match="erased"):
        memory.learn(said)
    assert_no_trace(home, "sertraline")


@pytest.mark.folder_only
def test_the_users_own_copies_and_the_target_of_a_link_stay(memory, home):
    memory.add(["User rows", "User takes insulin"])
    backup, target = home / "MemFile.txt.2025", home / "MemFile.txt.synced"
    backup.write_bytes(memory.path.read_bytes())
    memory.path.rename(target)
    memory.path.symlink_to(target)
    assert backup.name in ltm("erase", "insulin", "--yes").stdout and texts(memory) == ["User rows"]
    assert memory.erase_all().backups == (backup,) and "User rows" in backup.read_text()


def test_a_message_goes_only_if_it_says_the_shared_word_of_the_user(memory):
    memory.add("User takes sertraline daily for depression")
    other = "I have an essay due on the Great Depression"
    memory.record([{"speaker": "user", "text": text} for text in (other, "My sertraline ran out")], "later")
    assert memory.erase("sertraline daily").word_still_in == (other,)
    assert [message.text for message in memory.messages("later")] == [other]
