"""SPICE and Spectre netlists as graphs: devices and nets are nodes, and each pin is an edge between them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphgpt.data.graphs import Graphs
from graphgpt.data.readers.attributes import assemble
from graphgpt.data.readers.folders import file_records
from graphgpt.data.readers.notes import note
from graphgpt.data.readers.text import read_lines
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, quoted, some

MAX_DEVICES = 1_000_000  # nested subcircuits multiply

_ALIKE, _POLAR = "terminal terminal", "plus minus"
_CONTROLLED = "plus minus control_plus control_minus"
_MOS, _BIPOLAR = "drain gate source bulk", "collector base emitter substrate"
# For each SPICE letter: the kind under its Spectre name, its pins, and how many it has at least.
_LETTERS = {
    "r": ("resistor", _ALIKE, 2),
    "c": ("capacitor", _ALIKE, 2),
    "l": ("inductor", _ALIKE, 2),
    "d": ("diode", "anode cathode", 2),
    "v": ("vsource", _POLAR, 2),
    "i": ("isource", _POLAR, 2),
    "b": ("bsource", _POLAR, 2),
    "e": ("vcvs", _CONTROLLED, 2),
    "g": ("vccs", _CONTROLLED, 2),
    "f": ("cccs", _POLAR, 2),
    "h": ("ccvs", _POLAR, 2),
    "s": ("switch", _CONTROLLED, 4),
    "w": ("current_switch", _POLAR, 2),
    "t": ("tline", "plus minus far_plus far_minus", 4),
    "j": ("jfet", "drain gate source", 3),
    "z": ("mesfet", "drain gate source", 3),
    "m": ("mos", _MOS, 3),
    "q": ("bjt", _BIPOLAR, 3),
}
_PINS = {kind: pins for kind, pins, _ in _LETTERS.values()}
_PINS |= {"nmos": _MOS, "pmos": _MOS, "npn": _BIPOLAR, "pnp": _BIPOLAR}
_POLARITIES = {"nmos": "nmos|nfet|nch", "pmos": "pmos|pfet|pch", "npn": "npn", "pnp": "pnp"}
_RAILS = {"ground": r"0|(gnd|vss|vee)\w*!?", "supply": r"(vdd|vcc)\w*!?"}

_COMMENT = re.compile(r"^\s*\*.*|//.*|;.*|(^|\s)\$\s.*")
_PARAMETERS = re.compile(r"\s(params:|[^\s=]+\s*=).*")
_SPECTRE_INSTANCE = re.compile(r"(\S+?)\s*\(([^()]*)\)\s*([^\s=]+)(\s|$)")
_SPECTRE_KEYWORDS = ("simulator", "parameters", "include", "ahdl_include", "save", "ic", "nodeset")
_ANALYSES = ("options", "info", "tran", "dc", "ac", "noise", "op", "pss", "pac", "pnoise", "stb", "sp", "xf")


class _Device(NamedTuple):
    line: int
    model: str  # a kind, a model or a subcircuit
    nets: list[str]
    fallback: str = ""  # the kind, if the model's name does not tell


@dataclass
class _Circuit:
    ports: list[str] = field(default_factory=list)
    devices: list[_Device] = field(default_factory=list)


@dataclass
class _Netlist:
    top: _Circuit = field(default_factory=_Circuit)
    subcircuits: dict[str, _Circuit] = field(default_factory=dict)
    models: dict[str, str] = field(default_factory=dict)
    global_nets: set[str] = field(default_factory=lambda: {"0", "gnd"})
    notes: list[str] = field(default_factory=list)


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Lines in lower case, without comments, and joined with their continuations."""
    start, statement = 0, ""
    for number, raw in enumerate(text.lower().split("\n"), 1):
        line = _COMMENT.sub("", raw).strip()
        if line.startswith("+") or statement.endswith("\\"):
            statement = statement.removesuffix("\\") + " " + line.removeprefix("+")
        elif line:
            if statement:
                yield start, statement
            start, statement = number, line
    if statement:
        yield start, statement


def _words(statement: str) -> list[str]:
    return re.findall(r"[^\s(),]+", _PARAMETERS.sub("", statement))


def _device(line: int, statement: str) -> _Device | None:
    kind, pins, fewest = _LETTERS.get(statement[0], ("", "", 0))
    if match := _SPECTRE_INSTANCE.match(statement):
        is_value = match[3][0] in "0123456789.{'"
        return _Device(line, kind if is_value else match[3], _words(match[2]), kind if statement[0] in "mqd" else "")
    words = _words(statement)[1:]
    if statement[0] == "x" and len(words) > 1:
        return _Device(line, words[-1], words[:-1])
    if statement[0] in "mq" and len(words) > fewest:
        words = [word for word in words if word != "off"]
        last = len(words) - 1 - bool(re.fullmatch(r"[\d.]+", words[-1]))  # an area may follow the model
        return _Device(line, words[last], words[:last], kind)
    if not kind or statement[0] in "mq" or len(words) < fewest:
        return None
    count = len(pins.split())
    is_behavioural = len(words) <= count or "poly" in words or "table" in words
    return _Device(line, kind, words[: fewest if is_behavioural else count])


