"""Tags, metadata and expiry: what keeps them, and filters."""

import json
import tempfile
from datetime import date, datetime, timedelta
from pathlib import Path

import pytest
from command import ltm, ltm_json
from endpoint import adds, call, manager, rewrite, what_was_read
from hypothesis import given, settings
from hypothesis import strategies as st
from stored import all_bytes, assert_no_trace, texts

from ltm import InvalidInputError, Memory, NotFoundError, StoreError

contract = pytest.mark.contract
VOUCHER, LAST_DAY = "User has a 20% voucher", date(2999, 1, 31)
LABELS = {"tags": ["billing", "VIP"], "metadata": {"ticket": 7, "via": ["mail"]}, "expires": LAST_DAY}
KEPT = (("billing", "VIP"), LABELS["metadata"], LAST_DAY)
YESTERDAY = date.today() - timedelta(1)


def labels(memory, words="voucher"):
    [fact] = [fact for fact in memory.facts() if words in fact.text]
    return fact.tags, fact.metadata, fact.expires


@contract
def test_they_outlast_every_kind_of_replacement_and_the_file_holds_only_the_text(endpoint, memory):
    memory.add(VOUCHER, **LABELS)
    memory.add("User rows")
    assert memory.export() == f"{VOUCHER}|\nUser rows|\n"
    endpoint.script = manager(rewrite("", ("User has a 25% voucher", "now 30%", "User has a 30% voucher")))
    for change in (
        lambda: memory.replace("voucher", "User has a 25% voucher"),
        lambda: memory.learn("My voucher is now 30%"),
        lambda: memory.propose(["User has a 35% voucher"], ["User has a 30% voucher"]),
        lambda: memory.edit(lambda path: path.write_text("User sails|User has a 40% voucher|")),
        lambda: memory.forget("voucher") + memory.undo(),
        memory.undo,
    ):
        assert change().edits and labels(memory) == labels(Memory()) == KEPT


@contract
def test_a_replacement_by_a_fact_that_is_already_there_hands_them_on(memory):
    memory.add(VOUCHER, tags=["billing"], metadata={"ticket": 7, "by": "bo"})
    memory.add("User has a 25% voucher", tags=["new"], metadata={"ticket": 9})
    memory.replace("20%", "User has a 25% voucher")
    assert labels(memory) == (("new", "billing"), {"ticket": 9, "by": "bo"}, None)
    memory.undo()
    assert labels(memory, "25%") == (("new",), {"ticket": 9}, None) and labels(memory, "20%")[0] == ("billing",)


@contract
def test_add_merges_update_sets_and_each_is_a_change_that_can_be_undone(memory):
    memory.add(VOUCHER, **LABELS)
    assert memory.add(VOUCHER).status == memory.add(VOUCHER, tags="vip").status == "already known"
    assert memory.add(VOUCHER, tags=["open"], metadata={"ticket": 8}).status == "saved"
    merged = (("billing", "VIP", "open"), {"ticket": 8, "via": ["mail"]}, LAST_DAY)
    [fact] = memory.facts()
    fact.metadata["via"].append("phone")  # a copy
    assert labels(memory) == merged
    ltm("update", "voucher", "--tag", "", "--expires", "never", "--metadata", "v=1.10", "--metadata", '{"n": 2}')
    assert labels(memory) == ((), {"v": "1.10", "n": 2}, None)
    assert [change.edits[0].labels.metadata.get("ticket") for change in memory.history()] == [7, 8, None]
    assert '[billing, VIP, open]  {"ticket": 8' in ltm("why", "voucher").stdout
    with pytest.raises(StoreError, match="changed again by change 3"):
        memory.undo(2)
    assert [(memory.undo(), labels(memory))[1] for _ in range(2)] == [merged, KEPT]


@contract
def test_undoing_an_earlier_rewording_keeps_the_labels_that_came_later(memory):
    memory.add(VOUCHER)
    memory.replace("voucher", "User has a 25% voucher")
    memory.update("voucher", **LABELS)
    memory.undo(2)
    assert texts(memory) == [VOUCHER] and labels(memory) == KEPT


