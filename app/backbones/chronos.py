"""What Chronos-Bolt and Chronos-2 share: masked patches in, a residual block at each end."""

from typing import Any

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


def residual_block(graph: Graph, x: str, name: str) -> str:
    """The layers that touch `x` stay in float32: a patch's values need more than eight bits."""
    up, down, across = (f"{name}.{part}_layer" for part in ("hidden", "output", "residual"))
    wide = graph.op("Add", graph.linear(Rows(x), graph.matrix(up)), graph.weight(f"{up}.bias"))
    deep = graph.linear(Rows(graph.op("Relu", wide)), graph.matrix(down))
    total = graph.op("Add", deep, graph.linear(Rows(x), graph.matrix(across)))
    return graph.op("Add", total, graph.weight(f"{down}.bias") + graph.weight(f"{across}.bias"))