def _parse(text: str) -> _Netlist:
    netlist, is_control = _Netlist(), False
    circuits = [netlist.top]
    for line, statement in _statements(text):
        keyword, *words = _words(statement) or [""]
        if keyword == "inline" and words:
            keyword, *words = words
        command = keyword.removeprefix(".")
        if is_control or keyword == ".control":
            is_control = keyword != ".endc"
        elif keyword == ".end":
            break
        elif command == "subckt" and words:
            circuits.append(_Circuit(words[1:]))
            netlist.subcircuits[words[0]] = circuits[-1]
        elif command == "ends" and len(circuits) > 1:
            circuits.pop()
        elif command == "model" and len(words) > 1:
            polarity = re.search(r"type\s*=\s*([np])\b", statement)
            netlist.models[words[0]] = f"{polarity[1]}mos" if polarity else words[1]
        elif command == "global":
            netlist.global_nets.update(words)
        elif keyword.startswith(".") or keyword in _SPECTRE_KEYWORDS or (len(words) == 1 and words[0] in _ANALYSES):
            continue
        elif line == 1 and _is_title(statement, text):
            netlist.notes.append("line 1 is taken as the title")
        elif device := _device(line, statement):
            circuits[-1].devices.append(device)
        elif keyword.startswith("k"):
            netlist.notes.append("couplings of inductors are left out")
        else:
            raise InputError(f"line {line}: {quoted(statement)} is not a device with its nets")
    if len(circuits) > 1:
        raise InputError("a subcircuit is not closed by `ends`")
    return netlist


def _is_title(statement: str, text: str) -> bool:
    """SPICE takes any first line as a title, but parts of netlists start with a device."""
    device = _device(1, statement)
    rest = set(re.findall(r"[^\s(),]+", text.lower().partition("\n")[2]))
    if device is None:
        return True
    is_numbered = any(map(str.isdigit, statement.split()[0])) or bool(_SPECTRE_INSTANCE.match(statement))
    return not (is_numbered and (not rest or rest.intersection(device.nets))) and not rest.issuperset(device.nets)


def _kind(device: _Device, models: Mapping[str, str]) -> str:
    model = models.get(device.model, device.model)
    polarity = next((kind for kind, pattern in _POLARITIES.items() if re.search(pattern, model)), None)
    return polarity or (model if model in _PINS else device.fallback or model)


def _expand(
    netlist: _Netlist, circuit: _Circuit, outer: Mapping[str, str], prefix: str, within: tuple[str, ...]
) -> Iterator[tuple[str, list[str]]]:
    """Each device's kind and nets, with subcircuits replaced by their devices."""
    for number, device in enumerate(circuit.devices):
        nets = [
            outer.get(net, net if net in netlist.global_nets or net.endswith("!") else prefix + net)
            for net in device.nets
        ]
        inner = netlist.subcircuits.get(device.model)
        if inner is None:
            yield _kind(device, netlist.models), nets
        elif device.model in within:
            raise InputError(f"line {device.line}: the subcircuit {device.model} contains itself")
        elif len(nets) != len(inner.ports):
            raise InputError(f"line {device.line}: {len(nets)} nets for the {len(inner.ports)} ports of {device.model}")
        else:
            ports = dict(zip(inner.ports, nets, strict=True))
            yield from _expand(netlist, inner, ports, f"{prefix}{number} ", (*within, device.model))


def _top(netlist: _Netlist) -> _Circuit:
    """The devices outside subcircuits, or else the one subcircuit that no other uses."""
    used = {device.model for circuit in netlist.subcircuits.values() for device in circuit.devices}
    unused = [circuit for name, circuit in netlist.subcircuits.items() if name not in used]
    top = unused[0] if not netlist.top.devices and len(unused) == 1 else netlist.top
    if not top.devices:
        raise InputError("no devices outside subcircuits")
    return top


def _read_circuit(file: Path) -> tuple[list[str], list[tuple[int, int]], list[str], list[str]]:
    """The nodes' kinds, the edges, their pins, and notes."""
    netlist = _parse(read_lines(file))
    kinds: list[str] = []
    edges, pins, numbers = [], [], {}
    for count, (kind, nets) in enumerate(_expand(netlist, _top(netlist), {}, "", ())):
        if count == MAX_DEVICES:
            raise InputError(f"more than {MAX_DEVICES:,} devices")
        if kind not in _PINS:
            netlist.notes.append(f"{kind} is not defined and stays one device")
        device, names = len(kinds), _PINS.get(kind, "").split()
        kinds.append(kind)
        for place, net in enumerate(nets):
            if net not in numbers:
                numbers[net] = len(kinds)
                kinds.append(next((rail for rail, name in _RAILS.items() if re.fullmatch(name, net)), "net"))
            edges.append((device, numbers[net]))
            pins.append(names[place] if place < len(names) else f"pin{place + 1}")
    return kinds, edges, pins, netlist.notes


def read_netlists(source: Path, files: list[Path]) -> GraphStore:
    """One file, or those of a folder, as a collection."""
    records, labels = file_records(source, files)
    circuits, errors = [], {}
    notes: dict[str, dict[str, None]] = {}
    for number, file in enumerate(files):
        try:
            *circuit, messages = _read_circuit(file)
        except InputError as error:
            errors[number] = f"{file.name}, {error}"
        else:
            circuits.append(circuit)
            for message in messages:
                notes.setdefault(message, {})[file.name] = None
    if not circuits:
        raise InputError(f"Cannot read {source}: {some(errors.values())}.")
    for message, names in notes.items():
        note(f"{some(names, 3)}: {message}")
    kinds, edges, pins = zip(*circuits, strict=True)
    schema, discrete, _ = assemble(
        [("node", "kind", np.concatenate(kinds)[:, None]), ("edge", "pin", np.concatenate(pins)[:, None])]
    )
    pairs = np.array([edge for circuit in edges for edge in circuit], np.int64)
    graphs = Graphs.build(schema, list(map(len, kinds)), list(map(len, edges)), pairs, discrete=discrete)
    return GraphStore(graphs, records, np.delete(np.arange(len(files)), list(errors)), errors, labels)
