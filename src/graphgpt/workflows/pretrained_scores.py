"""What `evaluate` says of a pre-trained model beyond its loss."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from graphgpt.console import is_first_process, say, warn
from graphgpt.data.colours import isomorphism_keys
from graphgpt.data.examples import WholeGraphs, evenly
from graphgpt.data.splits import members, own_split
from graphgpt.data.store import GraphStore
from graphgpt.generation.samples import Samples
from graphgpt.objectives.contrastive import Contrastive
from graphgpt.objectives.smtp import MaskedTokens
from graphgpt.options import DecodingOptions, DeviceOptions, EvaluateOptions, GenerateOptions, MaskOptions
from graphgpt.training import ranks
from graphgpt.workflows.generators import draw_batches, draw_samples, refusal
from graphgpt.workflows.inference import Inference, embeddings
from graphgpt.workflows.model import Model
from graphgpt.workflows.tasks.graphs import GraphTask

_OF_THE_TRAINING_GRAPHS = ("novelty", "vun", "mmd_of_training_graphs", "ratio")
_MOST_GRAPHS = 1000
_MOST_RECOVERED = 256  # graphs, at each ratio


def _recovery(inference: Inference, objective: MaskedTokens, examples: WholeGraphs) -> dict[str, float]:
    """The share of masked tokens that are the likeliest in their cells, in the middle of ten bands of ratios."""
    shares, fixed = {}, copy.copy(objective)
    examples = replace(examples, chosen=evenly(examples.chosen, _MOST_RECOVERED))
    for ratio in np.arange(0.05, 1, 0.1):
        fixed.options = MaskOptions(mask_schedule="fixed", mask_ratio=ratio, mask_unit=objective.options.mask_unit)
        counts = []
        for states, batch in inference.states(examples, fixed):
            is_right = fixed.head.likeliest(states.rows) == batch["targets"]
            counts.append((float((is_right * batch["cell_weights"]).sum()), *batch.counts))
        right, masked = np.sum(ranks.interleave(counts), axis=0)
        if masked:
            shares[f"{ratio:.2f}"] = float(right / masked)
    return shares


def _retrieval(inference: Inference, examples: WholeGraphs) -> dict[str, float]:
    """How often the nearest of all graphs' second walks is that of the same graph. Copies count once."""
    distinct = np.sort(np.unique(isomorphism_keys(examples.graphs, examples.chosen), return_index=True)[1])
    examples = replace(examples, chosen=examples.chosen[evenly(distinct, _MOST_GRAPHS)])
    walks = (replace(inference, walks=1, seed=inference.seed + walk) for walk in range(2))
    first, second = (walk.average(embeddings, examples) for walk in walks)
    return {"top_1": float(np.mean((first @ second.T).argmax(1) == np.arange(len(first)))), "among": len(first)}


def _plot(path: Path, samples: Samples, store: GraphStore, trained_on: np.ndarray) -> None:
    from graphgpt.evaluation.galleries import COLUMNS, draw_gallery

    chosen = evenly(trained_on, COLUMNS)
    if store.smiles is None:
        known = list(map(store.graphs.to_networkx, chosen))
    else:
        known = store.smiles.take(chosen).to_pylist()
    draw_gallery(path, {"Samples": samples.lazy_objects()[: 2 * COLUMNS], "Training data": known})


def _generation(model: Model, task: GraphTask, held_out: np.ndarray, options: EvaluateOptions) -> dict[str, Any]:
    """Graphs get the sizes of the held-out ones, as in the published benchmarks. Molecules choose their own."""
    store, trained_on = task.store, members(task.parts, "train")
    trained_on, count = trained_on if len(trained_on) else held_out, options.num or min(len(held_out), _MOST_GRAPHS)
    has_sizes = options.constraints and not model.tokenizer.schema.is_molecules
    sizes = np.resize(store.graphs.node_counts[evenly(held_out, count)], count) if has_sizes else None
    request = GenerateOptions(
        num=count, seed=options.seed, **options.only(DecodingOptions), **options.only(DeviceOptions)
    )
    say(f"Drawing {count:,} samples (--num)")
    if model.tokenizer.schema.is_molecules and store.smiles is not None:
        from graphgpt.evaluation.generated_molecules import score_molecules

        samples = draw_samples(model, request)
        scores = score_molecules(samples.smiles or (), store, trained_on)
    else:
        from graphgpt.evaluation.generated_graphs import score_graphs

        samples = Samples.concatenate(draw_batches(model, request, sizes))
        invalid = list(samples.problems)
        scores = score_graphs(samples.graphs, store.graphs, trained_on, held_out, options.family, invalid)
    if options.plot and is_first_process():
        _plot(options.plot, samples, store, trained_on)
    if not model.provenance.is_of(store) and own_split(store) is None:
        warn(f"{store.records.origin} did not train the model and has no training part, so novelty cannot be judged.")
        scores = {name: value for name, value in scores.items() if name not in _OF_THE_TRAINING_GRAPHS}
    return {"samples": count, **scores}


def pretrained_scores(model: Model, task: GraphTask, part: str, options: EvaluateOptions) -> dict[str, Any]:
    objective, inference = model.network.objective, model.inference(options)
    examples = WholeGraphs(task.store.graphs, members(task.parts, part))
    scores: dict[str, Any] = {}
    if masked := objective.find(MaskedTokens):
        scores["recovery"] = _recovery(inference, masked, examples)
    if objective.find(Contrastive):
        scores["retrieval"] = _retrieval(inference, examples)
    if options.num != 0 and not refusal(model):
        scores |= _generation(model, task, examples.chosen, options)
    return scores
