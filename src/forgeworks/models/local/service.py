"""Set the local model up, say how it stands, send calls to it, and forget it."""

import logging
from collections.abc import AsyncGenerator
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

from pydantic import BaseModel

from forgeworks.core.configuration import Stored
from forgeworks.core.errors import Bug, Conflict, Problem
from forgeworks.core.files import locked
from forgeworks.core.redaction import Redactor
from forgeworks.core.settings import Settings
from forgeworks.core.tasks import Background
from forgeworks.core.translations import Language, _, translate
from forgeworks.guards.access.roles import Person, require_admin
from forgeworks.guards.audit import Audit
from forgeworks.models.configuration import ModelConfiguration
from forgeworks.models.providers import Link
from forgeworks.models.wires import Frame, Upstream, Usage, Wire

if TYPE_CHECKING:
    from forgeworks.models.local.runner import Runner
    from forgeworks.models.local.setup import SetUp
    from forgeworks.models.local.sources import Source

DEFAULT_MODEL = "unsloth/Qwen3.5-4B-GGUF:Q4_K_M"

logger = logging.getLogger(__name__)


class Progress(BaseModel):
    step: str
    done_bytes: int | None = None
    total_bytes: int | None = None


class Failure(BaseModel):
    cause: str
    next_step: str

    @classmethod
    def of(cls, problem: Problem, language: Language) -> Self:
        return cls(cause=translate(problem.cause, language), next_step=translate(problem.next_step, language))


class Installed(BaseModel):
    link: str
    source: str
    engine: Literal["llama.cpp", "ollama"]
    running: bool | None  # None for Ollama, which loads and unloads its models itself


class LocalStatus(BaseModel):
    """While another model is being set up, and if that fails, `model` goes on serving."""

    state: Literal["absent", "setting_up", "ready", "failed"]
    model: Installed | None
    progress: Progress | None
    failure: Failure | None
    default_model: str = DEFAULT_MODEL


class LocalModel:
    def __init__(
        self, settings: Settings, stored: Stored[ModelConfiguration], redactor: Redactor, audit: Audit
    ) -> None:
        self._settings = settings
        self._stored = stored
        self._redactor = redactor
        self._audit = audit
        self._background = Background()
        self._setting_up = False
        self._failure: Problem | None = None
        self._runner: Runner | None = None

    async def status(self, actor: Person) -> LocalStatus:
        require_admin(actor)
        progress = self._progress_for(actor)
        failure = Failure.of(self._failure, actor.language) if self._failure else None
        model = await self._installed()
        state: Literal["absent", "ready"] = "ready" if model else "absent"
        return LocalStatus(
            state="setting_up" if progress else "failed" if failure else state,
            model=model,
            progress=progress,
            failure=failure,
        )

    def begin(self, actor: Person, model: str | None) -> None:
        """What is wrong with the request is raised here; what goes wrong later shows in the status."""
        from forgeworks.models.local.sources import parse_source

        require_admin(actor)
        source = parse_source(model or DEFAULT_MODEL)
        lock = self._lock()

        def release(_task: object) -> None:
            self._setting_up = False
            lock.close()

        self._set_up.report(_("Looking for the model"))
        self._setting_up, self._failure = True, None
        self._background.start(self._attempt(actor, source)).add_done_callback(release)

    async def cancel(self, actor: Person) -> None:
        require_admin(actor)
        await self._background.cancel()
        self._failure = None

    async def forget(self, actor: Person) -> None:
        await self.cancel(actor)
        with self._lock():
            await self._set_up.undo(actor)
        if self._runner:
            self._runner.retire()

    def exchange(self, link: Link, wire: Wire, request: Upstream, usage: Usage) -> AsyncGenerator[Frame]:
        from forgeworks.models.local.runner import Runner

        self._runner = self._runner or Runner(self._settings, self._redactor, "llama.sock")
        return self._runner.exchange(link, wire, request, usage)

    async def aclose(self) -> None:
        await self._background.cancel()
        if self._runner:
            self._runner.stop()

    @cached_property
    def _set_up(self) -> "SetUp":
        from forgeworks.models.local.setup import SetUp

        return SetUp(self._settings, self._stored, self._redactor, self._audit)

    def _lock(self) -> ExitStack:
        held = ExitStack()
        try:
            held.enter_context(locked(self._settings.home / "local-model.lock", wait=False))
        except BlockingIOError:
            raise Conflict(
                _("A local model is already being set up."), _("Wait for it, or cancel it.")
            ) from None
        return held

    async def _attempt(self, actor: Person, source: "Source") -> None:
        try:
            await self._set_up.run(actor, source)
        except Problem as problem:
            self._failure = problem
        except OSError as error:
            self._failure = Problem(
                _("The local model could not be set up: {fault}.", fault=error),
                _("Mend that, and try again."),
            )
        except Exception:
            logger.exception("The local model could not be set up")
            self._failure = Bug()

    async def _installed(self) -> Installed | None:
        if (model := (await self._stored.get()).local) is None:
            return None
        running = None if model.engine == "ollama" else bool(self._runner and self._runner.is_running(model))
        return Installed(link=model.link, source=model.source, engine=model.engine, running=running)

    def _progress_for(self, actor: Person) -> Progress | None:
        if not self._setting_up:
            return None
        step, done, total = self._set_up.progress
        return Progress(step=translate(step, actor.language), done_bytes=done, total_bytes=total)
