"""An official checkpoint as a network and tokenizer of ours."""

from pathlib import Path
from typing import Any

import numpy as np

from graphgpt.console import say
from graphgpt.data.examples import WholeGraphs
from graphgpt.data.sources import read_source
from graphgpt.errors import InputError, some
from graphgpt.models.batch import WalkCollator
from graphgpt.models.encoder import no_larger_than
from graphgpt.models.official.files import DEPTH, VOCABULARIES, choose_weights, is_recent, read_weights
from graphgpt.models.official.vocabulary import ORDERS, create_tokenizer, official_ids, read_tokens, standard_tokens
from graphgpt.models.official.weights import Checkpoint
from graphgpt.models.transformer import Transformer
from graphgpt.objectives.base import Network, Objective
from graphgpt.objectives.ntp import NextTokens
from graphgpt.objectives.smtp import MaskedTokens
from graphgpt.objectives.supervised import Supervised
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.workflows.inference import Inference

TARGET = "homolumogap"  # as PCQM4Mv2 names its label
_ASK = "Say which with `graphgpt convert MODEL --out FOLDER --vocabulary numeric` (or string, or a vocabulary file)."
_CLEARLY_LOWER = 0.6  # of one order's loss to the other's
_PROBE_WALKS = 4
# Rough gaps in eV (model-labelled, not computed), good only for telling a working model from a scrambled one.
_PROBES = {
    "Cc1ccccc1": 6.5,
    "Oc1ccccc1": 6.0,
    "Nc1ccccc1": 5.6,
    "O=Cc1ccccc1": 5.2,
    "O=[N+]([O-])c1ccccc1": 5.2,
    "c1ccc2ccccc2c1": 4.8,
    "c1ccc2cc3ccccc3cc2c1": 3.6,
    "C(=Cc1ccccc1)c1ccccc1": 4.1,
    "O=C1C=CC(=O)C=C1": 3.8,
    "O=C1CCCCC1": 6.0,
    "CCCCCC(=O)OC": 7.7,
    "CCN(CC)CC": 7.8,
    "OC1CCCCC1": 8.8,
    "CCCCOCCCC": 9.1,
}


def _convert(checkpoint: Checkpoint, tokens: list[str]) -> tuple[Network, GraphTokenizer]:
    if checkpoint.vocabulary_size != len(tokens):
        raise InputError(
            f"{checkpoint.path} has {checkpoint.vocabulary_size:,} tokens, and the molecule vocabulary has "
            f"{len(tokens):,}. If it is a model of molecules, put the vocabulary of its training beside config.json."
        )
    tokenizer = create_tokenizer(tokens)
    config, vocabulary = checkpoint.architecture(tokenizer), tokenizer.vocabulary
    ids = official_ids(tokens, vocabulary)
    objective: Objective
    with no_larger_than(checkpoint.tensors.values()):
        if checkpoint.is_finetuned:
            objective = Supervised(config, vocabulary, [{"name": TARGET}])
        else:
            kind = NextTokens if config.causal else MaskedTokens
            objective = kind(config, vocabulary, head="paper", spare_classes=len(ids) - len(vocabulary))
        network = Network(Transformer(config), objective)
    network.load_state_dict(checkpoint.state_dict(config, ids))
    return network, tokenizer


def _probe_loss(network: Network, tokenizer: GraphTokenizer) -> float:
    graphs, gaps = read_source(list(_PROBES)).graphs, np.array([*_PROBES.values()])[:, None]
    examples, collator = WholeGraphs(graphs, np.arange(len(graphs)), gaps), WalkCollator(tokenizer)
    walks = (Inference(network, collator, seed=seed).losses(examples) for seed in range(_PROBE_WALKS))
    return float(np.mean([losses[network.objective.name] for losses in walks]))


def _order_by_loss(checkpoint: Checkpoint) -> tuple[str, str]:
    losses = {order: _probe_loss(*_convert(checkpoint, standard_tokens(order))) for order in ORDERS}
    best, worst = sorted(ORDERS, key=losses.__getitem__)
    evidence = f"loss on {len(_PROBES)} molecules: " + ", ".join(f"{o} {loss:.2f}" for o, loss in losses.items())
    if not losses[best] < _CLEARLY_LOWER * losses[worst]:
        raise InputError(f"{checkpoint.path} may have either order of the vocabulary ({evidence}). {_ASK}")
    return best, evidence


def _choose_vocabulary(checkpoint: Checkpoint, folder: Path) -> tuple[str, str]:
    """An order or a file, and the reason for it."""
    files = sorted(path for pattern in VOCABULARIES for path in folder.glob(pattern) if path.is_file())
    if len({tuple(read_tokens(path)) for path in files}) > 1:
        raise InputError(f"{folder} holds vocabularies that differ: {some(path.name for path in files)}. {_ASK}")
    if files:
        return str(files[0].absolute()), "found beside config.json"
    if is_recent(checkpoint.config):
        return "numeric", f"written with transformers {checkpoint.config['transformers_version']}"
    return _order_by_loss(checkpoint)


def load_official(
    folder: Path, config: dict[str, Any], within: Path, vocabulary: str | None
) -> tuple[Network, GraphTokenizer]:
    """`within` is the run folder, or the epoch or weights file in it that is wanted."""
    paths = (path for depth in range(DEPTH) for path in folder.glob("*/" * depth + "*") if path.is_file())
    path = choose_weights(folder, config, [path.relative_to(folder).as_posix() for path in paths], within)
    checkpoint = Checkpoint(path, config, read_weights(path))
    checkpoint.check()
    try:
        chosen, reason = (vocabulary, "as asked") if vocabulary else _choose_vocabulary(checkpoint, folder)
        tokens = standard_tokens(chosen) if chosen in ORDERS else read_tokens(Path(chosen).expanduser())
        converted = _convert(checkpoint, tokens)
    except InputError:
        raise
    except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise InputError(f"{path} and its config.json are no whole model ({problem}). Restore them.") from error
    say(f"Official checkpoint: {path}\nVocabulary: {chosen} ({reason})")
    return converted
