"""Decides what goes with a fact: first what it came from, by identity, and then what tells the same, by meaning."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from ltm.memory_store.erasure.inventory import Inventory
from ltm.memory_store.erasure.judge import NEAR, SURE, Judge
from ltm.memory_store.errors import InvalidInputError, ModelError, NotFoundError
from ltm.memory_store.facts import lookup
from ltm.memory_store.facts.journal import Quote
from ltm.memory_store.language.words import content, shared, topics
from ltm.memory_store.records import Change, Erasure, Message, MessageKey
from ltm.memory_store.search.terms import is_code

_FACTS_READ = 30
_UNSURE_NAMED = 30
_BY_WORDS = "A model could not be loaded, so a message that tells it in other words may stay."
_RESPONSES_GO = "Every response that the proxy has stored goes too, since any of them may repeat it."


@dataclass(frozen=True)
class Plan:
    shown: Erasure
    messages: list[Message]
    quotes: list[Quote]
    titles: list[str]
    """By session."""
    jobs: list[str]
    typed: set[str]


def plan_for_fact(inventory: Inventory, judge: Judge, id_or_text: str, include: Collection[str]) -> Plan:
    past = list(dict.fromkeys(edit.before for change in inventory.changes for edit in change.edits if edit.before))
    holds_the_words = lookup.phrase_matcher(id_or_text)
    try:
        fact_id, text = lookup.find_ever(inventory.changes, inventory.facts, id_or_text)
    except NotFoundError:
        # Words that never became a fact may still be in a message.
        is_ambiguous = any(map(holds_the_words, (*past, *(fact.text for fact in inventory.facts))))
        holding = set(filter(holds_the_words, (*_texts(inventory), *inventory.responses)))
        if is_ambiguous or not holding:
            raise
        _require_offered(include, ())
        return _closed(inventory, Erasure(), holding)

    going = tuple(fact.text for fact in inventory.facts if fact.text == text)
    staying = {fact.text: fact.id for fact in inventory.facts if fact.text != text}
    versions = [
        version for version in _versions(inventory.changes, fact_id, text, bool(going)) if version not in staying
    ]
    past = [old for old in past if old not in staying and old not in going]
    texts = list(dict.fromkeys([*(old for old in past if old not in versions), *_texts(inventory)]))
    successor = next((now for now, id_ in staying.items() if id_ == fact_id), None)
    scores = _scores(judge, versions, texts, successor, inventory.undone)
    notes = [_BY_WORDS] if judge.unread else []
    if judge.unread and judge.requires_models:
        raise ModelError(
            "Nothing was erased: a model that finds the fact in other words cannot be loaded, and an erasure cannot "
            "be repeated. Try again once it can be downloaded. To go by words alone, preview the erasure and confirm "
            "that (leave out --yes, or pass back `preview`), or give --embeddings off."
        )

    holders = list(map(lookup.phrase_matcher, versions))
    subjects = list(map(topics, versions))
    its_words = frozenset().union(*subjects)
    codes = frozenset(word for word in its_words if is_code(word) and not _is_a_year(word))
    in_conversations = {*(message.text for message in inventory.messages), *inventory.titles.values(), *past}
    typed = {entry.strip() for entry in inventory.typed}

    def is_sure(each: str) -> bool:
        if scores[each] >= SURE or any(holds(each) for holds in holders):
            return True
        if each in in_conversations:
            return False
        # A quote whose message was not kept costs little to lose, and a line of input history even less.
        said = content(each)
        is_about_it = any(len(shared(words, said)) >= (1 if each.startswith("/") else 2) for words in subjects)
        return holds_the_words(each) or bool(codes & said) or (each in typed and is_about_it)

    _require_offered(include, scores)
    sure = {each for each in scores if is_sure(each)}
    earlier = tuple(old for old in past if old in versions or old in sure or old in include)
    others = judge.scores(text, staying, _FACTS_READ)
    shown = Erasure(
        facts=going,
        earlier_versions=earlier,
        still_mentioned_in=tuple(
            f for f, score in others.items() if score >= SURE or codes & content(f) or holds_the_words(f)
        ),
    )
    plan = _closed(inventory, shown, sure.union(include), lambda each: each in sure)
    gone = {*plan.shown.messages, *earlier}
    own_words = its_words - frozenset().union(*map(content, staying))
    left = sorted((each for each in scores if each not in gone), key=lambda each: -scores[each])
    # What the user said next may go on about it, with "it" for its name.
    afterwards = {
        after.text for m in plan.messages if (after := inventory.following.get(m.key)) and inventory.is_a_reply(m)
    }
    near = [
        each for each in left if scores[each] >= NEAR or holds_the_words(each) or (each in afterwards and content(each))
    ]
    sharing = [each for each in left if own_words & content(each)]
    unsure = tuple(dict.fromkeys(near + sharing))
    if (more := len(unsure) - _UNSURE_NAMED) > 0:
        notes.append(f"And {more:,} more, less likely, which stay. To remove one, erase its words.")
    return replace(
        plan, shown=replace(plan.shown, word_still_in=unsure[:_UNSURE_NAMED], notes=(*notes, *plan.shown.notes))
    )


def plan_for_messages(inventory: Inventory, messages: Sequence[Message]) -> Plan:
    """These messages and the quotes of them. Replies, and the facts that were learned, stay."""
    keys = {message.key for message in messages}
    ids = {message.id for message in messages}
    quotes = [quote for quote in inventory.quotes if any(quoted.key in keys for quoted in inventory.quoted_in(quote))]
    typed = _typed(inventory, {message.text for message in messages}, keys)
    return Plan(Erasure(), list(messages), quotes, [], [job.id for job in inventory.jobs if job.id in ids], typed)


def _closed(
    inventory: Inventory, shown: Erasure, texts: set[str], tells: Callable[[str], bool] = lambda _: True
) -> Plan:
    """These texts and facts, with all that is theirs by identity. `tells` says if a text reveals it by itself."""
    gone = {*shown.facts, *shown.earlier_versions}
    of_facts = [quote for quote in inventory.quotes if not gone.isdisjoint(quote.about)]
    sources = [message for quote in of_facts for message in inventory.quoted_in(quote)]
    found = [message for message in inventory.messages if message.text in texts or message.summary in texts] + sources
    # A bare "yes" leaves the fact in the question that it answers.
    asked = (inventory.previous.get(message.key) for message in sources if not tells(message.text))
    found += [question for question in asked if question and inventory.is_a_reply(question) and "?" in question.text]
    keys = {each.key for message in found for each in (message, *inventory.replies_to(message))}
    messages = [message for message in inventory.messages if message.key in keys]
    quotes = [
        quote
        for quote in inventory.quotes
        if not gone.isdisjoint(quote.about)
        or quote.text in texts
        or any(quoted.key in keys for quoted in inventory.quoted_in(quote))
    ]
    # A title is made from the opening of its conversation.
    opened = {message.session for message in messages if message.key not in inventory.previous}
    titles = [session for session, title in inventory.titles.items() if title in texts or session in opened]
    ids = {message.id for message in messages}
    jobs = [job for job in inventory.jobs if job.id in ids or job.said in texts or job.asked in texts]
    said = [*(message.text for message in messages), *(quote.text for quote in quotes), *(job.said for job in jobs)]
    said += [text for text in inventory.responses if text in texts]
    typed = _typed(inventory, texts.union(said), keys)
    listed = dict.fromkeys([*said, *(inventory.titles[session] for session in titles), *sorted(typed)])
    shown = replace(shown, messages=tuple(listed), files=tuple(inventory.files), backups=tuple(inventory.backups))
    shown = replace(shown, notes=(_RESPONSES_GO,) if inventory.responses else ())
    preview = repr((shown.facts, shown.earlier_versions, shown.messages, sorted(keys), [p.name for p in shown.files]))
    shown = replace(shown, preview=hashlib.blake2b(preview.encode(errors="replace"), digest_size=8).hexdigest())
    return Plan(shown, messages, quotes, titles, [job.id for job in jobs], typed)


def _typed(inventory: Inventory, texts: set[str], going: set[MessageKey]) -> set[str]:
    """Input history has no ids, so a line stays if a message that stays reads the same."""
    doomed = texts - {message.text for message in inventory.messages if message.key not in going}
    return {entry.strip() for entry in inventory.typed} & doomed


def _texts(inventory: Inventory) -> list[str]:
    """Oldest first, more or less."""
    texts: Iterable[str | None] = (
        *(quote.text for quote in inventory.quotes),
        *(entry.strip() for entry in inventory.typed),
        *inventory.titles.values(),
        *(text for message in inventory.messages for text in (message.text, message.summary)),
        *(text for job in inventory.jobs for text in (job.said, job.asked)),
    )
    return list(dict.fromkeys(filter(None, texts)))


def _scores(
    judge: Judge, versions: list[str], texts: list[str], successor: str | None, undone: set[str]
) -> dict[str, float]:
    by_version = [judge.scores(version, texts, unindexed=undone) for version in versions]
    scores = {text: max((each[text] for each in by_version), default=0) for text in texts}
    if successor:  # what tells of the fact as it is now does not reveal what it was
        outdated = frozenset().union(*map(topics, versions)) - content(successor)
        alike = [text for text in texts if scores[text] >= NEAR and not shared(outdated, content(text))]
        scores |= {text: 0 for text, score in judge.scores(successor, alike).items() if score >= SURE}
    return scores


def _versions(changes: Sequence[Change], fact_id: str, text: str, is_present: bool) -> list[str]:
    """Every text that a present fact has had; or an old text and those before it."""
    edits = [edit for change in changes for edit in change.edits if edit.fact_id == fact_id]
    texts = list(dict.fromkeys(version for edit in edits for version in (edit.before, edit.after) if version))
    return texts if is_present else texts[: texts.index(text) + 1]


def _require_offered(include: Collection[str], offered: Collection[str]) -> None:
    if unknown := [text for text in include if text not in offered]:
        raise InvalidInputError(f'`include` takes texts from the preview\'s `word_still_in`, not "{unknown[0][:200]}".')


def _is_a_year(word: str) -> bool:
    return len(word) == 4 and word.startswith(("19", "20"))
