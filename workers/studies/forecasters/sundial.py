"""Sundial as a zero-shot arm. UNTESTED: it has never been run with its weights.

    python sundial.py CONTEXTS.npy HORIZON FORECASTS.npy

Run it in an environment of its own with `transformers` 4.40. It runs code from the model's
repository, which the service never does.
"""

import sys

import numpy as np
import torch
from transformers import AutoModelForCausalLM

MODEL, SAMPLES, BATCH = "thuml/sundial-base-128m", 20, 64


def main(asked: str, horizon: str, answered: str) -> None:
    contexts = torch.tensor(np.load(asked), dtype=torch.float32)
    model = AutoModelForCausalLM.from_pretrained(MODEL, trust_remote_code=True)
    torch.manual_seed(0)
    with torch.no_grad():
        paths = [
            model.generate(batch, max_new_tokens=int(horizon), num_samples=SAMPLES)
            for batch in contexts.split(BATCH)
        ]
    np.save(answered, torch.cat(paths).mean(dim=1).numpy())


if __name__ == "__main__":
    main(*sys.argv[1:])
