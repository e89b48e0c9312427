"""Verbs to workflows. The flags are made from the classes in `options.py`, which also check their values."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

import graphgpt
from graphgpt import options
from graphgpt.errors import InputError, TrainingError
from graphgpt.options.transfer import EXPERIMENTS


class Verb(NamedTuple):
    summary: str
    options: type[options.Options]
    inputs: tuple[str, ...] = ("data",)
    out: str | None = None


VERBS = {
    "demo": Verb("pre-train, fine-tune and predict on RDKit's sample molecules", options.DemoOptions, (), "DIR"),
    "prepare": Verb("read data once into a store", options.PrepareOptions, out="STORE"),
    "tokenize": Verb("print token rows and draw a walk", options.TokenizeOptions),
    "pretrain": Verb("train on unlabelled graphs", options.PretrainOptions, out="RUN"),
    "finetune": Verb("train on labels, from scratch or from --init", options.FinetuneOptions, out="RUN"),
    "compare": Verb("score the transformer, a GNN and a forest on one split", options.CompareOptions, out="DIR"),
    "evaluate": Verb("print a model's metrics as JSON", options.EvaluateOptions, ("model", "data")),
    "predict": Verb("write a prediction for each row", options.TableOptions, ("model", "data"), "FILE.csv"),
    "embed": Verb("write a vector for each row", options.PredictOptions, ("model", "data"), "FILE.npy"),
    "generate": Verb("write new molecules or graphs", options.GenerateOptions, ("model",), "FILE.smi|FILE.g6"),
    "transfer": Verb(
        "study how models carry over to other graphs", options.TransferOptions, ("experiment", "input"), "DIR"
    ),
    "convert": Verb("save an official or remote model in our format", options.ConvertOptions, ("model",), "DIR"),
}
_INPUTS = {
    "data": "a file of molecules, graphs or edges, a dataset folder or name, or a prepared store",
    "model": "a run folder, an official checkpoint, hf:OWNER/NAME or modelscope:OWNER/NAME",
    "experiment": "; ".join(f"{name} ({summary})" for name, summary in EXPERIMENTS.items()),
    "input": "what the experiment takes",
}
_SEVERAL = {("pretrain", "data"): "+", ("transfer", "input"): "*"}
_HAVE_A_USUAL_OUT = ("demo", "compare", "transfer")


def _add_option(group: Any, name: str, field: Any) -> None:
    kinds = (field.annotation, *get_args(field.annotation))
    has_default = field.default is not None and field.default is not False and field.default != []
    shown = field.description + (f" (default: {field.default})" if has_default else "")
    settings: dict[str, Any] = {"help": shown.replace("%", "%%")}
    if bool in kinds:
        settings["action"] = "store_true" if field.default is False else argparse.BooleanOptionalAction
    elif get_origin(field.annotation) is list:
        settings |= {"nargs": "+", "action": "extend"}
    elif choices := next((get_args(kind) for kind in kinds if get_origin(kind) is Literal), None):
        settings["metavar"] = "{" + ",".join(choices) + "}"
    group.add_argument(options.flag(name), **settings)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="graphgpt", description="Transformers on graphs and molecules.")
    parser.add_argument("--local_rank", help=argparse.SUPPRESS)  # DeepSpeed's launcher passes it
    verbs = parser.add_subparsers(dest="verb", metavar="VERB", required=True)
    for name, verb in VERBS.items():
        command = verbs.add_parser(
            name,
            help=verb.summary,
            description=verb.summary,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
            usage=" ".join(
                ["%(prog)s", *map(str.upper, verb.inputs), *(["--out", verb.out] if verb.out else []), "[options]"]
            ),
        )
        for source in verb.inputs:
            command.add_argument(
                source, metavar=source.upper(), help=_INPUTS[source], nargs=_SEVERAL.get((name, source))
            )
        if verb.out:
            command.add_argument(
                "--out", metavar=verb.out, required=name not in _HAVE_A_USUAL_OUT, help="where to write"
            )
        command.add_argument("--config", metavar="FILE.yaml", help="options as `name: value`; flags win over them")
        for owner in verb.options.__mro__:
            own = [field for field in vars(owner).get("__annotations__", ()) if field in verb.options.model_fields]
            group = command.add_argument_group(owner.__name__.removesuffix("Options").lower()) if own else None
            for field in own:
                _add_option(group, field, verb.options.model_fields[field])
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    known, rest = parser.parse_known_args(argv)  # argparse closes a list of inputs at the first option
    if rest and (known.verb != "transfer" or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    arguments = vars(known)
    verb, _ = arguments.pop("verb"), arguments.pop("local_rank")
    inputs = [arguments.pop(name, []) for name in VERBS[verb].inputs]
    if verb == "pretrain":  # a list of strings would be taken for SMILES
        inputs = [inputs[0][0] if len(inputs[0]) == 1 else list(map(Path, inputs[0]))]
    elif verb == "transfer":
        inputs = [inputs[0], *inputs[1], *rest]
    try:
        VERBS[verb].options.parse({k: v for k, v in arguments.items() if k != "out"})  # before the slow imports
        result = getattr(graphgpt, verb)(*inputs, **arguments)
    except BrokenPipeError:  # as after `| head`
        sys.stdout = None
        return 0
    except (InputError, OSError, TrainingError) as error:
        print(f"graphgpt: error: {error}", file=sys.stderr)
        return 1 if isinstance(error, TrainingError) else 2
    except KeyboardInterrupt:
        print("graphgpt: interrupted", file=sys.stderr)
        return 130
    from graphgpt.console import is_first_process  # here, so that --help does not wait for rich

    if (verb == "evaluate" or (verb == "transfer" and inputs[0] == "report")) and is_first_process():
        print(json.dumps(result))
    return 0
