"""The one interface that every frozen model stands behind."""

from typing import Protocol

from app.arrays import Floats


class Backbone(Protocol):
    # Name, revision and precision. Residuals are only ever used with the identity that made them.
    identity: str
    max_context: int

    def forecast(self, contexts: Floats, horizon: int) -> Floats:
        """Turn [window, context] into sorted float64 quantiles [window, LEVELS, horizon].

        Contexts are float64 at any level and scale, with NaN for gaps and at least one value
        each. A window's forecast does not depend on the others. Safe to call from several threads.
        """
        ...
