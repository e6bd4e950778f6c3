"""The search index in this process, and the real model that `./run test` keeps."""

import asyncio
from contextlib import asynccontextmanager

from forgeworks.core.settings import Settings
from forgeworks.guards.access.roles import OPERATOR
from forgeworks.knowledge.search.downloads import FILES
from forgeworks.knowledge.search.index import SearchIndex
from forgeworks.operations.home import open_home

from .server import ROOT

MODELS = ROOT / ".cache" / "search" / "embedder" / "models"


def search_model():
    """Whichever of the default models the hub offered."""
    found = list(MODELS.glob("*/*"))
    assert found, "The search model is missing; ./run test downloads it"
    return found[0]


def model_files():
    return {name: (search_model() / name).read_bytes() for name in FILES}


def variant_of_the_model(folder, replaced):
    """The same files, but for those given as {name: text}."""
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if (text := replaced.get(name)) is None:
            (folder / name).symlink_to(search_model() / name)
        else:
            (folder / name).write_text(text)
    return folder


@asynccontextmanager
async def opened_index(folder, environment=None, embedder="off"):
    url = (environment or {}).get("FORGEWORKS_DATABASE_URL")
    async with open_home(Settings(home=folder, database_url=url, embedder=str(embedder))) as home:
        index = SearchIndex(home.database, home.settings)
        try:
            await index.meaning.open()
            yield home, index
        finally:
            await index.meaning.close()


async def until_state(index, *states):
    while (standing := index.meaning.standing()).state not in states:
        assert standing.state not in ("failed", "asleep"), standing
        await asyncio.sleep(0.02)


async def keys(index, query, person=OPERATOR, collection="notes", **options):
    return [hit.key for hit in (await index.search(person, collection, query, **options)).hits]


async def new_person(home, name, project=None, role=None):
    await home.people.create(OPERATOR, name)
    if project:
        await home.projects.grant(OPERATOR, name, project.name, role)
    return await home.people.named(name)
