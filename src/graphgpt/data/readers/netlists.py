"""SPICE and Spectre netlists as graphs: devices and nets are nodes, and each pin is an edge between them."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphgpt.data.graphs import Graphs
from graphgpt.data.readers.attributes import assemble, text_matrix
from graphgpt.data.readers.folders import file_records
from graphgpt.data.readers.limits import MAX_CIRCUIT_SIZE, MAX_EDGES, MAX_SUBCIRCUIT_DEPTH, check_count
from graphgpt.data.readers.notes import note
from graphgpt.data.readers.spice import PINS, Circuit, Netlist, parse_netlist
from graphgpt.data.readers.text import read_text
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, some

_POLARITIES = {"nmos": "nmos|nfet|nch", "pmos": "pmos|pfet|pch", "npn": "npn", "pnp": "pnp"}
_RAILS = {"ground": r"0|(gnd|vss|vee)\w*!?", "supply": r"(vdd|vcc)\w*!?"}

Net = tuple[int, str]  # the instance that it belongs to, and its name there


class _Graph(NamedTuple):
    kinds: list[str]
    edges: np.ndarray
    pins: list[str]


@lru_cache(1024)
def _device_kind(model: str, fallback: str) -> str:
    polarity = next((kind for kind, pattern in _POLARITIES.items() if re.search(pattern, model)), None)
    return polarity or (model if model in PINS else fallback or model)


@lru_cache(1024)
def _net_kind(name: str) -> str:
    return next((rail for rail, pattern in _RAILS.items() if re.fullmatch(pattern, name)), "net")


def _top(netlist: Netlist) -> Circuit:
    """The devices outside subcircuits, or else the one subcircuit that no other uses."""
    used = {device.model for circuit in netlist.subcircuits.values() for device in circuit.devices}
    unused = [circuit for name, circuit in netlist.subcircuits.items() if name not in used]
    top = unused[0] if not netlist.top.devices and len(unused) == 1 else netlist.top
    if not top.devices:
        raise InputError("no devices outside subcircuits")
    return top


def _size(
    netlist: Netlist, circuit: Circuit, within: tuple[str, ...], known: dict[str, tuple[int, int]]
) -> tuple[int, int]:
    """How many devices, instances and pins a circuit expands to, and how deeply it nests. Checks every instance."""
    size, depth = 0, 0
    for line, model, nets, _ in circuit.devices:
        size += 1 + len(nets)
        if (inner := netlist.subcircuits.get(model)) is None:
            continue
        if model in within:
            raise InputError(f"line {line}: the subcircuit {model} contains itself")
        if len(nets) != len(inner.ports):
            raise InputError(f"line {line}: {len(nets)} nets for the {len(inner.ports)} ports of {model}")
        if model not in known and len(within) < MAX_SUBCIRCUIT_DEPTH:
            known[model] = _size(netlist, inner, (*within, model), known)
        inner_size, inner_depth = known.get(model, (0, 0))
        size, depth = size + inner_size, max(depth, 1 + inner_depth)
        if len(within) + depth > MAX_SUBCIRCUIT_DEPTH:
            raise InputError(f"line {line}: subcircuits nest deeper than the limit of {MAX_SUBCIRCUIT_DEPTH}")
    return size, depth


def _expand(
    netlist: Netlist, circuit: Circuit, ports: Mapping[str, Net], instances: Iterator[int]
) -> Iterator[tuple[str, list[Net]]]:
    """Each device's kind and nets, with subcircuits replaced by their devices."""
    instance = next(instances)
    for device in circuit.devices:
        nets = [
            ports.get(net) or (0 if net in netlist.global_nets or net.endswith("!") else instance, net)
            for net in device.nets
        ]
        if inner := netlist.subcircuits.get(device.model):
            yield from _expand(netlist, inner, dict(zip(inner.ports, nets, strict=True)), instances)
        else:
            yield _device_kind(netlist.models.get(device.model, device.model), device.fallback), nets


def _graph(netlist: Netlist) -> _Graph:
    top = _top(netlist)
    size, _ = _size(netlist, top, (), {})
    if size > MAX_CIRCUIT_SIZE:
        raise InputError(f"its subcircuits expand to more than the limit of {MAX_CIRCUIT_SIZE:,} devices and pins")
    kinds: list[str] = []
    pins: list[str] = []
    edges: list[int] = []
    numbers: dict[Net, int] = {}
    for kind, nets in _expand(netlist, top, {}, count()):
        device, names = len(kinds), PINS.get(kind, "").split()
        kinds.append(kind)
        if not names:
            netlist.notes.append(f"{kind} is not defined and stays one device")
        for net in nets:
            if net not in numbers:
                numbers[net] = len(kinds)
                kinds.append("net" if net[0] else _net_kind(net[1]))
            edges += device, numbers[net]
        pins += names[: len(nets)] + [f"pin{place + 1}" for place in range(len(names), len(nets))]
    if not kinds:
        raise InputError("its subcircuits hold no devices")
    return _Graph(kinds, np.array(edges, np.int32), pins)


def _read_circuit(file: Path) -> tuple[_Graph, list[str]]:
    """Also gives the notes on the file."""
    text = read_text(file)
    try:
        netlist = parse_netlist(text)
        return _graph(netlist), list(dict.fromkeys(netlist.notes))
    except InputError as error:
        raise InputError(f"{file.name}, {error}") from error


def read_netlists(source: Path, files: list[Path]) -> GraphStore:
    """One file, or those of a folder, as a collection."""
    records, labels = file_records(source, files)
    circuits, errors, total = [], {}, 0
    notes: dict[str, list[str]] = {}
    for number, file in enumerate(files):
        try:
            circuit, messages = _read_circuit(file)
        except InputError as error:
            errors[number] = str(error)
            continue
        circuits.append(circuit)
        check_count(source, total := total + len(circuit.pins), MAX_EDGES, "pins or more")
        for message in messages:
            notes.setdefault(message, []).append(file.name)
    if not circuits:
        raise InputError(f"Cannot read {source}: {some(errors.values()).rstrip('.')}.")
    for message, names in notes.items():
        note(f"{some(names, 3)}: {message}")
    kinds, edges, pins = zip(*circuits, strict=True)
    schema, discrete, _ = assemble(
        [("node", "kind", text_matrix(list(chain(*kinds)))), ("edge", "pin", text_matrix(list(chain(*pins))))]
    )
    graphs = Graphs.build(schema, list(map(len, kinds)), list(map(len, pins)), np.concatenate(edges), discrete=discrete)
    return GraphStore(graphs, records, np.delete(np.arange(len(files)), list(errors)), errors, labels)
