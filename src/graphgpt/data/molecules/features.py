"""OGB's atom and bond features. Worker processes run this, so it imports little.

OGB's chirality feature depends on atom order. Each molecule is therefore featurised from its canonical
SMILES, parsed again, so that its graph does not depend on how it was written. OGB's own datasets are the exception.
"""

from array import array
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from rdkit import Chem, rdBase

from graphgpt.data.molecules.parsing import Parser, check_size, parse_canonical, parse_smiles_leniently
from graphgpt.data.schema import MOLECULES
from graphgpt.errors import InputError, quoted


class Feature(NamedTuple):
    read: Callable[[Any], int]
    values: Sequence[int]  # RDKit's, in the order of OGB's codes; any other takes the column's last code
    marks: str = ""  # if any, the value is 0 in a molecule whose SMILES has none of these characters


def _named(enumeration: Any, names: str) -> list[int]:
    return [int(getattr(enumeration, name)) for name in names.split()]


# In the order of `MOLECULES`.
_OF_ATOMS = (
    Feature(Chem.Atom.GetAtomicNum, range(1, 119)),
    Feature(Chem.Atom.GetChiralTag, range(4), "@"),
    Feature(Chem.Atom.GetTotalDegree, range(11)),
    Feature(Chem.Atom.GetFormalCharge, range(-5, 6)),
    Feature(Chem.Atom.GetTotalNumHs, range(9)),
    Feature(Chem.Atom.GetNumRadicalElectrons, range(5), "["),
    Feature(Chem.Atom.GetHybridization, _named(Chem.HybridizationType, "SP SP2 SP3 SP3D SP3D2")),
    Feature(Chem.Atom.GetIsAromatic, range(2)),
    Feature(Chem.Atom.IsInRing, range(2)),
)
_OF_BONDS = (
    Feature(Chem.Bond.GetBondType, _named(Chem.BondType, "SINGLE DOUBLE TRIPLE AROMATIC")),
    Feature(Chem.Bond.GetStereo, _named(Chem.BondStereo, "STEREONONE STEREOZ STEREOE STEREOCIS STEREOTRANS"), "/\\"),
    Feature(Chem.Bond.GetIsConjugated, range(2)),
)
_LOWEST, _HIGHEST = -6, 119  # beyond any feature's values


def _code_table() -> np.ndarray:
    table = np.empty((len(MOLECULES.columns), _HIGHEST - _LOWEST + 1), np.uint8)
    for codes, column, feature in zip(table, MOLECULES.columns, (*_OF_ATOMS, *_OF_BONDS), strict=True):
        codes[:] = len(column.categories or ()) - 1
        codes[np.subtract(feature.values, _LOWEST)] = range(len(feature.values))
    return table


_ATOM_CODES, _BOND_CODES = np.split(_code_table(), [len(_OF_ATOMS)])


class Featurised(NamedTuple):
    """The molecules that could be read, end to end."""

    smiles: list[str]
    atom_counts: list[int]
    bond_counts: list[int]
    atoms: np.ndarray
    ends: np.ndarray
    bonds: np.ndarray
    positions: np.ndarray | None
    errors: dict[int, str]  # for the items that could not


def _canonical(molecule: Chem.Mol) -> str:
    smiles = Chem.MolToSmiles(molecule)
    if ":" not in smiles:
        return smiles
    for atom in molecule.GetAtoms():  # atom maps would change the canonical order
        atom.SetAtomMapNum(0)
    Chem.AssignStereochemistry(molecule, cleanIt=True, force=True)
    return Chem.MolToSmiles(molecule)


def _read(item: Any, parse: Parser, as_written: bool) -> tuple[str, Chem.Mol, np.ndarray | None]:
    """The canonical SMILES, the molecule to featurise, and its atoms' coordinates if it has any."""
    written = parse(item)
    check_size(written)
    smiles = _canonical(written)
    molecule = written if as_written or (isinstance(item, str) and item == smiles) else parse_canonical(smiles)
    is_placed = written.GetNumConformers() and written.GetConformer().Is3D()
    if not is_placed or written.GetNumAtoms() != molecule.GetNumAtoms():
        return smiles, molecule, None
    order = slice(None) if as_written else list(written.GetPropsAsDict(True, True)["_smilesAtomOutputOrder"])
    return smiles, molecule, written.GetConformer().GetPositions()[order]


def _extend(columns: list[list[int]], features: Sequence[Feature], items: list[Any], smiles: str | None) -> None:
    """A call into RDKit costs as much as all the Python around it, so `map` makes them, and none needlessly."""
    for column, (read, _, marks) in zip(columns, features, strict=True):
        is_zero = smiles and marks and marks[0] not in smiles and marks[-1] not in smiles
        column += [0] * len(items) if is_zero else map(read, items)


def _matrix(columns: list[list[int]]) -> np.ndarray:
    return np.column_stack([array("i", column) for column in columns])


def _coded(columns: list[list[int]], table: np.ndarray) -> np.ndarray:
    return table[np.arange(len(table)), _matrix(columns).clip(_LOWEST, _HIGHEST) - _LOWEST]


def featurise(items: Sequence[Any], parse: Parser, as_written: bool) -> Featurised:
    """`as_written` keeps the order of the atoms."""
    all_smiles, atom_counts, bond_counts, placed, errors = [], [], [], {}, {}
    of_atoms, of_bonds, ends = ([list[int]() for _ in range(n)] for n in (len(_OF_ATOMS), len(_OF_BONDS), 2))
    with rdBase.BlockLogs():
        for number, item in enumerate(items):
            try:
                smiles, molecule, positions = _read(item, parse, as_written)
            except InputError as error:
                errors[number] = str(error)
                continue
            except RuntimeError as error:  # how RDKit reports a broken invariant
                errors[number] = f"RDKit fails on this molecule: {quoted(str(error))}"
                continue
            if positions is not None:
                placed[len(of_atoms[0])] = positions
            atoms = list(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())))
            bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
            _extend(of_atoms, _OF_ATOMS, atoms, None if as_written else smiles)
            _extend(of_bonds, _OF_BONDS, bonds, None if as_written else smiles)
            ends[0] += map(Chem.Bond.GetBeginAtomIdx, bonds)
            ends[1] += map(Chem.Bond.GetEndAtomIdx, bonds)
            all_smiles.append(smiles)
            atom_counts.append(len(atoms))
            bond_counts.append(len(bonds))
    all_positions = np.full((len(of_atoms[0]), 3), np.nan, np.float32)
    for first, positions in placed.items():
        all_positions[first : first + len(positions)] = positions
    arrays = _coded(of_atoms, _ATOM_CODES), _matrix(ends).astype(np.int16), _coded(of_bonds, _BOND_CODES)
    return Featurised(all_smiles, atom_counts, bond_counts, *arrays, all_positions if placed else None, errors)


def _scaffold(smiles: str) -> str:
    """As RDKit's `MurckoScaffoldSmiles` with chirality, which refuses the unusual valences of OGB's molecules."""
    scaffold = Chem.MurckoDecompose(parse_smiles_leniently(smiles))
    scaffold.ClearComputedProps()
    scaffold.UpdatePropertyCache(strict=False)
    Chem.GetSymmSSSR(scaffold)
    return Chem.MolToSmiles(scaffold)


def scaffolds(smiles: Sequence[str]) -> list[str]:
    with rdBase.BlockLogs():
        return list(map(_scaffold, smiles))
