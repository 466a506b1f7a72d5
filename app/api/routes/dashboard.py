"""The dashboard's files. They hold no data, which the page fetches with the caller's key."""

from pathlib import Path

from fastapi import Response
from fastapi.responses import FileResponse

from app.api.access import guarded_router, public
from app.errors import NotFound

router = guarded_router(tag="Operations")

FOLDER = Path(__file__).parents[1] / "dashboard"
# Stated, since a system's own table may call a script plain text, which browsers then refuse.
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
ASSETS = {path.name: path for path in FOLDER.iterdir() if path.suffix in MEDIA_TYPES}
# Trusted Types with no policy make the browser refuse to parse any string as markup.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
HEADERS = {"Content-Security-Policy": POLICY, "Referrer-Policy": "same-origin"}


@router.get("/", include_in_schema=False)
@public
async def page() -> Response:
    return FileResponse(FOLDER / "index.html", headers=HEADERS)


@router.get("/dashboard/{file}", include_in_schema=False)
@public
async def asset(file: str) -> Response:
    if (path := ASSETS.get(file)) is None:
        raise NotFound("The dashboard has no such file.")
    return FileResponse(path, media_type=MEDIA_TYPES[path.suffix], headers=HEADERS)
