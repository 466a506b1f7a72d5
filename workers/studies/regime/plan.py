"""The regime study's cells under each profile, cheapest and most telling first."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from workers.studies.cells import Cell, Result
from workers.studies.regime.data import benchmark_path
from workers.studies.regime.payoff import FOLDERS, payoff
from workers.studies.regime.plugins import PLUGINS
from workers.studies.regime.spectra import STARVED_WINDOW, catch22, peaks, spectrum
from workers.studies.regime.tiles import CALENDAR_LAGS, TILES, WEEK, retail_copy, tiled
from workers.studies.regime.training import EPOCHS, RATE, on_benchmark, on_cross, on_diluted
from workers.studies.regime.zero_shot import zero_shot
from workers.studies.sets import find_sets
from workers.studies.study import Study

PAIR = ("plain", "SPM")
NETWORKS = ("iTransformer", "TimeXer", "TimeMixer", "PatchTST", "TimesNet")
HELD_OUT = {"Exchange": (96, 336), "ILI": (24, 36)}
RETAIL = ("M5", "M5_items")
LONG_WINDOWS, LONG_FROM_PERIOD = (128, 192), 32
# At the usual rate, DLinear is far from converged on a few thousand rows or fewer.
FAST_RATE = 1e-2


@dataclass(frozen=True)
class Profile:
    datasets: Sequence[str] = tuple(CALENDAR_LAGS)
    horizons: Sequence[int] = (96, 192, 336, 720)
    sweep_horizons: Sequence[int] = (96, 336)
    sweep_windows: Sequence[int] = (24, 48, 96)
    sweep_arms: Sequence[str] = (*PAIR, "FAN", "GTR", "RAFT")
    networks: Sequence[str] = NETWORKS  # beside DLinear
    # If set, the other networks run only there: plain and with SPM, at the first horizon.
    networks_on: str | None = None
    seeds: Sequence[int] = (0, 1, 2)
    epochs: int = EPOCHS
    stride: int = 1
    zero_shot: Sequence[str] = ("amazon/chronos-bolt-base",)
    zero_shot_horizons: Sequence[int] = (96, 192, 336, 720)
    zero_shot_windows: Sequence[int] = (STARVED_WINDOW, 96)
    cross_horizons: Sequence[int] = (4, 8, 16, 32)
    cross_periods: Sequence[int] = (4, 8, 16, 32, 64)
    cross_windows: Sequence[int] = (3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64, 96)
    shares: Sequence[float] = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
    retail_windows: Sequence[int] = (3, 5, 7, 14, 28)
    # The most series of a set, its fit windows, and the test windows of each series.
    payoff_sizes: tuple[int, int, int] = (500, 20_000, 100)


QUICK = Profile(
    horizons=(96, 336),
    sweep_arms=PAIR,
    networks_on="ETTh1",
    seeds=(0,),
    payoff_sizes=(50, 2400, 32),
    zero_shot_horizons=(96,),
    zero_shot_windows=(STARVED_WINDOW,),
)
PROFILES = {
    "paper": Profile(),
    "quick": QUICK,
    "smoke": replace(
        QUICK,
        datasets=("ETTh1", "Traffic"),
        horizons=(24,),
        sweep_horizons=(24,),
        sweep_windows=(24,),
        networks=(),
        epochs=1,
        stride=64,
        zero_shot=(),
        zero_shot_horizons=(24,),
        cross_horizons=(4, 8),
        cross_periods=(4, 8),
        cross_windows=(3, 8, 24),
        shares=(0.1, 0.9),
        retail_windows=(3,),
        payoff_sizes=(4, 36, 4),
    ),
}


def plan(study: Study) -> list[Cell]:
    profile = PROFILES[study.profile]
    return list(_cells(study, profile))


def _cells(study: Study, profile: Profile) -> Iterator[Cell]:
    def cells(
        experiment: str, compute: Callable[..., Result], *inputs: Any, **axes: Sequence[Any]
    ) -> Iterator[Cell]:
        """One cell for each combination of the axes."""
        for values in product(*axes.values()):
            arguments = dict(zip(axes, values, strict=True))
            name = arguments.get("dataset")
            files = [study.fingerprint(benchmark_path(study.data, name))] if name else []
            yield Cell(experiment, compute, arguments, [*files, *inputs])

    def trained(
        experiment: str, compute: Callable[..., Result], **axes: Sequence[Any]
    ) -> Iterator[Cell]:
        usual: dict[str, Sequence[Any]] = {
            "network": ["DLinear"],
            "arm": PAIR,
            "window": [STARVED_WINDOW],
            "seed": profile.seeds,
            "epochs": [profile.epochs],
            "rate": [RATE],
            "stride": [profile.stride],
        }
        return cells(experiment, compute, **axes, **{k: usual[k] for k in usual if k not in axes})

    def cross(experiment: str, **axes: Sequence[Any]) -> Iterator[Cell]:
        for period in profile.cross_periods:
            windows = [*profile.cross_windows, *LONG_WINDOWS * (period >= LONG_FROM_PERIOD)]
            yield from trained(experiment, on_cross, period=[period], window=windows, **axes)

    sets, horizons = profile.datasets, profile.horizons
    everywhere = ["DLinear", *(() if profile.networks_on else profile.networks)]
    on_sets: dict[str, Sequence[Any]] = {"network": everywhere, "dataset": sets}

    yield from cells("spectra", peaks, dataset=[*sets, *HELD_OUT])
    yield from cells("spectra", spectrum, dataset=[*sets, *HELD_OUT])
    yield from cells("spectra", catch22, dataset=sets)
    yield from cells("tiles", tiled, dataset=sets, arm=TILES, horizon=horizons)
    yield from cells("m5", retail_copy, dataset=RETAIL)
    yield from trained(
        "m5",
        on_benchmark,
        dataset=RETAIL[:1],
        window=profile.retail_windows,
        horizon=[WEEK],
        rate=[FAST_RATE],
        stride=[1],
    )
    yield from trained("spm", on_benchmark, **on_sets, horizon=horizons)
    for period in (24, 32):
        point: dict[str, Sequence[Any]] = {"period": [period], "window": [period // 2]}
        yield from trained("concentration", on_diluted, **point, horizon=[16], share=profile.shares)
    yield from cross("cross", design=["smooth", "motifs"], horizon=profile.cross_horizons)
    yield from cross("converged", design=["smooth"], horizon=[8], rate=[FAST_RATE])
    backbone = study.settings.backbone
    sizes = dict(zip(("series", "fit", "tests_a_series"), profile.payoff_sizes, strict=True))
    for path in (path for folder in FOLDERS for path in find_sets(study.data / folder)):
        where = {"name": path.relative_to(study.data).as_posix(), "backbone": backbone}
        inputs = [study.fingerprint(path), study.revision(backbone)]
        yield Cell("payoff", payoff, where | sizes, inputs)
    for name, its_horizons in HELD_OUT.items():
        held_out = on_sets | {"dataset": [name], "horizon": its_horizons, "arm": (*PAIR, "RAFT")}
        yield from trained("held-out", on_benchmark, **held_out)
    plugins = [arm for arm in PLUGINS if arm not in PAIR]
    yield from trained("plugins", on_benchmark, horizon=horizons, arm=plugins, **on_sets)
    yield from trained(
        "sweep",
        on_benchmark,
        horizon=profile.sweep_horizons,
        **on_sets,
        window=profile.sweep_windows,
        arm=profile.sweep_arms,
    )
    for model in [*study.backbones(profile.zero_shot), *study.options.forecasters]:
        yield from cells(
            "zero-shot",
            zero_shot,
            study.options.forecasters.get(model) or study.revision(model),
            model=[model],
            dataset=sets,
            window=profile.zero_shot_windows,
            horizon=profile.zero_shot_horizons,
            stride=[8 * profile.stride],
        )
    if not profile.networks_on:
        others = {"network": profile.networks, "horizon": profile.cross_horizons}
        yield from cross("networks", design=["smooth"], **others)
        return
    for network in profile.networks:
        yield from trained(
            "networks",
            on_benchmark,
            dataset=[profile.networks_on],
            network=[network],
            horizon=horizons[:1],
            # TimesNet needs many times the arithmetic of the others.
            epochs=[1 if network == "TimesNet" else profile.epochs],
        )
