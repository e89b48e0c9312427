"""Which token may come next in a walk of the short layout.

New indices come in order, a revisited node keeps its attributes and a repeated edge its own, and no edge is walked
a third time unless that leads to unfinished work. Each rule looks ahead, so that a row can always be completed.
"""

from typing import NamedTuple

import numpy as np

from graphgpt.generation import valence
from graphgpt.generation.outlines import Outlines
from graphgpt.generation.walks import Walk, find_edge
from graphgpt.jit import helper
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.tokenization.vocabulary import EOS, FIRST_VALUE, NONE, UNKNOWN
from graphgpt.tokenization.walk import BI, IN, JUMP, OUT, REPEAT


class Rules(NamedTuple):
    starts: np.ndarray  # of each slot's tokens
    node_slot: int  # the first of each role
    step_slot: int
    edge_slot: int
    graph_slot: int
    scope: int
    steps: np.ndarray  # whether each kind occurs
    has_loops: bool
    has_parallel_edges: bool
    is_molecule: bool
    valences: np.ndarray


def rules_of(tokenizer: GraphTokenizer, outlines: Outlines) -> Rules:
    vocabulary, is_molecule = tokenizer.vocabulary, tokenizer.schema.is_molecules
    node, step, edge, graph = (vocabulary.columns[role].start for role in ("node", "step", "edge", "graph"))
    kinds = (outlines.steps, outlines.has_loops, outlines.has_parallel_edges)
    table = valence.valences() if is_molecule else np.empty((0, 0, 0), np.int32)
    return Rules(vocabulary.starts, node, step, edge, graph, tokenizer.scope, *kinds, is_molecule, table)


@helper
def _code(walk: Walk, rules: Rules, row: int, slot: int) -> int:
    return walk.tokens[row, slot] - rules.starts[slot] - FIRST_VALUE


@helper
def _chosen(walk: Walk, rules: Rules, row: int, column: int, count: int) -> int:
    return _code(walk, rules, row, rules.node_slot + column) if column < count else valence.ANY


@helper
def _atom(walk: Walk, rules: Rules, row: int, count: int) -> valence.Atom:
    """As far as that many of the row's node attributes describe it."""
    return valence.Atom(
        _chosen(walk, rules, row, valence.ELEMENT, count),
        _chosen(walk, rules, row, valence.DEGREE, count),
        _chosen(walk, rules, row, valence.CHARGE, count),
        _chosen(walk, rules, row, valence.HYDROGENS, count),
        _chosen(walk, rules, row, valence.RADICALS, count),
        _chosen(walk, rules, row, valence.IS_AROMATIC, count),
    )


@helper
def _base(rules: Rules) -> int:
    return rules.starts[1] - rules.starts[0] - FIRST_VALUE


@helper
def _index(walk: Walk, rules: Rules, row: int) -> int:
    high = _code(walk, rules, row, 0) if rules.node_slot == 2 else 0
    return high * _base(rules) + _code(walk, rules, row, rules.node_slot - 1)


@helper
def _aim(walk: Walk, rules: Rules, index: int) -> None:
    if walk.state.nodes == 0:
        walk.state.first_index = index
    walk.state.target = (index - walk.state.first_index) % rules.scope


@helper
def _may_end(walk: Walk, rules: Rules) -> bool:
    state = walk.state
    if state.nodes == 0 or state.nodes < state.wanted:
        return False
    return not rules.is_molecule or valence.is_complete(walk)


@helper
def _may_repeat(walk: Walk, rules: Rules, row: int) -> bool:
    state, edge = walk.state, find_edge(walk, walk.state.here, walk.state.target)
    if edge < 0 or not rules.is_molecule:
        return edge >= 0 and walk.edges[edge].passes < 2
    is_in_scaffold = walk.nodes[state.here].is_given and walk.nodes[state.target].is_given
    is_steered = state.is_overdue or (is_in_scaffold and valence.open_sites(walk, state.nodes) > 0)
    if walk.edges[edge].passes < 2 and not is_steered:
        return valence.has_rows_to_finish(walk, row, state.nodes, state.edges)
    hops = valence.hops_to_work(walk, state.here, state.nodes, state.edges)
    return valence.hops_to_work(walk, state.target, state.nodes, state.edges) < hops and not _may_end(walk, rules)


@helper
def _may_link(walk: Walk, rules: Rules, row: int) -> bool:
    """Whether a new edge can lead to the target, which is an old node."""
    state = walk.state
    is_loop, is_parallel = state.here == state.target, find_edge(walk, state.here, state.target) >= 0
    if rules.is_molecule:
        is_of_use = not state.is_overdue or valence.owes(walk.nodes[state.here])
        return is_of_use and not is_loop and not is_parallel and valence.some_bond_fits(walk, row)
    is_known = (rules.has_loops or not is_loop) and (rules.has_parallel_edges or not is_parallel)
    return is_known and (rules.steps[BI] or rules.steps[OUT] or rules.steps[IN])


@helper
def _may_add_atom(walk: Walk, rules: Rules, row: int) -> bool:
    """An overdue molecule gets an atom only where one is needed, and not if closing a ring would do."""
    state = walk.state
    if state.nodes and not valence.can_bond(walk.nodes[state.here]):
        return False
    if state.is_overdue:
        if valence.hops_to_work(walk, state.here, state.nodes, state.edges):
            return False
        for number in range(state.nodes):
            state.target, atom = number, walk.nodes[number]
            if valence.owes(atom) and not atom.is_given and _may_link(walk, rules, row):
                return False
        state.target = state.nodes
    return valence.some_atom_fits(walk, row, rules.valences, _atom(walk, rules, row, 0))


