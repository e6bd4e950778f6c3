"""Measure ForgeWorks beside opencode, in one run against one scripted model."""

import argparse
import shutil
import sys
import tempfile
from contextlib import AsyncExitStack, aclosing
from pathlib import Path

import uvloop

from tests.support import isolation
from tests.support.model import ScriptedModel

from . import opencode, report, repository
from .forgeworks import ForgeWorks
from .product import expect
from .rows import ROWS
from .server import Server

PRODUCTS = {"forgeworks": ForgeWorks, "opencode": opencode.Opencode}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="default: all")
    parser.add_argument("--opencode", type=Path, metavar="PATH", help="default: install it into .cache/")
    parser.add_argument("--only", choices=PRODUCTS, help="measure one side, when profiling it")
    arguments = parser.parse_args()

    programs = {"forgeworks": sys.executable}
    if arguments.only != "forgeworks":
        if not shutil.which("rg"):
            parser.error("opencode needs ripgrep (rg) on PATH")
        programs["opencode"] = (arguments.opencode or opencode.install()).resolve()
    if arguments.only:
        programs = {arguments.only: programs[arguments.only]}
    isolation.leave_the_network()

    samples = {name: [] for name in PRODUCTS}
    with ScriptedModel() as model:
        for row in arguments.rows:
            print(f"Measuring {row}", file=sys.stderr)
            with tempfile.TemporaryDirectory(prefix="speed-") as folder:
                uvloop.run(measure(ROWS[row], programs, model, Path(folder), samples))
    print(report.table(samples["forgeworks"], samples["opencode"]))


async def measure(row, programs, model, folder, samples):
    """Take the products' samples in turn, so that other load on the machine falls on both alike."""
    async with AsyncExitStack() as stack:
        runs = {}
        for name, program in programs.items():
            server = await stack.enter_async_context(Server(folder / name))
            repository.generate(server.checkout, server.environment)
            product = PRODUCTS[name](program, server, model)
            runs[name] = server, await stack.enter_async_context(aclosing(row.samples(product, model)))
        for index in range(row.warm_ups + row.count):
            for name, (server, run) in runs.items():
                sample = await anext(run)
                await server.settle()
                expect(not model.refusals, f"The model refused {name}: {model.refusals}")
                model.reset()
                if index >= row.warm_ups:
                    samples[name].append(sample)


if __name__ == "__main__":
    main()
