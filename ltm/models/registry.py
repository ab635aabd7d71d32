"""The models that a set of settings asks for."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.search.embedder import TextEncoder
from ltm.memory_store.search.vector_space import SharedVectorSpace
from ltm.models.download.hub import Hub
from ltm.models.embeddings import embedders, encoders
from ltm.models.progress import Reporter
from ltm.settings import Settings

if TYPE_CHECKING:
    from ltm.models.chat.client import ChatModel, Transport
    from ltm.models.recording import Recording


class Models:
    """Nothing is fetched or loaded until it is first used, or `download` is called."""

    def __init__(self, settings: Settings, reporter: Reporter) -> None:
        self._settings = settings
        self.reporter = reporter
        self._is_played = False
        self._others: dict[object, Models] = {}
        self._hub = Hub(settings.cache, reporter)
        self.encoders = encoders.Encoders(self._hub)
        self.encoder: TextEncoder = self.encoders
        settings.tell_if_from_dotenv("embeddings_url", reporter.notice)
        embedder = embedders.choose(settings, self._hub)
        self.vector_space = SharedVectorSpace(embedder) if embedder else None

    @cached_property
    def client(self) -> ChatModel:
        from ltm.models.chat.client import ChatModel

        return ChatModel(self.transport, self._settings.context, self.reporter.notice)

    def client_for(self, settings: Settings) -> ChatModel:
        """For a role with a model of its own. Its tokens are counted with the rest."""
        key = (settings.base_url, settings.api_key, settings.model, settings.context)
        own = self._settings
        if key == (own.base_url, own.api_key, own.model, own.context):
            return self.client
        if self._is_played:
            raise InvalidInputError("A role with a `model` of its own cannot be recorded or played back.")
        if key not in self._others:
            self._others[key] = Models(replace(settings, embeddings="off", embeddings_url=None), self.reporter)
            self._others[key].client.usage = self.client.usage
        return self._others[key].client

    def play(self, recording: Recording) -> None:
        """Have it answer in place of every model. Call it before any is used."""
        self.transport = self.encoder = recording
        self._is_played = True
        if self.vector_space:
            self.vector_space.embedder = recording.embedder(self.vector_space.embedder)

    def close(self) -> None:
        for other in self._others.values():
            other.close()
        if close := getattr(vars(self).get("transport"), "close", None):
            close()

    def forbid_downloads(self) -> None:
        """Search then goes by words alone if its model is not on disk."""
        self._hub.may_download = False

    def start_loading(self) -> None:
        """Have the embedded chat model load in the background."""
        if start := getattr(self.transport, "start_loading", None):
            start()

    def download(self) -> Path:
        """Fetch all that a chat needs, so that later ones need no network."""
        from ltm.models.download import weights

        name = str(self._settings.model)
        if path := weights.on_disk(name, self._hub.cache):
            return path
        path = weights.obtain(name, self._hub)
        self.encoders.fetch(encoders.ENGLISH)
        return path

    @cached_property
    def transport(self) -> Transport:
        if self._settings.base_url:
            from ltm.models.chat.endpoint import Endpoint

            self._settings.tell_if_from_dotenv("base_url", self.reporter.notice)
            return Endpoint(self._settings, self.reporter.notice)
        from ltm.models.chat.embedded import Embedded

        own = self._settings
        return Embedded(str(own.model), self.download, own.context, own.has_adapters, own.cache, self.reporter.notice)
