"""The gateway and its parts, assembled on a home. The server and the operator's commands share this."""

import os

from forgeworks.core.configuration import Stored
from forgeworks.models.administration import ModelAdministration
from forgeworks.models.completions import Completions
from forgeworks.models.configuration import ModelConfiguration
from forgeworks.models.gateway import Gateway
from forgeworks.models.local.service import LocalModel
from forgeworks.models.rests import Rests
from forgeworks.models.routing import Router
from forgeworks.models.spend.budget import Budget
from forgeworks.models.spend.ledger import Ledger
from forgeworks.models.transport import Transport
from forgeworks.models.trials import Trials
from forgeworks.operations.home import Home


class ModelServices:
    def __init__(self, home: Home) -> None:
        settings, database = home.settings, home.database
        stored = Stored(database, "models", ModelConfiguration)
        self.router = Router(stored, home.vault, home.redactor, settings.model, os.environ)
        self.rests = Rests(database)
        self.ledger = Ledger(database, settings.worker)
        self.budget = Budget(database, stored, home.projects, home.keys, home.audit, settings.monthly_cap_usd)
        self.administration = ModelAdministration(home.audit, stored, home.vault, self.router, self.rests)
        transport = Transport(home.redactor, settings.model_timeout_seconds)
        self.local = LocalModel(settings, stored, home.redactor, home.audit)
        self.gateway = Gateway(transport, self.local, self.rests, self.ledger, self.budget)
        self.completions = Completions(self.gateway, self.router)
        self.trials = Trials(self.router, self.gateway, self.administration)
