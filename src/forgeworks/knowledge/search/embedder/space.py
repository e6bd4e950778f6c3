"""The passages' vectors, a byte a dimension. Their signs alone, which compare fast, pick those worth measuring."""

from collections.abc import Sequence
from typing import Any

import numpy
from numpy.typing import NDArray

from forgeworks.knowledge.search.embedder.weights import Floats

Rows = NDArray[numpy.intp]
MEASURED_ROWS = 1_000
NO_SHELF = 0


def packed(vector: Floats) -> bytes:
    return bytes(numpy.rint(vector * 127 / numpy.abs(vector).max()).astype(numpy.int8))


class Space:
    """A passage has a row for each of its windows, and is as near as the nearest of them."""

    def __init__(self, dimensions: int) -> None:
        self._vectors = numpy.zeros((0, dimensions), numpy.int8)
        self._signs = _signs(self._vectors)
        self._passages = numpy.zeros(0, numpy.int64)
        self._shelves = numpy.zeros(0, numpy.int32)
        self._rows_of: dict[int, range] = {}
        self._used = 0

    def hold(self, passages: Sequence[tuple[int, int, bytes]]) -> None:
        """Each is a passage's id, its shelf, and its windows' vectors end to end."""
        width = self._vectors.shape[1]
        vectors = numpy.frombuffer(b"".join(each for _id, _shelf, each in passages), numpy.int8).reshape(
            -1, width
        )
        start, end = self._used, self._used + len(vectors)
        self._make_room(end)
        self._vectors[start:end], self._signs[start:end] = vectors, _signs(vectors)
        for passage, shelf, windows in passages:
            rows = self._rows_of[passage] = range(self._used, self._used + len(windows) // width)
            self._passages[rows.start : rows.stop], self._shelves[rows.start : rows.stop] = passage, shelf
            self._used = rows.stop

    def drop(self, passages: Sequence[int]) -> None:
        rows = self._rows(passages)
        self._shelves[rows], self._vectors[rows], self._signs[rows] = NO_SHELF, 0, 0
        for passage in passages:
            self._rows_of.pop(passage, None)

    def nearest(
        self, query: Floats, shelves: Sequence[int], among: Sequence[int] | None, count: int
    ) -> list[int]:
        on_shelves = numpy.isin(self._shelves[: self._used], shelves)
        rows = numpy.flatnonzero(on_shelves) if among is None else self._rows(among)
        return list(self._measure(query, self._promising(query, rows[on_shelves[rows]])))[:count]

    def similarities(self, query: Floats, passages: Sequence[int]) -> dict[int, float]:
        return self._measure(query, self._rows(passages))

    def _promising(self, query: Floats, rows: Rows) -> Rows:
        if len(rows) <= MEASURED_ROWS:
            return rows
        differences = numpy.zeros(self._used, numpy.uint16)
        for column, wanted in zip(self._signs[: self._used].T, _signs(query[None])[0], strict=True):
            differences += numpy.bitwise_count(column ^ wanted)
        return rows[numpy.argpartition(differences[rows], MEASURED_ROWS)[:MEASURED_ROWS]]

    def _measure(self, query: Floats, rows: Rows) -> dict[int, float]:
        """Each passage's cosine, the highest first."""
        vectors = self._vectors[rows].astype(numpy.float32)
        cosines = vectors @ query / numpy.sqrt(numpy.einsum("ij,ij->i", vectors, vectors))
        order = numpy.argsort(-cosines, kind="stable")
        best: dict[int, float] = {}
        for passage, cosine in zip(
            self._passages[rows[order]].tolist(), cosines[order].tolist(), strict=True
        ):
            best.setdefault(passage, cosine)
        return best

    def _rows(self, passages: Sequence[int]) -> Rows:
        return numpy.array([row for each in passages for row in self._rows_of.get(each, ())], numpy.intp)

    def _make_room(self, rows: int) -> None:
        if rows > len(self._vectors):
            self._vectors, self._passages, self._shelves = (
                _grown(each, 2 * rows, "C") for each in (self._vectors, self._passages, self._shelves)
            )
            self._signs = _grown(self._signs, 2 * rows, "F")  # they are read a column at a time


def _signs(vectors: NDArray[Any]) -> NDArray[numpy.uint64]:
    bits = numpy.pad(vectors > 0, [(0, 0), (0, -vectors.shape[1] % 64)])
    return numpy.packbits(bits, axis=1).view(numpy.uint64)


def _grown(array: NDArray[Any], rows: int, order: Any) -> NDArray[Any]:
    larger = numpy.zeros((rows, *array.shape[1:]), array.dtype, order)
    larger[: len(array)] = array
    return larger
