from typing import Annotated

from fastapi import Query, Response, UploadFile
from pydantic import BaseModel, Field

from app.api.access import TheGrant, guarded_router, needs
from app.api.parameters import CollectionName, TheService
from app.api.responses import Json
from app.service import uploads

router = guarded_router(tag="Readings")


class Upload(BaseModel):
    collection: str
    created: bool
    format: str
    step: int
    profile: str
    unit: str | None = Field(description="The collection's, which the values were converted to.")
    file_unit: str | None
    series: int
    ids: list[str] = Field(description=f"The first {uploads.MOST_IDS_SHOWN}.")
    first: str
    last: str
    accepted: int
    changed: int = Field(description="Slots that were filled or revised.")
    blocked: int = Field(description="Series passed over, because they were erased for good.")
    left_out: dict[str, int] = Field(description="Rows, by the reason.")
    notes: list[str]


@router.post("/files", response_model=Upload)
@needs("ingest")
def post_file(
    service: TheService,
    grant: TheGrant,
    collection: CollectionName,
    file: UploadFile,
    options: Annotated[uploads.UploadOptions, Query()],
) -> Response:
    """Store a file's readings, all or none. An admin's upload creates a missing collection."""
    data, create = file.file.read(), "admin" in grant.roles
    return Json(
        uploads.upload(service, collection, file.filename or "", data, options, create=create)
    )
