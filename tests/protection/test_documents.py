"""The manual's shell examples, run as they are written."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from app.service import catalog, erasure
from app.timeline import rfc3339
from benchmarks import programs
from benchmarks.server import AFTERCAST, environment_for, serving, tiny_backbone
from tests.scenes import START, STEP, create, send, stepped, stored

DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    return re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def run(script, folder, needs, **variables):
    if missing := [program for program in needs if not shutil.which(program)]:
        pytest.skip(f"{', '.join(missing)} not on PATH")
    environment = environment_for(folder, variables)
    environment["PATH"] = f"{Path(AFTERCAST).parent}:{environment['PATH']}"
    command = ["bash", "-euo", "pipefail", "-c", script]
    ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def test_when_the_glucose_guide_is_followed_then_each_step_works_and_the_log_names_nobody(tmp_path):
    rows = (f"{rfc3339(START + slot * STEP)},{100 + slot}\n" for slot in range(40))
    (tmp_path / "export.csv").write_text("time,glucose\n" + "".join(rows))
    script = "\necho @@\n".join(examples("guide-glucose.md"))
    with serving(tmp_path, tiny_backbone(tmp_path)) as (client, _):
        url = str(client.base_url).rstrip("/")
        printed = run(script, tmp_path, ["curl", "jq", "openssl"], AFTERCAST_URL=url)
    created, imported, forecast, _, uploaded, receipt, scores, erased = printed.split("@@\n")
    assert json.loads(created)["unit"] == "mg/dL"
    assert "Imported 40 readings" in imported
    assert json.loads(forecast)["status"] == "ok"
    assert 0 <= json.loads(forecast)["low_within_30_minutes"] <= 1
    assert json.loads(uploaded.partition("]")[2])["values"] == [104]
    assert json.loads(receipt)["accepted"] == 2
    assert json.loads(scores)["forecasts"] == 1
    assert erased == ""
    assert not re.search(r"\bp[123]\b|ak_|whsec_", (tmp_path / "log").read_text())


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_when_postgresql_is_restored_as_documented_then_a_blocked_id_stays_out(
    service, open_service, database, postgres, tmp_path
):
    dump, rest = examples("security.md")[-1].split("\n", 1)
    needs, empty = ["pg_dump", "pg_restore"], programs.new_database(postgres)
    create(service)
    send(service, stepped("gone", [1, 2]), stepped("kept", [3, 4]))
    run(dump, tmp_path, needs, AFTERCAST_DATABASE_URL=database)
    erasure.erase_series(service, "c", "gone", block=True)
    printed = run(rest, tmp_path, needs, AFTERCAST_DATABASE_URL=database, EMPTY_DATABASE_URL=empty)
    restored = open_service(database_url=empty)
    assert printed == "Removed 0 erased collections and 1 blocked series.\n"
    assert catalog.get_collection(restored, "c")["series"] == 1
    assert stored(restored, "kept") == [3, 4]
