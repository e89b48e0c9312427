"""Where a MODEL is: on this machine, or on a hub, from which only the files that it needs are downloaded."""

import glob
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from graphgpt.errors import InputError, missing_extra
from graphgpt.files import PathLike, read_json
from graphgpt.models.official import files as official

CONFIG = "config.json"
_REMOTE = re.compile(r"(\w+):(\w[\w.-]*/\w[\w.-]*)(?:/(.+))?")


class Repository(NamedTuple):
    download: Callable[..., PathLike]  # takes `allow_patterns`, and returns the folder in the client's cache
    list_files: Callable[[], list[str]]


def _modelscope(name: str) -> Repository:
    try:
        from modelscope_hub import HubApi
    except ImportError:
        raise missing_extra("ModelScope", "modelscope", "modelscope-hub") from None
    api = HubApi(endpoint=HubApi().resolve_endpoint_for_read(name))
    return Repository(
        partial(api.download_repo, name, "model"),
        lambda: [file.path for file in api.list_repo_files(name, "model") if file.type != "tree"],
    )


def _hugging_face(name: str) -> Repository:
    from huggingface_hub import list_repo_files, snapshot_download

    return Repository(partial(snapshot_download, name), partial(list_repo_files, name))


_HUBS = {"modelscope": _modelscope, "hf": _hugging_face}


def _homes(path: Path) -> list[Path]:
    """Where the `config.json` of this folder or weights file may be, nearest first."""
    return [path, *path.parents[: official.DEPTH]]


def find_config(path: Path) -> tuple[Path, dict[str, Any]] | None:
    """The model's folder and configuration. Only an official model may be named by a path inside its folder."""
    folder = next((home for home in _homes(path) if (home / CONFIG).is_file()), None)
    config = read_json(folder / CONFIG) if folder else None
    if folder is None or not isinstance(config, dict):
        return None
    return (folder, config) if folder == path or config.get("model_type") == official.MODEL_TYPE else None


def _download(repository: Repository, inner: Path, own_files: Sequence[str]) -> Path:
    def fetch(folder: Path, *patterns: str) -> None:
        prefix = Path(glob.escape(folder.relative_to(root).as_posix()))
        repository.download(allow_patterns=[(prefix / pattern).as_posix() for pattern in patterns])

    configs = [glob.escape((home / CONFIG).as_posix()) for home in _homes(inner)]
    root = Path(repository.download(allow_patterns=configs))
    found = find_config(root / inner)
    if found is None:
        homes = [str(Path(name).parent) for name in repository.list_files() if Path(name).name == CONFIG]
        raise InputError(f"there is no {CONFIG} at that path. The folders that have one: {', '.join(homes) or 'none'}")
    folder, config = found
    if config.get("model_type") != official.MODEL_TYPE:
        if "format_version" in config:  # else it is somebody else's model, and may be huge
            fetch(folder, *own_files, *(f"{name}/*" for name in own_files if "." not in name))
        return folder
    fetch(folder, CONFIG, official.LATEST, *official.VOCABULARIES)
    paths = (root / name for name in repository.list_files())
    names = [path.relative_to(folder).as_posix() for path in paths if path.is_relative_to(folder)]
    weights = official.choose_weights(folder, config, names, root / inner)
    fetch(folder, glob.escape(weights.relative_to(folder).as_posix()))
    return weights


def locate(model: PathLike, own_files: Sequence[str]) -> Path:
    """The model's local path. Only a name that starts with a hub's prefix touches the network."""
    text = Path(model).as_posix()
    hub = text.partition(":")[0]
    if hub not in _HUBS or hub == text:
        return Path(model).expanduser()
    match = _REMOTE.fullmatch(text)
    if match is None or ".." in Path(text).parts:
        raise InputError(f"{model} is not of the form {hub}:OWNER/NAME or {hub}:OWNER/NAME/PATH.")
    try:
        return _download(_HUBS[hub](match[2]), Path(match[3] or ""), own_files)
    except Exception as error:  # each client has its own errors, and those of its HTTP library
        hint = "" if isinstance(error, InputError) else "\nCheck the name, your access token and the connection."
        raise InputError(f"Cannot download {text}: {error}{hint}") from error
