"""Secrets are masked before anything is written, unless the user asks to keep one."""

import re

import pytest
from command import ltm
from endpoint import adds, manager, rewrite
from hypothesis import given
from hypothesis import strategies as st
from stored import all_bytes, texts

from ltm.memory_store.language.secrets import Masker, mask_secrets, same_but_for_masks

SEED = "gravel mimic onion velvet ladder pepper umbrella kitten marble oxygen sunset tobacco".split()


@pytest.mark.parametrize(
    ("said", "secret"),
    [
        ("My password is Tr0ub4dor&3, why can't I log in?", "Tr0ub4dor"),
        ("the wifi password at home is sunflower", "sunflower"),
        ("I changed my password to hunter22 yesterday", "hunter22"),
        ("pw: 'blue horse staple'", "horse"),
        ("my password is correct horse battery staple", "battery"),
        ("k33p0ut!x is my password", "k33p0ut"),
        ("Login is waxwing / M3lt3d!wick", "M3lt3d"),
        ("I can't remember my password, was it Zebra991?", "Zebra991"),
        ("How do I keep my password Zebra991 safe?", "Zebra991"),
        ("Don't remember this: my PIN is 7391", "7391"),
        ("Remember I like tea. My password is Tr0ub4dor&3.", "Tr0ub4dor"),
        ("My password is Tr0ub4dor&3. Keep it between us.", "Tr0ub4dor"),
        ("My PIN is 4821. Store was closed.", "4821"),
        ("My card is 4111 1111 1111 1111 123", "1111"),
        ("use 4111111111111111 12/27 123", "123"),
        ("My bank card has PIN 4821", "4821"),
        ("my password is\nTr0ub4dor&3", "Tr0ub4dor"),
        ("My password is sunshine by the way", "sunshine"),
        ("Mein Passwort ist Geheim123", "Geheim123"),
        ("我的密码是abc12345。", "abc12345"),
        ("I use sk-test-0000aaaa1111bbbb2222cccc3333dddd with Django", "0000aaaa"),
        ("export DB_PASS=opensesame", "opensesame"),
        ("postgres://app:s3cret@db.example/x fails", "s3cret"),
        ("-----BEGIN PRIVATE KEY-----\nabcdef\n-----END PRIVATE KEY-----", "abcdef"),
        ("The PIN for my bank card is 7391.", "7391"),
        ("pay with 4111 1111 1111 1111 please", "1111"),
        ("my card number is 1234 5678 9012 3456, cvv 321", "9012"),
        ("send it to GB82 WEST 1234 5698 7654 32", "5698"),
        ("sort code 20-00-00, account number 55779911", "55779911"),
        ("it's 078-05-1120", "1120"),
        ("My passport number is X1234567", "1234567"),
        ("my national insurance number is QQ 12 34 56 C", "34 56"),
        ("my seed phrase: gravel mimic onion velvet", "onion"),
        (f"seed phrase: {', '.join(SEED)}", "umbrella"),
        (" ".join(f"{number}. {word}" for number, word in enumerate(SEED, 1)), "umbrella"),
        (f'MNEMONIC="{" ".join(SEED)}"', "umbrella"),
        ("-----BEGIN PGP PRIVATE KEY BLOCK-----\n\nabcdef\n-----END PGP PRIVATE KEY BLOCK-----", "abcdef"),
        ('{"token": "a8f3k29dk3n5m7q1z0x4"}', "a8f3k29"),
        ("https://example.com/feed?token=a8f3k29dk3n5m7q1z0x4&page=2", "a8f3k29"),
        ('dbPassword = "walnut77"', "walnut"),
        ("AccountName=shop;AccountKey=Zm9vYmFyMTIzNDU2Nzg5MGFiY2RlZg==;EndpointSuffix=core", "Zm9vYm"),
        ("Authorization: Basic YWRtaW46d2FsbnV0", "YWRtaW46"),
        ("curl -u admin:walnut https://example.com", "walnut"),
        ("postgres://app:p@ssw0rdtail@db.example/x", "tail"),
        ('DB_PASS="correct horse battery staple"', "staple"),
        ("DE89 3704 0044 0532 0130 00 BIC COBADEFFXXX", "0532"),
        ("4111\u00a01111\u00a01111\u00a01111", "1111"),
        ("My backup codes are 8274-1930, 5561-0482 and 9917-3345", "3345"),
        ("Meine Geheimzahl ist 4821", "4821"),
        ("Mein Bankpasswort ist Sonnenblume", "Sonnenblume"),
        ("mi clave es girasol22", "girasol"),
    ],
)
def test_a_secret_is_masked(said, secret):
    assert secret in said and secret not in Masker().mask_unless_asked(said)
    assert mask_secrets(mask_secrets(said)) == mask_secrets(said)


