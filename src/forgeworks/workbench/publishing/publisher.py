"""Ask for a review, keep the request honest while it waits, and push what was approved."""

from contextlib import suppress

from forgeworks.core.database import Transaction
from forgeworks.core.errors import Conflict, Forbidden, Problem, TooMany
from forgeworks.core.events.event import Event
from forgeworks.core.events.log import Superseded
from forgeworks.core.tasks import Background
from forgeworks.core.translations import Language, _, translate
from forgeworks.guards.access.roles import Person, Role
from forgeworks.guards.decisions import Answer, Asker, Decision, Decisions, Request, tell_the_agent
from forgeworks.guards.project_options import ProjectOptions
from forgeworks.sessions.agents import Turn
from forgeworks.sessions.checkouts import Checkouts
from forgeworks.sessions.directory import Directory, Session, author_of, require_checkout
from forgeworks.sessions.turns import Companion
from forgeworks.sessions.work_events import PublishFailed
from forgeworks.workbench.commit_watch import CommitWatch
from forgeworks.workbench.publishing.delivery import Delivery, PushedOnly
from forgeworks.workbench.publishing.proposal import ACTION, Proposal, Proposer
from forgeworks.workspaces import inspection


class Publisher(Companion):
    def __init__(
        self,
        directory: Directory,
        checkouts: Checkouts,
        decisions: Decisions,
        options: ProjectOptions,
        proposer: Proposer,
        delivery: Delivery,
        commits: CommitWatch,
    ) -> None:
        self._directory = directory
        self._checkouts = checkouts
        self._decisions = decisions
        self._options = options
        self._proposer = proposer
        self._delivery = delivery
        self._commits = commits
        self._background = Background()
        decisions.handle(ACTION, self._on_answer)

    async def request(self, person: Person, session_id: str, title: str, body: str) -> Decision:
        """A finished session can still be published. An earlier request that waits gives way to this one."""
        session = require_checkout(await self._directory.get(person, session_id, Role.DEVELOPER))
        proposal = await self._proposer.propose(person, session, title, body)
        await self._commits.look(session, person)
        request = Request(action=ACTION, details=proposal.model_dump())
        asker = Asker(session.stream, session.project_id, person, is_agent=False)
        asked = await self._decisions.ask(asker, request)
        if asked is None:
            raise TooMany(_("Too many requests to publish are waiting in this session."))
        decision = await self._decisions.get(person, asked, Role.DEVELOPER)
        replaced = translate(_("A newer request replaced it."), person.language)
        for other in await self._decisions.in_state("pending", ACTION, session.id):
            if other.number < decision.number:
                await self._decisions.void(session.stream, other.id, replaced)
        return decision

    async def before_approval(self, person: Person, decision: Decision) -> None:
        session = await self._directory.get(person, decision.session_id)
        if await self._void_if_overtaken(session, person.language):
            again = _(
                "Ask for a review again, with Publish in the Diff tab or: {command}",
                command=f"fwx publish {session.id}",
            )
            raise Conflict(_overtaken(), again)

    async def carry_out(self, person: Person, decision: Decision) -> None:
        await self._deliver(decision, person.language)

    async def after_turn(self, turn: Turn) -> None:
        with suppress(Problem):  # it is checked again when someone answers
            await self._void_if_overtaken(turn.session, turn.person.language)

    async def resume(self, worker: str) -> None:
        """Pushing a commit and opening its pull request are both safe to do again after a crash."""
        for decision in await self._decisions.in_state("approved", ACTION):
            session = await self._directory.load(decision.session_id)
            if session and session.worker == worker:
                self._background.start(self._deliver(decision, "en"))

    async def close(self) -> None:
        await self._background.cancel()

    async def _deliver(self, decision: Decision, language: Language) -> None:
        session = await self._directory.load(decision.session_id)
        if session is None:
            return
        proposal = Proposal.model_validate(decision.details)
        outcome: list[Event] = []
        try:
            outcome = [await self._delivery.deliver(session, decision.id, proposal)]
        except Problem as problem:
            if isinstance(problem, PushedOnly):
                outcome = [problem.published]
            cause, next_step = translate(problem.cause, language), translate(problem.next_step, language)
            outcome.append(PublishFailed(decision=decision.id, cause=cause, next_step=next_step))
        with suppress(Superseded):
            stream = (await self._directory.load(session.id) or session).stream
            await self._decisions.carried_out(stream, decision.id, *outcome)

    async def _void_if_overtaken(self, session: Session, language: Language) -> bool:
        waiting = await self._decisions.in_state("pending", ACTION, session.id)
        head = waiting and await inspection.head_of(
            (await self._checkouts.ready(session, language)).workspace
        )
        stale = [decision for decision in waiting if decision.details["commit"] != head]
        for decision in stale:
            await self._decisions.void(session.stream, decision.id, translate(_overtaken(), language))
        return bool(stale)

    def _on_answer(self, transaction: Transaction, answer: Answer) -> bool:
        involved = answer.answered_by in (answer.asked_for, author_of(transaction, answer.session_id))
        if answer.approved and involved and self._options.of_in(transaction, answer.project_id).second_person:
            raise Forbidden(
                _("This project needs a second person to approve publishing."),
                _("Ask a reviewer who neither started the session nor asked to publish."),
            )
        return tell_the_agent(transaction, answer)


def _overtaken() -> str:
    return _("The branch has a later commit than the one that was to be reviewed.")
