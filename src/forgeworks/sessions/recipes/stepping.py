"""Take a running recipe's next step. It reads the log first, so doing it twice, or after a crash, does no harm."""

from dataclasses import replace

from forgeworks.core.errors import Conflict, Problem
from forgeworks.core.events.event import Event
from forgeworks.core.translations import _, translate
from forgeworks.guards.access.people import People
from forgeworks.guards.access.roles import Person
from forgeworks.guards.decisions import Decisions, Request
from forgeworks.knowledge.skills.skill import Skill
from forgeworks.sessions.authority import Authority
from forgeworks.sessions.checkouts import Checkouts
from forgeworks.sessions.directory import Session
from forgeworks.sessions.events import UserMessage
from forgeworks.sessions.outputs import shorten
from forgeworks.sessions.recipes.events import Ending, RecipeStepFinished, RecipeStepStarted
from forgeworks.sessions.recipes.progress import Progress
from forgeworks.sessions.skills import consent
from forgeworks.sessions.skills.eligibility import named
from forgeworks.sessions.skills.service import SessionSkills

ACTION = "recipe.step"


class Refused(Problem):
    pass


class Stepper:
    def __init__(
        self,
        people: People,
        authority: Authority,
        skills: SessionSkills,
        decisions: Decisions,
        checkouts: Checkouts,
    ) -> None:
        self._people = people
        self._authority = authority
        self._skills = skills
        self._decisions = decisions
        self._checkouts = checkouts

    async def next_events(self, session: Session, progress: Progress) -> list[Event]:
        """For a session in which no turn is running. There are none while a person must answer."""
        if progress.mishap:
            return [progress.ending(progress.mishap, progress.cause)]
        started = progress.started
        try:
            person = replace(
                await self._people.named(started.author), language=started.language, key_id=started.key
            )
            await self._authority.check_for(person, session.id)
            return await (self._close if progress.under_way else self._open)(session, person, progress)
        except Problem as problem:
            outcome: Ending = "refused" if isinstance(problem, Refused) else "failed"
            return [progress.ending(outcome, problem.explain(started.language))]

    async def _open(self, session: Session, person: Person, progress: Progress) -> list[Event]:
        started, key = progress.started, progress.step.skill
        survey = await self._skills.survey(session, person, key if started.on_trial else None)
        verdict = named(survey.verdicts, key)
        skill = verdict.require_ready(or_for_a_reviewer=True)
        text = _message(progress, skill)
        requests = [_approval(progress, skill, text)] if progress.step.approval else []
        for request in requests + [consent.request_for(skill)] * bool(skill.risky_grants):
            if decision := await self._unanswered(session, person, request):
                return progress.wait_for(decision)
        message = UserMessage(
            author=person.username,
            text=text,
            language=person.language,
            key=person.key_id,
            skill=key,
            on_trial=started.on_trial,
        )
        place = RecipeStepStarted(
            recipe=started.recipe, step=progress.number, steps=len(started.steps), skill=key
        )
        return [place, message]

    async def _unanswered(self, session: Session, person: Person, request: Request) -> str | None:
        """The decision to wait for, unless the request has been approved."""
        decision = (await self._decisions.latest(session.id, request.action)).get(request.digest)
        if decision is None:
            return await self._decisions.must_ask(session.asking_for(person), request)
        if decision.state == "refused":
            raise Refused(_("{author} refused it for this session.", author=decision.answered_by))
        return decision.id if decision.state == "pending" else None

    async def _close(self, session: Session, person: Person, progress: Progress) -> list[Event]:
        if asked := await self._decisions.pending(session.id, by_agent=True):
            return progress.wait_for(asked[0].id)  # the answer starts another turn of the same step
        for words in progress.step.expect:
            if words.casefold() not in progress.reply.casefold():
                raise Conflict(_("The reply does not say “{words}”.", words=words))
        if progress.step.check:
            await self._check(session, person, progress.step.check)
        finished = RecipeStepFinished(step=progress.number)
        return [finished, progress.ending("done")] if progress.is_at_last_step else [finished]

    async def _check(self, session: Session, person: Person, command: str) -> None:
        """On a read-only checkout and with no network, since a restart runs it again."""
        workspace = (await self._checkouts.ready(session, person.language)).workspace
        ran = await workspace.run(["bash", "-c", f"exec 2>&1; {command}"], person, read_only=True)
        if ran.exit_code or ran.stopped_by:
            raise Conflict(
                _("The check `{command}` ended with code {code}.", command=command, code=ran.exit_code),
                shorten((ran.stdout + ran.stderr).decode(errors="replace").strip(), 2_000),
            )


def _message(progress: Progress, skill: Skill) -> str:
    asked = "\n\n".join(filter(str.strip, [progress.step.request, progress.started.request]))
    return asked or translate(_("Follow the skill {name}.", name=skill.name), progress.started.language)


def _approval(progress: Progress, skill: Skill, text: str) -> Request:
    """`run` keeps one run's approval from serving the next."""
    place = {"recipe": progress.started.recipe, "run": progress.seq, "step": progress.number}
    return Request(
        action=ACTION, details={**place, "skill": skill.key, "content": skill.digest, "request": text}
    )
