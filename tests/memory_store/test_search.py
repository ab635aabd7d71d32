"""Search over facts and messages, with the default embedding model and without one."""

import os
import threading
import time
from datetime import date, datetime

import pytest
from command import ltm, ltm_json, ltm_process
from endpoint import manager, rewrite
from hypothesis import given
from hypothesis import strategies as st

from ltm import InvalidInputError, Memory
from ltm.memory_store.language.passages import PASSAGE_CHARS, passages, summary
from ltm.memory_store.language.periods import periods

pytestmark = pytest.mark.contract
PEOPLE = "sister brother aunt uncle cousin neighbour colleague manager friend dentist".split()
DOINGS = (
    "sings|paints|rows|knits|jogs|bakes|types|sews|skates|blogs|drums|swims|cycles|dances|reads|codes|acts|boxes|surfs"
)
FILLER = [f"User's {who} {does} on Sundays" for who in PEOPLE for does in DOINGS.split("|")]
NOW = datetime(2026, 12, 1)


def found(memory, query, **options):
    return [hit.text for hit in memory.search(query, **options)]


def said(memory, query, **options):
    return [hit.id for hit in memory.search_messages(query, at=NOW, **options)]


def record(memory, session, at, *turns):
    messages = [
        {"id": f"{session}{number}", "speaker": speaker, "text": text, "at": at}
        for number, (speaker, text) in enumerate(turns)
    ]
    return memory.record(messages, session=session)


def test_a_fact_is_found_by_meaning_or_by_code_and_an_unrelated_question_gets_nothing(memory):
    codes = [f"Bike frame number is QT-{number}" for number in (5512, 5521, 5522)]
    memory.add([*FILLER, "Allergic to sesame", *codes, "Likes cycling", "Filled in the tax form", "Writes C++ at work"])
    assert found(memory, "How does basalt form?") == []
    assert "Allergic to sesame" in found(memory, "Which snacks are unsafe for me?", k=3)
    for query in ("QT-5521", "qt5521", "5521", "whose frame is qt 5521?"):
        assert found(memory, query)[0] == "Bike frame number is QT-5521"
    assert found(memory, "C++ (draft")[0] == "Writes C++ at work"
    assert [found(memory, query) for query in ('"', "", "  ", "*", "NOT -x*")] == [[]] * 5
    scores = [hit.score for hit in memory.search("who swims?", k=7)]
    assert len(scores) == 7 and scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("embeddings", ["off", "english"])
def test_other_scripts_are_found_by_their_words(embeddings, notices):
    facts = [
        "我每周三去学陶艺",
        "猫の名前はモチです",
        "Живёт в Тарту 🌲",
        "Trabaja en una panadería",
        "고양이를 키워요",
    ]
    memory = Memory(embeddings=embeddings, notify=notices.append)
    memory.add(facts)
    record(memory, "s", NOW, *(("user", fact) for fact in facts))
    for number, query in enumerate(["陶艺", "モチ", "тарту", "panaderia", "고양이"]):
        assert found(memory, query) == [facts[number]]
        assert said(memory, query) == [f"s{number}"]
    assert found(memory, "我的猫叫什么？") == [facts[1]]
    assert ["LTM_EMBEDDINGS=multilingual" in notice for notice in notices] == [True] * (embeddings == "english")


def test_the_multilingual_model_finds_a_fact_across_languages(notices):
    memory = Memory(embeddings="multilingual", notify=notices.append)
    memory.add(["Trabajo de noche en una panadería", "猫の名前はモチです", "Ich spiele Geige"])
    assert found(memory, "What is my cat called?")[0] == "猫の名前はモチです"
    assert found(memory, "¿Qué instrumento toco?")[0] == "Ich spiele Geige"
    assert not [notice for notice in notices if "Download" not in notice]


@pytest.mark.folder_only
def test_the_very_next_search_sees_another_process_and_a_hand_edit(memory):
    memory.add("User keeps bees")
    time.sleep(0.15)  # from then on, a search trusts the files' times
    assert found(memory, "kayak") == said(memory, "kayak") == []
    ltm_process("add", "User owns a kayak")
    record(Memory(), "s", NOW, ("user", "I bought a kayak"))
    assert (found(memory, "kayak"), said(memory, "kayak")) == (["User owns a kayak"], ["s0"])
    time.sleep(0.15)
    found(memory, "kayak")
    before = memory.path.stat()
    memory.path.write_text(memory.path.read_text().replace("kayak", "banjo"))
    os.utime(memory.path, ns=(before.st_atime_ns, before.st_mtime_ns))  # as some sync tools do
    assert found(memory, "banjo") == ["User owns a banjo"]
    ltm("forget", "banjo")
    Memory().forget_session("s")
    assert found(memory, "banjo") == said(memory, "kayak") == []
    memory.undo()
    assert found(memory, "banjo") == ["User owns a banjo"]