STEPS = st.one_of(
    st.tuples(st.just("add"), st.sampled_from("ABC"), st.lists(st.sampled_from("xyz"), max_size=2)),
    st.tuples(st.just("update"), st.sampled_from("ABC"), st.lists(st.sampled_from("xyz"), max_size=2)),
    st.tuples(st.just("replace"), st.sampled_from("ABC"), st.sampled_from("ABC")),
    st.tuples(st.just("forget"), st.sampled_from("ABC"), st.none()),
)


@settings(max_examples=25)
@given(st.lists(STEPS, max_size=7), st.lists(st.sampled_from([None, YESTERDAY, LAST_DAY]), min_size=7, max_size=7))
def test_undo_walks_back_through_every_earlier_state(steps, days):
    memory = Memory(tempfile.mkdtemp(dir="."))

    def state():
        return {fact.text: (fact.tags, fact.metadata, fact.expires) for fact in memory.facts()}

    states = [state()]
    for (kind, text, more), day in zip(steps, days, strict=False):
        try:
            if kind in ("add", "update"):
                outcome = getattr(memory, kind)(text, tags=more, metadata=dict.fromkeys(more, kind), expires=day)
            else:
                outcome = memory.replace(text, more) if more else memory.forget(text)
        except NotFoundError:
            continue
        states += [state()] if outcome.edits else []
    for earlier in reversed(states[:-1]):
        memory.undo()
        assert state() == earlier


TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=8)
TAG = st.text(st.sampled_from("ab, \"='|é京;-"), min_size=1, max_size=6).map(str.strip).filter(bool)
JSON = st.recursive(st.none() | st.booleans() | st.integers() | TEXT, lambda each: st.lists(each, max_size=2))


@settings(max_examples=25)
@given(st.lists(TAG, max_size=3), st.dictionaries(TEXT, JSON, max_size=3), st.none() | st.dates())
def test_json_and_csv_bring_back_any_labels(tags, metadata, expires):
    memory = Memory(tempfile.mkdtemp(dir="."))
    memory.add(VOUCHER, tags=tags, metadata=metadata, expires=expires)
    for name in ("json", "csv"):
        Path(f"all.{name}").write_bytes(memory.export(name).encode())
        memory.for_user(name).import_file(f"all.{name}")
        assert memory.for_user(name).facts() == memory.facts() and labels(memory)[1:] == (metadata, expires)


def test_an_export_restores_them_after_the_database_is_lost_but_does_not_undo_a_change(memory, home, notices):
    memory.add(VOUCHER, **LABELS)
    Path("all.json").write_text(memory.export("json"))
    assert memory.export("markdown") and "leaves out tags" in notices[0]
    memory.update("voucher", tags=None, metadata=None, expires=None)
    assert "that they have here: 1" in memory.import_file("all.json").notes[0] and labels(memory) == ((), {}, None)
    (home / "memory.db").unlink()
    assert memory.import_file("all.json").status == "saved" and labels(memory) == KEPT


def test_mem0s_names_are_read_and_a_bad_row_stops_the_import(memory):
    row = {"memory": VOUCHER, "categories": ["billing"], "metadata": {"ticket": 7}, "expiration_date": "2999-01-31"}
    Path("bad.csv").write_text("text,tags,expires\nUser rows,,\nUser sails,sport,03/01/2999\n")
    with pytest.raises(StoreError, match=r"line 3: the expiry date .* does not tell the day from the month"):
        memory.import_file("bad.csv")
    Path("mem0.json").write_text(json.dumps({"results": [row, {"memory": "User skis", "metadata": None}]}))
    memory.import_file("mem0.json")
    assert texts(memory) == [VOUCHER, "User skis"] and labels(memory) == (("billing",), {"ticket": 7}, LAST_DAY)


