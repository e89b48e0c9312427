"""Public datasets, by name or from a folder in OGB's, TU's or Planetoid's layout."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from graphgpt.data.cache import cached
from graphgpt.data.download import downloaded
from graphgpt.data.readers.public.addresses import ADDRESSES
from graphgpt.data.readers.public.karate import read_karate
from graphgpt.data.readers.public.ogb import ogb_files, read_ogb
from graphgpt.data.readers.public.planetoid import planetoid_files, read_planetoid
from graphgpt.data.readers.public.tu import read_tu, tu_files
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError

# For each layout: the files of a dataset, none if the folder holds no such dataset; and its reader.
_LAYOUTS = ((ogb_files, read_ogb), (planetoid_files, read_planetoid), (tu_files, read_tu))


def known_names() -> list[str]:
    return ["karate", *ADDRESSES]


def read_folder(folder: Path) -> GraphStore | None:
    """The dataset of which this is the folder, the raw/ folder or, for a TU set, the zip; None if there is none."""
    folder = folder.absolute()
    root = folder.parent if folder.name == "raw" else folder
    read = _reader(root, root.resolve().name)
    return read() if read else None


def read_named(name: str) -> GraphStore | None:
    """A dataset of `known_names`, in any letter case, downloaded on first use; None for any other name."""
    known = {known.casefold(): known for known in known_names()}.get(name.casefold())
    if known is None:
        return None
    if known == "karate":
        return read_karate()

    def check(folder: Path) -> None:
        read = _reader_of_download(folder, known)
        if not ADDRESSES[known][0].endswith(".zip"):  # loose files have no checksums, so only reading tells
            read()

    return _reader_of_download(downloaded(known, ADDRESSES[known], check), known)()


def _reader(root: Path, origin: str) -> Callable[[], GraphStore] | None:
    for list_files, read in _LAYOUTS:
        if files := list_files(root):
            settings = origin, [str(file.relative_to(root)) for file in files]
            return partial(cached, files, settings, partial(read, root, origin))
    return None


def _reader_of_download(folder: Path, name: str) -> Callable[[], GraphStore]:
    for root in folder, *sorted(folder.iterdir()):
        if read := _reader(root, name):
            return read
    raise InputError(f"{folder} does not hold {name}. Delete it if it is still there, and check {ADDRESSES[name][0]}.")
