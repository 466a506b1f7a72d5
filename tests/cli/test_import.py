"""`aftercast import` against stand-ins for the service and for Prometheus."""

import json
import random
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
import typer
from typer.testing import CliRunner

from aftercast.cli import importing
from app.errors import AftercastError, Conflict, InvalidInput
from app.formats.remote_write import parse
from tests.formats.reading import CLEAN, STAMPS, TIMES, VALUES, glucose_trace, table
from tests.formats.wire import V1, compressed, message_v1


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        address = urlsplit(self.path)
        sent = json.loads(body) if body else dict(parse_qsl(address.query))
        self.server.keys[address.path] = self.headers.get("Authorization")
        status, answer = self.server.answer(self.command, address.path, sent)
        self.send_response(status)
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_PUT = do_POST = respond

    def log_message(self, *_):
        pass


class StandIn(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.collection, self.posts, self.refusals, self.queries, self.keys = None, [], [], [], {}

    def answer(self, method, path, sent):
        if path.startswith("/api/"):
            return 200, {"status": "success", "data": self.prometheus(path, sent)}
        if method == "PUT":
            self.collection = sent
        if method != "POST":
            return (200, self.collection) if self.collection else (404, {"detail": "Unknown."})
        if self.refusals:
            return self.refusals.pop(), {"detail": "Not now."}
        self.posts.append(sent["series"])
        return 200, {"accepted": sum(len(series["values"]) for series in sent["series"])}

    def prometheus(self, path, sent):
        if path.endswith("config"):
            return {"yaml": "global:\n  external_labels:\n    zone: 07\n    job: other\n"}
        if path.endswith("metadata"):
            return {"faults": [{"type": "counter"}]}
        self.queries.append(sent)
        end = float(sent.get("time") or sent["end"])
        values = [[end - 30, str(end - 30)], [end - 15, str(end - 15)]]
        result = [{"metric": {"__name__": "faults", "job": "a"}, "values": values}]
        return {"resultType": "matrix", "result": result}


@pytest.fixture
def server():
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def run(server, tmp_path):
    def run(*arguments, text=None):
        app = typer.Typer()
        app.command()(importing.import_files)
        files = []
        if text is not None:
            files = [str(tmp_path / "p1.csv")]
            (tmp_path / "p1.csv").write_text(text)
        command = [*files, "--collection", "c", "--url", server.url, *arguments]
        return CliRunner().invoke(app, command, catch_exceptions=False).output

    return run


def test_when_the_collection_is_new_then_it_gets_what_was_recognised(server, run):
    text = table("time,glucose", STAMPS, [5.5, 6, "", 7])
    output = run("--key", "secret", "--timezone", "Europe/London", text=text)
    assert server.collection == {
        "step": 300,
        "horizon": 64,
        "profile": "cgm",
        "unit": "mmol/L",
        "timezone": "Europe/London",
    }
    seconds = [TIMES[i] / 1000 for i in (0, 1, 3)]
    assert server.posts == [[{"id": "p1", "timestamps": seconds, "values": [5.5, 6, 7]}]]
    assert set(server.keys.values()) == {"Bearer secret"}
    assert "step 5m, profile cgm, unit mmol/L" in output and "left out 1: no finite" in output
    assert "Imported 3 readings" in output


@pytest.mark.parametrize(("given", "horizon"), [([], 20), (["--horizon", "7"], 7)])
def test_when_days_are_few_then_a_new_collections_horizon_is_short(server, run, given, horizon):
    days = range(1_600_000_000, 1_600_000_000 + 400 * 86_400, 86_400)
    assert f"horizon of {horizon}" in run(*given, text=table("ds,y", days, range(400)))
    assert server.collection["horizon"] == horizon


def test_when_the_collection_exists_then_its_unit_and_zone_apply(server, run):
    server.collection = {"step": 300, "profile": "cgm", "unit": "mg/dL", "timezone": "Asia/Tokyo"}
    run(text=table("ds,y", STAMPS[:1], [10]))
    ((series,),) = server.posts
    assert series["values"] == [pytest.approx(180.16)]
    assert series["timestamps"] == [TIMES[0] / 1000 - 9 * 3600]
    with pytest.raises(Conflict, match="has step 300"):
        run("--step", "1m", text=CLEAN)


WARD = {"step": 300, "profile": "cgm", "unit": "mg/dL", "timezone": "UTC"}
SECONDS, TRACE = glucose_trace()
JUMPY = random.Random(0).choices(range(60, 100), k=len(SECONDS))
METRIC = {"metric": {"__name__": "up"}, "values": list(zip(SECONDS, TRACE, strict=True))}


@pytest.mark.parametrize(
    ("profile", "text"),
    [
        ("cgm", table("time,cpu", SECONDS, JUMPY)),
        ("cgm", table("time,load", SECONDS, [value / 20 for value in JUMPY])),
        ("cgm", json.dumps({"data": {"result": [METRIC]}})),
        ("cloud", table("time,glucose (mg/dL)", SECONDS, TRACE)),
    ],
    ids=["the size of mg/dL", "the size of mmol/L", "a metric", "glucose among servers"],
)
def test_when_a_file_is_of_another_kind_than_the_collection_then_only_an_option_lets_it_in(
    server, run, profile, text
):
    server.collection = WARD | {"profile": profile}
    with pytest.raises(InvalidInput, match=f"pass --profile {profile}"):
        run(text=text)
    assert server.posts == []
    assert "Imported 288 readings" in run("--profile", profile, text=text)


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("time,value", ["Low", *TRACE[1:]]),
        ("time,value", [round(value / 18, 1) for value in TRACE]),
        ("time,glucose", JUMPY),
        ("time,mg/dL", JUMPY),
    ],
)
def test_when_a_file_moves_like_glucose_or_is_headed_so_then_a_cgm_collection_takes_it(
    server, run, header, values
):
    server.collection = WARD
    assert "Imported 288 readings" in run(text=table(header, SECONDS, values))


