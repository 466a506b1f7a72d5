"""Nothing leaves the process that the operator did not ask for."""

import os
import subprocess
import sys

from fastapi.testclient import TestClient
from opentelemetry import trace

from app.api.application import create_app

PROGRAM = """
import logging, os, sys
import aftercast.cli, app.logs

assert "onnxruntime" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
import huggingface_hub.constants, onnxruntime

app.logs.configure_logging()
try:
    float("patient-" + str(7 * 11))
except ValueError:
    logging.getLogger("any.library").exception("It failed.")
print(huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY)
"""


def test_when_the_libraries_load_then_none_keeps_a_device_id_and_no_log_has_a_value(tmp_path):
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    environment |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    ran = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True, check=True
    )
    # With its telemetry on, ONNX Runtime writes an id and a queue of events as it is imported.
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
    assert ran.stdout.strip() == "True"
    assert "ValueError" in ran.stderr
    assert "patient-77" not in ran.stderr


def test_when_the_process_has_a_tracer_then_requests_make_no_spans(service, monkeypatch):
    class Recording(trace.TracerProvider):
        def get_tracer(self, *arguments, **options):
            asked.append(arguments)
            return trace.NoOpTracer()

    asked = []
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", Recording())
    TestClient(create_app(service), "http://127.0.0.1").get("/v1/collections/c/series?search=p1")
    assert asked == []
