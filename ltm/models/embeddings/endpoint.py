"""Embeddings from an OpenAI-compatible endpoint."""

import re

import openai

from ltm.memory_store.errors import ModelError
from ltm.models.chat.endpoint import open_client, reason_of
from ltm.settings import EmbedFunction, Settings, without_credentials

_RETRIES = 1  # keywords can stand in, so a search does not wait long
_LONGEST_WAIT_SECONDS = 30
_TOO_LONG = re.compile(r"too (long|large)|context length|maximum.{0,30}tokens|exceeds", re.IGNORECASE)
_SHORTEST_CHARS = 50


def embedding_function(settings: Settings) -> EmbedFunction:
    url, key = settings.embeddings_url or "", settings.embeddings_key
    client = open_client(url, key, min(settings.timeout, _LONGEST_WAIT_SECONDS), _RETRIES)
    where = without_credentials(url)

    def embed(texts: list[str]) -> list[list[float]]:
        try:
            # Unless told, the package asks for base64, which not every server gives.
            answer = client.embeddings.create(input=texts, model=str(settings.embeddings), encoding_format="float")
        except openai.APIStatusError as error:
            reason, longest = reason_of(error, key), max(map(len, texts))
            if _TOO_LONG.search(reason) and len(texts) > 1:
                return [embed([text])[0] for text in texts]
            if _TOO_LONG.search(reason) and longest > _SHORTEST_CHARS:
                return embed([texts[0][: longest // 2]])
            raise ModelError(f"{where} answered HTTP {error.status_code}: {reason.rstrip('.')}.") from error
        except openai.APIError as error:
            raise ModelError(f"Cannot reach {where}. Check that it is running, and --embeddings-url.") from error
        return [item.embedding for item in sorted(answer.data, key=lambda item: item.index or 0)]

    return embed
