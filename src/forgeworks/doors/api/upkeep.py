"""What an administrator would otherwise need a terminal for: health, programs, the vault, and the first run."""

from fastapi import APIRouter
from pydantic import BaseModel

from forgeworks.core.paging import Page, slice_of
from forgeworks.core.translations import translate
from forgeworks.doors.api.shapes import Body, Limit, Prose
from forgeworks.doors.gate import Visit
from forgeworks.operations.doctor import Verdict
from forgeworks.operations.installer import ProgramStatus
from forgeworks.operations.secrets import Secret
from forgeworks.operations.welcome import Standing

router = APIRouter(prefix="/api/v1")


class FindingView(BaseModel):
    verdict: Verdict
    subject: str
    detail: str
    next_step: str


class NewValue(Body):
    value: Prose


class Rotated(BaseModel):
    secrets: int


class WelcomeChoices(Body):
    left: bool = False
    project_skipped: bool = False


@router.get("/doctor")
async def examine(visit: Visit) -> Page[FindingView]:
    """What `forgeworks doctor` finds. For the server's administrators."""
    language = visit.person.language
    return Page(
        items=[
            FindingView(
                verdict=verdict,
                subject=subject,
                detail=translate(detail, language),
                next_step=translate(step, language),
            )
            for verdict, subject, detail, step in await visit.services.doctor.findings(visit.person)
        ]
    )


@router.get("/programs")
async def list_programs(visit: Visit) -> Page[ProgramStatus]:
    """The outside agents and code-server: whether each is installed, how far it has come, or why it failed."""
    return Page(items=await visit.services.installer.statuses(visit.person))


@router.post("/programs/{name}/installation", status_code=202)
async def install_program(visit: Visit, name: str) -> ProgramStatus:
    """Install it in the background. For the server's administrators."""
    return await visit.services.installer.begin(visit.person, name)


@router.delete("/programs/{name}/installation", status_code=204)
async def cancel_installation(visit: Visit, name: str) -> None:
    """Stop an installation, or dismiss its failure. What is installed stays."""
    await visit.services.installer.cancel(visit.person, name)


@router.get("/secrets")
async def list_secrets(visit: Visit, limit: Limit = 500, cursor: str | None = None) -> Page[Secret]:
    """What the vault holds, by purpose and date, and never a value. For the server's administrators."""
    return slice_of(await visit.services.secrets.held(visit.person), limit, cursor)


@router.post("/secrets/rotation")
async def rotate_vault_key(visit: Visit) -> Rotated:
    """Encrypt every secret under a new key. Back up vault.key again afterwards."""
    return Rotated(secrets=await visit.services.secrets.rotate(visit.person))


@router.put("/secrets/{secret_id}", status_code=204)
async def replace_secret(visit: Visit, secret_id: str, body: NewValue) -> None:
    """Give a secret a new value. It is sent to the same address as before."""
    await visit.services.secrets.replace(visit.person, secret_id, body.value)


@router.delete("/secrets/{secret_id}", status_code=204)
async def remove_secret(visit: Visit, secret_id: str) -> None:
    """A provider or the GitHub connection goes with its secret. A project keeps its address."""
    await visit.services.secrets.remove(visit.person, secret_id)


@router.get("/welcome")
async def show_welcome(visit: Visit) -> Standing:
    """Whether an administrator's guided first run is due, and its next step."""
    return await visit.services.welcome.standing(visit.person)


@router.patch("/welcome")
async def choose_in_welcome(visit: Visit, body: WelcomeChoices) -> Standing:
    """Leave the guided first run, or skip its project."""
    return await visit.services.welcome.choose(visit.person, body.model_dump(exclude_unset=True))
