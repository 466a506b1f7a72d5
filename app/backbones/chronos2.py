"""Chronos-2: an encoder over the context's patches, a register token and blank future patches."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from app.arrays import Floats
from app.backbones import chronos
from app.backbones.family import Family, Network
from app.backbones.graph import CONTEXT, END, STEPS, Graph


def describe(config: dict[str, Any]) -> Family:
    own, patch = config["chronos_config"], chronos.patch_size(config)
    return Family(
        max_context=own["context_length"],
        patch=patch,
        levels=tuple(own["quantiles"]),
        reach=own["max_output_patches"] * patch,
        draw=partial(_draw, config),
        stock=partial(_stock, patch),
    )


def _stock(patch: int, folder: Path, device: str) -> Network:
    import torch
    from chronos import Chronos2Pipeline

    model = Chronos2Pipeline.from_pretrained(folder).model.to(device)

    @torch.inference_mode()
    def network(contexts: Floats, steps: int) -> Floats:
        output = model(torch.tensor(contexts, device=device), num_output_patches=-(-steps // patch))
        return output.quantile_preds.cpu().numpy()

    return network


def _draw(config: dict[str, Any], graph: Graph) -> str:
    own, patch = config["chronos_config"], chronos.patch_size(config)
    ahead = graph.op("Div", graph.op("Add", STEPS, [patch - 1]), patch)
    first_ahead = graph.op("Neg", ahead)
    x, key_bias = _embed(config, graph, ahead, first_ahead)
    tokens = own["context_length"] // patch + 2 + own["max_output_patches"]
    rotate = graph.rotary(tokens, config["d_kv"], config["rope_theta"])
    bias = graph.for_each_query(key_bias, x)

    for block in range(config["num_layers"]):
        layer = f"encoder.block.{block}.layer"
        *inward, outward = (graph.matrix(f"{layer}.0.self_attention.{part}") for part in "qkvo")
        query, key, value = chronos.projections(graph, x, f"{layer}.0", config, *inward)
        query = rotate(query)
        if block == config["num_layers"] - 1:
            # From here on, only the future's tokens are read.
            x, query = (graph.op("Slice", part, first_ahead, [END], [1]) for part in (x, query))
            bias = graph.for_each_query(key_bias, x)
        mixed = graph.attention(query, rotate(key), value, bias, config["num_heads"])
        x = graph.op("Add", x, graph.linear(mixed, outward))
        # Attention across the series of a group: each window is a group of its own.
        x = chronos.lone_attention(graph, x, f"{layer}.1", "self_attention", config)
        x = chronos.feed_forward(graph, x, f"{layer}.2", "mlp", config)

    x = chronos.normed(graph, x, "encoder.final_layer_norm", config)
    x = chronos.residual_block(graph, x, "output_patch_embedding", exact=True)
    x = graph.op("Reshape", x, [0, 0, len(own["quantiles"]), patch])
    x = graph.op("Reshape", graph.op("Transpose", x, perm=[0, 2, 1, 3]), [0, 0, -1])
    return graph.op("Sinh", x) if own["use_arcsinh"] else x


def _embed(config: dict[str, Any], graph: Graph, ahead: str, first_ahead: str) -> tuple[str, str]:
    """The tokens, and the scores that hide the context's empty patches."""
    own, patch = config["chronos_config"], chronos.patch_size(config)
    context = graph.op("Asinh", CONTEXT) if own["use_arcsinh"] else CONTEXT
    blanks = graph.op("Mul", ahead, patch)
    steps = graph.op("Pad", context, graph.op("Concat", [0, 0, 0], blanks, axis=0), np.nan)
    values, observed = chronos.masked_patches(graph, steps, patch)

    ends = [graph.op("Squeeze", end) for end in (graph.op("Neg", graph.size(CONTEXT, 1)), blanks)]
    times = graph.floats(graph.op("Range", *ends, 1))
    times = graph.op("Div", times, float(own["time_encoding_scale"]))
    times = graph.each_window(graph.op("Reshape", times, [-1, patch]))
    patches = graph.op("Concat", times, values, observed, axis=-1)
    embedded = chronos.residual_block(graph, patches, "input_patch_embedding")

    past, observed = (graph.op("Slice", x, [0], first_ahead, [1]) for x in (embedded, observed))
    future = graph.op("Slice", embedded, first_ahead, [END], [1])
    register = graph.each_window(graph.weight("shared.weight")[1:2])
    key_bias = chronos.key_bias(graph, observed, graph.op("Add", ahead, 1))
    return graph.op("Concat", past, register, future, axis=1), key_bias
