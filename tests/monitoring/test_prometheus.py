"""A real Prometheus scrapes an exporter, remote-writes it to the service, and scrapes that back."""

import contextlib
import json
import re
import shutil
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from string import Template

import httpx
import pytest
import uvicorn
import yaml
from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from aftercast.cli.prometheus import pull
from app.api.application import create_app
from app.formats.labels import series_id
from app.formats.options import ReadOptions
from benchmarks.server import free_port, wait_for
from tests.protection.test_documents import DOCS, examples, run

pytestmark = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")),
    reason="prometheus or promtool is not on PATH: see .ci/install-programs",
)

DEPLOY = Path(__file__).parents[2] / "deploy"
MESSAGES = {"v1": "prometheus.WriteRequest", "v2": "io.prometheus.write.v2.Request"}
PATH = 'C:\\a "b"\né'
SETTINGS = {
    "step": 1,
    "context": 6,
    "horizon": 4,
    "profile": "cloud",
    "schedule": {"leads": [2]},
    "anomaly": {"lead": 1},
    "rules": [{"match": {"__name__": "disk_*"}, "thresholds": {"above": [40]}}],
}


class Exporter:
    def collect(self):
        yield CounterMetricFamily("hits", "A hundred a second.", 100 * time.time())
        disk = GaugeMetricFamily("disk_percent", "Steady.", labels=["path", "lead"])
        disk.add_metric([PATH, "ann"], 42)
        yield disk
        yield GaugeMetricFamily("broken", "Never a number.", float("nan"))
        yield GaugeMetricFamily("node_load1", "As the guide's node exporter has it.", 9)


@pytest.fixture
def exporter():
    registry = CollectorRegistry()
    registry.register(Exporter())
    server, _ = start_http_server(0, "127.0.0.1", registry)
    yield f"127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


@pytest.fixture
def served(service):
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(create_app(service), port=port, log_level="error"))
    thread = threading.Thread(target=server.run)
    thread.start()
    wait_for(lambda: server.started, "the service", 30)
    with httpx.Client(base_url=f"http://127.0.0.1:{port}/v1/collections", trust_env=False) as http:
        yield http
    server.should_exit = True
    thread.join()


def configuration(exporter, served):
    def job(name, target, **more):
        return {"job_name": name, "static_configs": [{"targets": [target]}], **more}

    address = served.base_url.netloc.decode()
    return {
        "global": {"scrape_interval": "500ms", "external_labels": {"site": "lab"}},
        "scrape_configs": [
            job("app", exporter),
            *(
                job(
                    name, address, metrics_path=f"/v1/collections/{name}/metrics", honor_labels=True
                )
                for name in MESSAGES
            ),
        ],
        "remote_write": [
            {
                "url": f"{served.base_url}{name}/write",
                "protobuf_message": message,
                "queue_config": {"batch_send_deadline": "200ms"},
                "metadata_config": {"send_interval": "1s"},
            }
            for name, message in MESSAGES.items()
        ],
    }


@contextlib.contextmanager
def prometheus(folder, config, address=None, flags=()):
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = address or f"127.0.0.1:{free_port()}"
    options = [f"--web.listen-address={address}", "--scrape.discovery-reload-interval=100ms"]
    options += ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", *flags]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(["prometheus", *options], cwd=folder, stderr=log)

    def query(expression):
        assert process.poll() is None, (folder / "log").read_text()
        with contextlib.suppress(httpx.TransportError):
            url = f"http://{address}/api/v1/query"
            answer = httpx.get(url, params={"query": expression}, trust_env=False)
            if answer.status_code != 503:
                return answer.raise_for_status().json()["data"]["result"]

    try:
        yield query
    finally:
        process.kill()
        process.wait()


def dashboard_queries(**variables):
    panels = json.loads((DEPLOY / "grafana/forecasts.json").read_text())["panels"]
    return [Template(t["expr"]).substitute(variables) for p in panels for t in p["targets"]]