def nested(depth):
    return {"a": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("bad", "says"),
    [
        ({"metadata": {"a": "x" * 16_000}}, "limit is 16,000"),
        ({"metadata": {"more": "x" * 15_990}}, "limit is 16,000"),
        ({"metadata": nested(30)}, "20 levels"),
        ({"metadata": {1: 2}}, "must be text"),
        ({"metadata": {"a": float("nan")}}, "JSON"),
        ({"metadata": {"a": date.today()}}, "JSON"),
        ({"metadata": {"a": "\ud83d"}}, "JSON"),
        ({"metadata": [1]}, "must be a dict"),
        ({"tags": [f"t{n}" for n in range(99)]}, "limit is 100"),
        ({"tags": ["a\nb"]}, "line break"),
        ({"tags": [""]}, "empty"),
        ({"expires": "next week"}, "not a date"),
        ({"expires": 7}, "must be a date"),
    ],
)
def test_bad_labels_are_refused_and_change_nothing(memory, home, bad, says):
    memory.add(VOUCHER, **LABELS)
    before = all_bytes(home)
    with pytest.raises(InvalidInputError, match=says):
        memory.add(["User rows", VOUCHER], **bad)
    assert all_bytes(home) == before and texts(memory) == [VOUCHER] and memory.add("User rows").edits


@contract
def test_they_are_erased_with_the_fact(memory, home):
    memory.add([VOUCHER, "User rows"])
    memory.update("voucher", tags=["whistleblower"], metadata={"phone": "555-0199"})
    memory.replace("voucher", "User has a 25% voucher")
    memory.update("voucher", metadata={"phone": "555-0142"})
    memory.erase("voucher")
    assert_no_trace(home, "voucher", "whistleblower", "555-01")


@contract
def test_a_filter_applies_before_the_best_are_picked():
    memory = Memory(spaces=["support"])
    memory.add([f"Refund number {n} was paid" for n in range(30)], tags=["paid"], at=datetime(2026, 5, 1))
    memory.add(
        "The refund of the kettle is disputed by the bank", space="support", at=datetime(2026, 3, 9, 23), **LABELS
    )
    assert memory.search("refund paid", 5)[-1].space is None
    for where in (
        {"tags": ["vip", "Billing"]},
        {"metadata": {"ticket": 7.0, "via": ["mail"]}},
        {"since": "2026-03-09", "until": date(2026, 3, 9)},
    ):
        assert [hit.space for hit in memory.search("refund paid", 1, **where)] == ["support"]
        assert len(memory.space("support").facts(**where)) == 1 and not memory.facts(**where)
    for where in ({"tags": ["vip", "paid"]}, {"metadata": {"ticket": "7"}}, {"until": datetime(2026, 3, 9, 22)}):
        assert memory.search("refund paid", **where) == []
    memory.space("support").update("kettle", tags=["closed"])
    assert not memory.search("refund", tags="vip") and len(memory.search("refund", tags="closed")) == 1
    assert len(ltm_json("search", "refund", "--space", "support", "--metadata", "ticket=7")) == 1
    ltm("search", "refund", "--tag", "", status=2)


@contract
def test_a_fact_holds_through_its_last_day_and_can_then_be_listed_and_renewed(memory):
    memory.add(VOUCHER, expires=LAST_DAY)
    last_minute = datetime(2999, 1, 31, 23, 59)
    for at, holds in ((last_minute, True), (last_minute + timedelta(minutes=1), False)):
        assert bool(memory.search("voucher", at=at)) == bool(memory.context("my voucher?", at=at).text) == holds
    for renew in (lambda: memory.update("voucher", expires=date.today()), lambda: memory.add(VOUCHER)):
        assert "is past" in memory.update("voucher", expires=YESTERDAY).notes[0]
        assert not memory.search("voucher") and texts(memory) == texts(memory, expired=True) == [VOUCHER]
        assert "(expired after" in ltm("list").stdout and not texts(memory, expired=False)
        assert renew().status == "saved" and memory.search("voucher")


def test_learning_labels_what_it_finds_is_not_shown_what_expired_and_renews_it(endpoint, memory):
    memory.add(VOUCHER, tags=["billing"], expires=YESTERDAY)
    memory.add("User rows")
    endpoint.script = adds(VOUCHER)
    assert memory.learn("I have a 20% voucher").status == "saved" and labels(memory) == (("billing",), {}, None)
    assert what_was_read(endpoint.requests[0]).strip() == "User rows|"
    endpoint.script = manager(call("rewrite_memory", memory="User sails|", repeated=["User rows"]))
    ltm("learn", "I row and I sail", "--tag", "sport", "--expires", "2999-01-31")
    assert labels(memory, "sails") == (("sport",), {}, LAST_DAY) and labels(memory, "rows") == (("sport",), {}, None)


