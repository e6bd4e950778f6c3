"""The product's search index in a throw-away home, with its model loaded."""

import asyncio
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from forgeworks.core.errors import Unavailable
from forgeworks.core.settings import Settings
from forgeworks.guards.access.roles import OPERATOR
from forgeworks.knowledge.search.index import SearchIndex
from forgeworks.knowledge.search.model import Model
from forgeworks.operations.home import open_home

# Where `./run test` keeps the model too.
MODEL_HOME = Path(__file__).parents[2] / ".cache" / "search"


@asynccontextmanager
async def fresh_index():
    """FORGEWORKS_EMBEDDER is heeded, as by the server. Its home and its database are not."""
    MODEL_HOME.mkdir(parents=True, exist_ok=True)
    model = Model(Settings(home=MODEL_HOME))
    embedder = "off" if model.is_off else str(await model.obtain())
    with tempfile.TemporaryDirectory() as folder:
        async with open_home(Settings(home=folder, database_url=None, embedder=embedder)) as home:
            index = SearchIndex(home.database, home.settings)
            try:
                yield home, index
            finally:
                await index.meaning.close()


async def wait_for_vectors(index):
    if index.meaning.standing().state != "off":
        index.meaning.prepare(OPERATOR)
    while (standing := index.meaning.standing()).state not in ("ready", "off"):
        if standing.failure:
            raise Unavailable(str(standing.failure))
        await asyncio.sleep(0.1)
