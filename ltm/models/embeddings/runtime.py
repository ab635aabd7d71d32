"""How every small model and its tokenizer are opened."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import tokenizers


def open_session(model: Path | bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # A short text runs fastest on one thread, and many texts run side by side.
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def open_tokenizer(path: Path, most_tokens: int = 2**31) -> Callable[..., list[int]]:
    """Returns a function from a text, or from two, to the ids of their tokens."""
    tokenizer: Any = tokenizers.Tokenizer.from_file(str(path))
    # Version 1 is faster, but transformers and litellm still need 0.x, which has another API.
    if tokenizers.__version__.startswith("0."):
        tokenizer.enable_truncation(most_tokens)
        tokenizer.no_padding()
        return lambda *texts: tokenizer.encode(*texts).ids
    tokenizer.truncation, tokenizer.padding = tokenizers.Truncation(max_length=most_tokens), None
    compiled = tokenizer.compile()
    return lambda text, *second: list(compiled.encode((text, *second) if second else text).ids)
