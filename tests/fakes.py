"""A backbone that is instant, and plain enough for a test to know what it will say."""

import numpy as np

from app.correction.quantiles import PROBITS


class LastValue:
    """Repeats the newest value, in a band as wide as the context's deviation."""

    max_context = 8192

    def __init__(self, name):
        self.identity = f"{name}@1"
        self.windows = 0

    def forecast(self, contexts, horizon):
        self.windows += len(contexts)
        last = np.array([context[~np.isnan(context)][-1] for context in contexts])
        spread = np.nanstd(contexts, axis=1)
        curve = last[:, None] + spread[:, None] * PROBITS
        return np.repeat(curve[:, :, None], horizon, axis=2)
