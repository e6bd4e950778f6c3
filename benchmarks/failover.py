"""Time from a limit to the next model's request, and to the next agent's. Needs the agents that the tests use."""

import tempfile
from pathlib import Path
from statistics import median

from tests.support import isolation
from tests.support.agents import PLAN_LIMIT, every_vendor
from tests.support.model import ScriptedModel
from tests.support.repositories import make_repository
from tests.support.server import Server

from .speed.product import expect
from .speed.report import shown

SAMPLES = 9
ROWS = {"From a 429 to the next model": "octopus", "From Claude Code's 429 to Codex's first request": "auto"}


def main():
    isolation.leave_the_network()
    with ScriptedModel() as model, tempfile.TemporaryDirectory(prefix="failover-") as folder:
        server = Server(Path(folder, "server"), **every_vendor(model)).start()
        try:
            project = server.add_project(make_repository(Path(folder, "repository")))
            print("| Measure | Median, ms | Slowest, ms |\n|---|--:|--:|")
            for title, agent in ROWS.items():
                times = [failover_ms(server, model, project, agent) for _ in range(SAMPLES)]
                print(f"| {title} | {shown(median(times))} | {shown(max(times))} |")
        finally:
            server.close()


def failover_ms(server, model, project, agent):
    server.admin.ok("DELETE", "/api/v1/models/rests")
    model.reset()
    model.script(PLAN_LIMIT)
    session = server.admin.start(project, agent=agent)
    session.ask("hi")
    session.post("/finish")
    refused, answered = model.requests[:2]
    expect(refused.wire == "messages" != answered.wire, f"It went from {refused.wire} to {answered.wire}")
    return (answered.received_at - refused.received_at) * 1000


if __name__ == "__main__":
    main()
