"""The ways in and out that need no glue code."""

from fastapi import APIRouter

from app.api.routes import files, outputs, prometheus

router = APIRouter(prefix="/v1/collections/{collection}")
for routes in (prometheus, files, outputs):
    router.include_router(routes.router)
