"""Chronos-Bolt: a T5 encoder over patches, and a decoder that has a single token."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from app.arrays import Floats, Ints
from app.backbones import chronos
from app.backbones.family import Family, Network
from app.backbones.graph import CONTEXT, CONTRIB, Graph


def describe(config: dict[str, Any]) -> Family:
    own = config["chronos_config"]
    return Family(
        max_context=own["context_length"],
        patch=chronos.patch_size(config),
        levels=tuple(own["quantiles"]),
        reach=own["prediction_length"],
        draw=partial(_draw, config),
        stock=_stock,
    )


def _stock(folder: Path, device: str) -> Network:
    import torch
    from chronos import ChronosBoltPipeline

    model = ChronosBoltPipeline.from_pretrained(folder).model.to(device)

    @torch.inference_mode()
    def network(contexts: Floats, steps: int) -> Floats:
        return model(torch.tensor(contexts, device=device)).quantile_preds.cpu().numpy()

    return network


def _draw(config: dict[str, Any], graph: Graph) -> str:
    values, observed = chronos.masked_patches(graph, CONTEXT, chronos.patch_size(config))
    patches = graph.op("Concat", values, observed, axis=-1)
    embedded = chronos.residual_block(graph, patches, "input_patch_embedding")
    register = graph.each_window(graph.weight("shared.weight")[1:2])
    key_bias = chronos.key_bias(graph, observed, [1])
    encoded = _encode(config, graph, graph.op("Concat", embedded, register, axis=1), key_bias)
    decoded = _decode(config, graph, encoded, key_bias)
    quantiles = chronos.residual_block(graph, decoded, "output_patch_embedding", exact=True)
    return graph.op("Reshape", quantiles, [0, len(config["chronos_config"]["quantiles"]), -1])


def _encode(config: dict[str, Any], graph: Graph, x: str, key_bias: str) -> str:
    bias = graph.op("Add", _position_bias(config, graph, x), graph.op("Unsqueeze", key_bias, [1]))
    for block in range(config["num_layers"]):
        layer = f"encoder.block.{block}.layer"
        *inward, outward = _attention_matrices(config, graph, f"{layer}.0", "SelfAttention")
        query, key, value = chronos.projections(graph, x, f"{layer}.0", config, *inward)
        mixed = graph.attention(query, key, value, bias, config["num_heads"])
        x = graph.op("Add", x, graph.linear(mixed, outward))
        x = chronos.feed_forward(graph, x, f"{layer}.1", "DenseReluDense", config)
    return chronos.normed(graph, x, "encoder.final_layer_norm", config)


def _decode(config: dict[str, Any], graph: Graph, encoded: str, key_bias: str) -> str:
    def by_head(row: str, width: int) -> str:
        """Each head's row keeps only its own columns."""
        heads = config["num_heads"]
        return graph.op("Mul", row, np.repeat(np.eye(heads), width // heads, axis=1))

    # All that precedes the first look at a window is constant, and is folded when the graph loads.
    x = graph.constant(graph.weight("shared.weight")[None, [config["decoder_start_token_id"]]])
    for block in range(config["num_decoder_layers"]):
        layer = f"decoder.block.{block}.layer"
        x = chronos.lone_attention(graph, x, f"{layer}.0", "SelfAttention", config)
        # The key and value weights go on the query's side: one row a head, not one a patch.
        q, k, v, o = _attention_matrices(config, graph, f"{layer}.1", "EncDecAttention")
        [query] = chronos.projections(graph, x, f"{layer}.1", config, q)
        queries = graph.linear(by_head(query, q.shape[1]), k.T)
        scores = _product_by_head(graph, queries, encoded, transposed=True)
        shares = graph.op("Softmax", graph.op("Add", scores, key_bias), axis=-1)
        values = graph.linear(_product_by_head(graph, shares, encoded, transposed=False), v)
        mixed = graph.op("ReduceSum", by_head(values, len(o)), [1])
        x = graph.op("Add", x, graph.linear(mixed, o))
        x = chronos.feed_forward(graph, x, f"{layer}.2", "DenseReluDense", config)
    return chronos.normed(graph, x, "decoder.final_layer_norm", config)


def _product_by_head(graph: Graph, rows: str, matrix: str, *, transposed: bool) -> str:
    """`rows @ matrix`, with heads as columns, too few to split: that changes the rounding."""
    flags = {"transA": int(not transposed), "transB": 1}
    columns = graph.op("FusedMatMul", matrix, rows, domain=CONTRIB, **flags)
    return graph.op("Transpose", columns, perm=[0, 2, 1])


def _attention_matrices(
    config: dict[str, Any], graph: Graph, layer: str, kind: str
) -> tuple[Floats, Floats, Floats, Floats]:
    """The query's, key's, value's and output's, with heads as narrow as their weights allow."""
    query, key, value, output = (graph.matrix(f"{layer}.{kind}.{part}") for part in "qkvo")
    own = graph.weight(f"{layer}.layer_norm.weight")
    source = own if kind == "SelfAttention" else graph.weight("encoder.final_layer_norm.weight")
    query, key = graph.narrowed(query, key, config["num_heads"], (own, source))
    value, output = graph.narrowed(value, output.T, config["num_heads"], (source, 1))
    return query, key, value, output.T


def _position_bias(config: dict[str, Any], graph: Graph, x: str) -> str:
    """T5's learned score for each distance, as [head, token, token]."""
    most = config["chronos_config"]["context_length"] // chronos.patch_size(config) + 2
    table = graph.weight("encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight")
    offsets = np.arange(most) - np.arange(most)[:, None]
    buckets = _buckets(offsets, len(table) // 2, config["relative_attention_max_distance"])
    tokens = graph.op("Tile", graph.size(x, 1), [2])
    return graph.op("Slice", table[buckets].transpose(2, 0, 1), [0, 0], tokens, [1, 2])


def _buckets(offsets: Ints, per_side: int, farthest: int) -> Ints:
    """Near offsets have a bucket each, and far ones share buckets of growing width."""
    near, distance = per_side // 2, np.abs(offsets)
    growth = np.log2(np.maximum(distance, near) / near) / np.log2(farthest / near)
    far = np.minimum(near + (growth * (per_side - near)).astype(int), per_side - 1)
    return np.where(distance < near, distance, far) + per_side * (offsets > 0)
