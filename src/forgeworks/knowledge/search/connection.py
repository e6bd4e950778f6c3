"""The server's end of the embedder's process."""

import asyncio
import pickle
import sys
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from forgeworks.core import children
from forgeworks.core.processes import Completed, Process
from forgeworks.knowledge.search.embedder.wire import HEADER, frame
from forgeworks.knowledge.search.model import ModelFailed

ANSWER_SECONDS = 5
# One core at most: the others are the agents'.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"}


class Embedder:
    """Calls are answered in the order made. If the process ends, they raise ModelFailed."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._waiting: deque[asyncio.Future[Any]] = deque()
        self._last_words = ""
        self._ended = asyncio.gather(self._take_answers(), self._take_complaints(), process.wait())

    @classmethod
    async def start(cls, folder: Path) -> Self:
        program = [sys.executable, "-m", "forgeworks.knowledge.search.embedder", str(folder)]
        return cls(await children.start(program, children.environment("PYTHON.*") | ONE_THREAD))

    async def loaded(self) -> None:
        await self.hold([])

    async def embed(self, text: str) -> bytes:
        return bytes(await self._call("embed", text))

    async def hold(self, passages: Sequence[tuple[int, int, bytes]]) -> None:
        await self._call("hold", passages)

    async def drop(self, passages: Sequence[int]) -> None:
        await self._call("drop", passages)

    async def nearest(
        self, query: str, shelves: Sequence[int], among: Sequence[int] | None, count: int
    ) -> list[int]:
        return list(await self._ask("nearest", query, shelves, among, count))

    async def similarities(self, query: str, passages: Sequence[int]) -> dict[int, float]:
        return dict(await self._ask("similarities", query, passages))

    async def failure(self) -> ModelFailed:
        """Waits for as long as the process lives."""
        *_readers, code = await asyncio.shield(self._ended)
        return ModelFailed(
            "run", self._last_words or Completed(code, b"", b"", self._process.stopped_by).complaint
        )

    async def aclose(self) -> None:
        self._process.close()
        await self._ended

    async def _ask(self, name: str, *arguments: object) -> Any:
        """Someone is waiting. A process that hangs is ended, so that nobody else has to."""
        deadline = asyncio.get_running_loop().call_later(ANSWER_SECONDS, self._process.kill, "time")
        try:
            return await self._call(name, *arguments)
        finally:
            deadline.cancel()

    async def _call(self, name: str, *arguments: object) -> Any:
        answer = asyncio.get_running_loop().create_future()
        if not self._process.stdin.is_closing():
            self._waiting.append(answer)
            self._process.stdin.write(frame((name, arguments)))
        await asyncio.wait([answer, self._ended], return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise await self.failure()
        return answer.result()

    async def _take_answers(self) -> None:
        read = self._process.stdout.readexactly
        with suppress(asyncio.IncompleteReadError):
            while True:
                answer = pickle.loads(await read(*HEADER.unpack(await read(HEADER.size))))
                self._waiting.popleft().set_result(answer)

    async def _take_complaints(self) -> None:
        while said := await self._process.stderr.read(2**16):
            self._last_words = said.decode(errors="replace").strip().rpartition("\n")[2] or self._last_words
