"""Calls to a running service."""

import re
import time
from typing import Any

import httpx
import orjson

from app.errors import AftercastError, InvalidInput, NotFound, Unavailable
from app.service.spec import NAME_PATTERN

_ATTEMPTS = 20
_LONGEST_WAIT = 60


def connect(url: str, headers: dict[str, str]) -> httpx.Client:
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise InvalidInput("a server's address must look like http://host:port")
    return httpx.Client(base_url=address, headers=headers, timeout=httpx.Timeout(300, connect=10))


def send(http: httpx.Client, method: str, path: str, **request: Any) -> httpx.Response:
    """One call, repeated for as long as the server says that it is busy."""
    for attempt in range(_ATTEMPTS):
        try:
            response = http.request(method, path, **request)
        except httpx.RequestError as error:
            address = http.base_url.copy_with(userinfo=b"")
            raise Unavailable(f"No answer from {address}: {error}. Is it running?") from None
        if response.status_code not in (429, 503) or attempt == _ATTEMPTS - 1:
            break
        wait = response.headers.get("Retry-After", "")
        time.sleep(min(int(wait) if wait.isdecimal() else 1, _LONGEST_WAIT))
    return response


def document(response: httpx.Response) -> dict[str, Any]:
    try:
        found = orjson.loads(response.content)
    except orjson.JSONDecodeError:
        found = None
    if not isinstance(found, dict):
        address = response.url.copy_with(userinfo=b"", query=None)
        raise AftercastError(f"{address} answered {response.status_code} with no JSON object")
    return found


class Client:
    def __init__(self, url: str, key: str | None, collection: str) -> None:
        if not re.fullmatch(NAME_PATTERN, collection):
            raise InvalidInput(
                "--collection takes a letter or digit, then up to 63 more of those, _, . and -"
            )
        if key and not (key.isascii() and key.strip().isprintable()):
            raise InvalidInput("--key holds characters that no key has")
        headers = {"Content-Type": "application/json"}
        self.http = connect(
            url, headers | ({"Authorization": f"Bearer {key.strip()}"} if key else {})
        )
        self._path = f"/v1/collections/{collection}"

    def settings(self) -> dict[str, Any] | None:
        """The collection, if it exists."""
        try:
            return self._call("GET", "")
        except NotFound:
            return None

    def create(self, settings: dict[str, Any]) -> dict[str, Any]:
        return self._call("PUT", "", settings)

    def add_readings(self, series: list[dict[str, Any]]) -> int:
        return int(self._call("POST", "/readings", {"series": series})["accepted"])

    def _call(self, method: str, suffix: str, body: Any = None) -> dict[str, Any]:
        content = None if body is None else orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
        response = send(self.http, method, self._path + suffix, content=content)
        answer = document(response)
        if response.is_success:
            return answer
        hint = " Pass --key or set AFTERCAST_API_KEY." if response.status_code == 401 else ""
        kind = NotFound if response.status_code == 404 else AftercastError
        raise kind(f"The service answered {response.status_code}: {answer.get('detail')}{hint}")
