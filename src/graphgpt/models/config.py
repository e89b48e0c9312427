"""The transformer's architecture, as `config.json` holds it."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from graphgpt.models.encoder import EncoderConfig
from graphgpt.options import ModelOptions, Size
from graphgpt.tokenization.tokenizer import GraphTokenizer

MODEL_TYPE = "graphgpt-packed"  # the official checkpoints say "graphgpt", and must not be taken for ours


class Shape(NamedTuple):
    width: int
    layers: int
    heads: int
    mlp_ratio: float = 4

    def __str__(self) -> str:
        return f"{self.layers} layers of width {self.width}"


SIZES: dict[Size, Shape] = {
    "micro": Shape(64, 4, 4, mlp_ratio=2),
    "tiny": Shape(128, 2, 2),
    "tiny4": Shape(128, 4, 4),
    "tiny6": Shape(128, 6, 4),
    "mini": Shape(256, 4, 4),
    "small": Shape(512, 4, 8),
    "small12": Shape(384, 12, 12, mlp_ratio=1),
    "medium": Shape(512, 8, 8),
    "base": Shape(768, 12, 12),
    "base24": Shape(768, 24, 12),
    "base48": Shape(768, 48, 12),
    "large": Shape(1024, 24, 16),
    "large48": Shape(1024, 48, 16),
    "xlarge": Shape(1280, 36, 20),
    "xlarge48": Shape(1280, 48, 20),
    "xxlarge": Shape(1600, 48, 25),
}


@dataclass(frozen=True)
class TransformerConfig(EncoderConfig):
    model_type = MODEL_TYPE

    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    causal: bool

    # What the model must know of the tokenizer to read a graph from its tokens.
    vocab_size: int
    layout: str
    slots: int
    index_slots: int
    first_ids: dict[str, int]  # where each role's tokens start; for "index", those of the last index slot
    jump_tokens: list[int]
    dense_width: int

    # See `ModelOptions`.
    stacking: str
    neighbourhood: bool
    readout: str
    dense_norm: str
    layer_scale: float
    drop_path: float
    attention_dropout: float
    embedding_dropout: float
    dense_dropout: float
    mlp_dropout: float
    max_rows: int

    coordinates: bool = False  # whether training shows it 3D positions

    @classmethod
    def create(
        cls, tokenizer: GraphTokenizer, options: ModelOptions, causal: bool = False, shape: Shape | None = None
    ) -> Self:
        """A `shape` takes the place of `options.size`, for a model that has none of the named sizes."""
        shape, vocabulary = shape or SIZES[options.size or "tiny4"], tokenizer.vocabulary
        index_slots = len(vocabulary.of_role("index"))
        first_ids: dict[str, int] = {role: int(vocabulary.starts[s.start]) for role, s in vocabulary.columns.items()}
        return cls(
            hidden_size=shape.width,
            intermediate_size=round(shape.mlp_ratio * shape.width),
            num_hidden_layers=shape.layers,
            num_attention_heads=shape.heads,
            causal=causal,
            vocab_size=len(vocabulary),
            layout=tokenizer.options.layout,
            slots=1 if tokenizer.options.layout == "prolonged" else len(vocabulary.slots),
            index_slots=index_slots,
            first_ids=first_ids | {"index": int(vocabulary.starts[index_slots - 1])},
            jump_tokens=tokenizer.jump_tokens,
            dense_width=tokenizer.dense_width,
            **options.model_dump(include=set(ModelOptions.model_fields) - {"size"}),
        )

    def check(self, tokenizer: GraphTokenizer) -> None:
        options = ModelOptions(**{name: getattr(self, name) for name in ModelOptions.model_fields if name != "size"})
        expected = replace(self.create(tokenizer, options, self.causal, self.shape), coordinates=self.coordinates)
        if self != expected or self.num_attention_heads < 1 or self.hidden_size % (2 * self.num_attention_heads):
            raise ValueError("its configuration does not fit its tokenizer, or its heads its width")

    @property
    def shape(self) -> Shape:
        width = self.hidden_size
        return Shape(width, self.num_hidden_layers, self.num_attention_heads, self.intermediate_size / width)

    @property
    def row_limit(self) -> int:
        return self.max_rows
