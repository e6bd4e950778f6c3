"""Measure the gateway beside LiteLLM, in one run against one scripted model."""

import argparse
import multiprocessing
import tempfile
from collections import defaultdict
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from statistics import median

import uvloop

from tests.support import isolation
from tests.support.model import Says, ScriptedModel

from ..speed.report import shown
from ..speed.server import Server
from .gateways import install_litellm, start_forgeworks, start_litellm
from .load import WORDS, Caller

ROUNDS, CALLS_IN_A_ROW, CALLS_AT_ONCE, CALLS_UNDER_LOAD = 5, 60, 32, 320
GATEWAYS = {
    "ForgeWorks": start_forgeworks,
    "ForgeWorks under a cap": partial(start_forgeworks, FORGEWORKS_MONTHLY_CAP_USD="100000"),
    "LiteLLM": start_litellm,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gateway", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GATEWAYS, default=list(GATEWAYS))
    names = parser.parse_args().only
    if "LiteLLM" in names:
        install_litellm()
    isolation.leave_the_network()
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve_model, args=[theirs], daemon=True).start()
    with tempfile.TemporaryDirectory(prefix="gateway-") as folder:
        print(table(uvloop.run(measure(names, *ours.recv(), Path(folder))), names))


def serve_model(pipe):
    """In a process of its own, so that it does not share an interpreter with the callers."""
    with ScriptedModel() as model:
        model.always(Says(*WORDS))
        pipe.send((model.url, model.key))
        pipe.recv()


async def measure(names, url, key, folder):
    samples = defaultdict(lambda: defaultdict(list))
    async with AsyncExitStack() as stack:
        doors = {}
        for index, name in enumerate(names):
            server = await stack.enter_async_context(Server(folder / str(index)))
            doors[name] = server, await GATEWAYS[name](server, url, key)
        for is_warm in [False, *[True] * ROUNDS]:
            for kind, streamed in (("plain", False), ("20-word stream", True)):
                direct = await Caller(int(url.rpartition(":")[2]), key, streamed=streamed).delay_ms(
                    CALLS_IN_A_ROW
                )
                for name, (server, secret) in doors.items():
                    caller = Caller(server.port, secret, streamed=streamed)
                    added = await caller.delay_ms(CALLS_IN_A_ROW) - direct
                    rate = await caller.calls_a_second(CALLS_UNDER_LOAD, CALLS_AT_ONCE)
                    await server.settle()
                    if is_warm:
                        samples[f"Added delay, {kind}, ms"][name].append(added)
                        samples[f"Calls a second, {kind}"][name].append(rate)
    return samples


def table(samples, names):
    lines = [f"| Measure | {' | '.join(names)} |", "|---|" + "--:|" * len(names)]
    for title, by_name in samples.items():
        figures = {name: median(values) for name, values in by_name.items()}
        peer = figures.get("LiteLLM")
        cells = [
            shown(value) + (f" ({value / peer:.2f}x)" if peer and name != "LiteLLM" else "")
            for name, value in figures.items()
        ]
        lines.append(f"| {title} | {' | '.join(cells)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    main()
