"""A GraphML, GML or GEXF file as a NetworkX graph, with checks for what NetworkX would pass over."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.parsers import expat

import networkx as nx

from graphgpt.data.readers.limits import check_attribute_names
from graphgpt.data.readers.notes import note
from graphgpt.data.readers.text import format_of, read_bytes, read_text
from graphgpt.errors import InputError

_BOOKKEEPING = ("id", "key", "networkx_key", "viz", "graphics", "LabelGraphics")
_NEEDED = {"node": ("id",), "edge": ("source", "target")}


def _count_elements(path: Path, content: bytes) -> Counter[str]:
    """Also refuses entities, which can multiply a file's size or name other files."""
    parser, counts = expat.ParserCreate(), Counter[str]()

    def start(name: str, attributes: dict[str, str]) -> None:
        counts[name] += 1
        for needed in _NEEDED.get(name, ()):
            if needed not in attributes:
                raise InputError(f"{path}, line {parser.CurrentLineNumber}: this <{name}> has no {needed}. Add one.")

    def refuse_entity(name: str, *_: object) -> None:
        raise InputError(f"{path} declares the XML entity {name!r}. Write its text out, and delete the declaration.")

    parser.StartElementHandler, parser.EntityDeclHandler = start, refuse_entity
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        raise InputError(
            f"{path} is not whole XML: {error}. Look there for a cut, a bare & or <, "
            "or an encoding other than the one that its first line names."
        ) from error
    return counts


def _parse_xml(path: Path) -> nx.Graph:
    content = read_bytes(path)
    counts, stream = _count_elements(path, content), io.BytesIO(content)
    is_graphml = format_of(path) == ".graphml"
    graph = nx.read_graphml(stream, force_multigraph=True) if is_graphml else nx.read_gexf(stream)
    for unit, found in ("node", len(graph)), ("edge", graph.number_of_edges()):
        if found < counts[unit]:
            cause = "Keep one flat <graph> in a file" if counts["graph"] > 1 else f"Give each {unit} an id of its own"
            raise InputError(f"{path} lists {counts[unit]:,} {unit}s, and only {found:,} can be read. {cause}.")
    if 0 < counts["node"] < len(graph):
        note(f"{path.name}: {len(graph) - counts['node']:,} nodes are named only by edges, and are added")
    return graph


def _joined_surrogates(text: str) -> str:
    """Java writes an emoji as two character references. Half a pair is no text, and could not be stored."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _parse_gml(path: Path) -> nx.Graph:
    # NetworkX refuses a repeated edge unless the file announces it.
    text = re.sub(r"\bgraph\s*\[", r"\g<0> multigraph 1 ", read_text(path), count=1)
    return nx.parse_gml(text, label=None, destringizer=_joined_surrogates)


def _attributes(graph: nx.Graph) -> Iterator[tuple[str, dict[str, Any]]]:
    yield from (("node", values) for values in graph.nodes.values())
    yield from (("edge", values) for *_, values in graph.edges(data=True))


def _tidy(path: Path, graph: nx.Graph) -> None:
    """Fills in default values, and removes what only says how to draw the graph."""
    defaults = {level: graph.graph.pop(f"{level}_default", {}) for level in ("node", "edge")}
    graph.graph.pop("mode", None)
    attributes = list(_attributes(graph))
    check_attribute_names(path, [*defaults.values(), graph.graph, *(values for _, values in attributes)])
    for level, values in attributes:
        values.update(defaults[level] | values)
        for name in _BOOKKEEPING:
            values.pop(name, None)


def read_markup(path: Path) -> nx.Graph:
    try:
        graph = _parse_gml(path) if format_of(path) == ".gml" else _parse_xml(path)
        _tidy(path, graph)
    except InputError:
        raise
    except RecursionError as error:
        raise InputError(f"{path} is nested hundreds of levels deep. Save it as one flat graph.") from error
    except Exception as error:  # on a damaged file, NetworkX can raise nearly anything
        reason = f"{error} is unknown" if isinstance(error, KeyError) else str(error)[:300]
        raise InputError(f"{path} is not a whole {format_of(path)[1:].upper()} file: {reason}") from error
    if not len(graph):
        raise InputError(f"{path} has no nodes.")
    return graph
