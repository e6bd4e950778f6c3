"""The registry's parts, put together."""

from collections.abc import Collection

from forgeworks.core.database import Database
from forgeworks.core.settings import Settings
from forgeworks.guards.audit import Audit
from forgeworks.guards.project_options import ProjectOptions
from forgeworks.guards.projects import Projects
from forgeworks.guards.sandbox import Sandbox
from forgeworks.knowledge.search.index import SearchIndex
from forgeworks.knowledge.skills.authoring import Authoring
from forgeworks.knowledge.skills.catalogue import Catalogue
from forgeworks.knowledge.skills.discovery import Discovery
from forgeworks.knowledge.skills.dossiers import Dossiers
from forgeworks.knowledge.skills.governance import Governance
from forgeworks.knowledge.skills.packs import Packs
from forgeworks.knowledge.skills.requirements import Availability
from forgeworks.knowledge.skills.sources import Sources
from forgeworks.knowledge.skills.store import Store
from forgeworks.workspaces.mirrors import Mirrors


class Registry:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        audit: Audit,
        projects: Projects,
        options: ProjectOptions,
        mirrors: Mirrors,
        sandbox: Sandbox,
        index: SearchIndex,
        agents: Collection[str],
    ) -> None:
        store = Store(database, index, audit)
        self.catalogue = catalogue = Catalogue(database, store, index, agents)
        self.availability = Availability(sandbox, options)
        self.discovery = discovery = Discovery(settings, database, store, projects, mirrors)
        self.governance = Governance(catalogue, store, discovery)
        self.authoring = Authoring(catalogue, store)
        self.dossiers = Dossiers(catalogue, discovery, self.availability, self.authoring)
        self.sources = Sources(catalogue, store, discovery, self.authoring, audit, settings.home)
        self.packs = Packs(settings, catalogue, store, discovery, self.governance, audit)
