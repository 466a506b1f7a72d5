import re

import numpy as np
from playwright.sync_api import expect

from app.service import catalog, growth, jobs, overview, scores
from app.service.keys import create_key
from app.timeline import rfc3339
from tests.dashboard.stages import HISTORY, fitted, glucose, place, play, same_wave
from tests.scenes import HORIZON, START, STEP, create, run_jobs, send, stepped
from workers import tasks

MARKUP = '<img src=x onerror="alert(1)"> &amp; #?/%20{a="' + "b" * 80 + '"}'
DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    const event = new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true});
    document.querySelector(".drop").dispatchEvent(event);
}"""


def table(values):
    rows = (f"{rfc3339(START + STEP * slot)},{value}" for slot, value in enumerate(values))
    return "\n".join(["time,load", *rows])


def card(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def answer(page):
    return page.locator(".answer").first


def test_when_a_file_is_dropped_then_progress_leads_to_a_held_out_verdict(service, page):
    page.goto("/")
    expect(page.get_by_text("aftercast demo")).to_be_visible()
    page.evaluate(DROP, ["My load (1).csv", table(glucose(3000))])
    expect(page.get_by_text("Imported 3,000 readings.")).to_be_visible()
    expect(page.locator("h1")).to_have_text("My-load-1")
    expect(answer(page)).to_have_text("Too early to say.")
    expect(page.locator(".step.running")).to_contain_text("Backfill")

    jobs.request_fit(service, "My-load-1")
    run_jobs(service)
    corrector = catalog.get_collection(service, "My-load-1")["corrector"]
    gain = corrector["trials"][corrector["method"]]["gain"]
    expect(answer(page)).to_contain_text(f"On held-out history, yes: {gain:.1%} less error")
    expect(page.get_by_role("row").filter(has_text="In use")).to_contain_text(corrector["method"])
    expect(page.locator(".step")).to_have_count(0)


def test_when_a_download_is_named_after_its_patient_then_the_collection_is_not(page):
    for file, name in [
        ("Clarity_Export_Surname_Given_2025-01-31.csv", "glucose"),
        ("GivenSurname_glucose_31-1-2025.csv", "glucose-2"),
    ]:
        page.goto("/")
        expect(page.get_by_text("Try it on your own file")).to_be_visible()
        page.evaluate(DROP, [file, table(glucose(10))])
        expect(page.locator("h1")).to_have_text(name, timeout=10_000)


def test_when_a_file_is_refused_then_the_cause_shows_and_an_option_mends_it(service, page):
    create(service, "load")
    page.goto("/")
    expect(page.locator(".tile")).to_contain_text("There are no readings yet.")
    file = {"name": "load.csv", "mimeType": "text/csv"}
    data = f"{table(range(100))}\n2023-13-45T00:00:00Z,1".encode()
    page.get_by_label("Drop a file here").set_input_files(file | {"buffer": data})
    expect(page.locator(".notice.bad")).to_contain_text(re.compile("not imported.*2023-13-45"))
    page.get_by_label("Bad rows").select_option("true")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".notice.good")).to_contain_text("Left out 1 row")
    counts = {each["name"]: each["series"] for each in catalog.list_collections(service)}
    assert counts == {"load": 0, "load-2": 1}


def test_when_months_are_dropped_with_a_horizon_then_the_pages_name_months(page):
    months = np.arange("2021-02", "2024-02", dtype="M8[M]")
    page.goto("/")
    page.get_by_text("Options", exact=True).click()
    page.get_by_label("Horizon in steps").fill("6")
    page.evaluate(DROP, ["sales.csv", "Month,y\n" + "".join(f"{month},5\n" for month in months)])
    expect(page.get_by_text(re.compile(r"every 1\smonth · 6\smonths ahead"))).to_be_visible()
    row = page.get_by_role("row").filter(has_text="Jan 2024")
    row.get_by_role("link", name="sales").click()
    expect(page.get_by_text("Feb 2024 UTC")).to_be_visible()


def test_when_forecasts_have_outcomes_then_a_phone_shows_them_and_nothing_is_stored(service, page):
    fitted(service, MARKUP, "b", profile="cgm")
    served = play(service, dict.fromkeys([MARKUP, "b"], same_wave(12)))
    before = scores.scores(service, "c"), overview.stored_forecasts(service, "c", MARKUP, limit=99)
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")

    def check_page():
        expect(page.get_by_text("not a medical device")).to_be_visible()
        expect(page.locator("main img")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 340

    page.goto(place())
    expect(answer(page)).to_contain_text(f"Yes: {before[0]['gain']['crps']:.1%} less error")
    expect(card(page, "Gain through time").locator("rect")).to_have_count(12)
    expect(card(page, "Regime map").locator("circle")).to_have_count(2)
    check_page()
    card(page, "Helped and hurt most").get_by_role("link", name="<img").press("Enter")
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator("h1")).to_be_focused()
    expect(card(page, "Why this forecast")).to_contain_text("None of it is in yet")
    expect(card(page, "Thresholds")).to_contain_text("Below 70 mg/dL")

    page.get_by_role("slider").press("Home")
    expect(card(page, "Why this forecast")).to_contain_text(f"{HORIZON} of {HORIZON} steps in")
    first, chart = served[0][0], card(page, "Forecast")
    chart.get_by_role("application").press("End")
    for name, value in (
        ("Frozen", first["frozen"]["point"][-1]),
        ("Corrected", first["point"][-1]),
        ("Outcome", same_wave(1)[-1]),
    ):
        expect(chart.locator(".entry", has_text=name).locator("b")).to_have_text(f"{value:.4g}")
    expect(chart.locator("path.band")).to_have_count(2)
    check_page()
    after = scores.scores(service, "c"), overview.stored_forecasts(service, "c", MARKUP, limit=99)
    assert after == before


def test_when_live_forecasts_lose_then_the_verdict_says_so_despite_the_trial(service, page):
    names = list("abcdefghijkl")
    fitted(service, "a")
    send(service, *(stepped(name, glucose(HISTORY)) for name in names))
    play(service, dict.fromkeys(names, np.full(2 * HORIZON, glucose(HISTORY)[-1])))
    lost = -scores.scores(service, "c")["gain"]["crps"]
    page.goto("/")
    expect(answer(page)).to_contain_text(f"No: {lost:,.1%} more error")


def test_when_no_method_wins_then_the_verdict_says_that_forecasts_stay_frozen(service, page):
    create(service, memory_cap=200)
    send(service, stepped("walk", np.random.default_rng(0).normal(size=HISTORY).cumsum()))
    jobs.request_fit(service, "c")
    run_jobs(service)
    page.goto(place(series="walk"))
    expect(answer(page)).to_contain_text("you get the frozen model unchanged")
    expect(card(page, "Why this forecast")).to_contain_text("No method beat the frozen forecast")
    expect(card(page, "Forecast").locator(".entry")).to_have_text(["History", "Frozen"])


def test_when_series_are_ten_thousand_then_the_keyboard_finds_one(service, page, monkeypatch):
    monkeypatch.setattr(growth, "request_due_job", lambda *_: None)
    create(service)
    send(service, *(stepped(f"host-{number:04}", [number]) for number in range(10_000)))
    page.goto(place())
    links = card(page, "Series").get_by_role("link")
    expect(links).to_have_count(10)
    page.get_by_role("button", name="Next").press("Enter")
    expect(links.first).to_have_text("host-0010")
    page.keyboard.type("/%")
    expect(page.get_by_text("No id contains %.")).to_be_visible()
    page.get_by_role("searchbox").fill("T-9998")
    expect(links).to_have_text(["host-9998"])
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(card(page, "Why this forecast")).to_contain_text("not yet enough evidence")


def test_when_keys_are_in_use_then_the_page_asks_until_one_is_good(service, request):
    create(service, "ward")
    key = create_key(service.database, "test", roles=["forecast"], collections=["ward"]).key
    page = request.getfixturevalue("page")
    page.goto(place("ward"))
    for given, shown in (("wrong", "The key is unknown"), (key, "There are no readings yet.")):
        page.get_by_label("Key").fill(given)
        page.keyboard.press("Enter")
        expect(page.get_by_text(shown)).to_be_visible()
    page.get_by_role("button", name="Forget key").click()
    expect(page.locator("h1")).to_have_text("This service needs a key")
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_when_things_fail_then_the_page_says_which_and_recovers(service, page, monkeypatch):
    create(service)
    send(service, stepped("a", glucose(100)))
    monkeypatch.setitem(tasks.TASKS, "fit", lambda *_: 1 / 0)
    jobs.request_fit(service, "c")
    run_jobs(service)
    page.goto(place(series="absent"))
    expect(page.get_by_text("Series 'absent' is not in this collection.")).to_be_visible()
    page.route("**/learning", lambda route: route.abort())
    page.goto(place())
    expect(page.get_by_role("alert")).to_contain_text("The service does not answer.")
    page.unroute("**/learning")
    expect(page.locator(".notice.bad")).to_have_text(re.compile("The fit failed.*ZeroDivision"))
