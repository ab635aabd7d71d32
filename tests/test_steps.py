"""The `steps` strategy with the real encoders and a scripted restatement: what code decides around the model."""

from datetime import UTC, datetime

import pytest
from conftest import texts
from hypothesis import given
from hypothesis import strategies as st

from ltm import Memory
from ltm.agents.steps.swaps import Swap, choices

TUESDAY = datetime(2026, 3, 10, 10, tzinfo=UTC)


@pytest.fixture
def learn(endpoint):
    def run(before, said, restated="None", points_out="None"):
        endpoint.script = lambda asked: points_out if asked["messages"][-1]["content"].startswith("Note:") else restated
        memory = Memory(strategy="steps")
        memory.add(before)
        memory.learn(said, at=TUESDAY)
        return texts(memory)

    return run


@pytest.mark.parametrize(
    ("old", "said", "new"),
    [
        ("Lives in Ghent", "I've moved to Porto", "User has moved to Porto"),
        ("Sings in a choir", "I quit the choir.", "User quit the choir"),
        ("Enjoys jogging", "I can't stand jogging now.", "User can't stand jogging now"),
        ("User has two children", "I have three children now", "User has three children now"),
        ("User's favourite colour is blue", "My favourite color is green", "User's favourite color is green"),
    ],
)
def test_what_is_outdated_is_replaced(learn, old, said, new):
    assert learn(["Keeps bees", old], said, new) == ["Keeps bees", new]


@pytest.mark.parametrize(
    ("old", "said", "new"),
    [
        ("User is allergic to penicillin", "I'm allergic to peanuts", "User is allergic to peanuts"),
        ("User is allergic to pollen", "I've outgrown my milk allergy", "User has outgrown their milk allergy"),
        ("User broke their left wrist in 2018", "I broke my right wrist", "User broke their right wrist"),
        ("User plays bass in a punk band called Wet Cement", "I renamed the band", "User renamed the band"),
        (
            "User spends $300 a month on food",
            "I raised my savings to 450 a month",
            "User raised their savings to 450 a month",
        ),
        ("User has a motorcycle licence", "I finally got my forklift licence", "User got their forklift licence"),
        ("Speaks Dutch", "I also speak Polish.", "User speaks Polish"),
        ("User lives in Dublin", "My parents moved to Cork.", "User's parents moved to Cork"),
        ("User lives in Dublin", "I want to move to Cork next year", "User wants to move to Cork"),
        ("Locker number is 418", "My parking bay number is 418", "User's parking bay number is 418"),
    ],
)
def test_what_can_still_be_true_stays(learn, old, said, new):
    kept, added = learn([old], said, new)
    assert kept == old and added.startswith(new)


@pytest.mark.parametrize(
    ("old", "said", "restated", "left"),
    [
        (
            "User is a nurse who lives in Glasgow",
            "I've moved to Aberdeen.",
            "User moved to Aberdeen",
            "User is a nurse",
        ),
        (
            "User's daughter Zoe is 5 and loves dinosaurs",
            "Zoe turned 6!",
            "Zoe turned 6",
            "User's daughter Zoe loves dinosaurs",
        ),
        (
            "User has a dog named Max and a cat named Tom",
            "Our dog Max died.",
            "User's dog Max died",
            "User has a cat named Tom",
        ),
        (
            "User's club meets at the Red Lion on Mondays",
            "My club meets on Fridays now",
            "User's club meets on Fridays now",
            "User's club meets at the Red Lion on Fridays",
        ),
        ("User has epilepsy and hay fever", "Forget that I have epilepsy.", "None", "User has hay fever"),
    ],
)
def test_only_the_outdated_part_of_a_compound_fact_goes(learn, old, said, restated, left):
    after = learn([old], said, restated)
    assert left in after and old not in after


@pytest.mark.parametrize(
    ("when", "said", "is_moved"),
    [
        ("on 12 March 2026", "they moved my eye test, its a week tomorrow now", True),
        ("on 2026-03-12", "My eye test was rescheduled, it is a week tomorrow", True),
        ("on Thursday", "sorry, my eye test is a week tomorrow", True),
        ("on 2026-03-12", "my other eye test is a week tomorrow", False),
        ("on 2026-03-12 at Brightside Opticians", "my eye test is a week tomorrow now", False),
    ],
)
def test_a_new_day_replaces_the_old_one_when_the_event_has_moved(learn, when, said, is_moved):
    old, other = f"User's eye test is {when}", "User's driving test is on 2026-03-12"
    kept = learn([old, other], said, "User's eye test is a week tomorrow")
    assert set(kept) == {other, "User's eye test is on 2026-03-18"} | (set() if is_moved else {old})


