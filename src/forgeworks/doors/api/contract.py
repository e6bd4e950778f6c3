"""The API's OpenAPI document, made from the routes themselves."""

import asyncio
import json
from collections.abc import Sequence
from functools import cache
from importlib import metadata
from typing import Any

from fastapi import APIRouter, Response
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute

from forgeworks.doors.gate import requirement_of

ABOUT = (
    "`x-escopo` is the scope that an API key needs for a route. `login` routes take no key, and `nothing` marks a "
    "public one. A key can never do more than its owner's roles allow."
)
PROBLEM = {
    "type": "object",
    "required": ["title", "status", "code", "detail"],
    "properties": {name: {"type": "string"} for name in ("title", "code", "detail")}
    | {"status": {"type": "integer"}},
}
FAILURE = {
    "description": "What went wrong, and what to do next.",
    "content": {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}},
}
GATEWAY_FAILURE = {"description": "An error in the format of the route's own vendor."}


def router_for(others: Sequence[APIRouter]) -> APIRouter:
    router = APIRouter()

    @cache
    def document() -> str:
        routes = [route for each in (*others, router) for route in each.routes if isinstance(route, APIRoute)]
        return json.dumps(_contract(routes))

    @router.get("/api/v1/contrato")
    async def show_contract() -> Response:
        """This document: OpenAPI 3.1, with each route's purpose and the scope that it needs."""
        return Response(await asyncio.to_thread(document), media_type="application/json")

    return router


def _contract(routes: Sequence[APIRoute]) -> dict[str, Any]:
    contract = get_openapi(
        title="ForgeWorks", version=metadata.version("forgeworks"), description=ABOUT, routes=routes
    )
    for route in routes:
        for method in route.methods or ():
            _complete(contract["paths"][route.path_format][method.lower()], route, method)
    schemas = contract["components"]["schemas"]
    del (
        schemas["HTTPValidationError"],
        schemas["ValidationError"],
    )  # FastAPI's own, which no route answers with
    schemas["Problem"] = PROBLEM
    contract["components"]["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
    return contract


def _complete(operation: dict[str, Any], route: APIRoute, method: str) -> None:
    requirement = requirement_of(route.endpoint, method)
    operation["x-escopo"] = str(requirement)
    operation["security"] = [] if requirement == "nothing" else [{"bearer": []}]
    operation["tags"] = [route.endpoint.__module__.rpartition(".")[2]]
    declared = {parameter["name"] for parameter in operation.setdefault("parameters", [])}
    for name in route.param_convertors.keys() - declared:  # which the gateway reads for itself
        operation["parameters"].append(
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        )
    operation["responses"].pop("422", None)
    operation["responses"]["default"] = GATEWAY_FAILURE if route.path.startswith("/v1") else FAILURE