def test_the_command_lists_hits_best_first_and_only_the_users_own(memory):
    ines = Memory(user="ines")
    ines.add(["Takes insulin", "Keeps bees", "Takes the train to work"])
    record(ines, "s", NOW, ("Ines", "My insulin ran out \x1b[2J"))
    (hit,) = ltm_json("search", "medication", "-k", "1", "--user", "ines")
    assert (hit["id"], hit["text"]) == (ines.facts()[0].id, "Takes insulin") and hit["score"] > 0
    assert "My insulin ran out \\x1b[2J" in ltm("search", "insulin", "--messages", "--user", "ines").stdout
    assert ltm_json("search", "insulin", "--user", "ines2") == ltm_json("search", "insulin", "--messages") == []
    assert "`k` must be a whole number" in ltm("search", "bees", "-k", "0", status=2).stderr


def test_messages_are_found_by_date_by_speaker_and_by_the_turn_before(memory):
    record(memory, "mar", datetime(2026, 3, 9), ("Ines", "We went hiking in the Azores"), ("Tom", "Sounds great"))
    record(memory, "may", datetime(2026, 5, 12), ("Tom", "I went hiking in Wales"), ("Ines", "I went hiking in Gerês"))
    record(memory, "jul", datetime(2026, 7, 1), ("Tom", "Which colour did you pick for the van?"), ("Ines", "Teal"))
    record(memory, "oct", datetime(2026, 10, 1), ("Ines", "Yesterday I saw the dentist"))
    assert said(memory, "Where did Ines go hiking last May?")[0] == "may1"
    assert said(memory, "Where did Ines go hiking in March 2026?")[0] == "mar0"
    assert said(memory, "Where did Tom go hiking?")[0] == "may0"
    assert said(memory, "What colour is Ines's van?")[:2] in (["jul0", "jul1"], ["jul1", "jul0"])
    assert set(said(memory, "What did we talk about in July?")) == {"jul0", "jul1"}
    assert said(memory, "What happened on 30 September?") == ["oct0"]
    assert said(memory, "hiking", session="mar") == ["mar0"]
    assert said(memory, "How does basalt form?") == []


def test_i_is_the_user_and_you_is_the_assistant(memory):
    record(memory, "s", NOW, ("user", "I read the novel Middlemarch"), ("assistant", "Try the novel Piranesi next"))
    assert said(memory, "Which novel did you mention?")[0] == "s1"
    assert said(memory, "Which novel did I mention?")[0] == "s0"


def test_a_fact_is_found_by_the_date_that_it_names(memory):
    memory.add(["User flew to Oslo on 2026-05-14", "User flew to Lima on 2026-08-02"])
    assert found(memory, "where did I fly last May?", at=NOW)[0] == "User flew to Oslo on 2026-05-14"
    assert found(memory, "what happened in August?", at=NOW) == ["User flew to Lima on 2026-08-02"]


def test_the_end_of_a_long_paste_is_found_and_searched_with(memory):
    paste = "The quarterly figures were reviewed by the committee. " * 1100 + "By the way, I keep kosher."
    record(memory, "s", NOW, ("user", paste))
    memory.add(["User keeps kosher", "User plays the cello"])
    (hit,) = memory.search_messages("Jewish dietary laws")
    assert hit.passage.endswith("I keep kosher.") and len(hit.passage) <= PASSAGE_CHARS
    assert found(memory, paste)[0] == "User keeps kosher"
    with pytest.raises(InvalidInputError, match="limit is 200,000"):
        memory.search(paste * 4)


def test_a_forgotten_fact_does_not_come_back_through_messages_until_it_is_undone(memory):
    record(memory, "a", None, ("user", "I'm allergic to shellfish"), ("assistant", "I'll keep shellfish off the menu"))
    record(memory, "b", None, ("user", "What am I allergic to?"), ("assistant", "Shellfish."))
    record(memory, "c", None, ("user", "I collect sea shells"))
    memory.add("User is allergic to shellfish")
    assert "hellfish" in memory.remember("a", "shellfish")["suggested_context"]
    memory.forget("shellfish")
    assert set(said(memory, "shellfish")) <= {"c0"}
    assert "hellfish" not in memory.remember("a", "shellfish")["suggested_context"]
    memory.undo()
    assert {"a0", "a1", "b1"} <= set(said(memory, "shellfish"))


