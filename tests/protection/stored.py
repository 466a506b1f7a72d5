"""Writes a database in today's format, to be kept: `python -m tests.protection.stored NAME`.

Add one for each release whose schema differs. Never rewrite one that has been released.
"""

import gzip
import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from app.service import backup, erasure, exclusions, jobs, keys, nightscout, webhooks
from app.service.core import Service
from app.settings import Settings
from tests.fakes import LastValue
from tests.scenes import START, STEP, ask, create, run_jobs, send, settle_all, stepped, timed, wave

FOLDER = Path(__file__).with_name("databases")


def fill(service):
    """Returns what a later version has to find."""
    values = (120 + 30 * wave(200)).round().tolist()
    create(service, profile="cgm")
    erasure.erase_series(service, "c", "gone", block=True)
    exclusions.exclude(service, "c", starts=0, ends=START, series_name=None, reason="before")
    send(service, stepped("a", values[:190]))
    jobs.request_fit(service, "c")
    run_jobs(service)
    forecast = ask(service, "a")
    send(service, timed("a", [STEP * slot for slot in range(190, 200)], values[190:], source="s"))
    settle_all(service)
    return {
        "values": values,
        "forecast_id": forecast["forecast_id"],
        "point": forecast["point"].tolist(),
        "key": keys.create_key(service.database, "app", roles=["forecast"], collections=["c"]).key,
        "webhook": webhooks.add_secret(service, "c")["secret"],
        "nightscout": nightscout.add_target(service, "c", "a")["secret"],
    }


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        patch("app.service.core.load_backbone", lambda name, **_: LastValue(name)),
        patch("workers.fit.TRAINERS", {}),
    ):
        settings = Settings(data_dir=folder, database_url=None, backbone="last-value")
        with closing(Service(settings)) as service:
            service.database.migrate()
            expected = fill(service)
        backup.back_up(settings, copy := Path(folder, "copy.db"))
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / f"{sys.argv[1]}.db.gz").write_bytes(gzip.compress(copy.read_bytes()))
        (FOLDER / f"{sys.argv[1]}.json").write_text(json.dumps(expected) + "\n")
