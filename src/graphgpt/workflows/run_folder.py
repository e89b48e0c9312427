"""The folder that a training writes: claiming it, resuming in it, and marking it as finished."""

import hashlib
import shutil
from pathlib import Path
from typing import Any, TypeVar

import yaml

from graphgpt.errors import InputError, some
from graphgpt.files import atomically, check_format_version, read_json, write_json
from graphgpt.options import FinetuneOptions, RunOptions, flag, read_config
from graphgpt.training.checkpoints import saved_checkpoints
from graphgpt.training.loop import CHECKPOINTS, TENSORBOARD
from graphgpt.workflows.model import FORMAT_VERSION, MODEL_FILES, WEIGHTS, Model
from graphgpt.workflows.tasks.base import Task

Options = TypeVar("Options", bound=RunOptions)

RUN, SETTINGS, METRICS, REPORT = "run.json", "settings.yaml", "metrics.json", "report.png"
_OURS = (METRICS, CHECKPOINTS, TENSORBOARD, SETTINGS, REPORT, *MODEL_FILES, RUN)
_FREE_TO_CHANGE = {"overwrite", "device", "compile", "save_every", "accumulate", "recompute"}  # when resuming


def _request(verb: str, options: RunOptions) -> dict[str, Any]:
    return {"verb": verb, **options.model_dump(mode="json", exclude=_FREE_TO_CHANGE)}


def data_digests(task: Task, parent: Model | None) -> dict[str, str]:
    """Of all that a run starts from, beside its options."""
    if parent is None:
        return task.digests()
    weights = hashlib.sha256()
    for tensor in parent.network.state_dict().values():
        weights.update(tensor.numpy().tobytes())
    return task.digests() | {"--init weights": weights.hexdigest()}


def finished_metrics(path: Path, options: FinetuneOptions, digests: dict[str, str]) -> dict[str, Any] | None:
    """Those of the run in `path`, if it is this very fine-tuning on these data."""
    if options.overwrite or not (path / METRICS).exists() or not (path / RUN).exists():
        return None
    saved = read_json(path / RUN)
    is_same = saved["data"] == digests and saved["request"] == _request("finetune", options)
    return read_json(path / METRICS) if is_same else None


class RunFolder:
    """A run is finished once `metrics.json` exists, which is written last."""

    def __init__(self, path: Path, verb: str, options: RunOptions) -> None:
        """Refuses a folder that must not be written to. Changes nothing yet."""
        self.path, self.overwrite = path, options.overwrite
        self.request = _request(verb, options)
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, and --out must be a folder.")
        if options.init and options.init.expanduser().resolve() == path.resolve():
            raise InputError(f"--init and --out are both {path}. Choose another --out.")
        if not options.overwrite:
            has_only_its_model = (path / WEIGHTS).exists() and not saved_checkpoints(path / CHECKPOINTS)
            if (path / RUN).exists() and ((path / METRICS).exists() or has_only_its_model):
                raise InputError(f"{path} holds a finished run. Choose another --out, or pass --overwrite.")
            if not (path / RUN).exists() and any(not p.name.startswith(".partial-") for p in path.glob("*")):
                raise InputError(f"{path} holds other files. Choose another --out, or pass --overwrite.")
        if not (path / RUN).exists() and (folders := [name for name in _OURS if (path / name).is_dir()]):
            raise InputError(f"{path} is not a run, and its folder {folders[0]} would be lost. Choose another --out.")
        self.resumes = not options.overwrite and bool(saved_checkpoints(path / CHECKPOINTS))

    def frozen(self, options: Options) -> Options:
        """The settings with which the unfinished run began, if this is the same request."""
        saved = read_json(self.path / RUN)
        check_format_version(self.path, saved.get("format_version"), FORMAT_VERSION)
        before = saved["request"]
        self._refuse([f"{flag(k)} was {before[k]}" for k, v in self.request.items() if before.get(k, v) != v])
        changed = options.model_dump(include=_FREE_TO_CHANGE, exclude_none=True)
        return type(options).parse(read_config(self.path / SETTINGS) | changed)

    def check_data(self, digests: dict[str, str]) -> None:
        before = read_json(self.path / RUN)["data"]
        self._refuse([f"the {name} differ" for name, digest in digests.items() if before.get(name) != digest])

    def _refuse(self, changes: list[str]) -> None:
        if changes:
            raise InputError(
                f"{self.path} holds an unfinished run with other settings or data: {some(changes)}. "
                "Repeat its command to resume it, choose another --out, or pass --overwrite."
            )

    def begin(self, options: RunOptions, data: dict[str, str]) -> None:
        """Replaces our own files, and leaves any others."""
        for name in _OURS:
            if (self.path / name).is_dir():
                shutil.rmtree(self.path / name)
            (self.path / name).unlink(missing_ok=True)
        write_json(self.path / RUN, {"format_version": FORMAT_VERSION, "data": data, "request": self.request})
        settings = options.model_dump(mode="json", exclude={"overwrite", "device", "epochs", "rows"}, exclude_none=True)
        with atomically(self.path / SETTINGS) as scratch:
            scratch.write_text(yaml.safe_dump(settings, allow_unicode=True), encoding="utf-8")

    def finish(self, metrics: dict[str, Any]) -> None:
        write_json(self.path / METRICS, metrics)
        shutil.rmtree(self.path / CHECKPOINTS, ignore_errors=True)