def promtool(*arguments, text=None):
    done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_when_prometheus_writes_in_both_versions_then_it_scrapes_forecasts_back(
    exporter, served, tmp_path
):
    for name in MESSAGES:
        served.put(name, json=SETTINGS).raise_for_status()
    with prometheus(tmp_path, configuration(exporter, served)) as query:
        for name in MESSAGES:
            scored = f'aftercast_anomaly_score{{collection="{name}", metric="hits_total"}}'
            wait_for(lambda scored=scored: query(scored), "a score", 90)
            [rate] = query(f'aftercast_forecast{{collection="{name}", metric="hits_total"}}')
            assert float(rate["value"][1]) == pytest.approx(100, rel=0.5)
            [chance] = query(f'aftercast_crossing_probability{{collection="{name}"}}')
            own = {"job": "app", "instance": exporter, "site": "lab", "path": PATH}
            assert chance["metric"].items() >= (own | {"exported_lead": "ann"}).items()
            assert float(chance["value"][1]) == 1
        for expression in dashboard_queries(collection="v2", metric="disk_percent", lead="2s"):
            wait_for(lambda expression=expression: query(expression), expression, 30)

    for name in MESSAGES:
        ids = [each["id"] for each in served.get(f"{name}/series").json()["series"]]
        assert series_id(own | {"__name__": "disk_percent", "lead": "ann"}) in ids
        assert not [id for id in ids if id.startswith(("aftercast", "broken"))]
        assert promtool("check", "metrics", text=served.get(f"{name}/metrics").text) == (0, "")
    counted = served.get(served.base_url.join("/metrics")).text
    assert 'left_out_total{reason="our own series"}' in counted
    log = (tmp_path / "log").read_text().splitlines()
    assert [line for line in log if "level=ERROR" in line] == []


