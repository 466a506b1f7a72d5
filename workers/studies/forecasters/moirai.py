"""Moirai as a zero-shot arm. UNTESTED: it has never been run with its weights.

    python moirai.py CONTEXTS.npy HORIZON FORECASTS.npy

Run it in an environment of its own with `uni2ts`, which needs an older torch than the service.
"""

import sys

import numpy as np
import torch
from uni2ts.model.moirai import MoiraiForecast, MoiraiModule

MODEL, PATCH, SAMPLES, BATCH = "Salesforce/moirai-1.1-R-base", 8, 100, 64


def main(asked: str, horizon: str, answered: str) -> None:
    contexts = torch.tensor(np.load(asked), dtype=torch.float32)
    model = MoiraiForecast(
        module=MoiraiModule.from_pretrained(MODEL),
        prediction_length=int(horizon),
        context_length=contexts.shape[1],
        patch_size=PATCH,
        num_samples=SAMPLES,
        target_dim=1,
        feat_dynamic_real_dim=0,
        past_feat_dynamic_real_dim=0,
    ).eval()
    torch.manual_seed(0)
    medians = []
    with torch.no_grad():
        for batch in contexts[:, :, None].split(BATCH):
            observed = torch.ones_like(batch, dtype=torch.bool)
            medians.append(model(batch, observed, ~observed[:, :, 0]).median(dim=1).values)
    np.save(answered, torch.cat(medians).numpy())


if __name__ == "__main__":
    main(*sys.argv[1:])
