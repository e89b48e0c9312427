from pathlib import Path
from typing import Any

from graphgpt.console import say
from graphgpt.errors import InputError
from graphgpt.files import PathLike, atomically
from graphgpt.options import ConvertOptions
from graphgpt.workflows.loading import load
from graphgpt.workflows.model import Model


def convert(model: PathLike | Model, out: PathLike, **options: Any) -> Model:
    """Saves an official or downloaded model in our format. The options are those of `ConvertOptions`."""
    chosen, folder = ConvertOptions.parse(options), Path(out).expanduser()
    if folder.is_file() or any(folder.glob("*")):
        raise InputError(f"{folder} is not a new or empty folder. Choose another --out.")
    loaded = load(model, "cpu", chosen.vocabulary)
    with atomically(folder) as scratch:
        loaded.save(scratch)
    say(f"Saved the model in {folder}")
    return loaded
