"""The models that a set of settings asks for."""

from pathlib import Path

from ltm.agents.model_use import Hints
from ltm.memory_store.meaning import Meaning
from ltm.models import encoders, weights
from ltm.models.client import ChatModel, Emit, Json, Transport
from ltm.models.hub import Hub
from ltm.models.progress import Reporter
from ltm.settings import Settings


class Models:
    """Nothing is fetched or loaded until it is first used, or `download` is called."""

    def __init__(self, settings: Settings, reporter: Reporter) -> None:
        self._settings = settings
        self._hub = Hub(settings.cache, reporter)
        self._encoders = encoders.Encoders(self._hub)
        self.meaning: Meaning = self._encoders
        self.transport = self._transport()
        self.client = ChatModel(self, settings.context)

    def send(self, request: Json, hints: Hints, emit: Emit) -> None:
        self.transport.send(request, hints, emit)

    def download(self) -> Path:
        """Fetch all that the embedded model needs, so that later runs need no network."""
        name = str(self._settings.model)
        if path := weights.on_disk(name, self._hub.cache):
            return path
        path = weights.obtain(name, self._hub)
        for source in encoders.SOURCES:
            self._encoders.fetch(source)
        return path

    def _transport(self) -> Transport:
        if self._settings.base_url:
            from ltm.models.endpoint import Endpoint

            return Endpoint(self._settings)
        from ltm.models.embedded import Embedded

        return Embedded(self.download, self._settings.context, self._settings.cache)