def test_learning_gives_no_expiry_to_an_allergy_and_says_when_a_fact_takes_one_over(endpoint, memory):
    memory.add("User is allergic to sesame")
    memory.add("User is on the Pro trial", expires=LAST_DAY)
    wider = ("User is allergic to sesame", "allergic to sesame and nuts", "User is allergic to sesame and nuts")
    endpoint.script = manager(rewrite("", wider))
    assert memory.learn("I am allergic to sesame and nuts", expires=LAST_DAY).edits
    assert labels(memory, "nuts") == ((), {}, None)
    endpoint.script = manager(rewrite("", ("User is on the Pro trial", "I pay for Pro", "User pays for Pro")))
    assert "holds until 2999-01-31" in memory.learn("I pay for Pro now").notes[0]


@pytest.mark.parametrize(
    ("typed", "keeps"),
    [("User has a voucher for 20% off", True), ("20% voucher", True), ("User rows on Sundays", False)],
)
def test_a_hand_edit_that_moves_or_drops_words_keeps_them_and_another_says_that_they_went(
    memory, notices, typed, keeps
):
    memory.add(VOUCHER, **LABELS)
    memory.path.write_text(typed)
    assert (labels(memory, typed) == KEPT) == keeps == ("with its tags" not in notices[0])


def test_a_split_into_a_fact_that_has_expired_has_it_hold(endpoint, memory):
    memory.add("User works as a nurse", expires=YESTERDAY)
    memory.add(both := "User keeps bees and works as a nurse")
    gone = {"fact": both, "replaced_by": "User keeps bees|User works as a nurse", "reason": "split"}
    endpoint.script = manager(call("rewrite_memory", memory="", removed=[gone]))
    memory.approve(memory.reflect())
    assert sorted(texts(memory, expired=False)) == ["User keeps bees", "User works as a nurse"]


def test_a_model_cannot_remove_a_fact_by_having_it_expire(memory):
    memory.add("User is allergic to sesame")
    outcome = memory.propose(["User is allergic to sesame"], expires=YESTERDAY)
    assert outcome.held and not outcome.edits and memory.search("sesame")
    memory.add(["User rows", "User sails"])
    assert memory.propose(["User sails"], ["User rows"], expires=LAST_DAY).held and len(memory.facts()) == 3
    assert not memory.propose(["User rows"], ["User rows"], expires=LAST_DAY).held
    assert labels(memory, "rows") == ((), {}, LAST_DAY)


def test_a_model_that_replaces_among_other_facts_keeps_them_or_is_told(memory):
    memory.add(["User has a voucher", "User rows"], **LABELS)
    memory.propose(["User likes email", VOUCHER], ["User has a voucher"])
    assert labels(memory) == KEPT and labels(memory, "email") == ((), {}, None)
    assert "No new fact took over" in memory.propose(["User knits", "User has a cat"], ["User rows"]).notes[0]


def test_true_is_not_1(memory):
    memory.add(VOUCHER, metadata={"paid": 1})
    assert not memory.search("voucher", metadata={"paid": True}) and memory.update("20%", metadata={"paid": True}).edits
    assert memory.search("voucher", metadata={"paid": True})[0].metadata["paid"] is True


@pytest.mark.parametrize(
    ("other", "is_merged"),
    [
        ({"tags": ["pets"], "metadata": {"vet": "Bo"}}, True),
        ({"expires": LAST_DAY}, False),
        ({"metadata": {"id": 2}}, False),
    ],
)
def test_reflection_hands_them_on_or_leaves_the_facts_apart(endpoint, memory, other, is_merged):
    memory.add("User has a dog named Rex", tags=["home"], metadata={"id": 1})
    memory.add("User has a dog", **other)
    gone = {"fact": "User has a dog", "replaced_by": "User has a dog named Rex", "reason": "duplicate"}
    endpoint.script = manager(call("rewrite_memory", memory="", removed=[gone]))
    before, plan = memory.facts(), memory.reflect()
    memory.approve(plan)
    if is_merged:
        assert labels(memory, "dog") == (("home", "pets"), {"id": 1, "vet": "Bo"}, None) and memory.undo().edits
    assert memory.facts() == before and plan.usage.calls == 2 and bool(plan.notes) != is_merged
