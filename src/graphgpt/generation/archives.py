"""Reading back our own .npz files, which may have been damaged since."""

from pathlib import Path

import numpy as np

from graphgpt.errors import InputError


def read_arrays(path: Path, forms: dict[str, tuple[str, int]], remedy: str) -> dict[str, np.ndarray]:
    """`forms` gives each array's allowed kinds of dtype, and its number of axes. Nothing is unpickled."""
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as saved:
            arrays = {name: np.asarray(saved[name]) for name in forms}
    except Exception as error:  # zipfile, zlib and NumPy's header parser raise a dozen kinds between them
        raise InputError(f"{path} is damaged ({error}). {remedy}") from error
    for name, (kinds, axes) in forms.items():
        if (array := arrays[name]).dtype.kind not in kinds or array.ndim != axes:
            raise InputError(f"{path} is damaged: `{name}` cannot be {array.dtype} of shape {array.shape}. {remedy}")
    return arrays
