"""A model client that AutoGen can dump, as those of `autogen-ext` are."""

from autogen_core import Component
from autogen_core.models import CreateResult, RequestUsage
from pydantic import BaseModel

from ltm.models.chat.client import ChatModel


class NoConfig(BaseModel):
    pass


class NotingClient(ChatModel, Component[NoConfig]):
    component_type, component_config_schema = "model", NoConfig

    def __init__(self):
        super().__init__(None, 4096, print)

    async def create(self, messages, **_):
        self.heard = messages
        return CreateResult(finish_reason="stop", content="Noted.", usage=RequestUsage(0, 0), cached=False)

    def _to_config(self):
        return NoConfig()

    @classmethod
    def _from_config(cls, config):
        return cls()
