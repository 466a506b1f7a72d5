"""TimesFM 2.5: a causal decoder over patches, with one head for the median and one for spreads.

It runs as its model card advises: with the continuous quantile head, and averaged with its forecast
for the negated series.
"""

import copy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from app.arrays import Floats
from app.backbones.family import Family, Network
from app.backbones.graph import CONTEXT, END, MASKED, Graph, Rows

ROTARY_BASE = 10_000
# A head gives ten numbers a step: a mean, then the deciles.
COLUMNS, MEDIAN_COLUMN = 10, 5
FLAT = 1e-6


def describe(config: dict[str, Any]) -> Family:
    reach = config["quantile_horizon_length"]
    return Family(
        max_context=config["context_length"] - reach,
        patch=config["patch_length"],
        levels=tuple(config["quantiles"]),
        reach=reach,
        draw=partial(_draw, config),
        stock=_stock,
        drive=lambda one_pass: partial(_forecast, config, one_pass),
    )


def _stock(folder: Path, device: str) -> Network:
    """The package chooses the device itself."""
    import timesfm

    loaded = timesfm.TimesFM_2p5_200M_torch(torch_compile=False)
    loaded.load_checkpoint(str(folder))

    def network(contexts: Floats, steps: int) -> Floats:
        # The shapes are settings of the wrapper, so each call has its own around the one model.
        model = copy.copy(loaded)
        settings = timesfm.ForecastConfig(
            max_context=contexts.shape[1],
            max_horizon=steps,
            per_core_batch_size=len(contexts),
            use_continuous_quantile_head=True,
            force_flip_invariance=True,
            infer_is_positive=False,
        )
        model.compile(settings)
        return model.forecast(steps, list(contexts))[1][..., 1:].swapaxes(1, 2)

    return network


def _forecast(config: dict[str, Any], one_pass: Network, contexts: Floats, steps: int) -> Floats:
    """Medians come a block at a time, each fed back in. The first pass gives all the spreads."""
    filled = np.stack([_interpolate(context) for context in contexts])
    paths, block = np.vstack([filled, -filled]), config["horizon_length"]
    outputs = []
    for _ in range(0, steps, block):
        scaled, mean, deviation = _scale_causally(paths, config["patch_length"])
        outputs.append(deviation * one_pass(scaled, steps))
        paths = np.hstack([paths, mean + outputs[-1][:, :block]])
    spreads = outputs[0][:, block:].reshape(len(paths), COLUMNS - 1, -1)[..., :steps]
    medians = paths[:, None, contexts.shape[1] :][..., :steps]
    upright, negated = np.split(medians + spreads, 2)
    return (upright - negated[:, ::-1]) / 2


def _interpolate(context: Floats) -> Floats:
    """The model can mask only the start of a series, so later gaps are bridged with lines."""
    known = np.flatnonzero(~np.isnan(context))
    return np.interp(np.arange(len(context)), known, context[known], left=np.nan)


def _scale_causally(paths: Floats, patch: int) -> tuple[Floats, Floats, Floats]:
    """Standardise each patch by all steps up to its end. Also the last mean and deviation."""
    patches = paths.reshape(len(paths), -1, patch)
    count, total, squares = (
        np.nansum(part, axis=2, keepdims=True).cumsum(axis=1)
        for part in (~np.isnan(patches), patches, patches**2)
    )
    mean = total / count
    deviation = np.sqrt(np.maximum(squares / count - mean**2, 0))
    scaled = (patches - mean) / np.where(deviation < FLAT, 1, deviation)
    return scaled.reshape(paths.shape).astype(np.float32), mean[:, -1], deviation[:, -1]


