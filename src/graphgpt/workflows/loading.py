"""Opening a model: a run folder of ours or an official checkpoint, here or on a hub."""

import copy
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from graphgpt.data.integrity import check_numbers, read_array
from graphgpt.data.sampling.sampler import SubgraphSampler
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError
from graphgpt.files import PathLike, check_format_version, read_json, unless_damaged
from graphgpt.generation.outlines import Outlines
from graphgpt.models.encoder import no_larger_than
from graphgpt.models.official.files import MODEL_TYPE as OFFICIAL_TYPE
from graphgpt.options import DeviceOptions, FinetuneOptions, SamplerOptions
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.training.hardware import choose_device
from graphgpt.workflows.hubs import CONFIG, find_config, locate
from graphgpt.workflows.model import (
    FORMAT_VERSION,
    GRAPH,
    MEMBERS,
    MODEL_FILES,
    OBJECTIVE,
    PARTITION,
    SAMPLER,
    WEIGHTS,
    Model,
)
from graphgpt.workflows.networks import ENCODERS, build_encoder, build_network
from graphgpt.workflows.provenance import Provenance


def _load_sampler(folder: Path, tokenizer: GraphTokenizer) -> SubgraphSampler | None:
    if not (folder / SAMPLER).exists():
        return None
    options, store = SamplerOptions(**read_json(folder / SAMPLER)), GraphStore.open(folder / GRAPH)
    part_of, nodes = read_array(folder / PARTITION), len(store.records)
    check_numbers(part_of, PARTITION, range(nodes), nodes if "metis" in options.sampler else None)
    sampler = SubgraphSampler(store, options, part_of)
    tokenizer.coder.check(sampler.schema)
    return sampler


def _load_own(folder: Path, config: dict[str, Any]) -> Model:
    if config.get("model_type") not in ENCODERS:
        raise InputError(f"{folder} holds a model of type {config.get('model_type')!r}, not one of ours.")
    check_format_version(folder, config.get("format_version"), FORMAT_VERSION)
    objective, tokenizer = read_json(folder / OBJECTIVE), GraphTokenizer.load(folder)
    averaged = FinetuneOptions(walks=objective["walks"], members=objective["members"])
    assert averaged.walks and averaged.members
    weights = load_file(folder / WEIGHTS)
    with no_larger_than(weights.values()):
        network = build_network(build_encoder(config, tokenizer), tokenizer, objective["name"], **objective["settings"])
    network.load_state_dict(weights)
    others = [copy.deepcopy(network) for _ in range(1, averaged.members)]
    if others:
        torch.nn.ModuleList(others).load_state_dict(load_file(folder / MEMBERS))
    sampler, seen = _load_sampler(folder, tokenizer), Provenance.load(folder)
    return Model(network, tokenizer, averaged.walks, sampler, seen, Outlines.load(folder), others)


def _not_a_model(path: Path) -> InputError:
    if path.is_dir():
        hint = "If its training was interrupted, run that command again."
    elif path.exists():
        hint = f"Name a run folder, or an official weights file in a folder with its {CONFIG}."
    else:
        hint = "No such folder. A model on a hub is named hf:OWNER/NAME or modelscope:OWNER/NAME."
    return InputError(f"{path} holds no trained model. {hint}")


def load(model: PathLike | Model, device: str | None = None, vocabulary: str | None = None) -> Model:
    """Opens a run folder, an official checkpoint, `hf:OWNER/NAME` or `modelscope:OWNER/NAME`.

    `vocabulary` is that of an official checkpoint: "numeric", "string" or a file.
    """
    if isinstance(model, Model):
        return model
    path = locate(model, MODEL_FILES)
    found = find_config(path) if path.exists() else None
    if found is None:
        raise _not_a_model(path)
    folder, config = found
    with torch.random.fork_rng(devices=[]):
        if config.get("model_type") == OFFICIAL_TYPE:
            from graphgpt.workflows.official import load_official

            loaded = Model(*load_official(folder, config, path, vocabulary))
        else:
            with unless_damaged(f"The model in {folder}", "Restore it or train it again."):
                loaded = _load_own(folder, config)
    loaded.network.to(choose_device(DeviceOptions.parse({"device": device}).device))
    return loaded
