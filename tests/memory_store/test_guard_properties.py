"""What holds of the guard's checks for any text."""

import time
from datetime import date

from hypothesis import given
from hypothesis import strategies as st

from ltm.memory_store.guard.names import unsaid_name
from ltm.memory_store.guard.numbers import unsaid_number
from ltm.memory_store.guard.protected import names_all_of
from ltm.memory_store.guard.quotes import was_said

TODAY = date(2026, 3, 10)
PIECES = "Ana O'Neil iPhone NYC 東京 Москва ٣ ² 7 07 1,200 3.5 1.2.3 2026-02-30 9999-12-31 25:99 7h30 May".split()
TEXTS = st.lists(st.sampled_from([*PIECES, *" -:.,/\n"]) | st.text(max_size=4), max_size=12).map("".join)


@given(TEXTS)
def test_a_text_holds_its_own_names_numbers_and_words(text):
    fact = f"User has {text}"
    assert (unsaid_number(fact, fact, TODAY), unsaid_name(fact, fact, TODAY)) == (None, None)
    assert was_said(fact, f"Well, {fact}")


@given(TEXTS, TEXTS)
def test_what_is_reported_is_some_text_and_no_crash(fact, said):
    assert {unsaid_number(fact, said, TODAY), unsaid_name(fact, said, TODAY)}.isdisjoint({""})
    assert not names_all_of(f"User is allergic to {fact}", "", [said])


@given(st.integers(13, 1899), st.integers(13, 1899))
def test_one_number_never_stands_for_another(said, written):
    assert (unsaid_number(f"Owns {written} stamps", f"I own {said} stamps", TODAY) is None) == (said == written)


def test_the_longest_message_is_checked_in_linear_time():
    for filler in ("12 ", "1,", "Ab ", "東", "in 3 days ", "9"):
        said, started = filler * (200_000 // len(filler)), time.process_time()
        assert unsaid_name("User lives in Porto", f"{said} x", TODAY) in ("Porto", None)
        assert unsaid_number("User has 777 stamps on 2031-07-17", said, TODAY) == "777"
        assert time.process_time() - started < 20
