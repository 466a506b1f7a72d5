"""What a model family provides. Scaling, batching, long horizons and tails are shared."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from app.arrays import Floats
from app.backbones.graph import Graph

# Standardised float32 contexts [window, whole patches] with NaN for gaps, and a number of steps,
# to quantiles [window, the family's levels, at least that many steps].
Network = Callable[[Floats, int], Floats]


@dataclass(frozen=True)
class Family:
    max_context: int
    patch: int
    levels: tuple[float, ...]
    # The most steps that one pass of the network gives.
    reach: int
    # Adds the network to a graph and returns its output. This is the CPU path, if there is one.
    draw: Callable[[Graph], str] | None
    # The maker's own code, from a checkpoint folder and on a torch device. This is the GPU path.
    stock: Callable[[Path, str], Network]
    # Makes a network of the drawn graph, where that takes more than one run of it.
    drive: Callable[[Network], Network] = lambda graph: graph
