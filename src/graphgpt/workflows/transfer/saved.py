"""A sweep's JSON files, checked as they are read back: they may be damaged, or come from someone else."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from graphgpt.errors import InputError, quoted
from graphgpt.files import read_json

Number = Annotated[float, Field(ge=0, le=1e15)]
Name = Annotated[str, Field(pattern=r"^\w{1,200}$")]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class _Encoding(_Strict):
    kind: Literal["eig", "proj"]
    k: Number
    m: Number


class _Result(_Strict):
    """The fields that are drawn."""

    train_error: Number
    test_error: Number
    id_error: Number | None
    ood_error: Number | None
    discrepancy_set: Number
    eigengap_min: Number
    sampling_error: Number | None
    graphon_mismatch: Number | None
    encoding_constant: Number
    std: dict[str, Number] = {}


class _SizeShift(_Result):
    lambda_mix: Number


class _RealMerge(_Result):
    merging_ratio: Number


class _MergeGraph(_SizeShift, _RealMerge):
    merging_size: Number
    num_merged: Number


class _PeSweep(_Result):
    pe: _Encoding


class _Perturb(_Result):
    avg_l2_distance: Number


_RESULTS: dict[str, type[_Result]] = {
    "size-shift": _SizeShift,
    "merge-graph": _MergeGraph,
    "pe-sweep": _PeSweep,
    "perturb": _Perturb,
    "real-merge": _RealMerge,
}


class _Identity(_Strict):
    experiment: Annotated[str, Field(pattern=f"^({'|'.join(_RESULTS)})$")]


class _Sweep(_Strict):
    identity: _Identity
    files: list[Annotated[str, Field(pattern=r"^\w+\.json$")]]
    results: list[Any]


def _check(content: Any, form: Any, path: Path, remedy: str) -> None:
    try:
        TypeAdapter(form).validate_python(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = quoted(".".join(map(str, first["loc"])))
        raise InputError(f"{path} is damaged at {place}: {first['msg']}. {remedy}") from None


def read_sweep(path: Path) -> dict[str, Any]:
    content, remedy = read_json(path), "Restore it, or run the experiment into another --out."
    _check(content, _Sweep, path, remedy)
    form = _RESULTS[content["identity"]["experiment"]]
    for result in content["results"]:
        _check(result, form, path, remedy)
    return content


def read_trial(path: Path, experiment: str) -> dict[str, dict[str, Any]]:
    """Its results, by names that become those of files."""
    content, remedy = read_json(path), "Delete it, and that training is done again."
    _check(content, Annotated[dict[Name, Any], Field(min_length=1)], path, remedy)
    for result in content.values():
        _check(result, _RESULTS[experiment], path, remedy)
    return content