@pytest.mark.parametrize(("zone", "sent"), [("Europe/Berlin", "Europe/Berlin"), ("UTC", None)])
def test_when_a_local_zone_is_given_then_the_series_keeps_its_days_in_it(server, run, zone, sent):
    server.collection = WARD | {"timezone": "Asia/Tokyo"}
    run("--timezone", zone, text=table("time,glucose", STAMPS, TRACE[:4]))
    assert server.posts[0][0].get("timezone") == sent


def test_when_a_file_is_large_and_the_service_busy_then_every_piece_arrives(
    server, run, monkeypatch
):
    monkeypatch.setattr(importing, "READINGS_A_REQUEST", 3)
    server.refusals = [503, 503]
    run(text=CLEAN)
    assert [series["values"] for (series,) in server.posts] == [VALUES[:3], VALUES[3:]]


def test_when_the_last_row_is_bad_then_nothing_is_created_or_sent(server, run):
    with pytest.raises(InvalidInput, match=r"p1\.csv: row 5"):
        run(text=CLEAN.replace("4.75", "oops"))
    assert (server.collection, server.posts) == (None, [])


def test_when_the_service_refuses_then_the_message_says_why_and_what_was_stored(server, run):
    server.refusals = [413]
    with pytest.raises(AftercastError, match=r"413: Not now.*0 of 4 readings were stored"):
        run(text=CLEAN)


@pytest.mark.parametrize("option", ["--step", "--timezone", "--unit", "--format", "--collection"])
def test_when_an_option_is_bad_then_the_message_names_it(run, option):
    with pytest.raises(InvalidInput, match=f"^{option}"):
        run(option, "../wrong", text=CLEAN)


def test_when_history_is_pulled_then_it_has_the_id_that_remote_write_gives(
    server, run, monkeypatch
):
    monkeypatch.setattr(importing, "READINGS_A_REQUEST", 3)
    run("--prometheus", server.url, "--query", 'faults{job="a"}', "--since", "7h", "--key", "k")
    labels = {"__name__": "faults", "job": "a", "zone": "07"}
    (live,) = parse(compressed(message_v1([(labels, [(TIMES[0], 1)])])), V1, {}).series
    (first,), (second,) = server.posts
    assert (first["id"], first["counter"]) == (live.id, True)
    assert second["timestamps"][0] == first["timestamps"][-1]
    assert [each["query"] for each in server.queries] == [
        'faults{job="a"}[21600s]',
        'faults{job="a"}[3600s]',
    ]
    assert server.keys["/api/v1/query"] is None


def test_when_an_expression_is_pulled_then_its_pieces_meet_within_the_point_limit(server, run):
    run("--prometheus", server.url, "--query", "sum(rate(faults[5m]))", "--since", "4d")
    ranges = [(int(each["start"]), int(each["end"])) for each in server.queries]
    assert all(end - start < 60 * 11_000 for start, end in ranges)
    assert [start - 60 for start, _ in ranges[1:]] == [end for _, end in ranges[:-1]]
    assert ranges[-1][1] - ranges[0][0] >= 4 * 86_400
