from functools import partial

from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint
from torch_geometric.nn import BatchNorm
from torch_geometric.utils import scatter

from graphgpt.models.batch import Batch
from graphgpt.models.embedding import DenseInput
from graphgpt.models.encoder import Encoder, RowNames, States
from graphgpt.models.gnn.collator import GnnCollator
from graphgpt.models.gnn.config import GnnConfig
from graphgpt.models.gnn.layers import LAYERS
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.tokenization.vocabulary import MASK, PAD, SPECIALS, Vocabulary


class _Attributes(nn.Module):
    """The sum of some tokens' embeddings and of a map of dense values."""

    def __init__(self, tokens: int, dense: DenseInput | None, width: int) -> None:
        super().__init__()
        self.tokens, self.dense = nn.EmbeddingBag(tokens, width, mode="sum", padding_idx=PAD), dense
        nn.init.normal_(self.tokens.weight, std=0.05)

    def forward(self, tokens: Tensor, dense: Tensor | None, which: Tensor | None = None) -> Tensor:
        """With `which`, `tokens` are the distinct rows, and these the rows' numbers."""
        embedded, is_hidden = self.tokens(tokens), tokens[:, -1] == MASK
        if which is not None:
            embedded, is_hidden = embedded.index_select(0, which), is_hidden[which]
        return embedded if self.dense is None else embedded + self.dense(dense, is_hidden)


class _Layer(nn.Module):
    def __init__(self, config: GnnConfig, is_last: bool) -> None:
        super().__init__()
        width, dense = config.hidden_size, config.edge_dense_width
        self.arcs = _Attributes(config.edge_vocab_size, DenseInput(dense, width, ("edge",)) if dense else None, width)
        self.messages = LAYERS[config.kind](width)
        self.is_last, self.dropout = is_last, config.dropout
        norms: dict[str, nn.Module] = {
            "batch": BatchNorm(width, allow_single_element=True),
            "layer": nn.LayerNorm(width),
        }
        self.norm = norms.get(config.norm, nn.Identity())

    def _receive(self, nodes: Tensor, batch: Batch) -> Tensor:
        embedded = self.arcs(batch["arc_kinds"], batch.tensors.get("arc_dense"), batch["arc_kind"])
        return self.messages(nodes, batch["arcs"], embedded)

    def forward(self, nodes: Tensor, batch: Batch, recomputes: bool) -> Tensor:
        # The norm is not run twice: batch norm would count the batch twice in its statistics.
        receive = partial(checkpoint, self._receive, use_reentrant=False) if recomputes else self._receive
        nodes = self.norm(receive(nodes, batch))
        return F.dropout(nodes if self.is_last else nodes.relu(), self.dropout, self.training)


class Gnn(Encoder):
    config: GnnConfig

    def __init__(self, config: GnnConfig) -> None:
        super().__init__()
        self.config, width = config, config.hidden_size
        dense, dropout = config.dense_width, config.dense_dropout
        inputs = DenseInput(dense, width, ("node", "graph"), dropout=dropout) if dense else None
        self.embedding = _Attributes(config.vocab_size, inputs, width)
        self.layers = nn.ModuleList(_Layer(config, i == config.layers - 1) for i in range(config.layers))

    def forward(self, batch: Batch) -> States:
        nodes, asked = self.embedding(batch["tokens"], batch.tensors.get("dense")), batch["outputs"]
        for layer in self.layers:
            nodes = layer(nodes, batch, self.recomputes and self.training)
        if asked.shape[1] == 1:
            return States(nodes, nodes.index_select(0, asked[:, 0]))
        pooled = scatter(nodes, batch["graph"], dim_size=len(asked), reduce=self.config.pooling)
        return States(nodes, pooled + nodes[asked[:, 0]] * nodes[asked[:, 1]] if asked.shape[1] else pooled)

    def collator(self, tokenizer: GraphTokenizer) -> GnnCollator:
        return GnnCollator(tokenizer)

    def row_names(self, vocabulary: Vocabulary) -> RowNames:
        of_arcs = [vocabulary.keys[token] for token in (*range(len(SPECIALS)), *vocabulary.tokens_of("step", "edge"))]
        names: RowNames = {f"layers.{i}.arcs.tokens.weight": list(of_arcs) for i in range(len(self.layers))}
        return names | {"embedding.tokens.weight": list(vocabulary.keys)}

    def block_matrices(self) -> list[Tensor]:
        modules = (module for name, module in self.layers.named_modules() if ".messages." in name)
        return [module.weight for module in modules if isinstance(module, nn.Linear)]

    def first_layers(self, count: int) -> list[nn.Module]:
        return [self.embedding, *self.layers[:count]]
