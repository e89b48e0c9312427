from dataclasses import dataclass
from typing import Self

from graphgpt.models.encoder import EncoderConfig
from graphgpt.options import RunOptions
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.tokenization.vocabulary import SPECIALS


@dataclass(frozen=True)
class GnnConfig(EncoderConfig):
    model_type = "graphgpt-gnn"

    kind: str
    layers: int
    norm: str
    pooling: str
    dropout: float
    dense_dropout: float
    vocab_size: int
    edge_vocab_size: int
    dense_width: int  # of a node and its graph
    edge_dense_width: int

    @classmethod
    def create(cls, tokenizer: GraphTokenizer, options: RunOptions) -> Self:
        assert options.model and options.width and options.layers and options.norm and options.dropout is not None
        vocabulary, dense = tokenizer.vocabulary, tokenizer.coder.dense_widths
        return cls(
            hidden_size=options.width,
            kind=options.model,
            layers=options.layers,
            norm=options.norm,
            pooling=options.pooling,
            dropout=options.dropout,
            dense_dropout=options.dense_dropout,
            vocab_size=len(vocabulary),
            edge_vocab_size=len(SPECIALS) + len(vocabulary.tokens_of("step", "edge")),
            dense_width=dense["node"] + dense["graph"],
            edge_dense_width=dense["edge"],
        )

    def check(self, tokenizer: GraphTokenizer) -> None:
        shared = {name: getattr(self, name) for name in ("layers", "norm", "pooling", "dropout", "dense_dropout")}
        if self != self.create(tokenizer, RunOptions.parse({"model": self.kind, "width": self.hidden_size} | shared)):
            raise ValueError("its configuration does not fit its tokenizer")
