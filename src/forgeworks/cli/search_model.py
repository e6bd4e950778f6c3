"""`forgeworks models search`: it works on the home, so the server need not be running."""

import asyncio
from argparse import Namespace
from contextlib import aclosing

from forgeworks.core.settings import Settings
from forgeworks.core.tasks import first_to_end
from forgeworks.knowledge.search.connection import Embedder
from forgeworks.knowledge.search.model import Model, ModelFailed, identify
from forgeworks.knowledge.search.status import Standing


async def search_model(settings: Settings, _arguments: Namespace) -> None:
    model = Model(settings)
    model.require_on()
    try:
        await first_to_end(_try_out(model), _show_progress(model))
    except ModelFailed as failure:
        model.record(failure)
        raise
    model.record(None)
    print(f"{model.name} is ready. A running server uses it from its next search.")


async def _try_out(model: Model) -> None:
    folder = await model.obtain()
    identify(folder)
    async with aclosing(await Embedder.start(folder)) as embedder:
        await embedder.loaded()


async def _show_progress(model: Model) -> None:
    shown = None
    while True:
        if (progress := model.downloads.progress()) and shown != (shown := progress.percent // 10):
            print(Standing("downloading", progress).summary, flush=True)
        await asyncio.sleep(0.1)
