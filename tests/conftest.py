from contextlib import ExitStack, closing

import pytest
from hypothesis import settings

from tests.support.browser import Browser, running_chromium
from tests.support.github import GitHubStandIn
from tests.support.model import ScriptedModel
from tests.support.postgres import Postgres
from tests.support.repositories import CALCULATOR, make_repository
from tests.support.server import Server, model_environment, unique

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def model(shared_model):
    """The scripted model, with an empty script. No test may send it a request that a vendor would refuse."""
    shared_model.reset()
    yield shared_model
    refusals = list(shared_model.refusals)
    shared_model.reset()
    assert refusals == []


@pytest.fixture(scope="session")
def shared_server(shared_model, tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("shared"), **model_environment(shared_model, "openai:scripted"))
    server.start().admin.ok(
        "PATCH", "/api/v1/welcome", json={"left": True}
    )  # or `/` would depend on the order
    yield server
    server.close()


@pytest.fixture
def server(shared_server, model):
    """A running server that other tests use too. To restart or configure one, use `launch`."""
    return shared_server


@pytest.fixture
def launch(model, tmp_path):
    """Start a server for this test alone; keyword arguments are its environment."""
    with ExitStack() as servers:

        def launch(*, start=True, **environment):
            server = Server(
                tmp_path / unique("server"), **model_environment(model, "openai:scripted") | environment
            )
            servers.callback(server.close)
            return server.start() if start else server

        yield launch


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def database(request):
    """The environment that selects each kind of database in turn: `launch(**database)`."""
    if request.param == "sqlite":
        return {}
    return {"FORGEWORKS_DATABASE_URL": request.getfixturevalue("postgres").new_database()}


@pytest.fixture
def repository(tmp_path):
    """Make a git repository from {path: content}."""
    return lambda files=CALCULATOR, **options: make_repository(tmp_path / unique("repo"), files, **options)


@pytest.fixture
def project(server, repository):
    return server.add_project(repository())


@pytest.fixture
def session(server, project):
    """The administrator's session on a small repository."""
    return server.admin.start(project)


@pytest.fixture(scope="module")
def chromium():
    with running_chromium() as chromium:
        yield chromium


@pytest.fixture
def browse(chromium):
    """Open a page as a client. The test fails on any console error or request to another host."""
    with closing(Browser(chromium)) as browser:
        yield browser.open
    assert browser.faults == []


@pytest.fixture(scope="module")
def github():
    with GitHubStandIn() as stand_in:
        yield stand_in
