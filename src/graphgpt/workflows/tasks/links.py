"""Learning which edges one large graph lacks: link prediction, and knowledge-graph completion."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphgpt.console import say
from graphgpt.data.examples import Examples, evenly
from graphgpt.data.links import HELD_OUT, is_among, link_codes
from graphgpt.data.sampling.examples import Links, TrainingLinks
from graphgpt.data.sampling.sampler import SubgraphSampler
from graphgpt.data.store import GraphStore
from graphgpt.data.targets import Target
from graphgpt.errors import InputError
from graphgpt.evaluation.ranking import hits, rank_metrics, ranks
from graphgpt.workflows.inference import Inference, predictions
from graphgpt.workflows.tasks.base import Scores, Task

LINK = Target("link", ("no", "yes"))
_CANDIDATES_AT_ONCE = 2**20
_CANDIDATES_WHILE_TRAINING = 16


def _with_rivals(links: np.ndarray, end: int, candidates: np.ndarray) -> np.ndarray:
    """For each link a group: itself, then a copy with each of its candidates at that end."""
    groups = np.repeat(links[:, None], 1 + candidates.shape[1], axis=1)
    groups[:, 1:, end] = candidates
    return groups


@dataclass
class LinkTask(Task):
    store: GraphStore  # as the user gave it; the sampler's has the training edges only
    sampler: SubgraphSampler
    targets: Sequence[Target]
    candidates: int | None = None  # for each end of a triple, if the data lists none
    balance: bool = False
    parts = labels = None

    @property
    def links(self) -> dict[str, np.ndarray]:
        return dict(self.sampler.store.links)

    @property
    def is_ranked(self) -> bool:
        """Whether each held-out edge has candidates of its own, rather than non-edges that all share."""
        return not any(name.endswith("_negatives") for name in self.links)

    @property
    def _candidates(self) -> int:
        """Each costs a forward pass, so only a small graph's nodes can all be candidates."""
        nodes = self.sampler.node_count
        return min(self.candidates or (nodes if nodes <= 1000 else 50), nodes)

    @property
    def guide(self) -> str:
        return "loss" if not self.targets else "mrr" if self.is_ranked else "roc_auc"

    def training_examples(self) -> Examples:
        sampler, edges = self.sampler, self.sampler.graph.edges
        targets = np.flatnonzero((edges[:, 0] != edges[:, 1]) | bool(sampler.relation)).astype(np.int32)
        weights = self._rarity() if self.balance and sampler.relation else None
        negatives, ratio = sampler.options.negatives or "global", sampler.options.negative_ratio or 1
        return TrainingLinks(sampler, targets, negatives, ratio, bool(self.targets), weights)

    def _rarity(self) -> np.ndarray:
        """A triple's weight falls with how often its head, and its tail, have its relation."""
        sampler = self.sampler
        weights = (sampler.relation_degrees.of(sampler.links) + 3).sum(axis=1) ** -0.5
        return weights / weights.mean()

    def _edges(self, part: str) -> np.ndarray:
        if part not in HELD_OUT:
            raise InputError("Links can be scored on --part valid or --part test only.")
        return self.links.get(part, np.empty((0, self.sampler.link_width))).astype(np.int64)

    def _listed(self, part: str) -> dict[int, np.ndarray]:
        """The candidates that the dataset lists for each edge's head (0) and tail (1)."""
        names = enumerate((f"{part}_heads", f"{part}_tails"))
        return {end: self.links[name] for end, name in names if name in self.links}

    def count(self, part: str) -> int:
        edges = len(self._edges(part))
        if not self.targets or not self.is_ranked:
            return edges + len(self.links.get(f"{part}_negatives", ()))
        listed = sum(candidates.shape[1] for candidates in self._listed(part).values())
        return edges * (listed or 2 * self._candidates)

    def _sizes(self) -> str:
        held_out = ", ".join(f"{len(self._edges(part)):,} {part}" for part in HELD_OUT)
        return f"{len(self.sampler.graph.edges):,} train, {held_out} edges"

    def score(self, inference: Inference, part: str, limit: int | None = None) -> Scores:
        edges = self._edges(part)
        if not self.targets or not len(edges):
            examples = Links(self.sampler, evenly(edges, limit), is_asked=False)
            return self._score_examples(inference, examples, None, bool(limit))
        if self.is_ranked:
            return self._rank(inference, part, limit)
        edges, negatives = (evenly(links, limit and limit // 2) for links in (edges, self.links[f"{part}_negatives"]))
        labels = np.repeat([1.0, 0.0], [len(edges), len(negatives)])[:, None]
        examples = Links(self.sampler, np.vstack([edges, negatives]), labels)
        metrics, outcome = self._score_examples(inference, examples, labels, bool(limit))
        assert outcome is not None
        return Scores(metrics | hits(*np.split(outcome[2][:, 0], [len(edges)])), outcome)

    @cached_property
    def _known(self) -> np.ndarray:
        everything = self.sampler.links, *map(self._edges, HELD_OUT)
        return np.sort(np.concatenate([link_codes(links, self.sampler.node_count) for links in everything]))

    def _candidate_count(self, listed: dict[int, np.ndarray], is_training: bool) -> int:
        nodes = self.sampler.node_count
        if is_training:
            return _CANDIDATES_WHILE_TRAINING if listed else min(_CANDIDATES_WHILE_TRAINING, nodes)
        if listed:
            return listed[min(listed)].shape[1]
        if (count := self._candidates) < nodes:
            say(f"Ranking against {count:,} of {nodes:,} nodes (--candidates), which scores higher than against all")
        return count

    def _rank(self, inference: Inference, part: str, limit: int | None) -> Scores:
        """Ranks each edge against others with another head, and against others with another tail."""
        edges, listed, rng = self._edges(part), self._listed(part), np.random.default_rng(0)
        count = self._candidate_count(listed, is_training=bool(limit))

        def candidates(rows: np.ndarray, end: int) -> np.ndarray:
            if listed:
                return listed[end][rows, :count]
            return np.stack([rng.choice(self.sampler.node_count, count, replace=False) for _ in rows])

        chosen, all_ranks = evenly(np.arange(len(edges)), limit and limit // 8), []
        pieces = min(len(chosen), 1 + len(chosen) * count // _CANDIDATES_AT_ONCE)
        for rows in np.array_split(chosen, pieces):
            groups = [_with_rivals(edges[rows], end, candidates(rows, end)) for end in listed or (0, 1)]
            all_ranks.append(self._rank_first(inference, np.concatenate(groups), filtered=not listed))
        return Scores(rank_metrics(np.concatenate(all_ranks)) | {"count": len(chosen), "candidates": count})

    def _rank_first(self, inference: Inference, groups: np.ndarray, filtered: bool) -> np.ndarray:
        """The rank of each group's first link. `filtered` passes over candidates that are known to be true."""
        links = groups.reshape(-1, groups.shape[2])
        is_scored = np.ones(groups.shape[:2], bool)
        if filtered:
            is_known = is_among(link_codes(links, self.sampler.node_count), self._known).reshape(is_scored.shape)
            is_scored[:, 1:] = ~is_known[:, 1:]
        distinct, which = np.unique(links[is_scored.ravel()], axis=0, return_inverse=True)
        scores = np.full(is_scored.shape, np.nan)
        scores[is_scored] = inference.average(predictions, Links(self.sampler, distinct))[which, 0]
        return ranks(scores[:, 0], scores[:, 1:])
