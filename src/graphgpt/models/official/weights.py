"""An official model's settings and tensors as ours."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from graphgpt.errors import InputError, some
from graphgpt.models.config import Shape, TransformerConfig
from graphgpt.options import ModelOptions
from graphgpt.tokenization.tokenizer import GraphTokenizer

_TOKENS, _GATES = "model.embed_tokens.weight", "stacked_feat_agg.weight"
_UNSUPPORTED_TENSORS = {
    ("embed_pos_", "pos_", "denoise."): "takes 3D coordinates",
    ("embed_proj.", "embed_layernorm.", "emb_mask_token"): "takes dense inputs",
    ("score.mlp_modules.",): "has an MLP head",
}
_REQUIRED_SETTINGS = {
    "stack_method": "short",
    "stacked_feat": 13,
    "hidden_act": "gelu",
    "rms_norm_eps": 1e-6,
    "rope_theta": 10_000,
    "rope_range": 0,
    "rope_scaling": None,
    "rope_3d": False,
    "bi_causal": False,
    "pooling_method": "last",
}
_IF_OMITTED: dict[str, Any] = {"hidden_act": "silu", "causal_attention": True}
_BLOCK = {
    "before.norm.weight": ["input_layernorm"],
    "before.qkv.weight": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "after.out.weight": ["self_attn.o_proj"],
    "after.norm.weight": ["post_attention_layernorm"],
    "after.gate_up.weight": ["mlp.gate_proj", "mlp.up_proj"],
    "after.down.weight": ["mlp.down_proj"],
}
# Heads of auxiliary losses, and a table that old versions of transformers saved.
_UNUSED = ("cl_proj.", "lm_head.", "n_token_proj.", "next_n_token_head.", "rotary_emb.inv_freq")


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    config: dict[str, Any]
    tensors: dict[str, Tensor]

    @property
    def is_finetuned(self) -> bool:
        return "score.weight" in self.tensors

    @property
    def vocabulary_size(self) -> int:
        return len(self.tensors[_TOKENS])

    def refusal(self, reason: str) -> InputError:
        return InputError(
            f"The official model in {self.path} {reason}, which is not supported. "
            "Choose a 2D molecule model that is pre-trained, or fine-tuned for the HOMO-LUMO gap."
        )

    def check(self) -> None:
        """Refuses a model whose outputs ours would not reproduce."""
        for prefixes, reason in _UNSUPPORTED_TENSORS.items():
            if found := [name for name in self.tensors if name.removeprefix("model.").startswith(prefixes)]:
                raise self.refusal(f"{reason} ({some(found, 2)})")
        config = _IF_OMITTED | self.config
        for name, value in _REQUIRED_SETTINGS.items():
            if config.get(name) not in (None, value):
                raise self.refusal(f"has {name} {config[name]!r} instead of {value!r}")
        # Only a regression head has a bias.
        if self.is_finetuned and ("score.bias" not in self.tensors or len(self.tensors["score.weight"]) != 1):
            raise self.refusal(f"predicts classes or several targets (problem_type {config.get('problem_type')!r})")

    def architecture(self, tokenizer: GraphTokenizer) -> TransformerConfig:
        config, tensors = _IF_OMITTED | self.config, self.tensors
        width, inner = tensors["model.layers.0.mlp.down_proj.weight"].shape
        layers = next(i for i in count() if f"model.layers.{i}.input_layernorm.weight" not in tensors)
        heads = config["num_attention_heads"]
        if width % (2 * heads) or config.get("head_dim") not in (None, width // heads):
            raise self.refusal(f"has {heads} heads that do not divide its width of {width}")
        options = ModelOptions(
            stacking="gated" if _GATES in tensors else "sum",
            neighbourhood=False,
            readout="eos",
            dense_norm="rms",
            layer_scale=(config.get("layer_scale_init_value") or 1.0) * ("model.layers.0.lambda_1" in tensors),
            max_rows=config.get("max_position_embeddings", 1024),
        )
        shape = Shape(width, layers, heads, inner / width)
        return TransformerConfig.create(tokenizer, options, bool(config["causal_attention"]), shape)

    def state_dict(self, config: TransformerConfig, ids: list[int]) -> dict[str, Tensor]:
        """The tensors by our names, with the rows for tokens in the order of `ids`."""
        left = dict(self.tensors)
        take = left.pop
        encoder = {"embedding.tokens.weight": take(_TOKENS)[ids[: config.vocab_size]]}
        encoder["norm.weight"] = take("model.norm.weight")
        if config.stacking == "gated":
            encoder["embedding.gates"] = take(_GATES)
        for i in range(config.num_hidden_layers):
            for name, parts in _BLOCK.items():
                encoder[f"blocks.{i}.{name}"] = torch.cat([take(f"model.layers.{i}.{part}.weight") for part in parts])
            if config.layer_scale:
                encoder[f"blocks.{i}.after.scale"] = torch.stack([take(f"model.layers.{i}.lambda_{j}") for j in (1, 2)])
        if self.is_finetuned:
            head = {"weight": take("score.weight"), "bias": take("score.bias")}
        else:
            maps = take("next_n_token_head.weight" if "next_n_token_head.weight" in left else "n_token_proj.weight")
            head = {"classes.weight": take("lm_head.weight")[ids], "slot_maps": maps.unflatten(0, (config.slots, -1))}
        if unknown := [name for name in left if not any(part in name for part in _UNUSED)]:
            raise self.refusal(f"has the unknown tensors {some(unknown, 3)}")
        parts_of = {"encoder": encoder, "objective.head": head}
        return {f"{owner}.{name}": tensor for owner, own in parts_of.items() for name, tensor in own.items()}
