"""Make a backbone of a network: scaling, batching, long horizons and tails, for every family."""

import numpy as np

from app.arrays import Floats
from app.backbones.family import Family, Network
from app.backbones.tails import level_weights
from app.correction.quantiles import LEVELS
from app.errors import InvalidInput
from app.limits import MAX_HORIZON

# Patches in one pass. More would spill out of the processor's cache and grow the heap.
CPU_PATCHES = 512


class Forecaster:
    def __init__(
        self, identity: str, family: Family, network: Network, *, patches: int = CPU_PATCHES
    ) -> None:
        self.identity = identity
        self.max_context = family.max_context
        self._family = family
        self._network = network
        self._patches = patches
        self._level_weights = level_weights(family.levels)

    def forecast(self, contexts: Floats, horizon: int) -> Floats:
        if not 1 <= horizon <= MAX_HORIZON:
            raise InvalidInput(f"horizon {horizon} is not between 1 and {MAX_HORIZON}")
        contexts = np.asarray(contexts, np.float64)[:, -self.max_context :]
        if np.isinf(contexts).any():
            raise InvalidInput("a context has an infinite value")
        observed = ~np.isnan(contexts)
        if not observed.any(axis=1).all():
            raise InvalidInput("a context has no observed value")
        # Empty leading patches change nothing but the cost. Windows run only with others of their
        # own length, because padding would change their rounding.
        patch = self._family.patch
        lengths = -((observed.argmax(axis=1) - contexts.shape[1]) // patch)
        quantiles = np.empty((len(contexts), len(LEVELS), horizon))
        for length in set(lengths.tolist()):
            rows = np.flatnonzero(lengths == length)
            most = max(self._patches // length, 1)
            for first in range(0, len(rows), most):
                chunk = rows[first : first + most]
                whole_patches = self._fit(contexts[chunk], length * patch)
                quantiles[chunk] = self._forecast(whole_patches, horizon)
        return quantiles

    def _forecast(self, contexts: Floats, horizon: int) -> Floats:
        # Going through the range first keeps squares finite and a constant exactly constant.
        low = np.fmin.reduce(contexts, axis=1, keepdims=True)
        span = np.fmax.reduce(contexts, axis=1, keepdims=True) - low
        unit = (contexts - low) / np.where(span > 0, span, 1)
        own = np.sort(self._roll(unit, horizon), axis=1)
        quantiles = np.maximum.accumulate(self._level_weights @ own, axis=1)
        return low[..., None] + span[..., None] * quantiles

    def _roll(self, contexts: Floats, horizon: int) -> Floats:
        """Past the network's reach, continue each quantile's path and pool them, as Bolt does."""
        levels, reach = self._family.levels, self._family.reach
        blocks = [self._pass(contexts, min(horizon, reach))]
        if horizon > reach:
            paths = np.repeat(contexts[:, None], len(levels), axis=1)
            for done in range(reach, horizon, reach):
                paths = np.concatenate([paths, blocks[-1]], axis=-1)[..., -self.max_context :]
                steps = min(horizon - done, reach)
                pooled = np.stack([self._pass(own, steps).reshape(-1, steps) for own in paths])
                blocks.append(np.quantile(pooled, levels, axis=1).swapaxes(0, 1))
        return np.concatenate(blocks, axis=-1)

    def _pass(self, contexts: Floats, steps: int) -> Floats:
        observed = ~np.isnan(contexts)
        count = observed.sum(axis=1, keepdims=True)
        mean = np.where(observed, contexts, 0).sum(axis=1, keepdims=True) / count
        centred = contexts - mean
        deviation = np.sqrt(
            (np.where(observed, centred, 0) ** 2).sum(axis=1, keepdims=True) / count
        )
        scaled = (centred / np.where(deviation > 0, deviation, 1)).astype(np.float32)
        quantiles = self._network(scaled, steps)[..., :steps]
        return mean[..., None] + deviation[..., None] * quantiles

    @staticmethod
    def _fit(contexts: Floats, length: int) -> Floats:
        """The last `length` steps, padded in front with gaps."""
        missing = length - contexts.shape[1]
        if missing <= 0:
            return contexts[:, -length:]
        return np.hstack([np.full((len(contexts), missing), np.nan), contexts])
