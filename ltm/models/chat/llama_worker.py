"""The program that holds llama.cpp. `LlamaProcess` runs it, and they talk in lines of JSON. It imports none of ltm."""

import json
import os
import sys
from typing import Any

import xllamacpp


def parameters_of(given: dict[str, Any]) -> Any:
    parameters = xllamacpp.CommonParams()
    parameters.model.path = given["model"]
    parameters.lora_adapters = [xllamacpp.CommonAdapterLoraInfo(path, 1.0) for path in given["adapters"]]
    parameters.n_parallel, parameters.n_ctx = given["slots"], given["context"] * given["slots"]
    parameters.kv_unified = False
    parameters.n_batch = parameters.n_ubatch = 32  # Ctrl-C, or a reply that waits, is noticed between batches
    parameters.n_cache_reuse = 16  # text after a cut, such as dropped turns, need not be read again
    parameters.cache_ram_mib = 0
    parameters.cache_idle_slots = False
    # Weights are repacked for the CPU on loading, so a mapped file would count twice.
    parameters.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
    parameters.fit_params = parameters.warmup = parameters.ui = parameters.endpoint_slots = False
    parameters.verbosity = -1
    parameters.api_keys = [given["key"]]
    parameters.default_template_kwargs = {"enable_thinking": "false"}
    parameters.slot_save_path = given["prefixes"]
    return parameters


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)  # whatever llama.cpp prints must not pass for an answer

    def tell(**answer: object) -> None:
        try:
            print(json.dumps(answer), file=answers, flush=True)
        except OSError:
            os._exit(0)

    def hear() -> Any:
        # An orderly end would crash while llama.cpp is computing.
        return json.loads(sys.stdin.readline() or os._exit(0))

    def on_chunks(chunks: Any) -> bool:
        tell(chunks=chunks if isinstance(chunks, list) else [chunks])
        return bool(hear())

    try:
        server: Any = xllamacpp.Server(parameters_of(hear()))
    except RuntimeError as error:
        tell(error=str(error))
        return
    tell(address=server.listening_address)
    while request := hear():
        try:
            (server.handle_completions if "prompt" in request else server.handle_chat_completions)(request, on_chunks)
            tell()
        except RuntimeError as error:
            tell(error=str(error))


if __name__ == "__main__":
    main()
