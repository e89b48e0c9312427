"""The transformer as a Hugging Face model. Importing this registers it with `AutoConfig` and `AutoModel`.

It is a shell around `Transformer` because importing transformers takes seconds, which no verb should wait for.
"""

from typing import ClassVar

import torch
from torch import Tensor
from transformers import AutoConfig, AutoModel, PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutputWithPooling

from graphgpt.models.batch import Batch
from graphgpt.models.config import MODEL_TYPE, TransformerConfig
from graphgpt.models.transformer import Transformer
from graphgpt.tokenization.vocabulary import PAD


class GraphGPTConfig(PreTrainedConfig):
    """Holds the fields of `TransformerConfig`."""

    model_type = MODEL_TYPE


class GraphGPTModel(PreTrainedModel):
    config_class = GraphGPTConfig
    _keys_to_ignore_on_load_unexpected: ClassVar = [r"^objective\."]

    def __init__(self, config: GraphGPTConfig) -> None:
        super().__init__(config)
        self.encoder = Transformer(TransformerConfig.from_json(config.to_dict()))
        self.post_init()

    def get_input_embeddings(self) -> torch.nn.Embedding:
        return self.encoder.embedding.tokens

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor | None = None, dense: Tensor | None = None
    ) -> BaseModelOutputWithPooling:
        """`input_ids` is (graphs, rows, slots), padded with 0. `pooler_output` holds the graphs' states."""
        graphs, width = input_ids.shape[:2]
        tokens = input_ids.long().view(graphs, width, -1)
        used = (tokens != PAD).any(2) if attention_mask is None else attention_mask.bool()
        position = (used.cumsum(1) - 1) * used
        tensors = {
            "tokens": (tokens * used[..., None]).flatten(0, 1),
            "position": position.flatten(),
            "outputs": (position + used).argmax(1) + width * torch.arange(graphs, device=tokens.device),
            **({} if dense is None else {"dense": dense.flatten(0, 1)}),
        }
        states = self.encoder(Batch(tensors, ((graphs, width),)))
        return BaseModelOutputWithPooling(states.rows.view(graphs, width, -1), states.outputs)


AutoConfig.register(MODEL_TYPE, GraphGPTConfig)
AutoModel.register(GraphGPTConfig, GraphGPTModel)