class Misnamed(BaseHTTPRequestHandler):
    """A gauge that is named like a counter, and a counter that client libraries would rename."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        gauge = "# TYPE threads_count gauge\nthreads_count 7\n"
        self.wfile.write(f"{gauge}# TYPE hits counter\nhits {100 * time.time()}\n".encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def misnamed():
    with HTTPServer(("127.0.0.1", 0), Misnamed) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_when_version_2_is_set_up_as_the_guide_says_then_types_beat_names(
    misnamed, served, tmp_path
):
    flags = re.findall(r"`(--enable-feature=\S+)`", (DOCS / "guide-prometheus.md").read_text())
    for name in MESSAGES:
        served.put(name, json=SETTINGS).raise_for_status()
    with prometheus(tmp_path, configuration(misnamed, served), flags=flags) as query:
        for metric, value in {"threads_count": 7, "hits": 100}.items():
            observed = f'aftercast_observed{{collection="v2", metric="{metric}"}}'
            [found] = wait_for(lambda observed=observed: query(observed), metric, 90)
            assert float(found["value"][1]) == pytest.approx(value, rel=0.5)


def test_when_a_series_has_no_job_or_instance_then_it_is_not_given_ours(exporter, served, tmp_path):
    for name in MESSAGES:
        served.put(name, json=SETTINGS).raise_for_status()
    rule = {"record": "load:sum", "expr": "sum(node_load1)"}
    group = {"name": "sums", "interval": "500ms", "rules": [rule]}
    (tmp_path / "sums.yml").write_text(yaml.safe_dump({"groups": [group]}))
    config = configuration(exporter, served) | {"rule_files": ["sums.yml"]}
    with prometheus(tmp_path, config) as query:
        observed = 'aftercast_observed{collection="v1", metric="load:sum"}'
        [found] = wait_for(lambda: query(observed), "the sum", 90)
    assert found["metric"].keys() == {"__name__", "collection", "metric", "site"}


def test_when_history_is_pulled_then_it_leaves_out_what_remote_write_does(tmp_path):
    names = ["aftercast_forecast", "aftercast:worst", "ALERTS", "go_threads", "load"]
    samples = (f"{name} 1 {int(time.time()) - ago}\n" for name in names for ago in (120, 60))
    record(tmp_path, samples)
    address = f"127.0.0.1:{free_port()}"
    rules = [{"match": {"__name__": "go_*"}, "kind": "ignored"}]
    with prometheus(tmp_path, {}, address) as query:
        wait_for(lambda: query("load"), "Prometheus", 30)
        asked = f"http://{address}", '{__name__=~".+"}', "1h", [], ReadOptions()
        dataset = pull(*asked, lambda _: None, settings={"rules": rules})
    assert [series.id for series in dataset.series] == ["load"]
    assert dataset.skipped == {"our own series": 6, "ignored by a rule": 2}


def record(folder, samples):
    (folder / "past").write_text("".join(samples) + "# EOF\n")
    paths = (folder / "past", folder / "tsdb")
    assert promtool("tsdb", "create-blocks-from", "openmetrics", *paths)[0] == 0


def record_past_load(folder, exporter):
    """Nearly two hours, as if Prometheus had been scraping all along."""
    series = f'node_load1{{instance="{exporter}",job="node"}}'
    samples = (f"{series} 9 {int(time.time()) - 60 * ago}\n" for ago in range(110, -1, -1))
    record(folder, samples)
    return series


def test_when_the_prometheus_guide_is_followed_then_its_queries_find_the_forecasts(
    exporter, served, tmp_path, monkeypatch
):
    monkeypatch.setattr("app.service.schedule.LONGEST_PAUSE", 1)
    ours, theirs = served.base_url.netloc.decode(), f"127.0.0.1:{free_port()}"

    def here(text):
        return text.replace("127.0.0.1:8000", ours).replace("127.0.0.1:9090", theirs)

    def follow(example):
        return run(here(example), tmp_path, ["curl"], AFTERCAST_URL=f"http://{ours}")

    guide = (DOCS / "guide-prometheus.md").read_text()
    create, list_series, bring_history, scrape = examples("guide-prometheus.md")
    config = yaml.safe_load(here(re.search(r"```yaml\n(.*?)```", guide, re.DOTALL)[1]))
    config["global"] = {"scrape_interval": "500ms"}
    config["remote_write"][0]["queue_config"]["batch_send_deadline"] = "200ms"
    node = {"job_name": "node", "static_configs": [{"targets": [exporter]}]}
    config["scrape_configs"].append(node)
    shutil.copy(DEPLOY / "prometheus/rules.yml", tmp_path)
    series = record_past_load(tmp_path, exporter)

    def listed():
        return [each["id"] for each in json.loads(follow(list_series))["series"]]

    assert json.loads(follow(create))["step"] == 60
    with prometheus(tmp_path, config, theirs) as query:
        assert wait_for(listed, "remote write", 60) == [series]
        assert "readings into hosts" in follow(bring_history)
        assert listed() == [series]
        ahead, for_now, chance, furthest = re.findall(r"\| `(.*aftercast_.*)` \|", guide)
        [crossing] = wait_for(lambda: query(chance), chance, 60)
        assert (crossing["metric"]["instance"], crossing["value"][1]) == (exporter, "1")
        assert [float(each["value"][1]) for each in query(ahead)] == [pytest.approx(9)]
        assert len(query(furthest)) == 1
        assert query(for_now) == []  # it needs an hour of scrapes
    assert "aftercast_forecast{" in follow(scrape)


def test_when_promtool_runs_the_example_rules_then_each_fires_only_when_it_should():
    status, output = promtool("test", "rules", str(Path(__file__).with_name("alerts.yml")))
    assert status == 0, output
    assert promtool("check", "rules", "--lint-fatal", str(DEPLOY / "prometheus/rules.yml"))[0] == 0
