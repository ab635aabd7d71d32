"""Which questions only memory can answer."""

import pytest

from ltm.memory_store.language.questions import asks_of_memory


@pytest.mark.parametrize(
    "question",
    [
        "who am i",
        "what do i do for a living",
        "What kind of music do I like?",
        "How many brothers and sisters do I have?",
        "What time do I get up in the morning?",
        "Which gym do I go to?",
        "Do I have any pets?",
        "Am I married?",
        "Where was I born?",
        "Whats my favourite colour",
        "What's my best friend's name?",
        "Where does my little sister live?",
        "Do you know where I live?",
        "Tell me about myself",
        "I forget things. What did I need from the shop?",
    ],
)
def test_a_question_about_the_user_asks_of_memory(question):
    assert asks_of_memory(question)


@pytest.mark.parametrize(
    "message",
    [
        "What do I do if my car breaks down?",
        "What do I wear to a funeral?",
        "Where do I start?",
        "How do I boil an egg?",
        "Do I have to pay tax on gifts?",
        "Am I overreacting?",
        "Did I spell this right?",
        "Why does my dog bark?",
        "What is my best option for a cheap laptop?",
        "Do you know how I can fix a flat tyre?",
        "Tell me about Rome",
        "I do what I like",
    ],
)
def test_advice_and_statements_do_not(message):
    assert not asks_of_memory(message)
