"""Gathers what the first reading of an import finds, and words its summary."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ltm.memory_store.language.secrets import MASK, mask_secrets
from ltm.memory_store.records import Change, Fact, Imported, Outcome
from ltm.memory_store.transfer.items import FILLER, Chat, Item, Note, Own, Past, Skipped
from ltm.memory_store.transfer.merge_messages import MessageMerge

_EXAMPLES, _EXAMPLE_CHARS = 5, 100
_EXAMPLES_OF_FILLER = 100  # a model judged these, so the user must be able to check them


@dataclass
class Tally:
    """All that a first reading finds, except the messages themselves."""

    messages: MessageMerge
    is_for_a_space: bool
    facts: list[Fact] = field(default_factory=list)
    own_texts: set[str] = field(default_factory=set)
    past: list[Past] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    noted: Counter[str] = field(default_factory=Counter)
    examples: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def take(self, item: Item) -> None:
        if isinstance(item, Fact):
            self.facts.append(item)
            self.own_texts.update([item.text] if item.id else [])  # only ltm writes such ids
        elif isinstance(item, Own):
            self.facts.append(item.fact)
            self.own_texts.add(item.fact.text)
        elif isinstance(item, Past):
            self.past.append(item)
        elif isinstance(item, Chat) and self.is_for_a_space:
            self.skipped["conversations, which a space does not hold"] += 1
        elif isinstance(item, Chat):
            self.messages.add(item)
        elif isinstance(item, Skipped):
            self.skipped[item.reason] += item.times
            self._keep_example(item.reason, item.example)
        elif isinstance(item, Note):
            self.noted[item.text] += 1
            self._keep_example(item.text, item.example)

    def _keep_example(self, key: str, example: str) -> None:
        if example.strip() and len(self.examples[key]) < (_EXAMPLES_OF_FILLER if key == FILLER else _EXAMPLES):
            self.examples[key].append(example)

    def _line(self, opening: str, key: str, times: int) -> str:
        shown = (" ".join(mask_secrets(each[: 10 * _EXAMPLE_CHARS]).split()) for each in self.examples[key])
        quoted = [f'"{each[:_EXAMPLE_CHARS]}{"…" * (len(each) > _EXAMPLE_CHARS)}"' for each in shown]
        listed = f" ({', '.join(quoted)}{', …' * (times > len(quoted))})" if quoted else ""
        return f"{opening}: {times:,}{listed}."

    def made_safe(self) -> Past:
        """Masks the user's words. Every reader of a space can export it, so it gets none, and no forgotten facts."""
        history: list[Change] = []
        for part in self.past:  # each export numbers its changes from 1
            base = max((change.id for change in history), default=0)
            history += (replace(c, id=c.id + base, undoes=c.undoes and c.undoes + base) for c in part.history)
        is_of_a_space = bool(self.past) and all(part.is_of_a_space for part in self.past)
        if self.is_for_a_space and not is_of_a_space:
            bare = [replace(fact, source=None, replaces=None) for fact in self.facts]
            if history or bare != self.facts:
                self.take(Note("A space takes only the facts, so history and sources were left out"))
            self.facts, history = bare, []
        self.facts = [replace(fact, source=fact.source and mask_secrets(fact.source)) for fact in self.facts]
        history = [replace(change, said=change.said and mask_secrets(change.said)) for change in history]
        pins = {name: pinned for part in self.past for name, pinned in part.pins.items()}
        return Past(history, pins, is_of_a_space, frozenset(self.own_texts))

    def summary(self, outcome: Outcome, messages: MessageMerge, formats: Mapping[str, int]) -> Imported:
        skipped = +self.skipped
        notes = [self._line(f"Skipped, as {reason}", reason, times) for reason, times in skipped.items()]
        notes += (
            self._line(text, text, times) if self.examples[text] else f"{text}." for text, times in self.noted.items()
        )
        # These are not held, but a memory file may have been typed by hand.
        masked = (mask_secrets(edit.after) for edit in outcome.edits if edit.after and edit.after in self.own_texts)
        notes += (f'This seems to hold a secret, which erase can remove: "{each}"' for each in masked if MASK in each)
        return Imported(
            outcome.edits,
            outcome.known,
            (*outcome.notes, *notes),
            held=outcome.held,
            messages=messages.messages,
            space=outcome.space,
            formats=dict(formats),
            conversations=messages.conversations,
            skipped=dict(skipped),
        )
