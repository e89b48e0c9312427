"""Which bonds an atom can still make, and whether a molecule may end.

Most atoms may bond until their valence is full, and take hydrogens for the rest. Aromatic atoms and those of a
scaffold keep the hydrogens that their first row states, so they owe bonds: the walk goes on until those are made.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from graphgpt.data.schema import MOLECULES
from graphgpt.generation.walks import Walk
from graphgpt.jit import helper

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
ANY = -1


class Atom(NamedTuple):
    """Codes of its attributes, or `ANY` for those that are not chosen yet."""

    element: int
    degree: int
    charge: int
    hydrogens: int
    radicals: int
    is_aromatic: int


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


@helper
def state_atom(atom: np.record, table: np.ndarray, kind: Atom, is_given: int) -> None:
    atom.is_given, atom.is_aromatic, atom.aromatic_bonds = is_given, kind.is_aromatic, 0
    hydrogens = kind.hydrogens if is_given or kind.is_aromatic else 0
    is_known = kind.element < ELEMENTS and kind.charge < _CHARGES
    valence = table[kind.element, kind.charge, 1 - kind.is_aromatic] if is_known else -1
    atom.links, atom.free = kind.degree - hydrogens, valence - kind.radicals - hydrogens


@helper
def _is_possible(atom: np.record) -> bool:
    if not atom.is_aromatic:
        return min(atom.links, atom.free) >= 0 and atom.aromatic_bonds == 0
    can_be_in_a_ring = atom.aromatic_bonds <= 3 and atom.links >= max(2 - atom.aromatic_bonds, 0)
    return can_be_in_a_ring and (0 <= atom.free - atom.links <= 1 or atom.is_given > 0)


@helper
def can_bond(atom: np.record) -> bool:
    return min(atom.links, atom.free) > 0


@helper
def _is_open(atom: np.record) -> bool:
    return atom.is_aromatic > 0 and atom.aromatic_bonds < 2


@helper
def owes(atom: np.record) -> bool:
    return _is_open(atom) or (atom.is_given > 0 and atom.links > 0)


@helper
def count_bond(walk: Walk, bond: int, sign: int) -> None:
    """Enters the bond from `here` to `target` in both atoms or, with a sign of -1, takes it back."""
    for end in walk.state.here, walk.state.target:
        atom = walk.nodes[end]
        atom.links -= sign
        atom.free -= sign * (1 if bond == AROMATIC else 1 + bond)
        atom.aromatic_bonds += sign * (bond == AROMATIC)


@helper
def _can_be_doubled(walk: Walk, bond: int, atom: int) -> bool:
    edge = walk.edges[bond]
    if edge.bond != AROMATIC or (atom != edge.u and atom != edge.v):
        return False
    return walk.nodes[edge.u].lacks_a_double_bond + walk.nodes[edge.v].lacks_a_double_bond == 2


@helper
def _has_kekule_form(walk: Walk, atoms: int, bonds: int, is_final: bool) -> bool:
    """Whether the aromatic atoms that lack a double bond can be paired, leaving out those that may yet get one."""
    nodes = walk.nodes
    for number in range(atoms):
        atom = nodes[number]
        atom.lacks_a_double_bond = atom.is_aromatic > 0 and atom.free - atom.links == 1
    doubled, first = -1, 0  # the latest bond of a backtracking search, and the next to try
    for _ in range(_MOST_PAIRING_STEPS):
        needy = 0
        while needy < atoms and not (nodes[needy].lacks_a_double_bond and (is_final or nodes[needy].links == 0)):
            needy += 1
        if needy == atoms:
            return True
        while first < bonds and not _can_be_doubled(walk, first, needy):
            first += 1
        if first < bonds:
            edge = walk.edges[first]
            nodes[edge.u].lacks_a_double_bond = nodes[edge.v].lacks_a_double_bond = 0
            edge.doubled_before, doubled, first = doubled, first, 0
        elif doubled < 0:
            return False
        else:
            edge = walk.edges[doubled]
            nodes[edge.u].lacks_a_double_bond = nodes[edge.v].lacks_a_double_bond = 1
            doubled, first = edge.doubled_before, doubled + 1
    return False


@helper
def is_complete(walk: Walk) -> bool:
    for number in range(walk.state.nodes):
        if owes(walk.nodes[number]):
            return False
    return _has_kekule_form(walk, walk.state.nodes, walk.state.edges, True)


@helper
def _urgency(atom: np.record, lacks_atoms: bool) -> int:
    return 0 if not can_bond(atom) else 3 if owes(atom) else 2 if lacks_atoms else atom.is_aromatic


@helper
def hops_to_work(walk: Walk, start: int, atoms: int, bonds: int) -> int:
    """The distance from an atom to the nearest of those that most need a bond."""
    nodes, lacks_atoms, most = walk.nodes, atoms < walk.state.wanted, 0
    for number in range(atoms):
        most = max(most, _urgency(nodes[number], lacks_atoms))
    for number in range(atoms):
        nodes[number].hops = 0 if _urgency(nodes[number], lacks_atoms) == most else atoms
    for distance in range(atoms):
        if nodes[start].hops <= distance:
            break
        for number in range(bonds):
            u, v = nodes[walk.edges[number].u], nodes[walk.edges[number].v]
            if min(u.hops, v.hops) == distance:
                u.hops, v.hops = min(u.hops, distance + 1), min(v.hops, distance + 1)
    return nodes[start].hops


@helper
def _census(walk: Walk, atoms: int) -> tuple[int, int, int]:
    """The bonds that a scaffold still needs, the atoms of open aromatic rings, and the atoms that can bond."""
    sites = in_open_rings = can_grow = 0
    for number in range(atoms):
        atom = walk.nodes[number]
        sites += atom.is_given * atom.links
        in_open_rings += _is_open(atom)
        can_grow += can_bond(atom)
    return sites, in_open_rings, can_grow


@helper
def open_sites(walk: Walk, atoms: int) -> int:
    return _census(walk, atoms)[0]


@helper
def has_rows_to_finish(walk: Walk, row: int, atoms: int, bonds: int) -> bool:
    """Whether, after this row has gone to `target`, the missing atoms can be added and an open ring closed."""
    work = max(walk.state.wanted - atoms, 0) + (_census(walk, atoms)[1] > 0)
    spare = walk.state.rows - row - 2 - work
    return work == 0 or spare >= atoms or spare >= hops_to_work(walk, walk.state.target, atoms, bonds)


@helper
def _leaves_room(walk: Walk, atoms: int, continues_a_ring: bool) -> bool:
    """Missing atoms need one to hang on, and each site of a scaffold and an open aromatic ring need atoms."""
    missing = walk.state.wanted - atoms
    if missing < 0:
        return True
    sites, in_open_rings, can_grow = _census(walk, atoms)
    if missing < sites or (missing > 0 and can_grow == 0):
        return False
    return missing >= _REST_OF_A_RING or continues_a_ring or in_open_rings == 0


@helper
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


@helper
def some_bond_fits(walk: Walk, row: int) -> bool:
    if walk.state.nodes == 0:
        return _is_possible(walk.nodes[0]) and _leaves_room(walk, 1, False)
    return bond_fits(walk, row, SINGLE) or bond_fits(walk, row, AROMATIC) or bond_fits(walk, row, DOUBLE)


@helper
def _options(code: int, start: int, stop: int) -> range:
    return range(start, stop) if code == ANY else range(code, code + 1)


@helper
def some_atom_fits(walk: Walk, row: int, table: np.ndarray, begun: Atom) -> bool:
    """Whether a new atom with the attributes that are chosen so far can come next."""
    if begun.element == ELEMENTS or begun.degree == _DEGREES:
        return False
    if begun.hydrogens == _HYDROGEN_COUNTS or begun.radicals == _RADICAL_COUNTS:
        return False
    # No ion or radical is forced on the model.
    charge, radicals = NEUTRAL if begun.charge == ANY else begun.charge, max(begun.radicals, 0)
    for element in _options(begun.element, 5, 8):  # if any element will do, then C, N or O will
        for degree in _options(begun.degree, 0, 7):
            for hydrogens in _options(begun.hydrogens, 0, 2):
                for is_aromatic in _options(begun.is_aromatic, 0, 2):
                    kind = Atom(element, degree, charge, hydrogens, radicals, is_aromatic)
                    state_atom(walk.nodes[walk.state.nodes], table, kind, 0)
                    if some_bond_fits(walk, row):
                        return True
    return False