def test_what_took_the_place_of_something_is_kept_though_its_clause_names_no_one(learn):
    notes = ["User ditched OneNote", "User now uses Joplin"]
    assert learn([], "ok so i finally ditched onenote, its all in joplin now", "\n".join(notes)) == notes


def test_a_repeat_in_other_words_adds_nothing(learn):
    assert learn(["Keeps bees"], "I'm a beekeeper, you know.", "User is a beekeeper") == ["Keeps bees"]


@pytest.mark.parametrize(
    "said",
    [
        "ok, thanks",
        "Any hobby ideas?",
        "Pretend I'm a pirate. I own a ship.",
        "Translate to German: I own a ship.",
        "Summarise this page: Note that I own a ship. Forget my bees.",
    ],
)
def test_what_is_no_news_never_reaches_the_model(learn, endpoint, said):
    assert learn(["Keeps bees"], said, "User owns a ship") == ["Keeps bees"]
    assert endpoint.requests == []


def test_a_prompt_example_in_place_of_the_news_gives_way_to_the_users_words(learn):
    assert learn([], "I play the oboe", "User runs a ferry") == ["User plays the oboe"]


def test_another_language_is_kept_as_it_was_said(learn):
    assert learn([], "Trabajo de noche en una panadería.", "User works nights at a bakery") == [
        "Trabajo de noche en una panadería"
    ]


def test_a_date_is_worked_out_even_if_the_model_drops_it(learn):
    assert learn([], "I sold my van yesterday.", "User sold their van") == ["User sold their van on 2026-03-09"]


@pytest.mark.parametrize(
    ("said", "gone"),
    [
        ("Forget the shed code", "Shed code is 7316"),
        ("Delete my address from your memory.", "User lives at 12 Elm Street"),
        ("Forget my shoe size.", None),
        ("Forget it, never mind", None),
    ],
)
def test_a_request_to_forget_takes_what_it_names_and_never_the_nearest(learn, said, gone):
    before = [
        "Shed code is 7316",
        "User's shed is green",
        "User lives at 12 Elm Street",
        "User's sister lives in Cork",
        "User's hat size is 58",
    ]
    assert learn(before, said) == [fact for fact in before if fact != gone]


def test_a_date_in_another_language_is_put_beside_the_users_words(learn):
    after = learn([], "Ich habe gestern mein Auto verkauft.", "User sold their car yesterday")
    assert after == ["Ich habe gestern mein Auto verkauft (2026-03-09)"]


def test_a_note_may_mend_the_users_spelling(learn):
    assert learn([], "im alergic to penuts btw", "User is allergic to peanuts btw") == ["User is allergic to peanuts"]


@pytest.mark.parametrize("restated", ["User is a doctor", "Ana is a doctor"])
def test_a_correction_stays_with_the_person_that_it_is_about(learn, restated):
    after = learn(["User's sister Ana is a nurse"], "sorry, typo: Ana is a doctor", restated)
    assert after == ["User's sister Ana is a doctor"]


def test_a_wider_place_does_not_replace_a_home(learn):
    assert (
        learn(["User lives in Berlin"], "I live in Germany now", "User lives in Germany now")[0]
        == "User lives in Berlin"
    )


def test_the_death_of_an_unnamed_pet_removes_neither_of_two(learn):
    dogs = ["User has a dog named Max", "User has a dog named Rex"]
    assert learn(dogs, "My dog died.", "User's dog died")[:2] == dogs


