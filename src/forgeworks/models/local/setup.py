"""Get an engine and the weights, and record the model only once it has answered."""

import asyncio
import os
import secrets
import shutil
from pathlib import Path

from forgeworks.core.configuration import Stored
from forgeworks.core.errors import Unavailable
from forgeworks.core.redaction import Redactor
from forgeworks.core.settings import Settings
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person
from forgeworks.guards.audit import Audit, Change
from forgeworks.models.configuration import LlamaModel, LocalSetting, ModelConfiguration, OllamaModel
from forgeworks.models.local import hub
from forgeworks.models.local.ollama import Ollama
from forgeworks.models.local.runner import Runner
from forgeworks.models.local.sources import Source, model_name
from forgeworks.models.local.storage import Storage
from forgeworks.models.providers import Link, local_provider, providers_in
from forgeworks.models.wires import Usage
from forgeworks.models.wires.chat import CHAT

TRIAL = {"messages": [{"role": "user", "content": "Say hello."}], "max_tokens": 8, "temperature": 0}


class SetUp:
    def __init__(
        self, settings: Settings, stored: Stored[ModelConfiguration], redactor: Redactor, audit: Audit
    ) -> None:
        self.progress: tuple[str, int | None, int | None] = ("", None, None)
        self._settings = settings
        self._stored = stored
        self._redactor = redactor
        self._audit = audit
        self._storage = Storage(settings.home)

    def report(self, step: str, done: int | None = None, total: int | None = None) -> None:
        self.progress = (step, done, total)

    async def run(self, actor: Person, source: Source) -> None:
        candidates = [await self._recorded()]
        await self._discard_unrecorded([])  # what a crash left
        try:
            if self._storage.find_program() or shutil.which("micromamba"):
                model: LocalSetting = await self._for_llama(source)
            else:
                candidates.append(model := _for_ollama(source))
                context_tokens = self._settings.local_context_tokens
                await Ollama(model.url).create(model.served_as, source, context_tokens, self.report)
            await self._try_out(model)
            await self._record(Change(actor, "local_model.set", model.source), model)
        finally:
            await self._discard_unrecorded(candidates)

    async def undo(self, actor: Person) -> None:
        model = await self._recorded()
        await self._record(Change(actor, "local_model.forget", model.source if model else "local"), None)
        await self._discard_unrecorded([model])
        await asyncio.to_thread(self._storage.clear)

    async def _for_llama(self, source: Source) -> LlamaModel:
        # The hub is asked first, so that a misspelt name costs no installation.
        weights = source if isinstance(source, Path) else await asyncio.to_thread(hub.look_up, source)
        self._storage.check_room(None if isinstance(weights, Path) else weights)
        if (program := self._storage.find_program()) is None:
            self.report(_("Installing llama.cpp"))
            program = await self._storage.install_program()
        file = weights if isinstance(weights, Path) else await self._storage.weights(weights, self.report)
        return LlamaModel(name=model_name(source), source=str(source), program=program, file=file)

    async def _try_out(self, model: LocalSetting) -> None:
        self.report(_("Checking that the model answers"))
        runner = Runner(self._settings, self._redactor, "llama-trial.sock")
        link, request = Link(local_provider(model), model.name), CHAT.upstream(TRIAL, {}, model.name, "")
        try:
            (reply,) = [frame.payload async for frame in runner.exchange(link, CHAT, request, Usage())]
        finally:
            runner.stop()
        messages = [choice.get("message", {}) for choice in reply.get("choices", ())]
        if not any(
            each.get(part) for each in messages for part in ("content", "reasoning", "reasoning_content")
        ):
            raise Unavailable(_("The model loads, but says nothing."), _("Choose one that is made for chat."))

    async def _recorded(self) -> LocalSetting | None:
        return (await self._stored.get()).local

    async def _record(self, change: Change, model: LocalSetting | None) -> None:
        def edit(stored: ModelConfiguration) -> None:
            stored.local = model

        await self._audit.commit(change, lambda transaction: self._stored.change_in(transaction, edit))

    async def _discard_unrecorded(self, candidates: list[LocalSetting | None]) -> None:
        # Read behind the writer: a cancelled set-up may have left its record on the way there.
        recorded: list[LocalSetting | None] = []
        await self._stored.change(lambda stored: recorded.append(stored.local))
        kept = recorded[-1]
        await asyncio.to_thread(self._storage.sweep, kept.file if isinstance(kept, LlamaModel) else None)
        for model in candidates:
            if isinstance(model, OllamaModel) and model != kept:
                await Ollama(model.url).delete(model.served_as)


def _for_ollama(source: Source) -> OllamaModel:
    if not (os.environ.get("OLLAMA_BASE_URL", "").strip() or shutil.which("ollama")):
        raise Unavailable(
            _("Nothing on the server can run a local model."),
            _(
                "Put llama.cpp's llama-server on PATH, or micromamba so that it can be installed for you, "
                "or start Ollama. Then try again."
            ),
        )
    return OllamaModel(
        name=model_name(source),
        source=str(source),
        url=providers_in(os.environ)["ollama"].base_url.removesuffix("/v1"),
        served_as=f"forgeworks-local:{secrets.token_hex(4)}",
    )
