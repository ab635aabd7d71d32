"""How every small model and its tokenizer are opened."""

from pathlib import Path
from typing import Any

from tokenizers import Tokenizer


def open_session(model: Path | bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # A short text runs fastest on one thread, and many texts run side by side.
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def open_tokenizer(path: Path, most_tokens: int) -> Any:
    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.enable_truncation(most_tokens)
    tokenizer.no_padding()
    return tokenizer
