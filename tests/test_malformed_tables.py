"""Damaged and oversized tables, molecule files and settings give a result or a message, and nothing else."""

import gzip
import io
import json
import random
import re
import subprocess
import sys
import zipfile

import networkx as nx
import pandas as pd
import pyarrow as pa
import pytest
from damage import mutated
from pyarrow import parquet
from rdkit import Chem
from samples import AWKWARD_SMILES

from graphgpt import InputError, load_dataset
from graphgpt.data.integrity import check_store
from graphgpt.data.readers.molecule_files import read_molecule_file
from graphgpt.data.targets import infer_target, read_labels
from graphgpt.options import FinetuneOptions

FRAME = pd.DataFrame({"name": 'a, "b"', "smiles": AWKWARD_SMILES, "y": [n / 4 for n in range(len(AWKWARD_SMILES))]})


def workbook_parts():
    FRAME.to_excel(content := io.BytesIO(), index=False)
    with zipfile.ZipFile(content) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(parts):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return content.getvalue()


PARTS, SHEET = workbook_parts(), "xl/worksheets/sheet1.xml"
BLOCKS = (
    f"{Chem.MolToMolBlock(Chem.MolFromSmiles(text))}> <y>\n{n}.5\n\n$$$$\n" for n, text in enumerate(AWKWARD_SMILES)
)
SAMPLES = {
    "quoted.csv": FRAME.to_csv(index=False).encode(),
    "plain.csv": FRAME[["smiles", "y"]].to_csv(index=False, sep=";", decimal=",").encode(),
    "wide.txt": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "a.csv.gz": gzip.compress(FRAME.to_csv().encode()),
    "a.smi": "".join(f"{text} name\n" for text in AWKWARD_SMILES).encode(),
    "a.sdf": "".join(BLOCKS).encode(),
    "a.parquet": FRAME.to_parquet(compression=None),
    "a.xlsx": zipped(PARTS),
    "sheet.xlsx": PARTS[SHEET],
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_gives_a_sound_store_or_is_named(name, tmp_path):
    for seed in range(60):
        content = mutated(SAMPLES[name], random.Random(seed))
        (tmp_path / name).write_bytes(zipped(PARTS | {SHEET: content}) if name == "sheet.xlsx" else content)
        try:
            store = read_molecule_file(tmp_path / name, None)
            check_store(store)
            assert len(store) + len(store.errors) == len(store.records)
            read_labels(store.records, [infer_target(store.records, "y")])
        except InputError as error:
            assert name in str(error), seed


def test_a_damaged_smiles_gives_what_rdkit_and_ogb_make_of_it():
    from ogb.utils import smiles2graph

    rng, scraps = (
        random.Random(0),
        [*"cnos*:~()=#12@/\\.+-", "[nH]", "[H]", "[n+]", "[c]", "[O-]", "[C@H]", "[Fe]", "->"],
    )
    pool = [
        *AWKWARD_SMILES,
        "c1cc[nH]c1C(=O)N[C@@H]1CC[C@H](C)CC1",
        "O=c1ccn(C)c(=O)n1-c1ccsc1",
        "C[S@](=O)c1ccoc1",
        "O=p1ccccc1",
    ]
    texts = [
        text[: (at := rng.randrange(len(text)))] + rng.choice(scraps) + text[at + rng.randint(0, 1) :]
        for text in pool * 80
    ]
    store = load_dataset(texts)
    molecules = map(Chem.MolFromSmiles, texts)  # RDKit cannot read all that it writes
    readable = [row for row, it in enumerate(molecules) if it and Chem.MolFromSmiles(Chem.MolToSmiles(it))]
    assert store.source_rows.tolist() == readable
    for row, graph in zip(store.source_rows, store, strict=True):
        expected = smiles2graph(Chem.CanonSmiles(texts[row]))
        assert graph.x.tolist() == expected["node_feat"].tolist(), texts[row]
        assert graph.edge_index.tolist() == expected["edge_index"].tolist(), texts[row]
        assert graph.edge_attr.tolist() == expected["edge_feat"].tolist(), texts[row]


def test_damaged_settings_give_options_or_a_message(tmp_path):
    sample = b"target: [a, b]\nsteps: 20\nlr: 1e-3\nsize: tiny\ninit: runs/2024-01-31\npreset: paper\nfan-out:\n- 3\n"
    refused = 0
    for seed in range(300):
        (tmp_path / "a.yaml").write_bytes(mutated(sample, random.Random(seed)))
        try:
            FinetuneOptions.parse({"config": tmp_path / "a.yaml"})
        except InputError:
            refused += 1
    assert 0 < refused < 300


def test_settings_cannot_run_code(tmp_path):
    (tmp_path / "a.yaml").write_text(f"steps: !!python/object/apply:os.mkdir [{str(tmp_path / 'ran')!r}]")
    with pytest.raises(InputError, match="Cannot read the settings"):
        FinetuneOptions.parse({"config": tmp_path / "a.yaml"})
    assert not (tmp_path / "ran").exists()


def as_smiles(graph):
    closures = {edge: f"%({number})" for number, edge in enumerate(graph.edges, 100)}
    return ".".join("*" + "".join(closures[min(u, v), max(u, v)] for v in graph[u]) for u in graph)


@pytest.mark.parametrize(
    ("smiles", "message"),
    [
        ("*" * 7000, "7,000 atoms"),
        ("[H]." * 40_000 + "C", "40,001 atoms"),
        (as_smiles(nx.complete_graph(100)), "4,851 rings"),
        ("C" * 300_000, "300,000 characters"),
    ],
    ids=["wildcards", "hydrogens", "rings", "characters"],
)
def test_an_oversized_molecule_is_refused_by_row(smiles, message):
    assert message in load_dataset(["CCO", smiles]).errors[1]


READ_UNDER_A_CAP = """
import json, resource, sys, psutil, graphgpt
from graphgpt.options import FinetuneOptions
graphgpt.load_dataset(["CCO"])
cap = psutil.Process().memory_info().vms + 3 * 2**29
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
messages = []
for path in sys.argv[1:]:
    try:
        FinetuneOptions.parse({"config": path}) if path.endswith(".yaml") else graphgpt.load_dataset(path)
    except graphgpt.InputError as error:
        messages.append(str(error))
print(json.dumps(messages))
"""


def test_oversized_files_are_refused_in_little_memory(tmp_path):
    rows, member = b"smiles\n" + b"CCO\n" * 2**20, gzip.compress(b"CCO\n" * 2**22)
    aliases = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    files = {
        "grows.csv.gz": (gzip.compress(rows) + member * 200, "unpacks to more than"),
        "grows.sdf.gz": (member * 200, "unpacks to more than"),
        "line.csv": (b"smiles\n" + b"C" * 2**23, "a line of more than 4,194,304"),
        "quote.csv": (b'smiles\n"C\n' + rows * 2, "row 2: field larger than"),
        "columns.csv": (b"smiles" + b",x" * 70_000 + b"\nCCO\n", "70,001 columns"),
        "ragged.csv": (b"smiles" + b",x" * 5000 + b"\n" + b"CCO\n" * 2**18, "far fewer in the other rows"),
        "record.sdf": (rows * 2, "Each must end in"),
        "grows.xlsx": (zipped(PARTS | {SHEET: b" " * (2**27 + 1)}), "unpacks to more than"),
        "rows.xlsx": (zipped(PARTS | {SHEET: PARTS[SHEET].replace(b'r="13"', b'r="2000000000"')}), "rows of a sheet"),
        "aliases.yaml": (aliases.encode(), "has an alias"),
        "nested.yaml": (b"steps: " + b"[" * 2000 + b"]" * 2000, "Cannot read the settings"),
        "sparse.csv": (b"", "more than 4 GiB"),
        "repeats.parquet": (b"", "more than 4 GiB"),
    }
    for name, (content, _) in files.items():
        (tmp_path / name).write_bytes(content)
    with (tmp_path / "sparse.csv").open("wb") as stream:
        stream.truncate(2**36)
    cells = pa.DictionaryArray.from_arrays(pa.repeat(0, 10_000), ["C" * 10**6])
    parquet.write_table(pa.table({"smiles": cells}), tmp_path / "repeats.parquet", store_schema=False)
    command = [sys.executable, "-c", READ_UNDER_A_CAP, *(tmp_path / name for name in files)]
    messages = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    for (name, (_, expected)), message in zip(files.items(), messages, strict=True):
        assert re.search(f"{name}.*{expected}|{expected}.*{name}", message, re.DOTALL), message
