import contextlib

import numpy as np
import psutil

from app.service.core import Service
from app.service.forecasting import ForecastQueue
from app.service.targets import Anonymous, ForecastRequest
from tests.scenes import create
from tests.tiny_models import save_tiny_bolt


def test_when_calls_of_random_lengths_come_40_at_a_time_then_memory_stays_flat(
    service_settings, tmp_path
):
    backbone = str(save_tiny_bolt(tmp_path / "bolt"))
    random, resident = np.random.default_rng(0), []
    with (
        contextlib.closing(
            Service(service_settings.model_copy(update={"backbone": backbone}))
        ) as service,
        contextlib.closing(ForecastQueue(service)) as queue,
    ):
        service.database.migrate()
        create(service, context=512)
        for _ in range(250):
            windows = (Anonymous(random.normal(size=size)) for size in random.integers(1, 700, 40))
            calls = [queue.submit("c", ForecastRequest([window])) for window in windows]
            assert all(len(call.result().forecasts) == 1 for call in calls)
            resident.append(psutil.Process().memory_info().rss)
    assert resident[-1] - resident[50] < 30 * 2**20