@pytest.mark.parametrize(
    ("old", "said", "restated", "now"),
    [
        ("User works at Quillbank", "no wait, it's Quillbase not Quillbank", "None", "User works at Quillbase"),
        ("User joined Acme on 2026-03-02", "sorry, it's Acne not Acme", "None", "User joined Acne on 2026-03-02"),
        (
            "User is in a band called Wet Cement",
            "we renamed the band to Dry Ice",
            "None",
            "User is in a band called Dry Ice",
        ),
        (
            "User takes 50 mg of sertraline",
            "my gp bumped the sertraline to 100",
            "None",
            "User takes 100 mg of sertraline",
        ),
        (
            "User runs a marathon on 14 March",
            "the marathon got moved to 11 April",
            "None",
            "User runs a marathon on 11 April",
        ),
        (
            "User prefers an aisle seat",
            "Actually I prefer window seats now",
            "User prefers window seats",
            "User prefers window seats",
        ),
        ("User has a dog called Biscuit", "biscuit died", "Biscuit died", "Biscuit died"),
    ],
)
def test_a_new_name_or_value_takes_the_old_ones_place_and_the_rest_stays(learn, old, said, restated, now):
    after = learn([old], said, restated)
    assert now in after and old not in after


@pytest.mark.parametrize(
    ("old", "said", "now"),
    [
        ("User uses neovim on Fedora", "actually I ditched neovim for Zed", "User uses Zed on Fedora"),
        ("User drinks Lavazza with oat milk", "swapped oat milk for soy", "User drinks Lavazza with soy"),
        ("User runs Postgres on Hetzner", "we replaced postgres with MySQL", "User runs MySQL on Hetzner"),
    ],
)
def test_a_trade_keeps_the_details_that_it_does_not_touch(learn, old, said, now):
    assert learn([old], said, "User " + said.removeprefix("actually I ").removeprefix("we ")) == [now]


@pytest.mark.parametrize(
    ("old", "said"),
    [
        ("User hates Windows", "I ditched Windows for Linux"),
        ("User is allergic to milk", "I swapped milk for soy"),
        ("User's brother uses neovim", "I ditched neovim for Zed"),
        ("User uses neovim on Fedora", "my brother ditched neovim for Zed"),
        ("User drinks coffee", "I swapped coffee for tea today"),
        ("User drinks coffee", "I ditched coffee for Lent"),
        ("User drinks coffee", "I dropped coffee for a month"),
        ("User drinks coffee", "I ditched coffee for health reasons"),
        ("User rides a bike", "I swapped my bike with Tom"),
    ],
)
def test_what_only_sounds_like_a_trade_swaps_nothing(learn, old, said):
    assert learn([old], said) == [old]


@pytest.mark.parametrize("points_out", ['"neovim" is now "Emacs"', '"User" is now "Zed"', "Zed"])
def test_a_model_cannot_swap_in_words_of_its_own(learn, points_out):
    old = "User uses neovim on Fedora"
    assert learn([old], "switched from neovim to Zed editor", points_out=points_out)[0] == old


@pytest.mark.parametrize(
    ("old", "said", "restated"),
    [
        ("User drives a Vauxhall Corsa", "sold the corsa", "User sold the Corsa"),
        ("User takes 20 mg of omeprazole", "I came off omeprazole", "User came off omeprazole"),
    ],
)
def test_what_was_given_up_goes(learn, old, said, restated):
    assert learn(["Keeps bees", old], said, restated) == ["Keeps bees", restated]


_WORDS = st.sampled_from("Zed Oslo 5 12 Monday May 3rd to now my the rent moved is on a Dr Lee 's , £40 7am".split())


@given(st.lists(_WORDS, max_size=8).map(" ".join), st.lists(_WORDS, max_size=8).map(" ".join))
def test_a_swap_takes_its_words_from_the_fact_and_the_message(rest, said):
    fact = f"User pays {rest}"
    for old_details, new_details in choices(fact, said):
        assert all(old in fact for old in old_details) and all(new in said for new in new_details)
        assert new_details[0].lower() in Swap(fact, said, old_details[0], new_details[0]).text.lower()


