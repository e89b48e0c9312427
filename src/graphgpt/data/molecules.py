"""Molecules to graphs with OGB's atom and bond features, on every core.

OGB's chirality feature depends on atom order. Each molecule is therefore featurised from its canonical
SMILES, parsed again, so that its graph does not depend on how it was written. OGB's own datasets are the exception.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from joblib import Parallel, delayed
from rdkit import Chem, rdBase

from graphgpt.console import progress
from graphgpt.data.graphs import Graphs
from graphgpt.data.records import Records
from graphgpt.data.schema import MOLECULES
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, quoted

T = TypeVar("T")

MAX_ATOMS = 2000  # RDKit's canonical ordering is quadratic, and overflows the stack on very long chains
_CHUNK = 500
_PARALLEL_FROM = 3000  # below this, starting workers costs more than it saves

_PARSING, _UNCHECKED = Chem.SmilesParserParams(), Chem.SmilesParserParams()
_PARSING.parseName = _UNCHECKED.parseName = False  # else "CC O" is read as ethane named O
_UNCHECKED.sanitize = _UNCHECKED.removeHs = False


def _codes(enumeration: Any, *names: str) -> dict[Any, int]:
    return {getattr(enumeration, name): code for code, name in enumerate(names)}


# OGB's orders, which are not RDKit's.
_HYBRIDISATIONS = _codes(Chem.HybridizationType, "SP", "SP2", "SP3", "SP3D", "SP3D2")
_BONDS = _codes(Chem.BondType, "SINGLE", "DOUBLE", "TRIPLE", "AROMATIC")
_STEREO = _codes(Chem.BondStereo, "STEREONONE", "STEREOZ", "STEREOE", "STEREOCIS", "STEREOTRANS")


def _explain(unchecked: Chem.Mol | None, notation: str) -> InputError:
    problems = [] if unchecked is None else Chem.DetectChemistryProblems(unchecked)
    return InputError(f"unreadable {notation}: {problems[0].Message().strip() if problems else 'bad syntax'}")


def _is_plain(smiles: str) -> bool:
    """RDKit stops at other characters, and keeps the part of the molecule that came before."""
    return smiles.isascii() and "\n" not in smiles and "\r" not in smiles


def parse_smiles(smiles: str) -> Chem.Mol:
    smiles = smiles.strip()
    if not smiles:
        raise InputError("no SMILES")
    if len(smiles) > 100 * MAX_ATOMS:
        raise InputError(f"SMILES of {len(smiles):,} characters; the limit is {100 * MAX_ATOMS:,}")
    if not _is_plain(smiles):
        raise InputError(f"unreadable SMILES {quoted(smiles)}: it has a line break or a character that is not ASCII")
    if len(smiles) > MAX_ATOMS and (unchecked := Chem.MolFromSmiles(smiles, sanitize=False)):
        _check_size(unchecked)
    molecule = Chem.MolFromSmiles(smiles, _PARSING)
    if molecule is None:
        raise _explain(Chem.MolFromSmiles(smiles, sanitize=False), f"SMILES {quoted(smiles)}")
    return molecule


def parse_smiles_leniently(smiles: str) -> Chem.Mol:
    """Also accepts unusual valences, as did the RDKit with which OGB's datasets were made."""
    try:
        return parse_smiles(smiles)
    except InputError:
        molecule = Chem.MolFromSmiles(smiles.strip(), _UNCHECKED) if _is_plain(smiles.strip()) else None
        if molecule is None or not 0 < molecule.GetNumAtoms() <= MAX_ATOMS:
            raise
        molecule.UpdatePropertyCache(strict=False)
        molecule = Chem.RemoveHs(molecule, sanitize=False)
        if Chem.SanitizeMol(molecule, Chem.SANITIZE_ALL ^ Chem.SANITIZE_PROPERTIES, catchErrors=True):
            raise
        Chem.AssignStereochemistry(molecule, cleanIt=True, force=True)
        return molecule


def is_smiles(text: str) -> bool:
    with rdBase.BlockLogs():
        try:
            parse_smiles(text)
        except InputError:
            return False
    return True


def parse_mol_block(block: str) -> Chem.Mol:
    molecule = Chem.MolFromMolBlock(block)
    if molecule is None:
        raise _explain(Chem.MolFromMolBlock(block, sanitize=False), "molecule")
    return molecule


def parse_object(item: Any) -> Chem.Mol:
    """A SMILES string, or an RDKit molecule, which is left as it was."""
    if isinstance(item, str):
        return parse_smiles(item)
    if not isinstance(item, Chem.Mol):
        raise InputError(f"no molecule: {quoted(repr(item))}")
    try:
        return Chem.RemoveHs(item)
    except Chem.MolSanitizeException:
        raise _explain(item, "molecule") from None


def _check_size(molecule: Chem.Mol) -> None:
    if not molecule.GetNumAtoms():
        raise InputError("molecule without atoms")
    if molecule.GetNumHeavyAtoms() > MAX_ATOMS:
        raise InputError(f"molecule of {molecule.GetNumHeavyAtoms():,} atoms; the limit is {MAX_ATOMS:,}")


class _Molecule(NamedTuple):
    smiles: str
    atoms: Sequence[tuple[int, ...]]
    bonds: Sequence[tuple[int, ...]]  # two atoms, then the features
    positions: np.ndarray | None


