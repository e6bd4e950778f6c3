"""The OpenAPI document agrees with the routes, and no generated request breaks one."""

import subprocess
import sys

import pytest

from forgeworks.doors.api.routers import API_ROUTERS
from forgeworks.guards.access.scopes import Scope
from tests.support.server import ROOT


def test_every_route_is_in_the_contract_with_its_purpose_and_scope(server):
    contract = server.with_key(server.person(), ["leitura"]).ok("GET", "/api/v1/contrato")
    operations = {
        (method.upper(), path): operation
        for path, methods in contract["paths"].items()
        for method, operation in methods.items()
    }
    routes = [route for router in API_ROUTERS for route in router.routes]

    assert contract["openapi"].startswith("3.1")
    assert operations.keys() == {(method, route.path_format) for route in routes for method in route.methods}
    assert [name for name, each in operations.items() if not each.get("description")] == []
    assert {each["x-escopo"] for each in operations.values()} <= {*Scope, "login", "nothing"}
    for name, scope in {
        ("POST", "/api/login"): "nothing",
        ("POST", "/api/v1/keys"): "login",
        ("GET", "/api/v1/sessions"): "leitura",
        ("POST", "/api/v1/decisions/{decision_id}/answer"): "decisoes",
        ("PUT", "/api/v1/spend/cap"): "admin",
    }.items():
        assert operations[name]["x-escopo"] == scope


@pytest.mark.slow
def test_schemathesis_finds_no_server_error():
    done = subprocess.run(
        [sys.executable, "-m", "tests.support.fuzzing"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-6_000:] + done.stderr[-6_000:]