def test_a_message_that_was_corrected_is_marked_and_comes_last(endpoint, memory):
    record(memory, "a", None, ("user", "I live in Paris, in a flat near the river"))
    memory.add("User lives in Paris")
    record(memory, "b", None, ("user", "I left Paris and moved to Berlin"))
    endpoint.script = manager(
        rewrite("User lives in Berlin|", ("User lives in Paris", "moved to Berlin", "User lives in Berlin"))
    )
    assert memory.learn("I left Paris and moved to Berlin").status == "saved"
    hits = memory.search_messages("Where do I live?")
    assert [(hit.id, hit.outdated) for hit in hits] == [("b0", False), ("a0", True)]
    assert hits[0].score > hits[1].score and said(memory, "Where do I live?", k=1) == ["b0"]
    assert found(memory, "Where do I live?") == ["User lives in Berlin"]


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("last May", "2026-05-01", "2026-05-31"),
        ("last December", "2025-12-01", "2025-12-31"),
        ("in December", "2026-12-01", "2026-12-31"),
        ("on the 3rd of June, 2023", "2023-06-03", "2023-06-03"),
        ("Feb 30 2024", "2024-02-29", "2024-02-29"),
        ("May last year", "2025-05-01", "2025-05-31"),
        ("2026-03-09", "2026-03-09", "2026-03-09"),
        ("我2026年5月去了哪里", "2026-05-01", "2026-05-31"),
        ("last summer", "2026-06-01", "2026-08-31"),
        ("last week", "2026-11-23", "2026-11-29"),
        ("two months ago", "2026-10-01", "2026-10-31"),
        ("on Friday", "2026-11-27", "2026-11-27"),
        ("back in 2019", "2019-01-01", "2019-12-31"),
    ],
)
def test_dates_in_a_question(text, first, last):
    assert [(str(period.first), str(period.last)) for period in periods(text, NOW.date())] == [(first, last)]


@pytest.mark.parametrize(
    "text",
    [
        "May I ask?",
        "a gift from April",
        "we march on",
        "QT-2021-5",
        "a spring mattress",
        "on frıday",
        "last frıday",
        "last wınter",
    ],
)
def test_words_that_only_look_like_dates(text):
    assert periods(text, NOW.date()) == []


WORDS = (
    "in last next may sept ſept İ 31 0 2024 1999-13 年 winter ago 999 years week . , ? \n 陶艺 C++ ' - Tom on friday"
)


@given(st.lists(st.sampled_from(WORDS.split(" ")) | st.text(max_size=5), max_size=8).map(" ".join), st.integers(1, 300))
def test_any_text_can_be_kept_searched_and_cut_up(tmp_path_factory, text, times):
    assert all(period.first <= period.last for period in periods(text, date(2026, 1, 31)))
    assert all(len(part) <= PASSAGE_CHARS for part in passages(text * times))
    assert "".join("".join(passages(text * times)).split()) == "".join((text * times).split())
    memory = Memory(tmp_path_factory.getbasetemp() / "any", embeddings="off")
    text = text.replace("\0", "")  # which is refused
    kept = memory.record([{"speaker": "Tom", "text": text * times}])
    assert len(kept) == bool(text.replace("\ufeff", "").strip()) and len(summary(text * times)) <= 500
    assert len(memory.search_messages(text, k=3)) <= 3


@pytest.mark.parametrize(
    ("fact", "text", "is_hidden"),
    [
        ("User moved to Porto", "You live in Porto, a city in Portugal", True),
        ("User is pregnant with twins, due in March", "I'm pregnant, can I run?", True),
        ("User has type 2 diabetes", "Given your diabetes, skip dessert", True),
        ("User's ex is called Bartholomew", "Bartholomew keeps calling me", True),
        ("User works as a nurse at Saint Luke hospital", "I'm a nurse, any shoe tips?", True),
        ("Locker number is 418", "The locker is 418", True),
        ("Locker number is 418", "My parking bay number is 418", False),
        ("User likes jazz", "The jazz festival tickets are in the drawer", False),
        ("User uses Python", "How do I sort a dict in Python?", False),
        ("User's sister lives in Ghent", "I cycle around Ghent", False),
    ],
)
def test_what_forgetting_a_fact_hides(fact, text, is_hidden):
    memory = Memory(embeddings="off")
    record(memory, "s", None, ("user", text))
    memory.add([fact, "User lives in Ghent"])
    assert said(memory, text) == ["s0"]
    memory.forget(fact)
    assert said(memory, text) == ([] if is_hidden else ["s0"])


