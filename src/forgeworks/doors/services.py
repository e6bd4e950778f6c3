"""All that a door may call."""

from dataclasses import dataclass

from forgeworks.core.settings import Settings
from forgeworks.guards.access.keys import Keys
from forgeworks.guards.access.logins import Logins
from forgeworks.guards.access.people import People
from forgeworks.guards.decisions import Decisions
from forgeworks.guards.egress.permissions import HostPermissions
from forgeworks.guards.project_options import ProjectOptions
from forgeworks.guards.projects import Projects
from forgeworks.knowledge.evidence.check import Inspector
from forgeworks.knowledge.evidence.timeline import Timeline
from forgeworks.knowledge.memory.engram import Engram
from forgeworks.knowledge.search.meaning import Meaning
from forgeworks.knowledge.skills.registry import Registry
from forgeworks.models.administration import ModelAdministration
from forgeworks.models.gateway import Gateway
from forgeworks.models.local.service import LocalModel
from forgeworks.models.routing import Router
from forgeworks.models.spend.budget import Budget
from forgeworks.models.trials import Trials
from forgeworks.operations.doctor import Doctor
from forgeworks.operations.health import Health
from forgeworks.operations.installer import Installer
from forgeworks.operations.repositories import Repositories
from forgeworks.operations.secrets import Secrets
from forgeworks.operations.welcome import Welcome
from forgeworks.sessions.agents.subscriptions import Subscriptions
from forgeworks.sessions.answers import Answers
from forgeworks.sessions.attachments import Attachments
from forgeworks.sessions.choice import Chooser
from forgeworks.sessions.conversation import Conversations
from forgeworks.sessions.directory import Directory
from forgeworks.sessions.lifecycle import Lifecycle
from forgeworks.sessions.recipes.book import RecipeBook
from forgeworks.sessions.recipes.runs import Runs
from forgeworks.sessions.recipes.skill_tests import SkillTests
from forgeworks.sessions.skills.service import SessionSkills
from forgeworks.sessions.steering import Steering
from forgeworks.workbench.attention import Attention
from forgeworks.workbench.building import Building
from forgeworks.workbench.checkpoints import Checkpoints
from forgeworks.workbench.ci import Ci
from forgeworks.workbench.comments import Comments
from forgeworks.workbench.commits import Commits
from forgeworks.workbench.editor import Editors
from forgeworks.workbench.files import Files
from forgeworks.workbench.hosting import Hosting
from forgeworks.workbench.preview import Previews
from forgeworks.workbench.publishing.publisher import Publisher
from forgeworks.workbench.review import Review
from forgeworks.workbench.staff import Staff
from forgeworks.workbench.terminal import Terminal
from forgeworks.workbench.updates import Updates
from forgeworks.workspaces.github.connections import Connections


@dataclass(frozen=True)
class Services:
    settings: Settings
    people: People
    staff: Staff
    logins: Logins
    doctor: Doctor
    installer: Installer
    repositories: Repositories
    secrets: Secrets
    trials: Trials
    welcome: Welcome
    projects: Projects
    options: ProjectOptions
    decisions: Decisions
    answers: Answers
    hosts: HostPermissions
    github: Connections
    keys: Keys
    router: Router
    models: ModelAdministration
    local_model: LocalModel
    gateway: Gateway
    budget: Budget
    chooser: Chooser
    skills: Registry
    meaning: Meaning
    subscriptions: Subscriptions
    session_skills: SessionSkills
    recipes: RecipeBook
    runs: Runs
    skill_tests: SkillTests
    steering: Steering
    directory: Directory
    memory: Engram
    timeline: Timeline
    inspector: Inspector
    lifecycle: Lifecycle
    attachments: Attachments
    health: Health
    conversations: Conversations
    review: Review
    files: Files
    terminal: Terminal
    hosting: Hosting
    editors: Editors
    previews: Previews
    building: Building
    checkpoints: Checkpoints
    updates: Updates
    ci: Ci
    comments: Comments
    commits: Commits
    attention: Attention
    publisher: Publisher
