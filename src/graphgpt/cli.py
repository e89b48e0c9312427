"""Verbs to workflows. The flags are made from the classes in `options/`, which also check their values."""

import argparse
import gc
import io
import json
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

import graphgpt
from graphgpt.errors import InputError, TrainingError


class Verb(NamedTuple):
    summary: str
    options_name: str
    inputs: tuple[str, ...] = ("data",)
    out: str | None = None

    @property
    def options(self) -> Any:
        """Imported only now, so that the list of verbs does not wait for pydantic."""
        return getattr(import_module("graphgpt.options"), self.options_name)


VERBS = {
    "demo": Verb("pre-train, fine-tune and predict on RDKit's sample molecules", "DemoOptions", (), "DIR"),
    "prepare": Verb("read data once into a store", "PrepareOptions", out="STORE"),
    "tokenize": Verb("print token rows and draw a walk", "TokenizeOptions"),
    "pretrain": Verb("train on unlabelled graphs", "PretrainOptions", out="RUN"),
    "finetune": Verb("train on labels, from scratch or from --init", "FinetuneOptions", out="RUN"),
    "compare": Verb("score the transformer, a GNN and a forest on one split", "CompareOptions", out="DIR"),
    "evaluate": Verb("print a model's metrics as JSON", "EvaluateOptions", ("model", "data")),
    "predict": Verb("write a prediction for each row", "TableOptions", ("model", "data"), "FILE.csv"),
    "embed": Verb("write a vector for each row", "EmbedOptions", ("model", "data"), "FILE.npy"),
    "generate": Verb("write new molecules or graphs", "GenerateOptions", ("model",), "FILE.smi|FILE.g6"),
    "transfer": Verb("study how models carry over to other graphs", "TransferOptions", ("experiment", "input"), "DIR"),
    "convert": Verb("save an official or remote model in our format", "ConvertOptions", ("model",), "DIR"),
}
_SEVERAL = {("pretrain", "data"): "+", ("transfer", "input"): "*"}
_HAVE_A_USUAL_OUT = ("demo", "compare", "transfer")
_YOUNG_OBJECTS = 100_000  # between collections; at Python's 700, they take a fifth of the time of importing torch


def _describe_input(name: str) -> str:
    from graphgpt.options.transfer import EXPERIMENTS

    return {
        "data": "a file of molecules, graphs or edges, a dataset folder or name, or a prepared store",
        "model": "a run folder, an official checkpoint, hf:OWNER/NAME or modelscope:OWNER/NAME",
        "experiment": "; ".join(f"{experiment} ({summary})" for experiment, summary in EXPERIMENTS.items()),
        "input": "what the experiment takes",
    }[name]


def _add_option(group: Any, name: str, field: Any) -> None:
    from graphgpt.options import flag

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
    group.add_argument(flag(name), **settings)


def _add_arguments(command: argparse.ArgumentParser, name: str) -> None:
    verb, fields = VERBS[name], VERBS[name].options.model_fields
    out = ["--out", verb.out] if verb.out else []
    command.usage = " ".join(["%(prog)s", *map(str.upper, verb.inputs), *out, "[options]"])
    for source in verb.inputs:
        count = _SEVERAL.get((name, source))
        command.add_argument(source, metavar=source.upper(), help=_describe_input(source), nargs=count)
    if verb.out:
        command.add_argument("--out", metavar=verb.out, required=name not in _HAVE_A_USUAL_OUT, help="where to write")
    command.add_argument("--config", metavar="FILE.yaml", help="options as `name: value`; flags win over them")
    for owner in verb.options.__mro__:
        if own := [field for field in vars(owner).get("__annotations__", ()) if field in fields]:
            group = command.add_argument_group(owner.__name__.removesuffix("Options").lower())
            for field in own:
                _add_option(group, field, fields[field])


def build_parser(words: Sequence[str] = ()) -> argparse.ArgumentParser:
    """Knows the arguments of the verbs among these words only."""
    parser = argparse.ArgumentParser(
        prog="graphgpt",
        description="Transformers on graphs and molecules.",
        epilog="Start with `graphgpt demo`. `graphgpt VERB --help` lists a verb's options.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {graphgpt.__version__}")
    parser.add_argument("--local_rank", help=argparse.SUPPRESS)  # DeepSpeed's launcher passes it
    verbs = parser.add_subparsers(dest="verb", metavar="VERB", required=True)
    for name, verb in VERBS.items():
        command = verbs.add_parser(
            name, help=verb.summary, description=verb.summary, argument_default=argparse.SUPPRESS, allow_abbrev=False
        )
        if name in words:
            _add_arguments(command, name)
    return parser


def parse(words: Sequence[str]) -> tuple[str, list[Any], dict[str, Any]]:
    """The verb, and the inputs and options of its function."""
    parser = build_parser(words)
    known, rest = parser.parse_known_args(words or ["--help"])  # argparse closes a list of inputs at the first option
    options = vars(known)
    verb, _ = options.pop("verb"), options.pop("local_rank")
    inputs = [options.pop(name, []) for name in VERBS[verb].inputs]
    if unknown := [word.partition("=")[0] for word in rest if word.startswith("--")]:
        raise InputError(VERBS[verb].options.no_such_option(unknown[0].removeprefix("--").replace("-", "_")))
    if verb == "transfer":
        return verb, [inputs[0], *inputs[1], *rest], options
    if rest:
        raise InputError(f"{rest[0]!r} is no argument of {verb}. Put quotes around a name that has spaces.")
    if verb == "pretrain":  # a list of strings would be taken for SMILES
        inputs = [inputs[0][0] if len(inputs[0]) == 1 else list(map(Path, inputs[0]))]
    return verb, inputs, options


def main(argv: Sequence[str] | None = None) -> int:
    try:
        verb, inputs, options = parse(sys.argv[1:] if argv is None else argv)
        VERBS[verb].options.parse({k: v for k, v in options.items() if k != "out"})  # before the slow imports
        result = getattr(graphgpt, verb)(*inputs, **options)
    except BrokenPipeError:  # as after `| head`
        sys.stdout = None
        return 0
    except (InputError, OSError, TrainingError) as error:
        print(f"graphgpt: error: {error}", file=sys.stderr)
        return 1 if isinstance(error, TrainingError) else 2
    except MemoryError as error:
        print(f"graphgpt: error: out of memory. {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("graphgpt: interrupted", file=sys.stderr)
        return 130
    from graphgpt.console import is_first_process  # here, so that --help does not wait for rich

    if (verb == "evaluate" or (verb == "transfer" and inputs[0] == "report")) and is_first_process():
        print(json.dumps(result))
    return 0


def run() -> int:
    """`main`, in a process of its own."""
    gc.set_threshold(_YOUNG_OBJECTS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # ids and names need not be in the terminal's encoding
    try:
        return main()
    finally:
        gc.freeze()  # the last collection, over all of torch, would free nothing that exiting does not
