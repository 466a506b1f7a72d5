"""Tiny seeded checkpoints with random weights, laid out like the published ones."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from app.correction.quantiles import DECILES

WIDTH, HIDDEN, HEADS, PATCH = 16, 32, 2, 16
T5 = {
    "model_type": "t5",
    "d_model": WIDTH,
    "d_ff": HIDDEN,
    "d_kv": WIDTH // HEADS,
    "num_heads": HEADS,
    "num_layers": 2,
    "feed_forward_proj": "relu",
    "layer_norm_epsilon": 1e-6,
    "vocab_size": 2,
}
PATCHES = {"input_patch_size": PATCH, "input_patch_stride": PATCH, "use_reg_token": True}


def save_tiny_bolt(folder: Path) -> Path:
    shapes = {"shared.weight": (2, WIDTH)}
    shapes |= _residual_block("input_patch_embedding", 2 * PATCH, WIDTH)
    shapes |= _residual_block("output_patch_embedding", WIDTH, 9 * 64)
    stacks = {"encoder": ["SelfAttention"], "decoder": ["SelfAttention", "EncDecAttention"]}
    for stack, attentions in stacks.items():
        shapes |= _stack(stack, attentions, "DenseReluDense")
        shapes[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"] = (
            32,
            HEADS,
        )
    chronos = {"context_length": 2048, "prediction_length": 64, "quantiles": DECILES}
    config = {
        "architectures": ["ChronosBoltModelForForecasting"],
        "chronos_pipeline_class": "ChronosBoltPipeline",
        "chronos_config": PATCHES | chronos,
        "num_decoder_layers": 2,
        "decoder_start_token_id": 0,
        "relative_attention_max_distance": 128,
    }
    return _save(folder, T5 | config, shapes)


def _stack(stack, attentions, feed_forward):
    shapes = {f"{stack}.final_layer_norm.weight": (WIDTH,)}
    for block in range(T5["num_layers"]):
        for index, kind in enumerate([*attentions, feed_forward]):
            layer = f"{stack}.block.{block}.layer.{index}"
            shapes[f"{layer}.layer_norm.weight"] = (WIDTH,)
            parts = dict.fromkeys("qkvo", (WIDTH, WIDTH))
            if kind == feed_forward:
                parts = {"wi": (HIDDEN, WIDTH), "wo": (WIDTH, HIDDEN)}
            shapes |= {f"{layer}.{kind}.{part}.weight": shape for part, shape in parts.items()}
    return shapes


def _residual_block(name, inputs, outputs):
    layers = {
        "hidden": (HIDDEN, inputs),
        "output": (outputs, HIDDEN),
        "residual": (outputs, inputs),
    }
    weights = {f"{name}.{layer}_layer.weight": shape for layer, shape in layers.items()}
    return weights | {f"{name}.{layer}_layer.bias": shape[:1] for layer, shape in layers.items()}


def _save(folder, config, shapes):
    rng = np.random.default_rng(0)

    def draw(name, shape):
        if len(shape) == 1:
            return rng.normal(0 if name.endswith("bias") else 1, 0.1, shape)
        return rng.normal(0, 0.7 * shape[-1] ** -0.5, shape)

    folder.mkdir(parents=True, exist_ok=True)
    weights = {name: draw(name, shape).astype(np.float32) for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config))
    return folder
