"""Which bonds an atom can still make, and whether a molecule may end.

Most atoms may bond until their valence is full, and take hydrogens for the rest. Aromatic atoms and those of a
scaffold keep the hydrogens that their first row states, so they owe bonds: the walk goes on until those are made.
"""

from functools import cache

import numpy as np

from graphgpt.data.schema import MOLECULES
from graphgpt.generation.walks import Walk
from graphgpt.jit import inlined, kernel

_NAMES = [column.name for column in MOLECULES.discrete("node")]
ELEMENT, DEGREE, CHARGE, HYDROGENS, RADICALS, IS_AROMATIC = map(
    _NAMES.index, ("element", "degree", "charge", "hydrogens", "radicals", "aromatic")
)
SINGLE, DOUBLE, TRIPLE, AROMATIC = range(4)
ELEMENTS, NEUTRAL = 118, 5
_DEGREES, _CHARGES, _HYDROGEN_COUNTS, _RADICAL_COUNTS = 11, 11, 9, 5  # the code after these is "misc"
_METAL_VALENCE = 12  # RDKit sets none
_REST_OF_A_RING = 5
_MOST_PAIRING_STEPS = 10_000


@cache
def valences() -> np.ndarray:
    """For each element and charge, the lowest and highest. An ion has those of the element with as many electrons."""
    from rdkit.Chem import GetPeriodicTable

    listed = {z: list(GetPeriodicTable().GetValenceList(z)) for z in range(1, ELEMENTS + 1)}
    table = np.full((ELEMENTS, _CHARGES, 2), -1, np.int32)
    for element, charge in np.ndindex(table.shape[:2]):
        if -1 in listed[element + 1]:
            table[element, charge, 1] = _METAL_VALENCE
        elif like := [valence for valence in listed.get(element + 1 - (charge - NEUTRAL), ()) if valence >= 0]:
            table[element, charge] = min(like), max(like)
    return table


@kernel
def state_atom(atom: np.record, table: np.ndarray, codes: np.ndarray, is_given: bool) -> None:
    atom.is_given, atom.is_aromatic, atom.aromatic_bonds = is_given, codes[IS_AROMATIC], 0
    hydrogens = codes[HYDROGENS] if is_given or atom.is_aromatic else 0
    is_known = codes[ELEMENT] < ELEMENTS and codes[CHARGE] < _CHARGES
    valence = table[codes[ELEMENT], codes[CHARGE], 1 - atom.is_aromatic] if is_known else -1
    atom.links, atom.free = codes[DEGREE] - hydrogens, valence - codes[RADICALS] - hydrogens


@kernel
def _is_possible(atom: np.record) -> bool:
    if not atom.is_aromatic:
        return min(atom.links, atom.free) >= 0 and atom.aromatic_bonds == 0
    can_be_in_a_ring = atom.aromatic_bonds <= 3 and atom.links >= max(2 - atom.aromatic_bonds, 0)
    return can_be_in_a_ring and (0 <= atom.free - atom.links <= 1 or atom.is_given > 0)


@kernel
def can_bond(atom: np.record) -> bool:
    return min(atom.links, atom.free) > 0


@kernel
def _is_open(atom: np.record) -> bool:
    return atom.is_aromatic > 0 and atom.aromatic_bonds < 2


@kernel
def owes(atom: np.record) -> bool:
    return _is_open(atom) or (atom.is_given > 0 and atom.links > 0)


@kernel
def count_bond(walk: Walk, bond: int, sign: int) -> None:
    """Enters the bond from `here` to `target` in both atoms or, with a sign of -1, takes it back."""
    for end in walk.state.here, walk.state.target:
        atom = walk.nodes[end]
        atom.links -= sign
        atom.free -= sign * (1 if bond == AROMATIC else 1 + bond)
        atom.aromatic_bonds += sign * (bond == AROMATIC)


@kernel
def _has_kekule_form(walk: Walk, atoms: int, bonds: int, is_final: bool) -> bool:
    """Whether the aromatic atoms that lack a double bond can be paired, leaving out those that may yet get one."""
    lacks = np.array([a.is_aromatic > 0 and a.free - a.links == 1 for a in walk.nodes[:atoms]])
    doubled, depth, first = np.empty(atoms, np.int64), 0, 0
    for _ in range(_MOST_PAIRING_STEPS):
        atom = 0
        while atom < atoms and not (lacks[atom] and (is_final or walk.nodes[atom].links == 0)):
            atom += 1
        if atom == atoms:
            return True
        for number in range(first, bonds):
            edge = walk.edges[number]
            if edge.bond == AROMATIC and atom in (edge.u, edge.v) and lacks[edge.u] and lacks[edge.v]:
                lacks[edge.u] = lacks[edge.v] = False
                doubled[depth], depth, first = number, depth + 1, 0
                break
        else:
            if depth == 0:
                return False
            depth -= 1
            edge, first = walk.edges[doubled[depth]], doubled[depth] + 1
            lacks[edge.u] = lacks[edge.v] = True
    return False


@kernel
def is_complete(walk: Walk) -> bool:
    for atom in walk.nodes[: walk.state.nodes]:
        if owes(atom):
            return False
    return _has_kekule_form(walk, walk.state.nodes, walk.state.edges, True)


