"""Wiring: the one place where the parts meet."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext

from forgeworks.core.blobs import Blobs
from forgeworks.core.events.digests import Digest
from forgeworks.core.events.log import EventLog
from forgeworks.core.jobs import Jobs
from forgeworks.core.serving import HttpServer
from forgeworks.doors.http import web_application
from forgeworks.doors.services import Services
from forgeworks.guards.access.logins import Logins
from forgeworks.guards.capabilities import Dispatcher
from forgeworks.guards.decisions import Decisions
from forgeworks.guards.egress.permissions import HostPermissions
from forgeworks.guards.egress.proxy import Egress
from forgeworks.guards.project_options import ProjectOptions
from forgeworks.guards.sandbox.bubblewrap import Bubblewrap
from forgeworks.knowledge.evidence.check import Inspector
from forgeworks.knowledge.evidence.clerk import Clerk
from forgeworks.knowledge.evidence.timeline import Timeline
from forgeworks.knowledge.evidence.witness import Witness
from forgeworks.knowledge.memory.engram import Engram
from forgeworks.knowledge.memory.store import MemoryStore
from forgeworks.knowledge.search.index import SearchIndex
from forgeworks.knowledge.skills.registry import Registry
from forgeworks.operations.doctor import Doctor
from forgeworks.operations.health import Health
from forgeworks.operations.home import Home
from forgeworks.operations.installer import Installer
from forgeworks.operations.model_services import ModelServices
from forgeworks.operations.repositories import Repositories
from forgeworks.operations.secrets import Secrets
from forgeworks.operations.welcome import Welcome
from forgeworks.sessions.agents import Turn
from forgeworks.sessions.agents.coding_tools import CodingTools
from forgeworks.sessions.agents.octopus import Octopus
from forgeworks.sessions.agents.outside.custom import load_profiles
from forgeworks.sessions.agents.outside.driver import OutsideAgent
from forgeworks.sessions.agents.outside.installation import Installation
from forgeworks.sessions.agents.outside.launch import Launcher
from forgeworks.sessions.agents.outside.pool import Pool
from forgeworks.sessions.agents.roster import BUILT_IN, Roster
from forgeworks.sessions.agents.subscriptions import Subscriptions
from forgeworks.sessions.answers import Answers
from forgeworks.sessions.attachments import Attachments
from forgeworks.sessions.authority import Authority
from forgeworks.sessions.checkouts import Checkouts
from forgeworks.sessions.choice import Chooser
from forgeworks.sessions.conclusions import Conclusions
from forgeworks.sessions.context import Summariser
from forgeworks.sessions.context_sources import ContextSources
from forgeworks.sessions.conversation import Conversations
from forgeworks.sessions.directory import Directory, project_standing
from forgeworks.sessions.evidence import SessionEvidence
from forgeworks.sessions.handoff import Relay
from forgeworks.sessions.lifecycle import Lifecycle
from forgeworks.sessions.outputs import Outputs
from forgeworks.sessions.recall import AgentMemory
from forgeworks.sessions.recipes.book import RecipeBook
from forgeworks.sessions.recipes.runs import Runs
from forgeworks.sessions.recipes.skill_tests import SkillTests
from forgeworks.sessions.recipes.stepping import Stepper
from forgeworks.sessions.scheduler import Scheduler
from forgeworks.sessions.skills.consent import Consent
from forgeworks.sessions.skills.eligibility import Eligibility
from forgeworks.sessions.skills.offers import Offers
from forgeworks.sessions.skills.opening import Opener
from forgeworks.sessions.skills.service import SessionSkills
from forgeworks.sessions.skills.uses import Uses
from forgeworks.sessions.steering import Steering
from forgeworks.sessions.summaries import Summaries
from forgeworks.sessions.topics import Topics
from forgeworks.sessions.transcript import Transcripts
from forgeworks.sessions.turns import TurnTaker
from forgeworks.workbench.attention import Attention
from forgeworks.workbench.building import Building
from forgeworks.workbench.checkpoints import Checkpoints
from forgeworks.workbench.ci import Ci
from forgeworks.workbench.comments import Comments
from forgeworks.workbench.commit_watch import CommitWatch
from forgeworks.workbench.commits import Commits
from forgeworks.workbench.editor import Editors
from forgeworks.workbench.files import Files
from forgeworks.workbench.github_tools import GitHubTools
from forgeworks.workbench.hosting import Hosting
from forgeworks.workbench.preview import Previews
from forgeworks.workbench.publishing.delivery import Delivery
from forgeworks.workbench.publishing.proposal import ACTION, Proposer
from forgeworks.workbench.publishing.publisher import Publisher
from forgeworks.workbench.review import Review
from forgeworks.workbench.staff import Staff
from forgeworks.workbench.terminal import Terminal
from forgeworks.workbench.updates import Updates
from forgeworks.workspaces.github import GitHub
from forgeworks.workspaces.mirrors import Mirrors
from forgeworks.workspaces.workspace import Workspaces


class _Ground:
    """The log, and the checkouts that everything else works on."""

    def __init__(self, home: Home) -> None:
        settings, database = home.settings, home.database
        self.log = log = EventLog(database, home.redactor, project_standing)
        self.blobs = Blobs(database)
        self.index = SearchIndex(database, settings)
        self.outputs = Outputs(self.blobs, home.redactor)
        self.directory = Directory(database)
        self.decisions = Decisions(database, log)
        self.hosts = HostPermissions(database, self.decisions, home.projects, home.audit)
        self.egress = Egress(self.hosts, settings.private_hosts)
        self.options = ProjectOptions(database, home.projects, home.audit, settings.home)
        self.github = GitHub(settings, database, home.vault, home.redactor, home.audit)
        self.topics = Topics(home.projects, self.github)
        self.mirrors = Mirrors(settings.home, home.projects, self.github)
        self.sandbox = Bubblewrap(settings)
        workspaces = Workspaces(self.sandbox, settings)
        self.checkouts = Checkouts(
            self.directory, log, self.options, self.mirrors, workspaces, settings.worker
        )
        self.attachments = Attachments(self.directory, self.blobs, self.checkouts)


class _Agents:
    def __init__(self, home: Home, ground: _Ground, models: ModelServices) -> None:
        settings, checkouts, tokens = home.settings, ground.checkouts, home.settings.context_tokens
        profiles = load_profiles(settings.home)
        self.skills = Registry(
            settings,
            home.database,
            home.audit,
            home.projects,
            ground.options,
            ground.mirrors,
            ground.sandbox,
            ground.index,
            [BUILT_IN, *(profile.name for profile in profiles)],
        )
        self.authority = Authority(ground.directory, home.keys)
        self.consent = Consent(ground.decisions)
        self.eligibility = Eligibility(self.skills.catalogue, self.skills.availability, self.consent)
        self.uses = uses = Uses(ground.log, self.skills.catalogue, self.eligibility)
        self.dispatcher = Dispatcher[Turn](ground.decisions, self.authority.check, uses.withheld)
        self.dispatcher.register(*CodingTools(checkouts, ground.egress, uses.withheld).capabilities())
        self.transcripts = transcripts = Transcripts(ground.log)
        summariser = Summariser(models.completions)
        self.sources = sources = ContextSources()
        octopus = Octopus(
            models.completions,
            self.dispatcher,
            transcripts,
            summariser,
            sources,
            checkouts,
            ground.attachments,
            tokens,
        )

        self.installer = Installer(home, profiles)
        self.pool = pool = Pool(settings.max_agents, settings.agent_idle_seconds)
        self.subscriptions = Subscriptions(
            home.database, home.vault, models.rests, ground.sandbox, pool, profiles, settings.home
        )
        launcher = Launcher(
            Installation(settings),
            models.gateway,
            models.router,
            self.subscriptions,
            ground.egress,
            self.dispatcher,
            home.redactor,
        )
        outside = [
            OutsideAgent(
                each, launcher, pool, checkouts, transcripts, summariser, sources, ground.attachments, tokens
            )
            for each in profiles
        ]
        self.roster = Roster([octopus, *outside], pool)
        self.chooser = Chooser(self.roster, self.subscriptions, models.router, models.rests)


class _Sessions:
    def __init__(self, home: Home, ground: _Ground, agents: _Agents, models: ModelServices) -> None:
        log, directory, checkouts, worker = (
            ground.log,
            ground.directory,
            ground.checkouts,
            home.settings.worker,
        )
        roster, chooser = agents.roster, agents.chooser
        relay = Relay(roster, chooser, agents.authority, ground.outputs)
        self.jobs = Jobs(home.settings, home.database)
        self.taker = TurnTaker(log, directory, home.people, chooser, relay, models.budget, ground.attachments)
        self.scheduler = scheduler = Scheduler(self.jobs, log, directory, self.taker, worker)
        self.lifecycle = Lifecycle(
            home.database,
            log,
            directory,
            home.projects,
            checkouts,
            scheduler,
            roster,
            chooser,
            ground.topics,
            home.audit,
            worker,
        )
        self.conversations = Conversations(
            home.database, log, ground.blobs, directory, scheduler, ground.attachments
        )
        self.answers = Answers(directory, ground.decisions, scheduler)
        self.steering = Steering(log, directory, scheduler, roster, chooser, self.taker, checkouts)


class _SkillsInSessions:
    def __init__(self, home: Home, ground: _Ground, agents: _Agents, sessions: _Sessions) -> None:
        catalogue, directory, decisions = agents.skills.catalogue, ground.directory, ground.decisions
        opener = Opener(catalogue, agents.uses, agents.consent, ground.checkouts, agents.transcripts)
        agents.dispatcher.register(opener.capability())
        agents.sources.register(Offers(ground.index, agents.uses, agents.consent, opener))
        self.service = service = SessionSkills(
            directory, agents.chooser, agents.eligibility, decisions, sessions.answers
        )
        stepper = Stepper(home.people, agents.authority, service, decisions, ground.checkouts)
        self.runs = Runs(
            ground.log, directory, sessions.scheduler, sessions.steering, decisions, service, stepper
        )
        self.recipes = RecipeBook(home.database, home.projects, catalogue, home.audit)
        self.tests = SkillTests(catalogue, agents.chooser, sessions.lifecycle, self.runs)


class _Workbench:
    def __init__(self, home: Home, ground: _Ground, sessions: _Sessions) -> None:
        log, directory, checkouts, mirrors = ground.log, ground.directory, ground.checkouts, ground.mirrors
        self.checkpoints = Checkpoints(directory, checkouts, log, ground.blobs)
        self.review = Review(directory, checkouts, ground.decisions, mirrors, self.checkpoints, home.redactor)
        self.files = Files(directory, checkouts, home.redactor)
        commits = CommitWatch(directory, checkouts, log)
        self.terminal = Terminal(directory, checkouts, log, ground.outputs, ground.egress, commits)
        self.commits = Commits(directory, self.files, self.terminal)
        self.building = Building(
            directory, checkouts, log, home.people, ground.options, self.files, self.terminal
        )
        self.hosting = Hosting(directory, checkouts, log, ground.egress, home.keys, home.settings)
        self.editors = Editors(self.hosting, ground.sandbox, home.settings)
        self.previews = Previews(self.hosting)
        self.updates = Updates(directory, checkouts, mirrors, ground.topics, log, self.checkpoints)
        self.ci = Ci(directory, ground.topics, log)
        self.comments = Comments(directory, log, self.review, sessions.conversations)
        self.attention = Attention(directory, ground.decisions, log)
        proposer = Proposer(checkouts, mirrors, ground.topics)
        delivery = Delivery(home.projects, ground.github, mirrors)
        self.publisher = Publisher(
            directory, checkouts, ground.decisions, ground.options, proposer, delivery, commits
        )
        sessions.answers.executors[ACTION] = self.publisher
        sessions.taker.companions += [self.building, commits, self.checkpoints, self.ci, self.publisher]


class _Records:
    """What is drawn from the log in the background: the memory, and the timeline of evidence."""

    def __init__(
        self, home: Home, ground: _Ground, agents: _Agents, sessions: _Sessions, models: ModelServices
    ) -> None:
        settings, database, log, index = home.settings, home.database, ground.log, ground.index
        store, witness = MemoryStore(index, home.redactor), Witness(settings.home)
        summaries = Summaries(database, log, store, models.completions, home.people, home.keys, settings)
        conclusions = Conclusions(store, settings.memory_quiet_seconds, summaries.wake)
        clerk = Clerk(index, witness, SessionEvidence())
        concluding, entering = Digest(database, conclusions), Digest(database, clerk)
        log.listeners += [concluding.notice, entering.notice]
        home.audit.log.listeners.append(entering.notice)
        sessions.lifecycle.on_deletion += [
            conclusions.drop_in,
            clerk.drop_in,
            lambda transaction, _id: index.purge_in(transaction),
        ]
        self.workers = (concluding, entering, summaries)

        self.engram = Engram(database, index, store, home.projects, home.audit, concluding.catch_up)
        self.timeline = Timeline(database, index, entering, home.redactor)
        self.inspector = Inspector(database, entering, clerk, witness)
        for_agents = AgentMemory(database, log, home.keys, self.engram, store, concluding)
        agents.sources.register(for_agents)
        agents.dispatcher.register(*for_agents.capabilities())


class Application:
    def __init__(self, home: Home) -> None:
        self.home = home
        self._models = models = ModelServices(home)
        self._ground = ground = _Ground(home)
        self._agents = agents = _Agents(home, ground, models)
        self._sessions = sessions = _Sessions(home, ground, agents, models)
        self._in_sessions = in_sessions = _SkillsInSessions(home, ground, agents, sessions)
        self._workbench = workbench = _Workbench(home, ground, sessions)
        self._records = records = _Records(home, ground, agents, sessions, models)
        self.sandbox, self.dispatcher = ground.sandbox, agents.dispatcher
        self.dispatcher.register(*GitHubTools(ground.topics, workbench.ci).capabilities())
        self.services = Services(
            settings=home.settings,
            people=home.people,
            staff=Staff(home.people, sessions.steering, workbench.terminal, agents.subscriptions),
            doctor=Doctor(home.settings, lambda: nullcontext(home)),
            installer=agents.installer,
            repositories=Repositories(home, ground.mirrors),
            secrets=Secrets(home, models.administration, ground.github.connections, agents.subscriptions),
            trials=models.trials,
            welcome=Welcome(home, agents.chooser, ground.directory),
            logins=Logins(home.database, home.people),
            keys=home.keys,
            projects=home.projects,
            options=ground.options,
            decisions=ground.decisions,
            answers=sessions.answers,
            hosts=ground.hosts,
            github=ground.github.connections,
            directory=ground.directory,
            router=models.router,
            models=models.administration,
            local_model=models.local,
            gateway=models.gateway,
            budget=models.budget,
            chooser=agents.chooser,
            skills=agents.skills,
            meaning=ground.index.meaning,
            subscriptions=agents.subscriptions,
            memory=records.engram,
            timeline=records.timeline,
            inspector=records.inspector,
            lifecycle=sessions.lifecycle,
            attachments=ground.attachments,
            health=Health(home, ground.sandbox, models, agents.chooser, ground.index.meaning),
            conversations=sessions.conversations,
            session_skills=in_sessions.service,
            recipes=in_sessions.recipes,
            runs=in_sessions.runs,
            skill_tests=in_sessions.tests,
            steering=sessions.steering,
            review=workbench.review,
            files=workbench.files,
            terminal=workbench.terminal,
            hosting=workbench.hosting,
            editors=workbench.editors,
            previews=workbench.previews,
            building=workbench.building,
            checkpoints=workbench.checkpoints,
            updates=workbench.updates,
            ci=workbench.ci,
            comments=workbench.comments,
            commits=workbench.commits,
            attention=workbench.attention,
            publisher=workbench.publisher,
        )

    @asynccontextmanager
    async def serving(self, listener: socket.socket, host: str) -> AsyncIterator[None]:
        """On the way out, work in progress is left open in the log, and the next start picks it up."""
        ground, sessions, workbench = self._ground, self._sessions, self._workbench
        await self._tidy_after_last_run()
        async with AsyncExitStack() as stack:
            sessions.jobs.launch()
            stack.push_async_callback(asyncio.to_thread, sessions.jobs.stop)
            stack.push_async_callback(self._models.local.aclose)
            stack.push_async_callback(ground.index.meaning.close)
            for part in (
                self._agents.skills.discovery,
                self._agents.installer,
                self._agents.pool,
                ground.checkouts,
                workbench.terminal,
                workbench.building,
                workbench.publisher,
                self._in_sessions.runs,
                sessions.answers,
                sessions.scheduler,
            ):
                stack.push_async_callback(part.close)
            await self._agents.skills.discovery.open()
            await ground.index.meaning.open()
            for worker in self._records.workers:
                worker.open()
                stack.push_async_callback(worker.close)
            await sessions.scheduler.open()
            await ground.checkouts.resume()
            await self._in_sessions.runs.resume(self.home.settings.worker)
            await workbench.publisher.resume(self.home.settings.worker)
            http = HttpServer(web_application(self.services, host), listener, websockets=True)
            stack.push_async_callback(http.close)
            stack.push_async_callback(workbench.hosting.close)  # first, so that what is relayed ends
            stack.callback(ground.log.dismiss_followers)
            yield

    async def _tidy_after_last_run(self) -> None:
        await self.home.vault.check()
        for session_id, owner in (await self._ground.directory.reserved()).items():
            self.home.redactor.entrust(session_id, owner)
        await self._models.ledger.recover()
        self._agents.subscriptions.forget_loans()
        await self._workbench.building.report_interrupted(self.home.settings.worker)
        await self._workbench.terminal.report_interrupted(self.home.settings.worker)
