"""Use all of a backbone's threads only while there are idle cores for them."""

from time import perf_counter, thread_time

from app.arrays import Floats
from app.backbones.family import Network

# A run was crowded when it took this many times as long as its thread had a core.
CROWDED = 1.3
LONGEST_RETREAT = 32


class Yielding:
    """Runs `wide`, and after a crowded run `narrow` for a while, longer each time in a row.

    ONNX Runtime's threads spin while they wait for each other. When the HTTP server, a second
    caller or a job wants a core too, that makes two threads take twice as long as one.
    Callers race on the counters, which can only change the speed.
    """

    def __init__(self, *, wide: Network, narrow: Network) -> None:
        self._wide, self._narrow = wide, narrow
        self._retreat = self._narrow_runs_left = 0

    def __call__(self, contexts: Floats, steps: int) -> Floats:
        if self._narrow_runs_left > 0:
            self._narrow_runs_left -= 1
            return self._narrow(contexts, steps)
        began, spent = perf_counter(), thread_time()
        output = self._wide(contexts, steps)
        crowded = perf_counter() - began > CROWDED * (thread_time() - spent)
        self._retreat = min(2 * self._retreat + 1, LONGEST_RETREAT) if crowded else 0
        self._narrow_runs_left = self._retreat
        return output
