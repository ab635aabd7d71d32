"""The interface of an importer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar

from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.transfer.items import Item
from ltm.memory_store.transfer.source import Source


class Importer(ABC):
    """One instance reads all the files of its format in one import. It stores nothing."""

    name: ClassVar[str]
    """Of the format, for the summary."""
    has_ids_of_its_own: ClassVar[bool] = False
    """For its users, so that another id in another format's file may well be the same person."""

    @abstractmethod
    def recognises(self, source: Source) -> bool: ...

    @abstractmethod
    def read(self, source: Source) -> Iterator[Item]:
        """Raises InvalidInputError for a file that is malformed."""

    def finish(self) -> Iterator[Item]:
        """What could be told only from all the files."""
        return iter(())

    def each(self, items: Iterable[Any], what: str, read: Callable[[Any], Iterator[Item]]) -> Iterator[Item]:
        """Reads each item, and names the one that fails."""
        for number, item in enumerate(items, 1):
            try:
                yield from read(item)
            except InvalidInputError as error:
                raise InvalidInputError(f"in {what} {number}: {error}") from None
            except (AttributeError, LookupError, TypeError):
                raise InvalidInputError(f"{what} {number} is not laid out as in {self.name}.") from None
