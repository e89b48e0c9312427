"""The four layers of Hu et al. (2020). Each adds an arc's embedding to its message, and the arcs include loops."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import degree, softmax


class Gin(MessagePassing):
    def __init__(self, width: int) -> None:
        super().__init__(aggr="add")
        self.mlp = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))

    def forward(self, nodes: Tensor, arcs: Tensor, embedded: Tensor) -> Tensor:
        return self.mlp(self.propagate(arcs, x=nodes, embedded=embedded))

    def message(self, x_j: Tensor, embedded: Tensor) -> Tensor:
        return x_j + embedded


class Gcn(MessagePassing):
    def __init__(self, width: int) -> None:
        super().__init__(aggr="add")
        self.linear = nn.Linear(width, width)

    def forward(self, nodes: Tensor, arcs: Tensor, embedded: Tensor) -> Tensor:
        scale = degree(arcs[1], len(nodes), nodes.dtype).rsqrt()
        return self.propagate(arcs, x=self.linear(nodes), embedded=embedded, weight=scale[arcs].prod(0))

    def message(self, x_j: Tensor, embedded: Tensor, weight: Tensor) -> Tensor:
        return (x_j + embedded) * weight[:, None]


class Sage(MessagePassing):
    def __init__(self, width: int) -> None:
        super().__init__(aggr="mean")
        self.linear = nn.Linear(width, width)

    def forward(self, nodes: Tensor, arcs: Tensor, embedded: Tensor) -> Tensor:
        return F.normalize(self.propagate(arcs, x=self.linear(nodes), embedded=embedded))

    def message(self, x_j: Tensor, embedded: Tensor) -> Tensor:
        return x_j + embedded


class Gat(MessagePassing):
    _HEADS = 2

    def __init__(self, width: int) -> None:
        super().__init__(aggr="add")
        self.linear = nn.Linear(width, self._HEADS * width)
        self.attention = nn.Parameter(nn.init.xavier_uniform_(self.linear.weight.new_empty(self._HEADS, 2 * width)))

    def forward(self, nodes: Tensor, arcs: Tensor, embedded: Tensor) -> Tensor:
        return self.propagate(arcs, x=self.linear(nodes), embedded=embedded)

    def message(self, x_i: Tensor, x_j: Tensor, embedded: Tensor, index: Tensor, size_i: int) -> Tensor:
        own, sent = x_i.unflatten(1, (self._HEADS, -1)), x_j.unflatten(1, (self._HEADS, -1)) + embedded[:, None]
        to_own, to_sent = self.attention.chunk(2, dim=1)
        scores = F.leaky_relu((own * to_own).sum(2) + (sent * to_sent).sum(2), 0.2)
        return (softmax(scores, index, num_nodes=size_i)[..., None] * sent).mean(1)


LAYERS: dict[str, Callable[[int], nn.Module]] = {"gin": Gin, "gcn": Gcn, "sage": Sage, "gat": Gat}
