"""SMILES, molecule blocks and RDKit's objects to checked molecules, or to the reason why they are none."""

import re
from collections.abc import Callable
from typing import Any

from rdkit import Chem, rdBase

from graphgpt.errors import InputError, quoted

Parser = Callable[[Any], Chem.Mol]
MAX_ATOMS = 2000  # RDKit's canonical ordering is quadratic, and overflows the stack on very long chains
MAX_RINGS = 500  # and its search for rings crashes on dense graphs
_PARSING, _UNCHECKED = Chem.SmilesParserParams(), Chem.SmilesParserParams()
_PARSING.parseName = _UNCHECKED.parseName = False  # else "CC O" is read as ethane named O
_UNCHECKED.sanitize = _UNCHECKED.removeHs = False
_STEREO_OR_HYDROGEN = re.compile(r"[@/\\|]|\[\d*[H#]")
_NEEDS_PERCEIVING = re.compile(
    r"""[/\\<>:~*]             # E and Z, unusual bonds, wildcards
    | \[(?!nH\])\d*[Ha-z]     # hydrogen atoms, and aromatic ones that may be radicals
    | @[A-Z]{2}               # centres that are not tetrahedral
    | P                       # which RDKit may rewrite with charges
    """,
    re.VERBOSE,
)
_DERIVED = (
    Chem.SANITIZE_PROPERTIES
    | Chem.SANITIZE_FINDRADICALS
    | Chem.SANITIZE_SETCONJUGATION
    | Chem.SANITIZE_SETHYBRIDIZATION
    | Chem.SANITIZE_CLEANUPCHIRALITY
)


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
    if len(smiles.partition(" ")[0]) > MAX_RINGS and (unchecked := Chem.MolFromSmiles(smiles, sanitize=False)):
        check_size(unchecked, with_hydrogens=True)
    if _STEREO_OR_HYDROGEN.search(smiles):
        molecule = Chem.MolFromSmiles(smiles, _PARSING)
    else:  # the same, without the quarter of the time that RDKit spends looking for those
        molecule = Chem.MolFromSmiles(smiles, _UNCHECKED)
        molecule = None if molecule is None or Chem.SanitizeMol(molecule, catchErrors=True) else molecule
    if molecule is None:
        raise _explain(Chem.MolFromSmiles(smiles, sanitize=False), f"SMILES {quoted(smiles)}")
    return molecule


def parse_canonical(smiles: str) -> Chem.Mol:
    """What `parse_smiles` makes of a SMILES that RDKit wrote, without perceiving again what that already says."""
    molecule = None if _NEEDS_PERCEIVING.search(smiles) else Chem.MolFromSmiles(smiles, _UNCHECKED)
    if molecule is None or Chem.SanitizeMol(molecule, _DERIVED, catchErrors=True):
        return parse_smiles(smiles)
    Chem.FastFindRings(molecule)
    return molecule


def parse_smiles_leniently(smiles: str) -> Chem.Mol:
    """Also accepts unusual valences, as did the RDKit with which OGB's datasets were made."""
    try:
        return parse_smiles(smiles)
    except InputError:
        molecule = Chem.MolFromSmiles(smiles.strip(), _UNCHECKED) if _is_plain(smiles.strip()) else None
        if molecule is None:
            raise
        check_size(molecule)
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
    if block.count("\n") > MAX_RINGS and (unchecked := Chem.MolFromMolBlock(block, sanitize=False)):
        check_size(unchecked, with_hydrogens=True)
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
    check_size(item, with_hydrogens=True)
    try:
        return Chem.RemoveHs(item)
    except Chem.MolSanitizeException:
        raise _explain(item, "molecule") from None


def check_size(molecule: Chem.Mol, with_hydrogens: bool = False) -> None:
    atoms = molecule.GetNumAtoms()
    if not atoms:
        raise InputError("molecule without atoms")
    if atoms > MAX_ATOMS and (not with_hydrogens or atoms > 4 * MAX_ATOMS or molecule.GetNumHeavyAtoms() > MAX_ATOMS):
        raise InputError(f"molecule of {atoms:,} atoms; the limit is {MAX_ATOMS:,}")
    if (rings := molecule.GetNumBonds() - atoms + 1) > MAX_RINGS:
        raise InputError(f"molecule of {rings:,} rings; the limit is {MAX_RINGS:,}")