def test_what_never_became_a_fact_can_be_forgotten_too(memory):
    record(memory, "a", None, ("user", "My shed code is 7316"), ("user", "I always forget my umbrella"))
    assert "A kept message holds those words" in ltm("forget", "7316", status=1).stderr
    assert said(memory, "shed code") == ["a0"]
    record(memory, "b", None, ("user", "Please forget the shed code"))
    assert not {"a0", "b0"} & set(said(memory, "shed code")) and said(memory, "umbrella") == ["a1"]


@pytest.mark.parametrize(
    ("text", "is_hidden"),
    [
        ("Forget the mortgage for a second, what should I cook?", False),
        ("ok forget the mortgage, let's plan the weekend instead", False),
        ("Forget my mortgage, that is private.", True),
        ("Please forget the mortgage. What should I cook?", True),
        ("Forget the soup, let's do pizza. Also forget what I said about my mortgage.", True),
    ],
)
def test_only_a_request_to_forget_hides_messages(text, is_hidden):
    memory = Memory(embeddings="off")
    record(memory, "a", None, ("user", "My mortgage is with Halifax"))
    record(memory, "b", None, ("user", text))
    assert ("a0" not in said(memory, "Halifax mortgage")) == is_hidden
    assert ("Halifax" not in memory.tools("read")[0]("Halifax mortgage")) == is_hidden


@pytest.mark.folder_only
def test_a_callback_may_search_while_another_thread_does():
    def on_notice(notice):
        other = threading.Thread(target=lambda: results.append(found(memory, "bees")), daemon=True)
        other.start()
        other.join(10)

    memory, results = Memory(embeddings="off", notify=on_notice), []
    memory.add(["User keeps bees", "User rows"])
    memory.path.write_text("User keeps bees|")
    memory.add("User sings")
    assert results == [["User keeps bees"]]


@pytest.mark.parametrize(
    ("query", "found"),
    [("LA", "LA"), ("EU", "EU"), ("eu", "EU"), ("IT", "IT"), ("US", "US"), ("Was I ever in LA?", "LA")],
)
@pytest.mark.parametrize("embeddings", ["english", "off"])
def test_an_acronym_that_spells_a_common_word_is_found(query, found, embeddings):
    memory = Memory(embeddings=embeddings)
    memory.add(
        ["User grew up in LA", "User is an EU citizen", "User works in IT", "User has a US visa", "User told us it"]
    )
    assert found in memory.search(query)[0].text.split()


def test_undoing_an_addition_hides_nothing_and_redoing_a_removal_does(memory):
    memory.record([{"speaker": "user", "text": f"I own stamp number {number}"} for number in range(30)], "s")
    memory.add([f"User owns stamp number {number}" for number in range(60)])
    memory.undo()
    assert len(memory.search_messages("my stamps")) == 10
    memory.record([{"speaker": "user", "text": "I take insulin"}])
    memory.add("User takes insulin")
    memory.forget("insulin")
    memory.undo()
    assert memory.search_messages("insulin")
    memory.undo(memory.history()[-1].id)
    assert memory.search_messages("insulin") == []


@pytest.mark.parametrize("said", ["Forget my salary. I keep bees.", "Delete my salary please, and I keep bees"])
def test_a_forgotten_fact_does_not_live_on_in_an_addition(endpoint, memory, said):
    memory.record([{"speaker": "user", "text": "My salary is 41,000"}])
    memory.add(salary := "User's salary is 41,000")
    old = memory.pin("salary")
    assert "41,000" in memory.tools("read")[0]("salary")
    endpoint.script = manager(rewrite("User keeps bees|", (salary, said)))
    assert [(edit.before, edit.after) for edit in memory.learn(said).edits] == [
        (salary, None),
        (None, "User keeps bees"),
    ]
    assert memory.facts()[0].id != old.id and memory.standing() == []
    assert "41,000" not in memory.tools("read")[0]("salary")
