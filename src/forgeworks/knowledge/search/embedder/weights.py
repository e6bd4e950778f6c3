"""A safetensors file, mapped and not read: most of a multilingual model is words that are never used."""

import json
import mmap
from pathlib import Path
from typing import Any

import numpy
from ml_dtypes import bfloat16
from numpy.typing import NDArray

Floats = NDArray[numpy.float32]
TYPES = {"F32": numpy.float32, "F16": numpy.float16, "BF16": bfloat16}


class Weights:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._start = 8 + int.from_bytes(self._content[:8], "little")
        header = json.loads(self._content[8 : self._start])
        self._tensors = {name.removeprefix("bert.").removeprefix("roberta."): header[name] for name in header}

    def __getitem__(self, name: str) -> Floats:
        return self.mapped(name).astype(numpy.float32)

    def mapped(self, name: str) -> NDArray[Any]:
        tensor = self._tensors[name]
        first, last = (self._start + offset for offset in tensor["data_offsets"])
        return numpy.frombuffer(memoryview(self._content)[first:last], TYPES[tensor["dtype"]]).reshape(
            tensor["shape"]
        )
