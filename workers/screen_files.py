"""Screen a data set's series, slotted as the service would slot them. No backbone is loaded."""

import math
from dataclasses import asdict

from app.correction.regime import Screen
from app.formats.dataset import Dataset
from app.service import screening
from app.service.spec import Serving
from app.settings import load_settings
from app.store import collections
from app.store import series as series_store
from workers.backtest.replay import NAME, Plan, feed, private_service, spec_for
from workers.backtest.stream import Stream
from workers.training.examples import Progress


def screen_dataset(dataset: Dataset, context: int, progress: Progress) -> dict[str, Screen]:
    spec = spec_for(dataset, Plan(context=context))
    serving = asdict(Serving("none", "none", spec.context, spec.horizon))
    screens = {}
    with private_service(load_settings()) as service:
        with service.database.write() as connection:
            collections.create_if_absent(connection, NAME, spec=spec.model_dump(), serving=serving)
        feed(service, Stream(dataset, test_start=0), math.inf)
        with service.reading(NAME) as (connection, collection):
            members = series_store.every(connection, collection.id)
        for count, series in enumerate(members, 1):
            screens[series.name] = screening.refresh(service, collection, series)
            progress(count / len(members))
    return screens
