"""`/v1/embeddings` when there is no endpoint to pass it to: the model that search uses answers."""

import base64

import numpy as np

from ltm import telemetry
from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.files import last_part
from ltm.memory_store.language.budget import estimate_tokens
from ltm.models.registry import Models
from ltm.server.openai_api.request import Json

_MOST_TEXTS = 2_048


def embeddings(models: Models, request: Json) -> Json:
    if models.vector_space is None:
        raise InvalidInputError("This server has no embedding model. Start it without --embeddings off.")
    embedder, given = models.vector_space.embedder, request.get("input")
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list) or not 0 < len(texts) <= _MOST_TEXTS or not all(isinstance(t, str) for t in texts):
        raise InvalidInputError(
            f"`input` must be a text, or a list of 1 to {_MOST_TEXTS:,} texts. This model cannot read another's "
            "tokens; in LangChain, set check_embedding_ctx_length=False."
        )
    if (form := request.get("encoding_format") or "float") not in ("float", "base64"):
        raise InvalidInputError("`encoding_format` is float or base64.")
    with telemetry.model_call(embedder.name, "embeddings"):
        vectors = embedder.embed(list(map(limits.fitted, texts)))
    if request.get("dimensions") not in (None, vectors.shape[1]):
        raise InvalidInputError(f"This model's vectors have {vectors.shape[1]} dimensions. Leave out `dimensions`.")
    rows = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)).astype("<f4")
    encoded = rows.tolist() if form == "float" else [base64.b64encode(row.tobytes()).decode() for row in rows]
    tokens = sum(map(estimate_tokens, texts))
    return {
        "object": "list",
        "model": last_part(embedder.name),
        "data": [{"object": "embedding", "index": index, "embedding": row} for index, row in enumerate(encoded)],
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }
