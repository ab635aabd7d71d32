"""History, undo and hand edits."""

import shutil
import sys
import tempfile
from datetime import UTC, datetime, timedelta, timezone

import pytest
from command import ltm, ltm_json
from endpoint import adds, manager, rewrite
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from stored import texts

from ltm import Memory, NotFoundError, StoreError
from ltm.memory_store.records import Proposal

pytestmark = pytest.mark.contract
JANUARY, JUNE = datetime(2026, 1, 10, 12, tzinfo=UTC), datetime(2026, 6, 1, 12, tzinfo=UTC)


@pytest.fixture
def moved(endpoint, memory):
    endpoint.script = adds("User lives in Ghent")
    memory.learn("I live in Ghent", at=JANUARY)
    endpoint.script = adds("User keeps bees")
    memory.learn("I keep bees", at=JANUARY)
    endpoint.script = manager(
        rewrite(
            "User keeps bees| User lives in Porto|", ("User lives in Ghent", "moved to Porto", "User lives in Porto")
        )
    )
    memory.learn("I've moved to Porto", at=JUNE)
    return memory


def test_a_fact_has_a_date_a_source_and_what_it_replaced(moved):
    home, bees = moved.facts()
    assert (home.text, home.learned_at, home.source, home.replaces) == (
        "User lives in Porto",
        JUNE,
        "I've moved to Porto",
        "User lives in Ghent",
    )
    assert bees.learned_at == JANUARY
    assert home.id == moved.facts(as_of=JANUARY)[0].id == ltm_json("list")[0]["id"]


def test_history_why_and_as_of_on_the_command_line(moved):
    shown = ltm("history").stdout
    assert "- User lives in Ghent" in shown and "+ User lives in Porto" in shown and "I keep bees" in shown
    for name in ("Porto", "User lives in Ghent"):
        assert [change["said"] for change in ltm_json("why", name)] == ["I live in Ghent", "I've moved to Porto"]
    assert [fact["text"] for fact in ltm_json("list", "--as-of", "2026-03-01")] == [
        "User lives in Ghent",
        "User keeps bees",
    ]
    assert ltm_json("list", "--as-of", "2025-12-01") == []
    assert "ISO" in ltm("list", "--as-of", "last week", status=2).stderr


def test_dates_come_from_the_message_and_keep_its_offset(endpoint, memory):
    morning = datetime(2027, 2, 3, 7, 30, tzinfo=timezone(timedelta(hours=13)))
    endpoint.script = adds("User's exam is tomorrow")
    memory.learn("My exam is tomorrow.", at=morning)
    assert "2027-02-03" in endpoint.sent()
    assert texts(memory) == ["User's exam is on 2027-02-04"]
    assert memory.facts()[0].learned_at.isoformat() == "2027-02-03T07:30:00+13:00"


def test_undo_walks_back_and_restores_dates_and_places(moved):
    before = moved.facts()
    moved.forget("Porto")
    moved.undo()
    assert moved.facts() == before
    moved.undo()
    assert moved.facts() == moved.facts(as_of=JANUARY)
    moved.undo()
    moved.undo()
    assert texts(moved) == []
    with pytest.raises(NotFoundError, match="nothing to undo"):
        moved.undo()


def test_a_named_change_is_undone_alone_unless_it_was_built_on(moved):
    ltm("undo", "2")
    assert texts(moved) == ["User lives in Porto"]
    assert "undone already" in ltm("undo", "2", status=1).stderr
    assert "change 3" in ltm("undo", "1", status=1).stderr
    ltm("undo", "4")
    assert texts(moved) == ["User lives in Porto", "User keeps bees"]
    ltm("undo", "99", status=1)


@pytest.mark.folder_only
def test_undo_never_empties_a_file_that_was_only_found(home, memory):
    home.mkdir()
    memory.path.write_text("User dislikes cilantro| User is allergic to rice|")
    with pytest.raises(NotFoundError):
        memory.undo()
    assert len(memory.facts()) == 2


@pytest.mark.folder_only
def test_a_hand_edit_wins_and_is_recorded(memory):
    memory.add(["User keeps bees", "User lives in Ghnet"])
    ids = [fact.id for fact in memory.facts()]
    memory.path.write_text("User lives in Ghent\nUser keeps bees\nUser rows")
    assert texts(memory) == ["User lives in Ghent", "User keeps bees", "User rows"]
    assert [fact.id for fact in memory.facts()[:2]] == ids[::-1]
    assert memory.history()[-1].origin == "hand edit"


