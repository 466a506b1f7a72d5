"""Rewrite the shipped weights. Run it after any change to the blend's evidence or network."""

import safetensors.numpy
from rich.progress import track

from app.backbones.registry import load_backbone
from app.settings import Settings
from workers.prior.corpus import simulate_collection
from workers.prior.training import train_prior
from workers.training.blend import PRIOR

BACKBONE = "amazon/chronos-bolt-small"
COLLECTIONS, UPDATES = 800, 12_000

if __name__ == "__main__":
    backbone = load_backbone(BACKBONE, cache_dir=Settings().cache_dir, threads=1)
    seeds = track(range(COLLECTIONS), "Simulating")
    collections = (simulate_collection(seed, backbone) for seed in seeds)
    weights = train_prior(collections, UPDATES, lambda done: print(f"{done:.0%}", end="\r"))
    safetensors.numpy.save_file(weights, PRIOR)
