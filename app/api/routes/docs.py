"""The API page. It handles keys and readings, so it loads nothing from anywhere else."""

from importlib.resources import files
from typing import Literal

from fastapi import Response
from fastapi.responses import FileResponse, HTMLResponse

from app.api.access import guarded_router, public

router = guarded_router(prefix="/docs", tag="Operations")

POLICY = (
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Aftercast API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="docs/swagger-ui.css">
<div id="api"></div>
<script src="docs/swagger-ui-bundle.js"></script>
<script src="docs/start.js"></script>
</html>
"""
START = 'SwaggerUIBundle({url: "openapi.json", dom_id: "#api", validatorUrl: null});\n'


@router.get("", include_in_schema=False)
@public
async def page() -> Response:
    return HTMLResponse(PAGE, headers={"Content-Security-Policy": POLICY})


@router.get("/{file}", include_in_schema=False)
@public
async def asset(file: Literal["start.js", "swagger-ui-bundle.js", "swagger-ui.css"]) -> Response:
    if file == "start.js":
        return Response(START, media_type="text/javascript")
    return FileResponse(str(files("fastapi_offline") / "static" / file))
