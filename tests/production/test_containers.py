"""The Compose file is read by Compose, and its commands are run without containers."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import yaml

from benchmarks import programs
from benchmarks.server import AFTERCAST, environment_for, free_port, serving, started, wait_for
from tests.scenes import START, STEP, create, wave

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
PASSWORDS = {"POSTGRES_PASSWORD": "first", "REDIS_PASSWORD": "second"}


@pytest.fixture
def compose_config(tmp_path):
    for command in (["docker-compose"], ["docker", "compose"]):
        if program := shutil.which(command[0]):
            asked = subprocess.run([*command, "version", "--short"], capture_output=True, text=True)
            if asked.returncode == 0 and not asked.stdout.startswith("1."):
                break
    else:
        pytest.skip("Docker Compose 2 or later is not installed")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)  # away from any .env
    line = [program, *command[1:], "--profile", "*", "config", "--format", "json"]
    return lambda variables: subprocess.run(
        line, cwd=tmp_path, env=variables, capture_output=True, text=True
    )


def test_when_compose_reads_the_file_then_only_the_api_is_published(compose_config):
    services = json.loads(compose_config(PASSWORDS).stdout)["services"]
    assert len(services) == 7
    published = {name: each["ports"] for name, each in services.items() if "ports" in each}
    assert [(name, port["host_ip"]) for name, [port] in published.items()] == [("api", "127.0.0.1")]


def test_when_the_settings_name_another_port_then_the_api_stays_on_the_published_one(
    compose_config, tmp_path
):
    (tmp_path / "aftercast.env").write_text("AFTERCAST_PORT=9000\n")
    api = json.loads(compose_config(PASSWORDS).stdout)["services"]["api"]
    assert int(api["environment"]["AFTERCAST_PORT"]) == api["ports"][0]["target"]


@pytest.mark.parametrize("missing", PASSWORDS)
def test_when_a_password_is_not_set_then_compose_refuses(compose_config, missing):
    refused = compose_config(PASSWORDS | {missing: ""})
    assert refused.returncode and missing in refused.stderr


def test_when_compose_mounts_a_path_then_it_is_in_the_repository():
    volumes = [volume for each in SERVICES.values() for volume in each.get("volumes", [])]
    paths = [volume.partition(":")[0] for volume in volumes if volume.startswith("./")]
    assert paths and all(any((ROOT / path).iterdir()) for path in paths)


@pytest.mark.sqlite_only
def test_when_the_example_scrape_job_is_filled_in_then_it_reaches_what_the_alerts_need(
    service, client
):
    create(service, schedule={})
    written = (ROOT / "deploy/prometheus/prometheus.yml").read_text()
    filled = re.sub(r"# (?=[- ] )", "", written).replace("NAME", "c")
    own, added = yaml.safe_load(filled)["scrape_configs"]
    assert "aftercast_live_series" in client.get(added.pop("metrics_path")).text
    assert added == own | {"job_name": "aftercast-c", "honor_labels": True}


def health_check(port):
    [command] = re.findall(r"^ +CMD (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    line = [sys.executable, *json.loads(command)[1:]]
    return subprocess.run(line, env={"AFTERCAST_PORT": str(port)}, capture_output=True).returncode


def test_when_the_stacks_commands_run_natively_then_jobs_outlast_redis_and_the_worker(
    postgres, redis, tiny, tmp_path
):
    url, port = programs.new_database(postgres), free_port()
    environment = tiny | {"AFTERCAST_DATABASE_URL": url, "AFTERCAST_REDIS_URL": redis.url}
    serve, *arguments = SERVICES["api"]["command"]
    assert serve == "serve" and health_check(port)
    with (
        started(SERVICES["worker"]["command"], tmp_path / "worker", environment) as worker,
        serving(tmp_path / "api", environment, arguments=arguments, port=port) as (client, _),
    ):
        assert health_check(port) == 0
        assert client.get("/v1/jobs").status_code == 401
        create_key = [AFTERCAST, "keys", "create", "owner", "--role", "admin", "--all-collections"]
        key = subprocess.check_output(create_key, env=environment_for(tmp_path, environment))
        client.headers["Authorization"] = f"Bearer {key.decode().strip()}"
        client.put("/v1/collections/c", json={"step": STEP}).raise_for_status()

        redis.stop()
        job = client.post("/v1/collections/c/fit", json={}).headers["Location"]
        wait_for(lambda: "Redis failed" in (tmp_path / "api/log").read_text(), "the warning")
        window = {"series": [{"values": [1, 2, 3]}]}
        assert client.post("/v1/collections/c/forecasts", json=window).is_success
        assert client.get(job).json()["status"] == "queued"
        redis.start()
        wait_for(lambda: client.get(job).json()["finished"], "the job")
        assert client.get(job).json()["status"] == "succeeded"

        [lingering] = psutil.Process(worker.pid).children()
        lingering.suspend()
        job = client.post("/v1/collections/c/fit", json={}).headers["Location"]
        wait_for(lambda: client.get(job).json()["status"] == "running", "the second job")
        worker.terminate()
        assert (worker.wait(60), client.get(job).json()["status"]) == (0, "queued")
    assert "Traceback" not in (tmp_path / "worker/log").read_text()


def test_when_the_evaluation_command_runs_natively_then_it_scores_a_folder(tiny, tmp_path):
    (tmp_path / "input").mkdir()
    rows = (f"{START + STEP * slot},{value}\n" for slot, value in enumerate(wave(90)))
    (tmp_path / "input/a.csv").write_text("timestamp,value\n" + "".join(rows))
    command = [word.replace("/input", "input") for word in SERVICES["evaluate"]["command"]]
    shown = subprocess.check_output(
        [AFTERCAST, *command, "--context", "32", "--horizon", "4"],
        cwd=tmp_path,
        env=environment_for(tmp_path, tiny),
        text=True,
    )
    assert "frozen" in shown and "CRPS" in shown
