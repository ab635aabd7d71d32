"""Properties and plain cases of the text tools."""

from datetime import date
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ltm.memory_store.language.budget import estimate_tokens, shortened
from ltm.memory_store.language.dates import anchor_braces, anchor_dates
from ltm.memory_store.language.secrets import Masker
from ltm.memory_store.language.voice import own_sentences
from ltm.memory_store.language.words import content
from ltm.models.chat.replies import Reply
from ltm.profile.attributes import attribute_of
from ltm.profile.statements import statements

TUESDAY = date(2026, 3, 10)
PIECES = [
    *"User User's I my is has not a and who , Kyle friend lives at likes in 3 days ago password 猫".split(),
    *'.?":\n{}',
]
MESSY = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), min_size=1, max_size=14).map(" ".join).filter(str.strip)


@pytest.mark.parametrize(
    ("said", "anchored"),
    [
        ("sold the van yesterday", "sold the van on 2026-03-09"),
        ("sober since last night", "sober since 2026-03-09"),
        ("ran a 10k three days ago", "ran a 10k on 2026-03-07"),
        ("is flying in two weeks", "is flying on 2026-03-24"),
        ("gets married in a fortnight", "gets married on 2026-03-24"),
        ("moved last month", "moved in February 2026"),
        ("retires next year", "retires in 2027"),
        ("has an exam next Tuesday", "has an exam on 2026-03-17"),
        ("fell last Friday", "fell on 2026-03-06"),
        ("is away next week", "is away in the week of 2026-03-16"),
        ("has an exam that starts a week tomorrow", "has an exam that starts on 2026-03-18"),
        ("the interview is two weeks today", "the interview is on 2026-03-24"),
        ("got married two years ago today", "got married on 2024-03-10"),
        ("is sober two weeks today", "is sober two weeks on 2026-03-10"),
        ("will have been sober for a year tomorrow", "will have been sober for a year on 2026-03-11"),
        ("built a shed in three days", None),
        ("is in the last year of school", None),
        ("is 34 years old and has coded for two years", None),
        ("reads USA Today", None),
        ("My favourite song is Yesterday", None),
        ("my favourite song is yesterday", None),
        ("User loves Edge of Tomorrow", None),
        ("loved edge of tomorrow", None),
        ("User rewatches Last Night in Soho and Next Friday", None),
        ("Tomorrow Never Dies is User's favourite film", None),
        ("Yesterday is User's favourite song", None),
        ('plays "tomorrow" on the piano', None),
        ("Yesterday I sold the van", "on 2026-03-09 I sold the van"),
        ("has the exam TOMORROW", "has the exam on 2026-03-11"),
        ("is retired as of tomorrow", "is retired as of 2026-03-11"),
    ],
)
def test_relative_dates(said, anchored):
    assert anchor_dates(said, TUESDAY) == (anchored or said)


@given(MESSY)
def test_no_word_of_a_fact_is_missing_from_its_claims(fact):
    assert content(fact) <= content(" ".join(claim.written for claim in statements(fact)))


@given(MESSY)
def test_no_text_breaks_the_tools_or_gains_words(text):
    for claim in statements(text):
        attribute_of(claim)
    anchor_dates(anchor_braces(Masker().mask_unless_asked(text), "", TUESDAY), TUESDAY)
    assert content(" ".join(own_sentences(text))) <= content(text)


@given(st.text(min_size=1), st.integers(1, 400), st.integers(200, 600))
def test_a_shortened_text_fits(piece, times, tokens):
    assert estimate_tokens(shortened(piece * times, tokens)) <= tokens


@given(st.lists(st.integers(0, 90), max_size=12))
def test_a_stream_shows_the_same_text_however_it_is_cut(cuts):
    raw = '<think>a {b}</think>\nIs 1 < 2? <b>Yes</b>. <tool_call>{"name": "x"}</tool_call>'
    edges = [0, *sorted(cuts), len(raw)]
    reply, shown = Reply(), ""
    for start, end in pairwise(edges):
        reply.take({"choices": [{"delta": {"content": raw[start:end]}}]})
        shown += reply.new_text()
    assert shown + reply.new_text(final=True) == "Is 1 < 2? <b>Yes</b>."


def test_a_letter_is_the_users_own_only_if_it_is_the_whole_message():
    letter = "Hi Sam, I am vegan and I live in Leeds. Thanks, Roz"
    assert "vegan" in own_sentences(letter)[0]
    assert own_sentences(f"{letter}\nIs she upset?") == ["Is she upset?"]