@pytest.mark.folder_only
def test_what_a_stale_copy_dropped_is_announced_with_the_way_back(memory, notices):
    memory.add("User keeps bees")
    stale = memory.path.read_text()
    memory.add("User is allergic to rice")
    memory.path.write_text(stale + "User rows|")
    memory.facts()
    assert "User is allergic to rice" in notices[0]
    ltm(*notices[0].partition(": ltm ")[2].split())
    assert sorted(texts(memory)) == ["User is allergic to rice", "User keeps bees", "User rows"]


def editor(tmp_path, code):
    script = tmp_path / "editor.py"
    script.write_text(f"import pathlib, sys\nfrom ltm import Memory\nfile = pathlib.Path(sys.argv[1])\n{code}")
    return {"VISUAL": f"{sys.executable} {script}"}


def test_edit_merges_with_what_changed_meanwhile(memory, home, tmp_path):
    memory.add(["User keeps bees", "User lives in Ghnet", "User smokes", "User sings"])
    code = "Memory().add('User rows'); Memory().forget('sings')\n"
    code += "file.write_text('User lives in Ghent|User sings|User keeps bees|User swims')"
    ltm("edit", env=editor(tmp_path, code))
    assert texts(memory) == ["User lives in Ghent", "User keeps bees", "User swims", "User rows"]
    assert not list(home.glob("editing-*"))


@pytest.mark.parametrize(
    "code", ["file.write_text('User swims'); sys.exit(3)", r"file.write_bytes(b'User swims in a caf\xe9')"]
)
@pytest.mark.folder_only
def test_a_failed_edit_changes_nothing_and_keeps_the_text(memory, home, tmp_path, code):
    memory.add("User keeps bees")
    done = ltm("edit", env=editor(tmp_path, code), status=1)
    (kept,) = home.glob("editing-*")
    assert str(kept) in done.stderr and b"User swims" in kept.read_bytes()
    assert texts(memory) == ["User keeps bees"]


FACTS = st.sampled_from(["bees", "likes a|b", "E:\\", "two\nlines", "猫", "lives in Ghent", "lives in Gent", "rows"])


class MemoryAgainstAList(RuleBasedStateMachine):
    """The model is a set of texts and a stack of the sets before it."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.mkdtemp()
        self.restart()
        self.memory.add("first")
        self.now, self.past = {"first"}, [set()]

    def teardown(self):
        shutil.rmtree(self.folder)

    def becomes(self, facts):
        if facts != self.now:
            self.past.append(self.now)
            self.now = facts

    @rule()
    def restart(self):
        self.memory = Memory(self.folder, notify=lambda _: None)

    @rule(facts=st.lists(FACTS, min_size=1, max_size=3))
    def add(self, facts):
        self.memory.add(facts)
        self.becomes(self.now | set(facts))

    @rule(old=FACTS, new=FACTS)
    def replace(self, old, new):
        self.memory._wiring.store.apply([Proposal(old, new)], "turn")
        self.becomes(self.now - {old} | {new})

    @precondition(lambda self: self.now)
    @rule(data=st.data())
    def forget(self, data):
        fact = data.draw(
            st.sampled_from(sorted(self.memory.facts(), key=lambda fact: fact.text)).map(lambda fact: fact.text)
        )
        self.memory.forget(fact)
        self.becomes(self.now - {fact})

    @rule(facts=st.lists(FACTS, max_size=4))
    def edit_by_hand(self, facts):
        self.memory.path.write_text(
            "\r\n".join(f.replace("|", "&#124;").replace("\n", "&#10;") for f in facts), encoding="utf-8"
        )
        self.becomes(set(facts))

    @rule()
    def undo(self):
        if self.past:
            self.memory.undo()
            self.now = self.past.pop()
        else:
            with pytest.raises((NotFoundError, StoreError)):
                self.memory.undo()

    @invariant()
    def agrees(self):
        facts = self.memory.facts()
        assert sorted(fact.text for fact in facts) == sorted(self.now)
        assert len({fact.id for fact in facts}) == len(facts)
        assert set(self.memory.facts(as_of=datetime.now() + timedelta(days=1))) == set(facts)


TestMemoryAgainstAList = MemoryAgainstAList.TestCase
TestMemoryAgainstAList.settings = settings(max_examples=40, stateful_step_count=25)
