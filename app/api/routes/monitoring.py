"""The ways in and out that need no glue code."""

from fastapi import APIRouter

from app.api.routes import files

router = APIRouter(prefix="/v1/collections/{collection}")
for routes in (files,):
    router.include_router(routes.router)
