"""Who may call each route. Each says so under its decorator, or the service does not start."""

from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.routing import APIRoute, iter_route_contexts
from starlette.concurrency import run_in_threadpool

from app.api.loopback import is_loopback, require_local_caller
from app.api.parameters import query_check
from app.errors import Unauthorized, Unavailable
from app.service.keys import EVERYTHING, Grant, Keyring, Role

# Checks a credential that is not a key: True if it holds, False if there is none, or it raises.
Proof = Callable[[Request], Awaitable[bool]]

SECURITY_SCHEMES = {
    "key": {"type": "http", "scheme": "bearer", "description": "From `aftercast keys create`."},
    "nightscout": {
        "type": "apiKey",
        "in": "header",
        "name": "api-secret",
        "description": "The SHA-1, in hex, of a Nightscout target's secret.",
    },
}


@dataclass(frozen=True)
class Rule:
    roles: tuple[Role, ...] = ()
    proof: Proof | None = None
    narrows: bool = False
    despite_outage: bool = False

    def __call__[Endpoint: Callable[..., Any]](self, endpoint: Endpoint) -> Endpoint:
        endpoint.rule = self  # type: ignore[attr-defined]
        return endpoint


def needs(
    role: Role,
    *others: Role,
    proof: Proof | None = None,
    narrows: bool = False,
    despite_outage: bool = False,
) -> Rule:
    """A key with one of these roles, for the path's collection, or for all if it names none.

    A route that `narrows` takes any collection's key, and itself keeps to what `TheGrant` reaches.
    One that shows no stored data can answer `despite_outage` of the store, by the last known keys.
    """
    return Rule((role, *others), proof, narrows, despite_outage)


async def _anyone(request: Request) -> bool:
    return True


public = Rule(proof=_anyone)


class GuardedRoute(APIRoute):
    """Checks the caller before the body is read."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self.rule: Rule | None = getattr(endpoint, "rule", None)
        if self.rule and self.rule.roles:
            security = {"security": [{"key": list(self.rule.roles)}]}
            options["openapi_extra"] = security | (options.get("openapi_extra") or {})
        super().__init__(path, endpoint, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, rule = super().get_route_handler(), self.rule or needs("admin")
        check_query = query_check(self.dependant)

        async def guarded(request: Request) -> Response:
            await admit(request, rule)
            check_query(request)
            return await handle(request)

        return guarded


def guarded_router(*, tag: str, prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=GuardedRoute)


def check_declared(app: FastAPI) -> None:
    for route in iter_route_contexts(app.routes):
        if route.path != app.openapi_url and not getattr(route.original_route, "rule", None):
            raise TypeError(f"{route.path} needs a `guarded_router`, and `@needs` or `@public`.")


async def admit(request: Request, rule: Rule) -> None:
    if rule.proof and await rule.proof(request):
        return
    keyring: Keyring = request.app.state.keyring
    if keyring.is_stale:
        try:
            await run_in_threadpool(keyring.refresh)
        except Unavailable:
            if not rule.despite_outage:
                raise
    grant = request.scope["grant"] = await _grant_of(request, keyring)
    grant.require_role(*rule.roles)
    if not rule.narrows:
        grant.require_reach(request.path_params.get("collection"))


async def _grant_of(request: Request, keyring: Keyring) -> Grant:
    if (header := request.headers.get("authorization")) is not None:
        scheme, _, key = header.partition(" ")
        if scheme.lower() == "bearer" and (key := key.strip()):
            if grant := keyring.grant_of(key) or await run_in_threadpool(keyring.look_up, key):
                return grant
            raise Unauthorized("The key is unknown, or has been revoked.")
    elif not keyring.is_in_use and is_loopback(request.app.state.service.settings.host):
        require_local_caller(request)
        return EVERYTHING
    raise Unauthorized(
        "Send a key as `Authorization: Bearer KEY`. `aftercast keys create` makes one."
    )


def grant_in(request: Request) -> Grant:
    return request.scope["grant"]


# Async, or FastAPI would hand it to a thread.
async def _grant(request: Request) -> Grant:
    return grant_in(request)


TheGrant = Annotated[Grant, Depends(_grant)]
