"""The yardstick: uncorrected forecasts from the stock Chronos pipeline, batched by LitServe.

python -m benchmarks.stock_server PORT
"""

import sys
from typing import Any

import litserve
import numpy as np
import torch
from chronos import BaseChronosPipeline

from app.correction.quantiles import DECILES
from app.settings import Settings

HORIZON = 64


class Stock(litserve.LitAPI):
    """Takes the body of a forecast request, and reads only each series' values."""

    def setup(self, device: str) -> None:
        self.pipeline = BaseChronosPipeline.from_pretrained(Settings().backbone)

    def batch(self, requests: list[Any]) -> list[Any]:
        return requests

    def predict(self, requests: list[Any]) -> list[Any]:
        series = [own["values"] for request in requests for own in request["series"]]
        windows = [torch.from_numpy(np.array(values, np.float32)) for values in series]
        pieces = [
            self.pipeline.predict_quantiles(windows[at : at + 64], HORIZON, list(DECILES))[0]
            for at in range(0, len(windows), 64)
        ]
        by_request = torch.cat(pieces).split([len(request["series"]) for request in requests])
        return [{"forecasts": deciles.transpose(1, 2).tolist()} for deciles in by_request]


if __name__ == "__main__":
    litserve.LitServer(Stock(max_batch_size=32, batch_timeout=0.002), timeout=120).run(
        "127.0.0.1", int(sys.argv[1]), log_level="error", generate_client_file=False
    )
