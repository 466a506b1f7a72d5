from fastapi import APIRouter

router = APIRouter(prefix="/v1/collections/{collection}", tags=["Monitoring"])
