"""Reads safetensors files with NumPy alone; the `safetensors` package needs PyTorch for bfloat16."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


class TensorFile:
    """The floating-point tensors of one file, each read on demand so that memory stays flat."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            header_size = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(header_size))
        self._data_start = 8 + header_size
        self._entries = {name: entry for name, entry in header.items() if entry.get("dtype") in _STORED_AS}
        self._tables: dict[str, NDArray[Any]] = {}

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: tuple(entry["shape"]) for name, entry in self._entries.items()}

    def read(self, name: str, rows: range | None = None) -> NDArray[np.float32]:
        entry = self._entries[name]
        stored = np.dtype(_STORED_AS[entry["dtype"]])
        rows = rows or range(entry["shape"][0])
        row_size = math.prod(entry["shape"][1:])
        offset = self._data_start + entry["data_offsets"][0] + rows.start * row_size * stored.itemsize
        values = np.fromfile(self._path, stored, count=len(rows) * row_size, offset=offset)
        return _as_floats(values).reshape(len(rows), *entry["shape"][1:])

    def rows(self, name: str, indexes: list[int]) -> NDArray[np.float32]:
        """Scattered rows of a table that is asked for again and again."""
        if name not in self._tables:
            entry = self._entries[name]
            offset = self._data_start + entry["data_offsets"][0]
            self._tables[name] = np.memmap(self._path, _STORED_AS[entry["dtype"]], "r", offset, tuple(entry["shape"]))
        return _as_floats(np.asarray(self._tables[name])[indexes])


def _as_floats(values: NDArray[Any]) -> NDArray[np.float32]:
    if values.dtype == np.uint16:  # bfloat16, the upper half of a float32
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32, copy=False)
