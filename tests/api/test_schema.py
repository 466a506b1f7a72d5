"""Generated requests. AFTERCAST_TEST_EXAMPLES sets how many an operation gets."""

import contextlib
import os

import hypothesis
import pytest
import schemathesis
from schemathesis.checks import not_a_server_error
from schemathesis.python.asgi import shutdown_lifespans
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from app.api.application import create_app
from app.errors import NotFound
from app.service import erasure, jobs, nightscout
from tests.api.callers import keyed, uploader
from tests.scenes import ask, create, send, stepped, wave

EXAMPLES = int(os.environ.get("AFTERCAST_TEST_EXAMPLES", "4"))
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
schemathesis.serializer.alias("application/x-protobuf", "application/octet-stream")


@pytest.fixture
def schema(service):
    yield schemathesis.openapi.from_asgi("/openapi.json", create_app(service))
    shutdown_lifespans()


def test_when_requests_are_generated_then_none_gets_a_5xx_or_an_undocumented_answer(
    service, schema
):
    def furnish(series):
        create(service, "ward", profile="cgm")
        values = 120 + 30 * wave(60)
        forecast = ask(service, stepped(series, values[:50]), name="ward")
        send(service, stepped(series, values), name="ward")
        job = jobs.request_fit(service, "ward")
        ids = {"forecast_id": forecast["forecast_id"], "job_id": job["id"]}
        return {"collection": "ward", "series": series, **ids}

    headers = keyed(service, "admin")
    for number, found in enumerate(schema.get_all_operations()):
        # A new id each time, since a generated request may block it for good.
        operation, real = found.ok(), furnish(f"p{number}")
        secret = nightscout.add_target(service, "ward", real["series"])["secret"]
        exercise(operation, headers | uploader(secret), real)
        with contextlib.suppress(NotFound):
            erasure.erase_collection(service, "ward")


def exercise(operation, headers, real):
    @hypothesis.settings(max_examples=EXAMPLES, suppress_health_check=list(hypothesis.HealthCheck))
    @hypothesis.given(
        operation.as_strategy() | operation.as_strategy(schemathesis.GenerationMode.NEGATIVE),
        hypothesis.strategies.integers(0, 4),
    )
    def call(case, draw):
        # Random names would stop nearly every request at a 404.
        if draw < 4:
            case.path_parameters |= {k: v for k, v in real.items() if k in case.path_parameters}
            if isinstance(case.query, dict) and "series" in case.query:
                case.query["series"] = real["series"]
        case.call_and_validate(headers=headers, checks=CHECKS)

    call()
