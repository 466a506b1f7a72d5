"""The claims in the paper's text, each as a count of comparisons that it would have us win."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from workers.studies.race.gains import AVERAGES
from workers.studies.race.plan import BROAD

OURS, THEIRS = ["RACE", "RACE-TF"], ["RAF", "TS-RAG", "TS-RAG pretrained"]


@dataclass(frozen=True)
class Claim:
    text: str
    # From gains [(domain, backbone, metric, source), method] to the comparisons won.
    compare: Callable[[pd.DataFrame], pd.Series]
    share: float = 1.0  # of the comparisons, which the paper wins


def _beats(winner: str, loser: str | None = None, **where: str) -> Callable:
    def compare(gains: pd.DataFrame) -> pd.Series:
        chosen = gains[
            (gains.index.get_level_values("domain") == BROAD) == (BROAD in where.values())
        ]
        for level, value in where.items():
            chosen = chosen[chosen.index.get_level_values(level) == value]
        return (chosen[winner] - (chosen[loser] if loser else 0)).dropna() > 0

    return compare


def _on_average(winner: str, loser: str, **where: str) -> Callable:
    """Ablations are averaged over the backbones, as in the paper's Table 3."""

    def compare(gains: pd.DataFrame) -> pd.Series:
        means = gains[[winner, loser]].dropna().groupby(["domain", "metric"]).mean()
        return _beats(winner, loser, **where)(means)

    return compare


def _leads(gains: pd.DataFrame) -> pd.Series:
    rivalled = gains.dropna(subset=[*OURS, THEIRS[0]])
    return rivalled[OURS].max(axis=1) > rivalled[THEIRS].max(axis=1).clip(lower=0)


def _both_beat_raf(gains: pd.DataFrame) -> pd.Series:
    worse = gains.assign(worse=gains[OURS].min(axis=1, skipna=False))
    return _beats("worse", "RAF", domain="CGM")(worse)


def _ts_rag_leads(gains: pd.DataFrame) -> pd.Series:
    best = gains.assign(best=gains[[*OURS, "RAF"]].max(axis=1))
    return _beats("TS-RAG", "best", domain="CGM")(best.query("metric != 'mse'"))


def _gate_adds_more_on_web(gains: pd.DataFrame) -> pd.Series:
    uplift = (gains["RACE"] - gains["RACE-TF"]).groupby(["backbone", "domain"]).mean().unstack()
    uplift = uplift.reindex(columns=["Web", "CGM"]).dropna()
    return uplift["Web"] > uplift["CGM"]


CLAIMS = (
    Claim("RACE improves every metric on every backbone, on CGM", _beats("RACE", domain="CGM")),
    Claim("The same on Web", _beats("RACE", domain="Web")),
    Claim("RACE or RACE-TF is best in 19 of 24 comparisons", _leads, 19 / 24),
    Claim("Both beat RAF on every CGM metric", _both_beat_raf),
    Claim("Trained TS-RAG has the best CGM MAE and CRPS on Bolt", _ts_rag_leads),
    Claim("A transferred gate beats the frozen target in 72 of 72", _beats("transfer")),
    Claim("The gate adds more on Web than on CGM", _gate_adds_more_on_web),
    Claim("Retrieval beats a global bias", _on_average("RACE", "global bias + gate")),
    Claim("The forecast in the key helps", _on_average("RACE", "history only + gate")),
    Claim("Consensus helps, with the gate", _on_average("RACE", "residual mean + gate")),
    Claim("Gate and consensus beat the plain mean", _on_average("RACE", "residual mean")),
    Claim("RACE improves 11 of 12 GIFT-Eval aggregates", _beats("RACE", domain=BROAD), 11 / 12),
)


def judge(gains: pd.DataFrame, methods: list[str]) -> pd.DataFrame:
    """By point estimates, under each way of averaging."""
    table = pd.DataFrame({"claim": [claim.text for claim in CLAIMS]})
    for average in AVERAGES:
        own = gains[gains["average"] == average]
        wide = own.pivot(
            index=["domain", "backbone", "metric", "source"], columns="method", values="gain"
        ).reindex(columns=[*methods, "transfer"])
        table[f"averaging {average}"] = [_verdict(claim, claim.compare(wide)) for claim in CLAIMS]
    return table


def _verdict(claim: Claim, won: pd.Series) -> str:
    if won.empty:
        return "not run"
    return f"{'holds' if won.mean() >= claim.share else 'does not hold'}: {won.sum()} of {len(won)}"
