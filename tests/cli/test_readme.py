import re
from pathlib import Path

from app.timeline import rfc3339
from benchmarks.server import AFTERCAST, serving, tiny_backbone
from tests.protection.test_documents import examples, run
from tests.scenes import START, STEP, wave

ROOT = Path(__file__).parents[2]


def test_when_the_readme_is_followed_then_it_gives_a_forecast_and_a_report(tmp_path):
    rows = (f"{rfc3339(START + i * STEP)},{value:.3f}\n" for i, value in enumerate(wave(200)))
    (tmp_path / "readings.csv").write_text("time,value\n" + "".join(rows))
    (tmp_path / ".venv").symlink_to(Path(AFTERCAST).parents[1])
    backbone = tiny_backbone(tmp_path)
    with serving(tmp_path, backbone) as (client, _):
        url = str(client.base_url).rstrip("/")
        script = "".join(examples("../README.md"))
        printed = run(script, tmp_path, ["curl"], AFTERCAST_URL=url, **backbone)
    assert re.search(r'"point":\[[^,\]]+,[^,\]]+,[^,\]]+\]', printed)
    assert "image/svg+xml" in (tmp_path / "report.html").read_text()


def test_when_a_page_links_to_another_then_that_page_and_heading_exist():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
