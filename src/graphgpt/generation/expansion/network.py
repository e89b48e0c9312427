"""Local PPGN, with SignNet for the coarser level's eigenvectors."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from graphgpt.models.batch import Batch
from graphgpt.models.encoder import Encoder, EncoderConfig, States
from graphgpt.models.gnn.collator import GnnCollator
from graphgpt.tokenization.tokenizer import GraphTokenizer

DATA_DEVIATION = 0.5


@dataclass(frozen=True)
class ExpansionConfig(EncoderConfig):
    model_type = "graphgpt-expansion"

    layers: int
    dropout: float
    most_nodes: int  # of any training graph
    most_edges_a_node: float

    # See `ExpansionOptions`.
    eigenvectors: int
    perturbation: float
    residual: bool
    denoiser: str
    noise_mean: float
    noise_spread: float

    @property
    def input_width(self) -> int:
        return min(32, 2 * max(self.hidden_size // 8, 1))


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    stages = (inputs, hidden), (hidden, outputs)
    return nn.Sequential(*(part for a, b in stages for part in (nn.Linear(a, b), nn.LayerNorm(b), nn.ReLU(True))))


class SignNet(nn.Module):
    """A GIN reads each eigenvector and its negative, and the two are added."""

    def __init__(self, config: ExpansionConfig) -> None:
        super().__init__()
        width, layers = max(config.hidden_size // 2, 2), max(config.layers // 2, 1)
        self.embed, self.epsilon = nn.Linear(2, width), nn.Parameter(torch.zeros(layers))
        self.layers = nn.ModuleList(_mlp(width, width, width) for _ in range(layers))
        self.merge = nn.Linear((1 + layers) * width, width)
        self.out = nn.Sequential(_mlp(config.eigenvectors * width, width, width), nn.Linear(width, config.input_width))

    def forward(self, spectra: Tensor, arcs: Tensor) -> Tensor:
        mirrored = torch.stack([spectra[..., 0], -spectra[..., 1]], dim=-1)
        states = [self.embed(torch.stack([spectra, mirrored], dim=1))]
        for layer, epsilon in zip(self.layers, self.epsilon, strict=True):
            sent = states[-1].index_select(0, arcs[:, 0])
            states.append(layer(((1 + epsilon) * states[-1]).to(sent.dtype).index_add(0, arcs[:, 1], sent)))
        return self.out(self.merge(torch.cat(states, dim=-1)).sum(1).flatten(1))


class LocalPpgnLayer(nn.Module):
    is_compiled_in_training = True

    def __init__(self, width: int, residual: bool) -> None:
        super().__init__()
        self.residual, inner = residual, max(width // 2, 2)
        self.left, self.right = _mlp(width, width, inner), _mlp(width, width, inner)
        self.update = _mlp(width + inner, width, width)

    def forward(self, rows: Tensor, triangles: Tensor, scale: Tensor) -> Tensor:
        left, right = self.left(rows), self.right(rows)
        products = left.index_select(0, triangles[1]) * right.index_select(0, triangles[2])
        update = self.update(torch.cat([rows, torch.zeros_like(left).index_add_(0, triangles[0], products) * scale], 1))
        return rows + update if self.residual else update


class Denoiser(Encoder):
    """Values are one number for each node (+1 if it splits), and then one for each candidate edge (+1 if it stays)."""

    config: ExpansionConfig

    def __init__(self, config: ExpansionConfig) -> None:
        super().__init__()
        self.config, width, small = config, config.hidden_size, config.input_width
        self.sign_net = SignNet(config) if config.eigenvectors else None
        self.value, self.conditions = nn.Linear(2, small), nn.Linear(2, 2 * small)
        self.relation = nn.Embedding(3, small)
        self.node_input, self.edge_input = _mlp(5 * small, width, width), _mlp(7 * small, width, width)
        self.layers = nn.ModuleList(LocalPpgnLayer(width, config.residual) for _ in range(config.layers))
        self.node_head, self.edge_head = (nn.Linear((1 + config.layers) * width, 1) for _ in range(2))

    def forward(self, batch: Batch) -> States:
        """The `outputs` for the batch's `noisy` values, after a first estimate if it is `self_conditioned`."""
        inputs, earlier = (batch, self.embed_nodes(batch), batch["noisy"], batch["sigmas"]), None
        if "self_conditioned" in batch.tensors:
            with torch.no_grad():
                earlier = self.estimate(self.outputs(*inputs, None))
        outputs = self.outputs(*inputs, earlier)
        return States(outputs, outputs)

    def embed_nodes(self, batch: Batch) -> Tensor:
        """Children inherit their parent's embedding, which is the same at every step of a level."""
        parents = batch["labels"] if self.sign_net is None else self.sign_net(batch["spectra"], batch["coarse_arcs"])
        return parents.index_select(0, batch["parent"])

    def estimate(self, outputs: Tensor) -> Tensor:
        """The expected clean values."""
        return outputs.tanh() if self.config.denoiser == "binary" else outputs

    def outputs(
        self, batch: Batch, nodes: Tensor, noisy: Tensor, sigmas: Tensor, earlier: Tensor | None, temperature: float = 1
    ) -> Tensor:
        """EDM's estimates or, from the binary denoiser, half the log-odds of +1."""
        sigma = sigmas[batch["owner"]]
        variance = sigma.square() + DATA_DEVIATION**2
        earlier = torch.zeros_like(noisy) if earlier is None else earlier / DATA_DEVIATION
        if self.config.denoiser == "binary":
            evidence = noisy / sigma.square()  # by Bayes' rule; the network adds what the neighbours say
            learned = self._network(batch, nodes, torch.stack([evidence.tanh(), earlier], 1), sigmas)
            return evidence + learned / temperature
        learned = self._network(batch, nodes, torch.stack([noisy / variance.sqrt(), earlier], 1), sigmas)
        return DATA_DEVIATION**2 / variance * noisy + sigma * DATA_DEVIATION / variance.sqrt() * learned

    def _graph_conditions(self, batch: Batch, sigmas: Tensor) -> Tensor:
        half = self.config.input_width // 2
        # A size beyond those of training would be an input that it has never seen.
        sizes = batch["sizes"].clamp(max=self.config.most_nodes)
        angles = sizes[:, None] * 10_000 ** -(torch.arange(half, device=sizes.device) / half)
        levels = self.conditions(torch.stack([sigmas.log() / 4, batch["reductions"]], 1))
        return torch.cat([levels, angles.sin(), angles.cos()], 1)

    def _network(self, batch: Batch, nodes: Tensor, values: Tensor, sigmas: Tensor) -> Tensor:
        count, triangles = len(nodes), batch["triangles"]
        conditions = self._graph_conditions(batch, sigmas).index_select(0, batch["owner"])
        shared = torch.cat([self.value(values), conditions], 1)
        of_edges = torch.cat([shared[count:], self.relation(batch["relations"])], 1)
        tails, heads = (nodes.index_select(0, ends) for ends in batch["edges"].T)
        arcs = torch.cat([torch.cat([of_edges, tails, heads], 1), torch.cat([of_edges, heads, tails], 1)])
        own = torch.cat([shared[:count], nodes], 1)
        states = [torch.cat([self.node_input(self._dropped(own)), self.edge_input(self._dropped(arcs))])]
        scale = triangles[0].bincount()[:, None] ** -0.5
        for layer in self.layers:
            inputs, recomputes = (states[-1], triangles, scale), self.recomputes and self.training
            states.append(checkpoint(layer, *inputs, use_reentrant=False) if recomputes else layer(*inputs))
        of_nodes, of_arcs = self._dropped(torch.cat(states, 1)).split([count, len(arcs)])
        return torch.cat([self.node_head(of_nodes)[:, 0], self.edge_head(of_arcs).view(2, -1).mean(0)]).float()

    def _dropped(self, states: Tensor) -> Tensor:
        return F.dropout(states, self.config.dropout, self.training)

    def collator(self, tokenizer: GraphTokenizer) -> GnnCollator:
        return GnnCollator(tokenizer)  # only its tokenizer is used; the objective coarsens and collates

    def block_matrices(self) -> list[Tensor]:
        return [module.weight for module in self.layers.modules() if isinstance(module, nn.Linear)]

    def first_layers(self, count: int) -> list[nn.Module]:
        inputs = self.sign_net, self.value, self.conditions, self.relation, self.node_input, self.edge_input
        return [*filter(None, inputs), *self.layers[:count]]
