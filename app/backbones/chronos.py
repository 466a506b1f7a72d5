"""What Chronos-Bolt and Chronos-2 share: masked patches in, a residual block at each end."""

from typing import Any

import numpy as np

from app.arrays import Floats
from app.backbones.graph import MASKED, Graph, Rows
from app.errors import InvalidInput


def patch_size(config: dict[str, Any]) -> int:
    """The patch length, for a checkpoint that is laid out like the published ones."""
    chronos = config["chronos_config"]
    if (
        config["feed_forward_proj"] != "relu"
        or chronos["input_patch_stride"] != chronos["input_patch_size"]
        or not chronos["use_reg_token"]
    ):
        raise InvalidInput(
            "a Chronos backbone needs ReLU layers, a register token and patches that do not overlap"
        )
    return chronos["input_patch_size"]


def masked_patches(graph: Graph, context: str, patch: int) -> tuple[str, str]:
    """Values with 0 in the gaps, and 1 where observed, each as [window, token, patch]."""
    patches = graph.op("Reshape", context, [0, -1, patch])
    gaps = graph.op("IsNaN", patches)
    return graph.op("Where", gaps, 0.0, patches), graph.floats(graph.op("Not", gaps))


def key_bias(graph: Graph, observed: str, added: Any) -> str:
    """Scores [window, 1, token] that hide empty patches and show the `added` tokens after them."""
    seen = graph.op("Transpose", graph.op("ReduceMax", observed, [-1]), perm=[0, 2, 1])
    bias = graph.op("Mul", graph.op("Sub", 1.0, seen), MASKED)
    return graph.op("Pad", bias, graph.op("Concat", [0] * 5, added, axis=0))


def residual_block(graph: Graph, x: str, name: str, *, exact: bool = False) -> str:
    """Only the middle layer is ever in int8, since a patch's values need more than eight bits."""
    layers = [f"{name}.{part}_layer" for part in ("hidden", "output", "residual")]
    up, down, across = map(graph.matrix, layers)
    up_bias, down_bias, across_bias = (graph.weight(f"{layer}.bias") for layer in layers)
    live = graph.live_units(np.vstack([up, up_bias]), down)
    wide = graph.linear(Rows(x), up[:, live], up_bias[live])
    hidden = Rows(graph.op("Relu", wide)) if exact else graph.rectified(wide, len(live))
    direct = graph.linear(Rows(x), across, down_bias + across_bias)
    return graph.op("Add", graph.linear(hidden, down[live]), direct)


def normed(graph: Graph, x: str, layer: str, config: dict[str, Any]) -> str:
    return graph.norm(x, graph.weight(f"{layer}.weight"), config["layer_norm_epsilon"])


def normed_into(
    graph: Graph, x: str, layer: str, config: dict[str, Any], *matrices: Floats
) -> tuple[Rows, list[Floats]]:
    gain = graph.weight(f"{layer}.layer_norm.weight")
    return graph.norm_into(x, gain, config["layer_norm_epsilon"], *matrices)


def projections(
    graph: Graph, x: str, layer: str, config: dict[str, Any], *matrices: Floats
) -> list[str]:
    """The layer's norm, then a product with each matrix."""
    rows, cut = normed_into(graph, x, layer, config, *matrices)
    return graph.linears(rows, *cut)


def feed_forward(graph: Graph, x: str, layer: str, kind: str, config: dict[str, Any]) -> str:
    up, down = (graph.matrix(f"{layer}.{kind}.{part}") for part in ("wi", "wo"))
    rows, [up] = normed_into(graph, x, layer, config, up)
    return graph.op("Add", x, graph.feed_forward(rows, up, down))


def lone_attention(graph: Graph, x: str, layer: str, kind: str, config: dict[str, Any]) -> str:
    """A token that can attend only to itself does so with weight 1, which leaves a linear map."""
    value, output = (graph.matrix(f"{layer}.{kind}.{part}") for part in "vo")
    return graph.op("Add", x, *projections(graph, x, layer, config, value @ output))
