"""Whether a request with no key comes straight from a program on this machine."""

import ipaddress
from functools import lru_cache

from fastapi import Request

from app.errors import Forbidden, Unauthorized

PROXY_HEADERS = (b"forwarded", b"x-forwarded-", b"x-real-ip", b"via")


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def require_local_caller(request: Request) -> None:
    scope, headers = request.scope, request.headers
    # nginx, left at its defaults, adds no header and rewrites Host, but speaks HTTP/1.0.
    if scope["http_version"] == "1.0" or any(
        name.startswith(PROXY_HEADERS) for name, _ in scope["headers"]
    ):
        raise Unauthorized(
            "A request that comes through a proxy, or over HTTP/1.0, needs a key. "
            "Make one with `aftercast keys create`."
        )
    # A page can point its own domain at 127.0.0.1, but the browser then sends that domain.
    host = headers.get("host", "").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if not is_loopback(name) or not is_loopback((scope.get("server") or [""])[0]):
        raise Forbidden("Without a key, the Host must be localhost or a loopback address.")
    # Images, scripts and links carry no Origin, but browsers say where they came from.
    own = f"{scope['scheme']}://{host}"
    site = headers.get("sec-fetch-site", "none")
    if headers.get("origin", own).lower() != own or site not in ("none", "same-origin"):
        raise Forbidden("Without a key, a web page of another origin cannot use this service.")