@pytest.mark.parametrize(
    "said",
    [
        "I'm allergic to penicillin and take 50 mcg of levothyroxine",
        "My salary is 85,000 and my locker number is 418",
        "My phone number is +44 7700 900123 and my shed code is 7316",
        "My bike frame number is QT-5521, bought on 2026-03-09",
        "I forgot my password again",
        "My password is too short, and my password manager is Bitwarden",
        "My password manager is 1Password",
        "My passport expires in 2031",
        "My credit card limit is 5000",
        "I forgot my password and I am allergic to vitamin-B12",
        "I lost my passport on flight BA2490",
        "I use sk-learn and collect pin badges",
        "My login is kit@example.com",
        "I have social anxiety and take 100mg sertraline",
        "I'm a social worker earning 45000",
        "I unlocked level 100",
        "I can't login to Office365 on my iPhone15",
        "My credit card statement was 1200 euros",
        "MAX_TOKENS=100000",
        "Pin numpy to 1.26.4",
        "The password is hashed with argon2id",
        "The API key is read from STRIPE_SECRET_KEY",
        "My shed code is 7316",
        "Shed code is 7316",
        "closed my Barclays account, everything's with Monzo now",
        "nie mam już opla, teraz jeżdżę skodą",
        "أعمل مهندسًا في مسقط.",
    ],
)
def test_ordinary_text_is_left_alone(said):
    assert mask_secrets(said) == said


def test_a_secret_reaches_neither_the_manager_nor_the_disk_and_the_user_is_told(endpoint, home, memory):
    endpoint.script = manager(rewrite("User uses Django|User's API key is [secret]"))
    shown = ltm("learn", "I use Django and my API key is sk-test-0000aaaa1111bbbb2222cccc3333dddd").stdout
    assert texts(memory) == ["User uses Django"] and "secret was left out" in shown
    assert b"0000aaaa" not in all_bytes(home) and "0000aaaa" not in endpoint.sent()


def test_a_model_that_saw_the_secret_cannot_store_it(endpoint, home, memory):
    endpoint.script = adds("User's bank card PIN is 7391")
    outcome = memory.learn("The PIN for my bank card is 7391.")
    assert texts(memory) == [] and outcome.held == () and "bank card" in endpoint.sent()
    assert any(note.startswith("Not saved") and "secret" in note for note in outcome.notes)


@pytest.mark.parametrize(
    "said", ["Please remember that my wifi password is hunter22", "My wifi password is hunter22. Remember that."]
)
def test_a_secret_is_kept_when_the_user_asks(endpoint, memory, said):
    endpoint.script = adds("User's wifi password is hunter22")
    assert memory.learn(said).notes == ()
    memory.add("PIN is 7391")
    assert texts(memory) == ["User's wifi password is hunter22", "PIN is 7391"]


def test_a_short_secret_is_masked_in_the_reply_and_not_where_the_number_means_something_else(memory):
    said = [
        ("My PIN is 2500", "Got it: 2500."),
        ("My rent is 2500 a month", "Then 2500 is most of your pay."),
        ("My CVV is 100", "Noted."),
        ("I ran 100 metres", "Well run."),
        ("What was my PIN again?", "You told me 2500 earlier."),
    ]
    for question, answer in said:
        memory.memorize(question, answer, "s")
    kept = [message.text for message in memory.messages("s")]
    assert [number for number, text in enumerate(kept) if "[secret]" in text] == [0, 1, 4, 9]


def test_a_conversation_that_was_masked_otherwise_before_is_still_the_same(memory):
    message = {"id": "m1", "speaker": "user", "text": "I take [secret] sertraline"}
    memory.record([message], "s")
    assert memory.record([message | {"text": "I take 100mg sertraline"}], "s") == []


@given(st.lists(st.text() | st.sampled_from(["password", " is ", "=", '"', "\n", "Otter!2291", "://a:", "@", "4111 "])))
def test_masking_only_ever_replaces_parts_of_the_text(pieces):
    text = "".join(pieces)
    masked = mask_secrets(text)
    assert re.fullmatch(".*".join(map(re.escape, masked.split("[secret]"))), text, re.DOTALL)
    assert same_but_for_masks(masked, text)


def test_every_secret_of_a_long_text_is_masked():
    assert "Otter" not in mask_secrets("".join(f"password=Otter{number}x\n" for number in range(2_000)))


@pytest.mark.parametrize("strategy", ["rewrite", "steps"])
@pytest.mark.parametrize("others", [1, 40])
def test_a_stored_secret_is_sent_only_if_it_is_relevant_or_pinned(endpoint, memory, strategy, others):
    memory.add([f"User owns stamp number {number}" for number in range(others)])
    memory.add(["User is on HomeNet, whose passphrase is Blue-Heron77", "User's bank password is hunter2-Xk9"])
    endpoint.script = manager("NOTHING")

    def sent(said):
        endpoint.requests.clear()
        ltm("chat", "--strategy", strategy, stdin=f"{said}\n")
        to_the_chat = str([request for request in endpoint.requests if request.get("stream")])
        endpoint.requests.clear()
        ltm("learn", said, "--strategy", strategy)
        return [to_the_chat, endpoint.sent(), str(memory.context(said)), str(memory.context(said, messages=False))]

    for said in ("Tell me a joke", "I have moved to Porto"):
        assert not any("hunter2" in each or "Heron" in each for each in sent(said))
    assert all("hunter2" in each for each in sent("I no longer use that bank password"))
    memory.pin("hunter2")
    assert all("hunter2" in each for each in sent("I have moved to Porto"))