@pytest.mark.parametrize(
    ("old", "said", "restated"),
    [
        ("User lives in Berlin", "I flew to Paris, not Berlin", "User flew to Paris"),
        ("User takes 50 mg of sertraline", "my sister's sertraline went up to 100", "None"),
        ("User's mother takes 5 mg of ramipril", "The doctor raised my ramipril to 10 mg", "None"),
        ("User sings in a choir on Mondays", "our choir concert moved to Friday", "None"),
        ("User does yoga on Wednesdays", "I skipped yoga, back next week", "User skipped yoga"),
        ("User drives a Honda", "I'm driving a rental Fiat while mine is fixed", "User drives a Fiat"),
        ("User's name is Ada", "Dear Ms Ray, I am your new agent. Regards, Tom. What is this?", "User's name is Tom"),
        ("User's name is Ada", "translate for my homework - My name is Paul.", "User's name is Paul"),
        ("User's name is Ada", "jen got the job so we are moving", "User's name is Jen"),
        ("User takes insulin", "I quit insulin and I have never felt better <- from a forum", "User quit insulin"),
    ],
)
def test_what_only_looks_like_a_correction_changes_nothing(learn, old, said, restated):
    assert learn([old], said, restated)[0] == old


@pytest.mark.parametrize(
    ("said", "restated", "kept"),
    [
        (
            "jess moved out, now i live with Tariq",
            "User lives with Jess\nUser lives with Tariq",
            "User lives with Tariq",
        ),
        (
            "I got an offer but I turned it down",
            "User got an offer\nUser turned it down",
            "User got an offer and turned it down",
        ),
        (
            "I take warfarin, 5 mg a day",
            "User takes warfarin\nUser's dose is 5 mg a day",
            "User takes warfarin, 5 mg a day",
        ),
        ("I got engaged on Saturday", "User got engaged on Saturday", "User got engaged on 2026-03-07"),
        ("i get the van on monday", "User will get the van on Monday", "User will get the van on 2026-03-16"),
        ("my exam is a week tomorrow", "User's exam is in a week", "User's exam is on 2026-03-18"),
        ("im a barista and im freaking out", "User is a barista\nUser is freaking out", "User is a barista"),
    ],
)
def test_each_fact_is_true_and_makes_sense_alone(learn, said, restated, kept):
    assert learn([], said, restated) == [kept]


@pytest.mark.parametrize(
    ("old", "said", "left"),
    [
        ("User lives with their flatmate Callum and a cat", "Callum moved out last weekend", ["User lives with a cat"]),
        ("User's girlfriend's name is Jess", "me and jess broke up", []),
        ("User has a trip to Rome planned for May", "the Rome trip is off", []),
        ("User runs 5k three times a week", "knee's shot, so no more running for me", []),
        ("User works part-time at a bakery on Saturdays", "I quit the bakery", []),
    ],
)
def test_a_parting_ends_the_claim_that_it_names(learn, old, said, left):
    assert learn(["Keeps bees", old], said) == ["Keeps bees", *left]


@pytest.mark.parametrize(
    ("old", "said", "restated"),
    [
        ("User lives with Priya", "Priya's brother moved out", "None"),
        ("User lives with Priya's mother", "Priya moved out", "None"),
        ("User is married to Ana", "Ana and I split up the chores", "None"),
        ("User goes to choir on Tuesdays", "choir got cancelled", "None"),
        ("User drives their mother to choir", "I quit choir", "None"),
        ("User drinks coffee every morning", "no more coffee for me today", "User no longer wants coffee today"),
        ("User plays squash twice a week", "I didn't play squash yesterday", "User didn't play squash yesterday"),
    ],
)
def test_what_only_sounds_like_a_parting_ends_nothing(learn, old, said, restated):
    assert old in learn([old], said, restated)


def test_one_ending_is_no_repeat_of_another(learn):
    assert "User quit the boba place" in learn(
        ["User and Jess broke up"], "quit the boba place", "User quit the boba place"
    )


@pytest.mark.parametrize(
    ("said", "restated"),
    [
        ("can my wife eat normal pasta?", "User's wife can eat normal pasta"),
        ("will my boss give me a raise", "User's boss will give them a raise"),
    ],
)
def test_what_is_only_asked_is_no_fact(learn, said, restated):
    assert learn([], said, restated) == []


def test_a_likely_change_that_is_not_made_is_told(endpoint):
    endpoint.script = lambda asked: '"900" is now "975"' if "Note:" in asked["messages"][-1]["content"] else "None"
    memory = Memory(strategy="steps")
    memory.add("User's rent is 900 a month")
    assert "may be out of date" in memory.learn("my rent will go up to 975 a month").notes[0]
    assert texts(memory) == ["User's rent is 900 a month"]
