"""The manual's commands run as they are printed, offline, and its links lead somewhere."""

import re
import shlex
import shutil
import socket
from pathlib import Path

import networkx as nx
import pytest
from rdkit import Chem
from rdkit.Chem import AllChem, Crippen
from samples import nci_smiles

from graphgpt import cli
from graphgpt.options import DecodingOptions, Options

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The others name data or models that only a network has.
RUN = "README tutorial own-data tokenization training pretraining links-and-nodes baselines generation expansion"


def steps_of(page):
    """Python blocks as text, and commands as words."""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE):
        if language == "python":
            yield block
        elif language == "sh":
            commands = (shlex.split(line, comments=True) for line in block.splitlines())
            yield from (words[1:] for words in commands if words[:1] == ["graphgpt"])


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    """What the manual supposes its reader to have."""
    folder, smiles = tmp_path_factory.mktemp("files"), nci_smiles(100, most_atoms=18)
    rows = [f"{text},{Crippen.MolLogP(Chem.MolFromSmiles(text)):.2f},{int('N' in text)}" for text in smiles]
    club = nx.karate_club_graph()
    tables = {
        "molecules.csv": ["smiles,logS,active", *rows[:60]],
        "assay.csv": ["smiles,logS,active", *rows[:40]],
        "panel.csv": ["smiles,a,b,c", *(f"{row},{len(row)}" for row in rows)],
        "new.csv": ["smiles", *smiles[60:]],
        "unlabelled.smi": smiles,
        "molecules.smi": smiles,
        "edges.txt": [f"{u} {v}" for u, v in club.edges],
        "nodes.csv": ["id,topic", *(f"{node},{name}" for node, name in club.nodes(data="club"))],
        "pairs.csv": ["source,target", "0,33"],
        "ids.csv": ["id", "0", "33"],
        "graphs.g6": [nx.to_graph6_bytes(nx.random_labeled_tree(10, seed=s), header=False).decode() for s in range(40)],
    }
    for name, lines in tables.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    with Chem.SDWriter(str(folder / "conformers.sdf")) as writer:
        for length in range(2, 14):
            molecule = Chem.AddHs(Chem.MolFromSmiles("O" + "C" * length))
            AllChem.EmbedMolecule(molecule, randomSeed=0)
            molecule.SetDoubleProp("gap", 1 / length)
            writer.write(molecule)
    return folder


@pytest.fixture
def brief_and_offline(monkeypatch):
    parse = Options.parse.__func__

    def briefly(cls, given):
        if issubclass(cls, DecodingOptions):
            return parse(cls, given | ({"num": 2} if "num" in given else {}))
        return parse(cls, given | {k: v for k, v in {"steps": 2, "seeds": 1}.items() if k in cls.model_fields})

    def refuse(*_):
        pytest.fail("the network was touched")

    monkeypatch.setattr(Options, "parse", classmethod(briefly))
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)


@pytest.mark.parametrize("name", RUN.split())
def test_a_page_runs_from_top_to_bottom(name, readers_files, brief_and_offline, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(readers_files, tmp_path / "work"))
    steps, names = list(steps_of(next(page for page in PAGES if page.stem == name))), {}
    assert steps
    for step in steps:
        if isinstance(step, str):
            exec(step, names)
        else:
            assert cli.main(step) == 0, step
            assert "--out" not in step or Path(step[step.index("--out") + 1]).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_options_exist(page):
    for words in (step for step in steps_of(page) if isinstance(step, list)):
        verb, _, options = cli.parse(words)
        cli.VERBS[verb].options.parse({name: value for name, value in options.items() if name != "out"})
    fields = {name for verb in cli.VERBS.values() for name in verb.options.model_fields} | {"out", "config", "help"}
    flags = re.findall(
        r"`(?:\w+ )?--(?:no-)?([a-z][\w-]*)", page.read_text("utf-8") if page.stem != "performance" else ""
    )
    assert {flag.replace("-", "_") for flag in flags} <= fields


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), (path, anchor)
    assert page == PAGES[0] or f"docs/{page.name}" in PAGES[0].read_text("utf-8")
