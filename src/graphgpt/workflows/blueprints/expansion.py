from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from graphgpt.console import warn
from graphgpt.data.examples import Examples, WholeGraphs
from graphgpt.data.graphs import owners
from graphgpt.data.store import GraphStore
from graphgpt.data.structure import largest_components, skeleton
from graphgpt.data.targets import Target
from graphgpt.errors import InputError, some
from graphgpt.generation.expansion.coarsening import coarsen, preserved_basis
from graphgpt.generation.expansion.growth import MAX_NODES
from graphgpt.generation.expansion.network import Denoiser, ExpansionConfig
from graphgpt.options import ExpansionOptions, RunOptions
from graphgpt.options.training import TRANSFORMER_ONLY
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.workflows.blueprints.base import Blueprint, Options, refuse_options, with_fixed
from graphgpt.workflows.defaults import Pace, loop_defaults
from graphgpt.workflows.model import Model

_SHAPES = {"cpu": {"width": 64, "layers": 6}, "cuda": {"width": 256, "layers": 10}}
_ROWS_IN_A_STEP = {"cpu": 3000, "cuda": 100_000}
_MOST_ROWS = {"cpu": 2e7, "cuda": 5e9}  # of a default run
_MOST_EPOCHS = {"cpu": 500, "cuda": 20_000}
_MOST_LEVELS_WORTH = 50  # in nodes; 5 is usual
_LEVELS_WORTH = 6  # all levels' candidates together are about this many times a graph's own nodes and arcs


def plain_graphs(store: GraphStore) -> GraphStore:
    """The graphs as local expansion takes them, with a word on all that is left out."""
    store = store.as_collection()
    graphs, plain = store.graphs, largest_components(store.graphs)
    if (largest := plain.node_counts.max()) > MAX_NODES:
        raise InputError(f"{store.records.origin} has a graph of {largest:,} nodes; the limit is {MAX_NODES:,}.")
    cut = graphs.node_counts - plain.node_counts
    unused = {
        f"the attributes {some(graphs.schema.columns, 3)}": len(graphs.schema.columns),
        "the directions of edges": graphs.directed.any(),
        f"{(extra := len(graphs.edges) - skeleton(graphs).nnz // 2):,} loops and repeated edges": extra,
        f"{cut.sum():,} nodes outside the largest components of {np.count_nonzero(cut):,} graphs": cut.any(),
    }
    if left_out := [what for what, applies in unused.items() if applies]:
        warn(f"Local expansion uses the plain edges of each graph's largest component, and not {'; '.join(left_out)}.")
    return replace(store, graphs=plain, smiles=None)


def _refuse_hubs(store: GraphStore) -> None:
    """A node takes in one neighbour a level, so a hub of many leaves needs as many levels, and their square in work."""
    graphs, owner = store.graphs, owners(store.graphs.node_ptr)
    degrees = np.bincount(graphs.union_edges().ravel(), minlength=len(owner))
    for number in np.unique(owner[np.square(degrees) > _MOST_LEVELS_WORTH * graphs.node_counts[owner]]):
        nodes, edges = graphs.node_counts[number], graphs.take(np.array([number])).edges
        totals = accumulate(len(level.parent) for level in coarsen(edges, preserved_basis(nodes, edges), key=0))
        if any(total > _MOST_LEVELS_WORTH * nodes for total in totals):
            raise InputError(
                f"{store.records.origin}, {store.records.place(store.source_rows[number])}: the graph hangs on a hub, "
                "and hardly shrinks from level to level. Leave it out, or use --objective ntp."
            )


class ExpansionBlueprint(Blueprint):
    model_type = ExpansionConfig.model_type
    _limits: tuple[int, float]

    def inherit(self, options: Options, parent: Model) -> Options:
        config = parent.config
        assert isinstance(config, ExpansionConfig)
        own = {name: getattr(config, name) for name in ExpansionOptions.model_fields}
        fixed = {name: own[name] for name in ("eigenvectors", "residual", "denoiser")}
        fixed |= {"width": config.hidden_size, "layers": config.layers}
        return with_fixed(options, fixed).unless_given(**own, objective=["expansion"])

    def parent_schema(self) -> None:
        """Any attributes will do, since none are used."""

    def adapt(self, store: GraphStore, options: Options) -> tuple[GraphStore, Options]:
        refuse_options(options, (*TRANSFORMER_ONLY, "size"), "the transformer")
        refuse_options(options, ("model", "norm", "pooling"), "a GNN")
        if options.strategy == "zero3" or options.deepspeed:  # whose gathers would not match between the processes
            raise InputError(
                "Local expansion runs its network once or twice a batch. Use --strategy ddp, zero1 or zero2."
            )
        store = plain_graphs(store)
        _refuse_hubs(store)
        return store, options.with_defaults(**_SHAPES[self.device.type], dropout=0.0)

    def settle(
        self, options: Options, tokenizer: GraphTokenizer, examples: Examples, targets: Sequence[Target] = ()
    ) -> Options:
        assert isinstance(examples, WholeGraphs)
        nodes, edges = examples.graphs.node_counts[examples.chosen], examples.graphs.edge_counts[examples.chosen]
        self._limits, device = (int(nodes.max()), float((edges / nodes).max())), self.device.type
        rows = _LEVELS_WORTH * float((nodes + 2 * edges).mean())
        graphs_in_a_step = max(options.accumulate, round(_ROWS_IN_A_STEP[device] / rows))
        options = options.with_defaults(batch_size=self.ranks * graphs_in_a_step)
        if not (options.steps or options.epochs or options.rows):
            budget = min(self.ranks * _MOST_ROWS[device], _MOST_EPOCHS[device] * len(nodes) * rows)
            options = options.with_defaults(rows=budget)
        options = options.with_defaults(lr=min(0.2 / (options.width or 1), 4e-3))
        return loop_defaults(options, Pace(len(examples), rows, lr=1), self.device, self.ranks)

    def build(self, options: RunOptions, tokenizer: GraphTokenizer) -> Denoiser:
        assert options.width and options.layers and options.dropout is not None
        shape = options.width, options.layers, options.dropout
        return Denoiser(ExpansionConfig(*shape, *self._limits, **options.only(ExpansionOptions)))

    def describe(self, options: RunOptions, tokenizer: GraphTokenizer) -> str:
        return f"Local PPGN, {options.layers} layers of width {options.width}"
