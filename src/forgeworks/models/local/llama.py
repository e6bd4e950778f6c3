"""One llama-server process, on a unix socket in the home."""

import asyncio
import os
import re
from collections import deque
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

import httpx2

from forgeworks.core import children
from forgeworks.core.files import opened_folder
from forgeworks.core.processes import Process
from forgeworks.core.settings import Settings
from forgeworks.core.translations import _
from forgeworks.models.configuration import LlamaModel
from forgeworks.models.failures import ModelFailure

# As variables and not as options, so that an older build ignores them and the operator can overrule them.
TUNING = {
    "LLAMA_OFFLINE": "1",
    "LLAMA_ARG_N_PARALLEL": "1",  # each call gets the whole context, and the others queue
    "LLAMA_ARG_REASONING": "off",  # on a CPU, thinking costs minutes
    "LLAMA_ARG_CACHE_RAM": "1024",
}
TUNING_NAMES = "LLAMA_ARG_.*|(GGML|OMP|MKL|CUDA|HIP|HSA|VK)_.*"


class DidNotStart(ModelFailure):
    status, code = 503, "local_model_did_not_start"
    cost_nothing = True


class LlamaServer:
    def __init__(self, model: LlamaModel, process: Process, socket: str, held: ExitStack) -> None:
        self.model = model
        self.socket = socket
        self._process = process
        self._held = held
        self._loaded = False
        self._log: deque[str] = deque(maxlen=40)
        self._logged = asyncio.gather(self._keep_log(process.stdout), self._keep_log(process.stderr))

    @classmethod
    async def start(cls, model: LlamaModel, settings: Settings, socket_name: str) -> Self:
        with ExitStack() as held:
            # By way of a descriptor, since a socket's path holds 107 bytes and the home's may be longer.
            folder = held.enter_context(opened_folder(settings.home))
            socket = f"/proc/{os.getpid()}/fd/{folder}/{socket_name}"
            Path(socket).unlink(missing_ok=True)  # noqa: ASYNC240
            held.callback(Path(socket).unlink, missing_ok=True)
            options = ["--model", str(model.file), "--host", socket, "--jinja"]
            process = await children.start(
                [str(model.program), *options, "--ctx-size", str(settings.local_context_tokens)],
                TUNING | children.environment(TUNING_NAMES),
            )
            held.callback(process.close)
            return cls(model, process, socket, held.pop_all())

    @property
    def alive(self) -> bool:
        return not (self._process.exited.done() or self._process.stopped_by)

    async def wait_until_loaded(self, seconds: float) -> None:
        if self._loaded:
            return
        deadline = asyncio.get_running_loop().call_later(seconds, self._process.kill, "time")
        try:
            async with httpx2.AsyncClient(transport=httpx2.AsyncHTTPTransport(uds=self.socket)) as client:
                while not await _is_healthy(client):
                    if (await asyncio.wait([self._logged], timeout=0.05))[0]:
                        raise await self._why_not()
        finally:
            deadline.cancel()
        self._loaded = True

    def stop(self) -> None:
        self._held.close()

    async def _keep_log(self, stream: asyncio.StreamReader) -> None:
        while True:
            with suppress(ValueError):  # a line too long to keep
                if not (line := await stream.readline()):
                    return
                self._log.append(line.decode(errors="replace").strip()[:300])

    async def _why_not(self) -> DidNotStart:
        code = await self._process.wait()
        if self._process.stopped_by:
            return DidNotStart(
                _("The local model took too long to load."),
                _("Choose a smaller model, or raise FORGEWORKS_MODEL_TIMEOUT_SECONDS."),
            )
        errors = [line for line in self._log if re.search("error|failed", line, re.IGNORECASE)]
        log = " | ".join(errors[:3] or list(self._log)[-3:])
        return DidNotStart(
            _("llama-server ended with code {code} before it was ready. Its log: {log}", code=code, log=log),
            _(
                "Check that the model fits in memory and that llama.cpp is recent enough for it, then set it "
                "up again."
            ),
        )


async def _is_healthy(client: httpx2.AsyncClient) -> bool:
    try:
        return (await client.get("http://localhost/health")).is_success
    except httpx2.TransportError:
        return False
