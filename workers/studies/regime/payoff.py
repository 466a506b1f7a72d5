"""Does the screen predict where the service's own corrections pay?"""

from statistics import median_low

import numpy as np

from app.correction.race import RaceTf
from app.correction.regime import screen
from app.correction.tile import Tile
from app.correction.windows import Method
from app.memory.memory import Memory
from workers.studies.cells import Result, no_progress
from workers.studies.sets import load_set
from workers.studies.study import Study
from workers.studies.windows import CONTEXT, SPANS, Windows, draw, losses
from workers.training.batches import at_most, correct_in_batches
from workers.training.blend import train_blend
from workers.training.spm import train_spm

METHODS = ("blend", "spm", "race-tf", "tile")
FOLDERS = ("cgm", "cloud")


def payoff(
    study: Study, *, name: str, backbone: str, series: int, fit: int, tests_a_series: int
) -> Result:
    """Each series' screen before its last tenth, and each method's CRPS within that tenth.

    A set is one collection, under the service's legality rule.
    """
    found = load_set(study.data, name)
    step = median_low([one.step for one in found] or [0])
    alike = np.flatnonzero([one.step == step for one in found])
    owners = at_most(alike, series).tolist()
    counts = {"fit": fit, "select": fit // 6, "calibrate": fit // 6}
    counts["test"] = tests_a_series * len(owners)
    windows = Windows(found, {part: draw(found, owners, part, n) for part, n in counts.items()})
    frozen = windows.forecast(study.backbone(backbone), np.arange(len(windows.slots)))

    rows, split = windows.development(step)
    earlier, test = windows.examples(rows, frozen), windows.examples(windows.parts["test"], frozen)
    memory = Memory(test.queries.frame)
    memory.add(windows.records(rows, frozen))
    methods: dict[str, Method] = {"race-tf": RaceTf(), "tile": Tile()}
    for method, train in (("blend", train_blend), ("spm", train_spm)):
        if trained := train(earlier, split, memory, no_progress):
            methods[method] = trained.method
    answers = {"frozen": test.queries.frozen} | {
        method: correct_in_batches(one, test.queries, np.arange(len(test)), memory).quantiles
        for method, one in methods.items()
    }
    scores = {method: losses(answer, test.truth)["crps"] for method, answer in answers.items()}

    described = []
    for owner in np.unique(test.queries.series):
        values = found[owner].values
        record = values[: len(values) * SPANS["test"][0] // 100][-test.queries.frame.lookback :]
        if seen := screen(record, CONTEXT):
            own = test.queries.series == owner
            means = {method: float(crps[own].mean()) for method, crps in scores.items()}
            described.append(vars(seen) | {"explanation": None} | means)
    return {"screened": described, "windows": len(test)}
