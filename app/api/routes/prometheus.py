from typing import Annotated, Any

from fastapi import Header, Request, Response
from fastapi.responses import PlainTextResponse
from starlette.concurrency import run_in_threadpool

from app.api.access import guarded_router, needs
from app.api.parameters import CollectionName, TheService
from app.api.responses import problem
from app.service import exposition, remote_writing

router = guarded_router(tag="Prometheus")

TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"
PROTOBUF: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {"application/x-protobuf": {"schema": {"type": "string", "format": "binary"}}},
    }
}


@router.post("/write", status_code=204, openapi_extra=PROTOBUF)
@needs("ingest")
async def post_write(request: Request, service: TheService, collection: CollectionName) -> Response:
    """Remote write 1.0 and 2.0. Counters are stored as rates a second."""
    content_type = request.headers.get("content-type", "")
    written = await run_in_threadpool(
        remote_writing.write, service, collection, await request.body(), content_type
    )
    counts = {"Samples": written.samples, "Histograms": 0, "Exemplars": 0}
    headers = {f"X-Prometheus-Remote-Write-{kind}-Written": str(n) for kind, n in counts.items()}
    if written.refusal:
        return problem(written.refusal.status, str(written.refusal), headers)
    return Response(status_code=204, headers=headers)


@router.get("/metrics", response_class=PlainTextResponse)
@needs("forecast")
def get_metrics(
    service: TheService,
    collection: CollectionName,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> Response:
    """The schedule's newest forecasts, for Prometheus to scrape with `honor_labels: true`."""
    text = exposition.scrape(service, collection, utf8_names="escaping=allow-utf-8" in accept)
    return Response(text, media_type=TEXT_FORMAT)