def _draw(config: dict[str, Any], graph: Graph) -> str:
    """For each window, the next block's medians and then each decile's distances from them."""
    patches = graph.op("Reshape", CONTEXT, [0, -1, config["patch_length"]])
    gaps = graph.op("IsNaN", patches)
    x = graph.op("Concat", graph.op("Where", gaps, 0.0, patches), graph.floats(gaps), axis=-1)
    up, down, across = _block_matrices(graph, "tokenizer")
    up_bias, down_bias, across_bias = (
        graph.weight(f"tokenizer.{part}_layer.bias") for part in ("hidden", "output", "residual")
    )
    hidden = Rows(_swish(graph, graph.linear(Rows(x), up, up_bias)))
    direct = graph.linear(Rows(x), across, down_bias + across_bias)
    x = _decode(config, graph, graph.op("Add", graph.linear(hidden, down), direct))

    up, down, across = _block_matrices(graph, "output_projection_point")
    both = graph.op("Concat", _swish(graph, graph.linear(Rows(x), up)), x, axis=-1)
    medians = graph.linear(Rows(both), np.vstack([down, across])[:, MEDIAN_COLUMN::COLUMNS])
    up, down, across = _block_matrices(graph, "output_projection_quantiles")
    wide, direct = graph.linears_for_outliers(x, up, _from_median(across))
    spreads = graph.linears_for_outliers(_swish(graph, wide), _from_median(down))
    return graph.op(
        "Flatten", graph.op("Concat", medians, graph.op("Add", direct, *spreads), axis=-1)
    )


def _decode(config: dict[str, Any], graph: Graph, x: str) -> str:
    """The last token after every layer."""
    epsilon, head_width = config["rms_norm_eps"], config["head_dim"]
    most = config["context_length"] // config["patch_length"]
    rotate = graph.rotary(most, head_width, ROTARY_BASE)
    square = graph.op("Expand", MASKED, graph.op("Tile", graph.size(x, 1), [2]))
    causal = graph.op("Trilu", square, 1)

    def each_head(part: str, gain: Floats) -> str:
        heads = graph.op("Reshape", rotate(part), [0, 0, -1, head_width])
        return graph.op("Reshape", graph.norm(heads, gain, epsilon), [0, 0, -1])

    for index in range(config["num_hidden_layers"]):
        layer = f"stacked_xf.{index}"
        gains = {
            name: graph.weight(f"{layer}.{name}_ln.scale")
            for name in ("pre_attn", "attn.query", "attn.key", "post_attn", "pre_ff", "post_ff")
        }
        inward = np.hsplit(graph.matrix(f"{layer}.attn.qkv_proj"), 3)
        normed = graph.norm(x, gains["pre_attn"], epsilon)
        query, key, value = graph.linears_for_outliers(normed, *inward)
        learned = np.logaddexp(0, graph.weight(f"{layer}.attn.per_dim_scale.per_dim_scale"))
        query = each_head(query, gains["attn.query"] * learned / np.log(2) / head_width**0.5)
        key = each_head(key, gains["attn.key"])
        if index == config["num_hidden_layers"] - 1:
            x, query, causal = (graph.op("Slice", y, [-1], [END], [-2]) for y in (x, query, causal))
        mixed = graph.attention(query, key, value, causal, config["num_attention_heads"])
        out, up, down = (graph.matrix(f"{layer}.{part}") for part in ("attn.out", "ff0", "ff1"))
        [update] = graph.linears_for_outliers(mixed, out)
        x = graph.op("Add", x, graph.norm(update, gains["post_attn"], epsilon))
        [wide] = graph.linears_for_outliers(graph.norm(x, gains["pre_ff"], epsilon), up)
        [update] = graph.linears_for_outliers(_swish(graph, wide), down)
        x = graph.op("Add", x, graph.norm(update, gains["post_ff"], epsilon))
    return x


def _block_matrices(graph: Graph, block: str) -> list[Floats]:
    return [graph.matrix(f"{block}.{part}_layer") for part in ("hidden", "output", "residual")]


def _from_median(head: Floats) -> Floats:
    """Turn columns [step, COLUMNS] into [decile, step], each less the step's median."""
    columns = head.reshape(len(head), -1, COLUMNS).swapaxes(1, 2)
    return (columns[:, 1:] - columns[:, [MEDIAN_COLUMN]]).reshape(len(head), -1)


def _swish(graph: Graph, x: str) -> str:
    return graph.op("Mul", x, graph.op("Sigmoid", x))
