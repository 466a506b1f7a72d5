"""One domain under one backbone: its windows, their frozen forecasts and the pool of evidence."""

from dataclasses import astuple, dataclass
from functools import cached_property, lru_cache

import numpy as np

from app.arrays import Floats, Ints
from app.errors import NotFound
from workers.studies.race.pool import Pool
from workers.studies.sets import Series, find_sets, load_set
from workers.studies.study import Study
from workers.studies.windows import Windows, draw
from workers.training.examples import Examples

CGM_TARGET = "cgm/shanghai_t2dm.parquet"
# The paper's four memory collections are private. These public ones stand in for them.
CGM_MEMORY = [f"cgm/{name}.parquet" for name in ("azt1d", "hupa_ucm", "t1d_uom", "hall2018")]
CGM_STEP = 900
FOLDERS = {"Web": "cloud", "GIFT-Eval": "gift-eval"}


@dataclass(frozen=True)
class Profile:
    backbones: tuple[str, ...]  # the operator's default if empty
    encoder: str | None  # the Chronos-Bolt whose embeddings RAF and TS-RAG search by
    pool: int  # windows; on Web these are the fit windows too
    fit: int
    check: int  # to select, and as many to calibrate
    test: int
    mixer_windows: int
    mixer_epochs: int


BACKBONES = ("amazon/chronos-bolt-base", "amazon/chronos-2", "google/timesfm-2.5-200m-pytorch")
PROFILES = {
    "smoke": Profile((), None, 150, 110, 30, 30, 20, 1),
    "quick": Profile(BACKBONES, "amazon/chronos-bolt-tiny", 4000, 1500, 400, 800, 1000, 20),
    "paper": Profile(BACKBONES, BACKBONES[0], 100_000, 30_000, 5000, 10_000, 30_000, 20),
}


def set_names(study: Study, domain: str) -> list[str]:
    if domain == "CGM":
        return [CGM_TARGET, *CGM_MEMORY]
    paths = find_sets(study.data / FOLDERS[domain])
    return [path.relative_to(study.data).as_posix() for path in paths]


def window_inputs(study: Study, domain: str) -> list:
    """All that a domain's windows depend on."""
    files = {name: study.fingerprint(study.data / name) for name in set_names(study, domain)}
    return [domain, files, astuple(PROFILES[study.profile])[2:6]]


@lru_cache(maxsize=2)
def windows_of(study: Study, domain: str) -> Windows:
    profile, names = PROFILES[study.profile], set_names(study, domain)
    if not names:
        raise NotFound(f"the data folder has no sets in {FOLDERS[domain]}/")
    is_cgm = domain == "CGM"
    sets = [load_set(study.data, name, CGM_STEP if is_cgm else None) for name in names]
    series: list[Series] = [one for found in sets for one in found]
    targets = range(len(sets[0]) if is_cgm else len(series))
    counts = {
        "fit": profile.fit if is_cgm else profile.pool,
        "select": profile.check,
        "calibrate": profile.check,
        "test": profile.test,
    }
    drawn = {part: draw(series, targets, part, count) for part, count in counts.items()}
    if is_cgm:
        drawn["pool"] = draw(series, range(len(targets), len(series)), "pool", profile.pool)
    return Windows(series, drawn)


@dataclass(frozen=True, eq=False)
class Trial:
    study: Study
    domain: str
    backbone: str

    @property
    def profile(self) -> Profile:
        return PROFILES[self.study.profile]

    @property
    def inputs(self) -> list:
        return [*window_inputs(self.study, self.domain), self.study.revision(self.backbone)]

    @property
    def encoder(self) -> str:
        return self.profile.encoder or self.backbone

    @property
    def windows(self) -> Windows:
        return windows_of(self.study, self.domain)

    @property
    def test(self) -> Ints:
        return self.windows.parts["test"]

    @cached_property
    def frozen(self) -> Floats:
        def forecast() -> dict[str, Floats]:
            rows = np.arange(len(self.windows.slots))
            return {"frozen": self.windows.forecast(self.study.backbone(self.backbone), rows)}

        return self.study.arrays(["frozen", self.inputs], forecast)["frozen"]

    @cached_property
    def pool(self) -> Pool:
        parts = self.windows.parts
        return Pool(self.windows, parts.get("pool", parts["fit"]), self.frozen)

    def examples(self, rows: Ints) -> Examples:
        return self.windows.examples(rows, self.frozen)


trial_of = lru_cache(maxsize=2)(Trial)
