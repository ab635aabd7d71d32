"""The weights of a safetensors file, each read on demand so that memory stays flat."""

from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open


class TensorFile:
    def __init__(self, path: Path) -> None:
        self._file = cast(Any, safe_open(path, "numpy"))
        slices = {name: self._file.get_slice(name) for name in self._file.offset_keys()}
        self.shapes = {name: tuple(each.get_shape()) for name, each in slices.items() if "F" in each.get_dtype()}
        """Of the tensors of floating-point numbers."""
        if any(each.get_dtype() == "BF16" for each in slices.values()):
            import ml_dtypes  # noqa: F401 (it teaches NumPy bfloat16, and is slow to import)

    def read(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._file.get_tensor(name), np.float32)

    def rows(self, name: str, indexes: list[int]) -> NDArray[np.float32]:
        table = self._file.get_slice(name)
        return np.array([table[index] for index in indexes], np.float32)