def _featurise(written: Chem.Mol, as_written: bool) -> _Molecule:
    _check_size(written)
    smiles = Chem.MolToSmiles(written)
    if ":" in smiles:  # atom maps would change the canonical order
        for atom in written.GetAtoms():
            atom.SetAtomMapNum(0)
        Chem.AssignStereochemistry(written, cleanIt=True, force=True)
        smiles = Chem.MolToSmiles(written)
    molecule = written if as_written else parse_smiles(smiles)
    atoms = [
        (
            (atom.GetAtomicNum() or 119) - 1,
            atom.GetChiralTag(),
            atom.GetTotalDegree(),
            atom.GetFormalCharge() + 5,
            atom.GetTotalNumHs(),
            atom.GetNumRadicalElectrons(),
            _HYBRIDISATIONS.get(atom.GetHybridization(), -1),
            atom.GetIsAromatic(),
            atom.IsInRing(),
        )
        for atom in map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
    ]
    bonds = [
        (
            bond.GetBeginAtomIdx(),
            bond.GetEndAtomIdx(),
            _BONDS.get(bond.GetBondType(), -1),
            _STEREO.get(bond.GetStereo(), -1),
            bond.GetIsConjugated(),
        )
        for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
    ]
    positions = None
    if written.GetNumConformers() and written.GetConformer().Is3D() and written.GetNumAtoms() == len(atoms):
        order = slice(None) if as_written else list(written.GetPropsAsDict(True, True)["_smilesAtomOutputOrder"])
        positions = written.GetConformer().GetPositions()[order]
    return _Molecule(smiles, atoms, bonds, positions)


def _to_graphs(molecules: list[_Molecule]) -> Graphs:
    atoms = np.array([atom for molecule in molecules for atom in molecule.atoms], np.int32).reshape(-1, 9)
    bonds = np.array([bond for molecule in molecules for bond in molecule.bonds], np.int32).reshape(-1, 5)
    # A value out of range takes its column's last code. Read as unsigned, a negative one is out of range too.
    last_codes = [len(column.categories or ()) - 1 for column in MOLECULES.columns]
    positions = None
    if any(molecule.positions is not None for molecule in molecules):
        known = [np.full((len(m.atoms), 3), np.nan) if m.positions is None else m.positions for m in molecules]
        positions = np.concatenate(known, dtype=np.float32)
    return Graphs.build(
        MOLECULES,
        [len(molecule.atoms) for molecule in molecules],
        [len(molecule.bonds) for molecule in molecules],
        bonds[:, :2].astype(np.int16),
        discrete={
            "node": np.minimum(atoms.view(np.uint32), last_codes[:9]).astype(np.uint8),
            "edge": np.minimum(bonds.view(np.uint32)[:, 2:], last_codes[9:]).astype(np.uint8),
        },
        positions=positions,
    )


def _featurise_chunk(
    items: Sequence[Any], parse: Callable[[Any], Chem.Mol], as_written: bool
) -> tuple[Graphs, pa.Array, dict[int, str]]:
    molecules, errors = [], {}
    with rdBase.BlockLogs():
        for record, item in enumerate(items):
            try:
                molecules.append(_featurise(parse(item), as_written))
            except InputError as error:
                errors[record] = str(error)
            except RuntimeError as error:  # how RDKit reports a broken invariant
                errors[record] = f"RDKit fails on this molecule: {quoted(str(error))}"
    return _to_graphs(molecules), pa.array([molecule.smiles for molecule in molecules], pa.string()), errors


def _in_chunks(description: str, work: Callable[..., T], items: Sequence[Any], *arguments: Any) -> Iterator[T]:
    workers = Parallel(n_jobs=-1 if len(items) >= _PARALLEL_FROM else 1, return_as="generator")
    jobs = (delayed(work)(items[i : i + _CHUNK], *arguments) for i in range(0, len(items), _CHUNK))
    with progress(description, len(items)) as advance:
        for result in workers(jobs):
            yield result
            advance(_CHUNK)


def molecule_store(
    items: Sequence[Any], parse: Callable[[Any], Chem.Mol], records: Records, as_written: bool = False
) -> GraphStore:
    """The graphs of `items`, one for each record that can be read. `as_written` keeps the order of the atoms."""
    chunks = _in_chunks("Reading molecules", _featurise_chunk, items, parse, as_written)
    graphs, smiles, problems = zip(*chunks, strict=True)
    errors = {n * _CHUNK + i: reason for n, chunk in enumerate(problems) for i, reason in chunk.items()}
    source_rows = np.delete(np.arange(len(items)), list(errors))
    return GraphStore(Graphs.concatenate(graphs), records, source_rows, errors, smiles=pa.chunked_array(smiles))


def _scaffold(smiles: str) -> str:
    """As RDKit's `MurckoScaffoldSmiles` with chirality, which refuses the unusual valences of OGB's molecules."""
    scaffold = Chem.MurckoDecompose(parse_smiles_leniently(smiles))
    scaffold.ClearComputedProps()
    scaffold.UpdatePropertyCache(strict=False)
    Chem.GetSymmSSSR(scaffold)
    return Chem.MolToSmiles(scaffold)


def _scaffold_chunk(smiles: Sequence[str]) -> list[str]:
    with rdBase.BlockLogs():
        return list(map(_scaffold, smiles))


def murcko_scaffolds(smiles: Sequence[str]) -> list[str]:
    return [scaffold for chunk in _in_chunks("Finding scaffolds", _scaffold_chunk, smiles) for scaffold in chunk]
