"""Answer the server's calls in order, until it closes the pipe."""

import pickle
import sys
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from forgeworks.knowledge.search.embedder.encoder import Encoder
from forgeworks.knowledge.search.embedder.space import Space, packed
from forgeworks.knowledge.search.embedder.wire import HEADER, frame


class Calls:
    def __init__(self, folder: Path) -> None:
        self._encoder = encoder = Encoder(folder)
        self._encode_query = lru_cache(maxsize=64)(encoder.encode)  # a turn asks several collections the same
        self._space = space = Space(encoder.dimensions)
        self.hold, self.drop = space.hold, space.drop

    def embed(self, text: str) -> bytes:
        return packed(self._encoder.encode(text))

    def nearest(
        self, query: str, shelves: Sequence[int], among: Sequence[int] | None, count: int
    ) -> list[int]:
        return self._space.nearest(self._encode_query(query), shelves, among, count)

    def similarities(self, query: str, passages: Sequence[int]) -> dict[int, float]:
        return self._space.similarities(self._encode_query(query), passages)


def serve(calls: Calls) -> None:
    while header := sys.stdin.buffer.read(HEADER.size):
        name, arguments = pickle.loads(sys.stdin.buffer.read(*HEADER.unpack(header)))
        sys.stdout.buffer.write(frame(getattr(calls, name)(*arguments)))
        sys.stdout.buffer.flush()


try:
    serve(Calls(Path(sys.argv[1])))
except Exception as error:
    sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))