@kernel
def _urgency(atom: np.record, lacks_atoms: bool) -> int:
    return 0 if not can_bond(atom) else 3 if owes(atom) else 2 if lacks_atoms else atom.is_aromatic


@kernel
def hops_to_work(walk: Walk, start: int, atoms: int, bonds: int) -> int:
    """The distance from an atom to the nearest of those that most need a bond."""
    urgency = np.array([_urgency(atom, atoms < walk.state.wanted) for atom in walk.nodes[:atoms]])
    hops = np.where(urgency == urgency.max(), 0, atoms)
    for distance in range(atoms):
        if hops[start] <= distance:
            break
        for edge in walk.edges[:bonds]:
            if min(hops[edge.u], hops[edge.v]) == distance:
                hops[edge.u], hops[edge.v] = min(hops[edge.u], distance + 1), min(hops[edge.v], distance + 1)
    return hops[start]


@kernel
def _has_open_ring(walk: Walk, atoms: int) -> bool:
    return np.array([_is_open(atom) for atom in walk.nodes[:atoms]]).sum() > 0


@kernel
def open_sites(walk: Walk, atoms: int) -> int:
    return np.array([atom.is_given * atom.links for atom in walk.nodes[:atoms]]).sum()


@kernel
def has_rows_to_finish(walk: Walk, row: int, atoms: int, bonds: int) -> bool:
    """Whether, after this row has gone to `target`, the missing atoms can be added and an open ring closed."""
    work = max(walk.state.wanted - atoms, 0) + _has_open_ring(walk, atoms)
    spare = walk.state.rows - row - 2 - work
    return work == 0 or spare >= atoms or spare >= hops_to_work(walk, walk.state.target, atoms, bonds)


@kernel
def _leaves_room(walk: Walk, atoms: int, continues_a_ring: bool) -> bool:
    """Missing atoms need one to hang on, and each site of a scaffold and an open aromatic ring need atoms."""
    missing = walk.state.wanted - atoms
    if 0 <= missing < open_sites(walk, atoms):
        return False
    if missing > 0 and not np.array([can_bond(atom) for atom in walk.nodes[:atoms]]).any():
        return False
    return not 0 <= missing < _REST_OF_A_RING or continues_a_ring or not _has_open_ring(walk, atoms)


@kernel
def bond_fits(walk: Walk, row: int, bond: int) -> bool:
    state = walk.state
    here, target, atoms = walk.nodes[state.here], walk.nodes[state.target], max(state.nodes, state.target + 1)
    if bond > AROMATIC or (state.is_overdue and _is_open(here) and bond != AROMATIC):
        return False
    if bond != SINGLE and (here.is_given or target.is_given):  # it takes the place of a hydrogen
        return False
    edge, continues_a_ring = walk.edges[state.edges], bond == AROMATIC and _is_open(here)
    edge.u, edge.v, edge.bond = state.here, state.target, bond
    count_bond(walk, bond, 1)
    fits = (
        _is_possible(here)
        and _is_possible(target)
        and _leaves_room(walk, atoms, continues_a_ring)
        and has_rows_to_finish(walk, row, atoms, state.edges + 1)
        and (here.is_aromatic + target.is_aromatic == 0 or _has_kekule_form(walk, atoms, state.edges + 1, False))
    )
    count_bond(walk, bond, -1)
    return fits


@kernel
def some_bond_fits(walk: Walk, row: int) -> bool:
    if walk.state.nodes == 0:
        return _is_possible(walk.nodes[0]) and _leaves_room(walk, 1, False)
    return bond_fits(walk, row, SINGLE) or bond_fits(walk, row, AROMATIC) or bond_fits(walk, row, DOUBLE)


@inlined
def _options(begun: np.ndarray, column: int, start: int, stop: int) -> range:
    return range(begun[column], begun[column] + 1) if column < len(begun) else range(start, stop)


@kernel
def some_atom_fits(walk: Walk, row: int, table: np.ndarray, begun: np.ndarray) -> bool:
    """Whether a new atom whose attributes begin with these codes can come next."""
    misc = (ELEMENT, ELEMENTS), (DEGREE, _DEGREES), (HYDROGENS, _HYDROGEN_COUNTS), (RADICALS, _RADICAL_COUNTS)
    for column, code in misc:
        if column < len(begun) and begun[column] == code:
            return False
    codes = np.zeros(IS_AROMATIC + 1, np.int64)
    codes[CHARGE] = begun[CHARGE] if len(begun) > CHARGE else NEUTRAL  # no ion or radical is forced on the model
    codes[RADICALS] = begun[RADICALS] if len(begun) > RADICALS else 0
    for element in _options(begun, ELEMENT, 5, 8):  # if any element will do, then C, N or O will
        for degree in _options(begun, DEGREE, 0, 7):
            for hydrogens in _options(begun, HYDROGENS, 0, 2):
                for aromatic in _options(begun, IS_AROMATIC, 0, 2):
                    codes[ELEMENT], codes[DEGREE] = element, degree
                    codes[HYDROGENS], codes[IS_AROMATIC] = hydrogens, aromatic
                    state_atom(walk.nodes[walk.state.nodes], table, codes, False)
                    if some_bond_fits(walk, row):
                        return True
    return False
