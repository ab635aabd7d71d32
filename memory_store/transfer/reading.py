"""Runs the importers over the files of one import. It can be done again, since nothing is held in memory."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from ltm.memory_store import files
from ltm.memory_store.errors import InvalidInputError, StoreError
from ltm.memory_store.records import Fact
from ltm.memory_store.transfer.finding import NOT_READ, UNREADABLE, File, NotReadError
from ltm.memory_store.transfer.importers import IMPORTERS
from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.items import Account, Chat, Item, Skipped
from ltm.memory_store.transfer.source import Source

_ACCOUNTS_NAMED = 10


class RefusedFileError(StoreError):
    """The fault is in the file, and not in the store."""


def refusal(name: object, error: Exception) -> StoreError:
    problem = error if isinstance(error, InvalidInputError) else f"{getattr(error, 'strerror', None) or error}."
    return RefusedFileError(f"Cannot import {name}: {problem} Nothing was imported.")


class Reading:
    def __init__(self, found: Sequence[File | Skipped], encoding: str | None) -> None:
        self._found, self._encoding = found, encoding
        self.size = sum(each.size for each in found if isinstance(each, File))
        self.formats = Counter[str]()
        self._accounts: defaultdict[str, set[str]] = defaultdict(set)
        self._chosen: str | None = None

    def items(self, advance: Callable[[float], None]) -> Iterator[Item]:
        """`advance` takes each share of the bytes that has been read."""
        importers, self.formats = [importer() for importer in IMPORTERS], Counter()
        for each in self._found:
            yield from [each] if isinstance(each, Skipped) else self._of_file(each, importers, advance)
        for importer in importers:
            try:
                yield from self._of_the_user(importer, importer.finish())
            except InvalidInputError as error:
                raise refusal(importer.name, error) from None

    def choose_account(self, user: str, named: str | None) -> bool:
        """After a first reading. Returns whether that one took in other users' too, and so must be done again."""
        every = {name for names in self._accounts.values() for name in names}
        if named is not None and named not in every:
            held = f"It has those of {_listed(every)}" if every else "It names no user"
            raise InvalidInputError(f'it holds nothing of the user "{named}". {held}.')
        several = {name for names in self._accounts.values() if len(names) > 1 for name in names}
        if named is None and several and user not in several:
            raise InvalidInputError(
                f"it holds the memories of several users ({_listed(several)}). Choose one with --from-user."
            )
        self._chosen = named or (user if several else None)
        return self._chosen is not None and len(every) > 1

    def _of_file(self, file: File, importers: list[Importer], advance: Callable[[float], None]) -> Iterator[Item]:
        left = file.size

        def on_read(size: int) -> None:
            nonlocal left
            left -= size
            advance(size / max(self.size, 1))

        try:
            with file.open() as stream:
                source = Source(file, stream, self._encoding, on_read)
                if not (importer := next((each for each in importers if each.recognises(source)), None)):
                    raise NotReadError(
                        "it is JSON of no kind that ltm knows. Give each fact as a text, or as an object with `text`."
                    )
                yield from self._of_the_user(importer, importer.read(source))
                self.formats[importer.name] += 1
        except NotReadError as error:
            if not file.is_among_others:
                raise refusal(file.name, error) from None
            yield Skipped(NOT_READ, files.last_part(file.name))
        except (InvalidInputError, *UNREADABLE) as error:
            raise refusal(file.name, error) from None
        on_read(left)

    def _of_the_user(self, importer: Importer, items: Iterator[Item]) -> Iterator[Item]:
        is_anothers = False
        for item in items:
            if isinstance(item, Account):
                self._accounts[importer.name if importer.has_ids_of_its_own else ""].update(filter(None, [item.name]))
                is_anothers = None not in (item.name, self._chosen) and item.name != self._chosen
            elif not is_anothers:
                yield item
            elif isinstance(item, Fact | Chat):
                yield Skipped("another user's")


def _listed(names: set[str]) -> str:
    more = f" and {len(names) - _ACCOUNTS_NAMED:,} more" if len(names) > _ACCOUNTS_NAMED else ""
    return ", ".join(sorted(names)[:_ACCOUNTS_NAMED]) + more
