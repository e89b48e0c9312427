"""The text of a SPICE or Spectre netlist as circuits of devices."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from graphgpt.errors import InputError, quoted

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
PINS = {kind: pins for kind, pins, _ in _LETTERS.values()}
PINS |= {"nmos": _MOS, "pmos": _MOS, "npn": _BIPOLAR, "pnp": _BIPOLAR}

_COMMENT = re.compile(r"^\s*\*.*|//.*|;.*|(^|\s)\$\s.*")
_WORD = re.compile(r"[^\s(),]+")
_PARAMETERS = re.compile(r"\s(params:|[^\s=]+\s*=).*")
_SPECTRE_INSTANCE = re.compile(r"(\S+?)\s*\(([^()]*)\)\s*([^\s=]+)(\s|$)")
_SPECTRE_KEYWORDS = ("simulator", "parameters", "save", "ic", "nodeset")
_INCLUDES = (".include", ".inc", ".lib", "include", "ahdl_include")
_ANALYSES = ("options", "info", "tran", "dc", "ac", "noise", "op", "pss", "pac", "pnoise", "stb", "sp", "xf")


class Device(NamedTuple):
    line: int
    model: str  # a kind, a model or a subcircuit
    nets: list[str]
    fallback: str = ""  # the kind, if the model's name does not tell


@dataclass
class Circuit:
    ports: list[str] = field(default_factory=list)
    devices: list[Device] = field(default_factory=list)


@dataclass
class Netlist:
    top: Circuit = field(default_factory=Circuit)
    subcircuits: dict[str, Circuit] = field(default_factory=dict)
    models: dict[str, str] = field(default_factory=dict)
    global_nets: set[str] = field(default_factory=lambda: {"0", "gnd"})
    notes: list[str] = field(default_factory=list)


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Lines in lower case, without comments, and joined with their continuations."""
    start, parts = 1, [""]
    for number, raw in enumerate(text.lower().split("\n"), 1):
        line = _COMMENT.sub("", raw).strip()
        if line.startswith("+") or parts[-1].endswith("\\"):
            parts[-1:] = parts[-1].removesuffix("\\"), line.removeprefix("+")
        elif line:
            if statement := " ".join(parts).strip():
                yield start, statement
            start, parts = number, [line]
    if statement := " ".join(parts).strip():
        yield start, statement


def _words(statement: str) -> list[str]:
    return _WORD.findall(_PARAMETERS.sub("", statement))


def _device(line: int, statement: str) -> Device | None:
    kind, pins, fewest = _LETTERS.get(statement[0], ("", "", 0))
    if match := _SPECTRE_INSTANCE.match(statement):
        is_value = match[3][0] in "0123456789.{'"
        return Device(line, kind if is_value else match[3], _words(match[2]), kind if statement[0] in "mqd" else "")
    words = _words(statement)[1:]
    if statement[0] == "x" and len(words) > 1:
        return Device(line, words[-1], words[:-1])
    if statement[0] in "mq" and len(words) > fewest:
        words = [word for word in words if word != "off"]
        last = len(words) - 1 - bool(re.fullmatch(r"[\d.]+", words[-1]))  # an area may follow the model
        return Device(line, words[last], words[:last], kind)
    if not kind or statement[0] in "mq" or len(words) < fewest:
        return None
    count = len(pins.split())
    is_behavioural = len(words) <= count or "poly" in words or "table" in words
    return Device(line, kind, words[: fewest if is_behavioural else count])


def parse_netlist(text: str) -> Netlist:
    netlist, is_control = Netlist(), False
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
            circuits.append(Circuit(words[1:]))
            netlist.subcircuits[words[0]] = circuits[-1]
        elif command == "ends" and len(circuits) > 1:
            circuits.pop()
        elif command == "model" and len(words) > 1:
            polarity = re.search(r"type\s*=\s*([np])\b", statement)
            netlist.models[words[0]] = f"{polarity[1]}mos" if polarity else words[1]
        elif command == "global":
            netlist.global_nets.update(words)
        elif keyword in _INCLUDES:
            netlist.notes.append("includes are not followed")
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
    if is_control:
        raise InputError("`.control` is not closed by `.endc`")
    if len(circuits) > 1:
        raise InputError("a subcircuit is not closed by `ends`")
    return netlist


def _is_title(statement: str, text: str) -> bool:
    """SPICE takes any first line as a title, but parts of netlists start with a device."""
    device = _device(1, statement)
    rest = set(_WORD.findall(text.lower().partition("\n")[2]))
    if device is None:
        return True
    is_numbered = any(map(str.isdigit, statement.split()[0])) or bool(_SPECTRE_INSTANCE.match(statement))
    return not (is_numbered and (not rest or rest.intersection(device.nets))) and not rest.issuperset(device.nets)
