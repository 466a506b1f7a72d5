"""Chronos-Bolt: a T5 encoder over patches, and a decoder that has a single token."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from app.arrays import Floats, Ints
from app.backbones.chronos import key_bias, masked_patches, patch_size, residual_block
from app.backbones.family import Family, Network
from app.backbones.graph import CONTEXT, Graph


def describe(config: dict[str, Any]) -> Family:
    chronos = config["chronos_config"]
    return Family(
        max_context=chronos["context_length"],
        patch=patch_size(config),
        levels=tuple(chronos["quantiles"]),
        reach=chronos["prediction_length"],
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
    chronos = config["chronos_config"]
    values, observed = masked_patches(graph, CONTEXT, patch_size(config))
    patches = graph.op("Concat", values, observed, axis=-1)
    register = graph.each_window(graph.weight("shared.weight")[1:2])
    embedded = residual_block(graph, patches, "input_patch_embedding")
    hidden_keys = key_bias(graph, observed, [1])
    encoded = _encode(config, graph, graph.op("Concat", embedded, register, axis=1), hidden_keys)
    decoded = _decode(config, graph, encoded, hidden_keys)
    shape = [0, len(chronos["quantiles"]), chronos["prediction_length"]]
    return graph.op("Reshape", residual_block(graph, decoded, "output_patch_embedding"), shape)


def _encode(config: dict[str, Any], graph: Graph, x: str, hidden_keys: str) -> str:
    epsilon = config["layer_norm_epsilon"]
    bias = graph.op(
        "Add", _position_bias(config, graph, x), graph.op("Unsqueeze", hidden_keys, [1])
    )
    for block in range(config["num_layers"]):
        layer = f"encoder.block.{block}.layer"
        normed = graph.norm(x, graph.weight(f"{layer}.0.layer_norm.weight"), epsilon)
        rows = graph.rows(normed, config["d_model"])
        query, key, value = (
            graph.linear(rows, graph.matrix(f"{layer}.0.SelfAttention.{part}")) for part in "qkv"
        )
        mixed = graph.attention(query, key, value, bias, config["num_heads"])
        x = graph.op("Add", x, graph.linear(mixed, graph.matrix(f"{layer}.0.SelfAttention.o")))
        x = _feed_forward(graph, x, f"{layer}.1", epsilon)
    return graph.norm(x, graph.weight("encoder.final_layer_norm.weight"), epsilon)


def _decode(config: dict[str, Any], graph: Graph, encoded: str, hidden_keys: str) -> str:
    epsilon = config["layer_norm_epsilon"]
    head_columns = np.repeat(np.eye(config["num_heads"]), config["d_kv"], axis=1)
    x = graph.each_window(graph.weight("shared.weight")[[config["decoder_start_token_id"]]])
    for block in range(config["num_decoder_layers"]):
        layer = f"decoder.block.{block}.layer"
        # A lone token attends to itself with weight 1, which leaves one linear map.
        own = [graph.matrix(f"{layer}.0.SelfAttention.{part}") for part in "vo"]
        normed = graph.norm(x, graph.weight(f"{layer}.0.layer_norm.weight"), epsilon)
        x = graph.op("Add", x, graph.linear(normed, own[0] @ own[1]))

        # The key and value weights go on the query's side: one row a head, not one a patch.
        q, k, v, o = (graph.matrix(f"{layer}.1.EncDecAttention.{part}") for part in "qkvo")
        normed = graph.norm(x, graph.weight(f"{layer}.1.layer_norm.weight"), epsilon)
        queries = graph.linear(graph.op("Mul", graph.linear(normed, q), head_columns), k.T)
        scores = graph.op("FusedMatMul", queries, encoded, transB=1, domain="com.microsoft")
        shares = graph.op("Softmax", graph.op("Add", scores, hidden_keys), axis=-1)
        values = graph.linear(graph.op("MatMul", shares, encoded), v)
        mixed = graph.op("ReduceSum", graph.op("Mul", values, head_columns), [1])
        x = graph.op("Add", x, graph.linear(mixed, o))
        x = _feed_forward(graph, x, f"{layer}.2", epsilon)
    return graph.norm(x, graph.weight("decoder.final_layer_norm.weight"), epsilon)


def _feed_forward(graph: Graph, x: str, layer: str, epsilon: float) -> str:
    normed = graph.norm(x, graph.weight(f"{layer}.layer_norm.weight"), epsilon)
    up, down = (graph.matrix(f"{layer}.DenseReluDense.{part}") for part in ("wi", "wo"))
    return graph.op("Add", x, graph.feed_forward(normed, up, down))


def _position_bias(config: dict[str, Any], graph: Graph, x: str) -> str:
    """T5's learned score for each distance, as [head, token, token]."""
    most = config["chronos_config"]["context_length"] // patch_size(config) + 2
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
