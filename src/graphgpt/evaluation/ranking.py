"""Link metrics, with OGB's treatment of ties."""

import numpy as np

_HITS_AGAINST_ALL, _HITS_AGAINST_OWN = (10, 20, 50, 100), (1, 3, 10)


def hits(positives: np.ndarray, negatives: np.ndarray) -> dict[str, float]:
    """The share of edges that score above the K-th best of the non-edges that they share. A tie is a miss."""
    best = np.sort(negatives)[::-1]
    return {f"hits@{k}": float((positives > best[k - 1]).mean()) for k in _HITS_AGAINST_ALL if k <= len(best)}


def ranks(positives: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Each edge's rank among its own candidates, NaN ones left out. Ties take the middle rank."""
    return 1 + ((candidates > positives[:, None]).sum(1) + (candidates >= positives[:, None]).sum(1)) / 2


def rank_metrics(edge_ranks: np.ndarray) -> dict[str, float]:
    shares = {f"hits@{k}": float((edge_ranks <= k).mean()) for k in _HITS_AGAINST_OWN}
    return {"mrr": float((1 / edge_ranks).mean()), **shares}
