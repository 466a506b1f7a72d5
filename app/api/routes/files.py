from typing import Annotated

from fastapi import APIRouter, Query, Response, UploadFile
from pydantic import BaseModel, Field

from app.api.parameters import CollectionName, TheService
from app.api.responses import Json
from app.formats.options import ReadOptions
from app.service import uploads

router = APIRouter(tags=["Readings"])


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
def post_file(
    service: TheService,
    collection: CollectionName,
    file: UploadFile,
    options: Annotated[ReadOptions, Query()],
) -> Response:
    """Store a file's readings, all or none. The collection is created if need be."""
    data = file.file.read()
    return Json(
        uploads.upload(service, collection, file.filename or "", data, options, create=True)
    )
