"""Time the timeline, the memory and the check on thousands of sessions, each made through the API with one turn."""

import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import psutil

from tests.support import isolation
from tests.support.model import Says, ScriptedModel
from tests.support.server import Server, model_environment

from .speed.product import expect
from .speed.report import shown

SAMPLES = 9
WORDS = [f"word{number}" for number in range(5_000)]
ROWS = {
    "Timeline, 100 items": "/api/v1/evidence",
    "The same, by a word": "/api/v1/evidence?q=word77",
    "The same, by a word that all have": "/api/v1/evidence?q=settled",
    "The same, by a kind that few have": "/api/v1/evidence?kind=admin",
    "Memory, the latest 50": "/api/v1/memory",
    "Memory, by keywords": "/api/v1/memory?q=word77+settled",
    "The page /registeros": "/registeros",
    "Export of everything": "/api/v1/evidence/export",
    "Check of every chain": "/api/v1/evidence/check",
}


def main(sessions=3_000):
    isolation.leave_the_network()
    with ScriptedModel() as model, tempfile.TemporaryDirectory(prefix="records-") as folder:
        server = Server(Path(folder), **model_environment(model, "openai:scripted")).start()
        try:
            fill(server.admin, model, sessions)
            print("| Measure | Server CPU, ms | Median, ms |\n|---|--:|--:|")
            for title, path in ROWS.items():
                print_row(server, title, "GET", [path] * SAMPLES)
            entries = server.admin.ok("GET", "/api/v1/memory")["items"][:SAMPLES]
            print_row(
                server, "Forgetting an entry", "DELETE", [f"/api/v1/memory/{each['id']}" for each in entries]
            )
        finally:
            server.close()


def fill(admin, model, sessions):
    chance = random.Random(1)
    model.always(lambda _request: Says(" ".join(["It is settled:", *chance.sample(WORDS, 60)])))
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda number: admin.start(objective=f"Task {number}").ask("Decide it now"), range(sessions)
            )
        )
    verdict = admin.ok("GET", "/api/v1/evidence/check")
    expect(verdict["intact"] and verdict["streams"] == sessions + 1, f"The check says {verdict}")


def print_row(server, title, method, paths):
    process = psutil.Process(server.process.pid)
    before = sum(process.cpu_times()[:2])
    times = [timed(server.admin, method, path) for path in paths]
    cpu_ms = (sum(process.cpu_times()[:2]) - before) * 1000 / len(paths)
    print(f"| {title} | {shown(cpu_ms)} | {shown(median(times))} |")


def timed(client, method, path):
    start = time.perf_counter()
    response = client.request(method, path)
    expect(response.is_success and '"items":[]' not in response.text, f"{path}: {response.text[:200]}")
    return (time.perf_counter() - start) * 1000


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
