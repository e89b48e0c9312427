"""Graphs with OGB's atom and bond features back to molecules.

Stereochemistry is left out: OGB's chirality feature means nothing without the order of an atom's neighbours.
"""

from collections import Counter
from functools import lru_cache
from itertools import chain

from rdkit import Chem, rdBase

from graphgpt.data.graphs import Graphs
from graphgpt.errors import InputError

_BONDS = (Chem.BondType.SINGLE, Chem.BondType.DOUBLE, Chem.BondType.TRIPLE, Chem.BondType.AROMATIC)


@lru_cache(maxsize=4096)  # a molecule copies the atoms that it is given
def _atom(codes: tuple[int, ...], bonds: int) -> Chem.Atom:
    """It takes the hydrogens that fill its valence, unless it is aromatic or a metal and only it can say."""
    element, _, degree, charge, hydrogens, radicals, _, aromatic, _ = codes
    if element > 117 or charge > 10 or hydrogens > 8 or radicals > 4:
        raise InputError("an atom of no definite kind")
    atom = Chem.Atom(element + 1)
    atom.SetFormalCharge(charge - 5)
    if aromatic or -1 in Chem.GetPeriodicTable().GetValenceList(element + 1):
        atom.SetNumExplicitHs(max(degree - bonds, 0) if aromatic else hydrogens)
    atom.SetNumRadicalElectrons(radicals)
    atom.SetIsAromatic(bool(aromatic))
    return atom


def _smiles(atoms: list[list[int]], ends: list[list[int]], bonds: list[int]) -> str:
    molecule = Chem.RWMol()
    degrees = Counter(chain.from_iterable(ends))
    for number, codes in enumerate(atoms):
        molecule.AddAtom(_atom(tuple(codes), degrees[number]))
    for (u, v), bond in zip(ends, bonds, strict=True):
        if u == v or bond >= len(_BONDS):
            raise InputError("a bond from an atom to itself" if u == v else "a bond of no definite kind")
        molecule.AddBond(u, v, _BONDS[bond])
    try:
        Chem.SanitizeMol(molecule)
    except Chem.MolSanitizeException as error:
        raise InputError(" ".join(str(error).split())) from None
    reread = Chem.MolFromSmiles(Chem.MolToSmiles(molecule))
    if reread is None or len(Chem.GetMolFrags(reread)) != 1:
        raise InputError("not one connected molecule" if reread else "RDKit cannot read its SMILES")
    return Chem.MolToSmiles(reread)


def write_smiles(graphs: Graphs) -> tuple[list[str | None], dict[int, str]]:
    """The canonical SMILES of each graph that is one valid molecule, and why each other one is not."""
    atoms, ends, bonds = graphs.discrete["node"], graphs.edges, graphs.discrete["edge"][:, 0]
    smiles: list[str | None] = [None] * len(graphs)
    problems = {}
    with rdBase.BlockLogs():
        for number in range(len(graphs)):
            nodes, edges = (slice(ptr[number], ptr[number + 1]) for ptr in (graphs.node_ptr, graphs.edge_ptr))
            try:
                smiles[number] = _smiles(atoms[nodes].tolist(), ends[edges].tolist(), bonds[edges].tolist())
            except InputError as error:
                problems[number] = str(error)
    return smiles, problems