@helper
def _may_visit(walk: Walk, rules: Rules, row: int, index: int) -> bool:
    state = walk.state
    _aim(walk, rules, index)
    if index >= rules.scope or state.target > state.nodes:
        return False
    if state.target < state.nodes:
        has_rows_to_spare = state.wanted - state.nodes <= state.rows - row - 2
        return has_rows_to_spare and (_may_repeat(walk, rules, row) or _may_link(walk, rules, row))
    return state.nodes < (state.wanted or rules.scope) and (not rules.is_molecule or _may_add_atom(walk, rules, row))


@helper
def _allows_index(walk: Walk, rules: Rules, row: int, slot: int) -> bool:
    if slot == rules.node_slot - 1:
        return _may_visit(walk, rules, row, _index(walk, rules, row))
    base, high = _base(rules), _code(walk, rules, row, 0)
    for low in range(base):  # noqa: SIM110 (Numba has no any() of a generator)
        if _may_visit(walk, rules, row, high * base + low):
            return True
    return False


@helper
def _allows_step(walk: Walk, rules: Rules, row: int, step: int) -> bool:
    if walk.state.target == walk.state.nodes:
        return step != REPEAT and rules.steps[step]
    if step == REPEAT:
        return _may_repeat(walk, rules, row)
    return step != JUMP and rules.steps[step] and _may_link(walk, rules, row)


@helper
def _repeated_edge(walk: Walk, rules: Rules, row: int) -> int:
    repeats = rules.is_molecule or _code(walk, rules, row, rules.step_slot) == REPEAT
    return find_edge(walk, walk.state.here, walk.state.target) if repeats else -1


@helper
def _has_no_edge(walk: Walk, rules: Rules, row: int) -> bool:
    return walk.state.nodes == 0 or (not rules.is_molecule and _code(walk, rules, row, rules.step_slot) == JUMP)


@helper
def settled_token(walk: Walk, rules: Rules, row: int, slot: int) -> int:
    """The token that earlier cells leave as the only one for this cell, or -1."""
    state = walk.state
    if slot < rules.node_slot:
        return -1
    if slot < rules.step_slot:
        return walk.tokens[walk.nodes[state.target].row, slot] if state.target < state.nodes else -1
    if state.nodes == 0 or (slot >= rules.edge_slot and _has_no_edge(walk, rules, row)):
        return rules.starts[slot] + NONE
    edge = _repeated_edge(walk, rules, row) if slot >= rules.edge_slot else -1
    return walk.tokens[walk.edges[edge].row, slot] if edge >= 0 else -1


@helper
def put_in_order(walk: Walk, rules: Rules, row: int, slot: int) -> None:
    """Any unused index stands for a new node, and becomes the next one."""
    state = walk.state
    if slot != rules.node_slot - 1 or state.nodes == 0 or _code(walk, rules, row, slot) < 0:
        return
    _aim(walk, rules, _index(walk, rules, row))
    if state.target > state.nodes:
        high, low = divmod((state.first_index + state.nodes) % rules.scope, _base(rules))
        walk.tokens[row, 0] = rules.starts[0] + FIRST_VALUE + high
        walk.tokens[row, slot] = rules.starts[slot] + FIRST_VALUE + low


@helper
def allows(walk: Walk, rules: Rules, row: int, slot: int) -> bool:
    """Whether the token that now stands in this cell may follow the earlier ones."""
    if slot == 0 and walk.tokens[row, 0] == EOS:
        may_end = _may_end(walk, rules)
        walk.state.is_overdue = not may_end and walk.state.nodes >= max(walk.state.wanted, 1)
        return may_end
    code = _code(walk, rules, row, slot)
    if code <= UNKNOWN - FIRST_VALUE:
        return False
    if slot < rules.node_slot:
        return _allows_index(walk, rules, row, slot)
    if not rules.is_molecule:
        return slot != rules.step_slot or _allows_step(walk, rules, row, code)
    if slot < rules.step_slot:
        return valence.some_atom_fits(walk, row, rules.valences, _atom(walk, rules, row, slot + 1 - rules.node_slot))
    return slot != rules.edge_slot or valence.bond_fits(walk, row, code)


@helper
def advance(walk: Walk, rules: Rules, row: int, slot: int) -> None:
    """Takes note of the token in this cell."""
    state = walk.state
    if slot == rules.node_slot - 1:
        _aim(walk, rules, _index(walk, rules, row))
    is_new = state.target == state.nodes
    if slot == rules.step_slot - 1 and is_new and rules.is_molecule:
        kind = _atom(walk, rules, row, slot + 1 - rules.node_slot)
        valence.state_atom(walk.nodes[state.target], rules.valences, kind, int(row < state.given))
    if slot < rules.graph_slot - 1:
        return
    if is_new:
        walk.nodes[state.target].row = row
    repeated = _repeated_edge(walk, rules, row)
    if repeated >= 0:
        walk.edges[repeated].passes += 1
    elif not _has_no_edge(walk, rules, row):
        edge = walk.edges[state.edges]
        edge.u, edge.v, edge.row, edge.passes = state.here, state.target, row, 1
        state.edges += 1
        if rules.is_molecule:
            edge.bond = _code(walk, rules, row, rules.edge_slot)
            valence.count_bond(walk, edge.bond, 1)
    state.nodes += is_new
    state.here = state.target
    state.is_overdue = state.is_overdue and not _may_end(walk, rules)
