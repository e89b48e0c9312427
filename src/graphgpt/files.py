"""Writing so that an interruption leaves the old content or the new, and reading our own JSON back."""

import errno
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from graphgpt.errors import InputError

PathLike = str | os.PathLike[str]
_NOT_THE_FILES_FAULT = (errno.EACCES, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOMEM)


@contextmanager
def atomically(path: Path, replace_folder: bool = False) -> Iterator[Path]:
    """Yields a scratch path for a file or folder, which becomes `path` if the block succeeds."""
    path = path.resolve()
    if path.is_char_device() or path.is_fifo():  # /dev/null must be written to, not replaced
        yield path
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield scratch
        for file in filter(Path.is_file, [scratch, *scratch.rglob("*")]):
            with file.open("rb+") as stream:  # else a power cut could leave the new name on half a file
                os.fsync(stream.fileno())
        if scratch.is_dir() and path.is_dir() and replace_folder:
            former = path.replace(path.with_name(f".former-{os.getpid()}-{path.name}"))
            scratch.replace(path)
            shutil.rmtree(former)
        else:
            scratch.replace(path)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


def output_file(out: PathLike, inputs: Iterable[object], suffixes: Sequence[str], overwrite: bool) -> Path:
    """The path of `--out`, unless it is of another kind, one of the inputs, or a file that would be lost unasked."""
    path = Path(out).expanduser()
    if path.is_dir() or path.suffix.lower() not in suffixes:
        raise InputError(f"--out must name a {' or '.join(suffixes)} file, not {path}.")
    sources = (Path(source).expanduser() for source in inputs if isinstance(source, str | os.PathLike))
    if path.exists() and any(os.path.exists(source) and path.samefile(source) for source in sources):
        raise InputError(f"--out would overwrite the input, {path}. Choose another name.")
    if not overwrite and path.is_file() and path.stat().st_size:
        raise InputError(f"{path} exists. Choose another --out, or pass --overwrite.")
    return path


def write_json(path: Path, content: Any) -> None:
    with atomically(path) as scratch:
        scratch.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is missing or damaged ({error}). Restore it or make it again.") from error


@contextmanager
def unless_damaged(what: str, remedy: str) -> Iterator[None]:
    """For reading what we stored. Damage can surface as nearly any error, from any of several libraries."""
    try:
        yield
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:
        if getattr(error, "errno", None) in _NOT_THE_FILES_FAULT:
            raise
        problem = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())[:300]
        raise InputError(f"{what} is damaged ({problem}). {remedy}") from error


def check_format_version(path: Path, found: object, supported: int) -> None:
    if found != supported:
        raise InputError(
            f"{path} has format version {found}, and this release reads version {supported}. Upgrade graphgpt."
        )
