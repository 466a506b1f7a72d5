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


def save_tiny_chronos2(folder: Path) -> Path:
    levels = [0.01, *(step / 20 for step in range(1, 20)), 0.99]
    shapes = {"shared.weight": (2, WIDTH)}
    shapes |= _residual_block("input_patch_embedding", 3 * PATCH, WIDTH)
    shapes |= _residual_block("output_patch_embedding", WIDTH, len(levels) * PATCH)
    shapes |= _stack("encoder", ["self_attention"] * 2, "mlp")
    chronos = {
        "context_length": 8192,
        "time_encoding_scale": 8192,
        "output_patch_size": PATCH,
        "max_output_patches": 64,
        "quantiles": levels,
        "use_arcsinh": True,
    }
    config = {
        "architectures": ["Chronos2Model"],
        "chronos_pipeline_class": "Chronos2Pipeline",
        "chronos_config": PATCHES | chronos,
        "rope_theta": 10_000.0,
    }
    return _save(folder, T5 | config, shapes)


def save_tiny_timesfm(folder: Path) -> Path:
    shapes = _residual_block("tokenizer", 64, WIDTH, hidden=WIDTH)
    for head, steps in {"point": 128, "quantiles": 1024}.items():
        block = _residual_block(f"output_projection_{head}", WIDTH, 10 * steps, hidden=WIDTH)
        shapes |= {name: shape for name, shape in block.items() if name.endswith("weight")}
    layer = {"attn.qkv_proj.weight": (3 * WIDTH, WIDTH)}
    layer |= {f"{part}.weight": (WIDTH, WIDTH) for part in ("attn.out", "ff0", "ff1")}
    layer |= {f"{at}_{of}_ln.scale": (WIDTH,) for at in ("pre", "post") for of in ("attn", "ff")}
    for gain in ("query_ln.scale", "key_ln.scale", "per_dim_scale.per_dim_scale"):
        layer[f"attn.{gain}"] = (WIDTH // HEADS,)
    shapes |= {f"stacked_xf.{at}.{name}": shape for at in (0, 1) for name, shape in layer.items()}
    config = {
        "architectures": ["TimesFmModelForPrediction"],
        "context_length": 16_384,
        "patch_length": 32,
        "horizon_length": 128,
        "quantile_horizon_length": 1024,
        "quantiles": DECILES,
        "head_dim": WIDTH // HEADS,
        "num_attention_heads": HEADS,
        "num_hidden_layers": 2,
        "rms_norm_eps": 1e-6,
    }
    return _save(folder, config, shapes)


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


def _residual_block(name, inputs, outputs, hidden=HIDDEN):
    layers = {
        "hidden": (hidden, inputs),
        "output": (outputs, hidden),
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
