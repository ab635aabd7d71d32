"""What the memories of several users have in common: where they are kept, the models and the prompts."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from ltm.memory_store.home import Home
from ltm.settings import Settings

if TYPE_CHECKING:
    from ltm.models.choice import Models
    from ltm.prompts import Prompts


class Shared:
    def __init__(self, settings: Settings, notify: Callable[[str], None]) -> None:
        self._settings, self._notify = settings, notify
        self.home = Home(settings.home)

    @cached_property
    def models(self) -> Models:
        from ltm.models.choice import Models
        from ltm.models.progress import Reporter

        return Models(self._settings, Reporter(self._notify))

    @cached_property
    def prompts(self) -> Prompts:
        from ltm.prompts import Prompts

        return Prompts(self._settings.prompts)

    def close(self) -> None:
        if models := vars(self).pop("models", None):
            models.close()
