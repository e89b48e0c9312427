"""Tables as people save them, and their label columns."""

import csv
import gzip
import random

import numpy as np
import openpyxl
import pandas as pd
import pytest
from rdkit import Chem
from samples import nci_smiles

from graphgpt import InputError, load_dataset
from graphgpt.data.records import Records
from graphgpt.data.spreadsheet import as_text
from graphgpt.data.targets import infer_target, read_labels

CLEAN = "id,smiles,logS\n007,C#N,-1.5\n008,F/C=C\\F,0.25\nCafé,CC(=O)O,\n010,c1ccccc1,3\n"
VARIANTS = {
    "clean": CLEAN.encode(),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "other case and spaces": CLEAN.replace("id,smiles,logS", "ID, SMILES , Log S").encode(),
    "title": ("Solubility, 2024\n\n" + CLEAN).encode(),
    "padded title": ("Solubility,,\n,,\n" + CLEAN).encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n").encode(),
    "NA": CLEAN.replace("O,\n", "O,N/A\n").encode(),
    "short row": CLEAN.replace("O,\n", "O\n").encode(),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()).encode(),
    "unusual name": CLEAN.replace("smiles", "structure").encode(),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_read_as_the_clean_file(variant, tmp_path):
    (tmp_path / "a.csv").write_bytes(VARIANTS[variant])
    store = load_dataset(tmp_path / "a.csv")
    assert store.smiles.to_pylist() == ["C#N", "F/C=C\\F", "CC(=O)O", "c1ccccc1"]
    assert store.records.text("id").to_pylist() == ["007", "008", "Café", "010"]
    labels = read_labels(store.records, [infer_target(store.records, "logS")])
    np.testing.assert_array_equal(labels[:, 0], [-1.5, 0.25, np.nan, 3])


@pytest.mark.parametrize(
    "text",
    [
        "CCO\nC#N\nCCN\n",
        "CCO,1\nC#N,\nCCN,2\n",
        "smiles\nCCO\nC#N\nCCN",
        "Structure,N\nCCO,1\nC#N,2\nCCN,3",
        "C(,1\nCCO,1\nC#N,2\nCCN,3",
    ],
)
def test_no_molecule_is_taken_for_a_header(text, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    assert load_dataset(tmp_path / "a.csv").smiles.to_pylist() == ["CCO", "C#N", "CCN"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "empty"),
        ("a.csv", b"smiles,y\n", "no rows"),
        ("a.csv", b"smiles,y\nCC,1\nCCO,1,5\nCCC,2\n", "row 3: 3 cells"),
        ("a.csv", b'smiles,y\nCC,1\n"CCO,1\nCCC,2\n', "row 3.*unclosed quote"),
        ("a.csv", b"name,y\nwater,1\nsalt,2\n", "no column of SMILES.*'name', 'y'"),
        ("a.csv", b"drug,solvent\nCCN,O\nCCC,CO\n", "several columns"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "cut short"),
        ("a.xlsx", b"text", "not an Excel"),
        ("a.parquet", b"text", "Parquet"),
        ("a.doc", b"text", "Known extensions"),
        ("a.xls", b"text", "Save it as .xlsx"),
        ("a.csv", b"id,smiles\n1,CCO\n2,CCN\nid,smiles,note\n3,CCC,x\n", "row 4: 3 cells"),
        ("a.sdf", b"\n\n\n  0  0\nM  END\n" * 2, "record 1: 2 molecules"),
        ("a.csv", b"0,1,1,0\n1,0,0,1\n1,0,0,1\n0,1,1,0\n", "adjacency matrix"),
    ],
)
def test_broken_files_name_the_cause(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path / name)


def column(*cells):
    return Records.from_dicts("a.csv", [{"y": cell} for cell in cells], "row", 2)


@pytest.mark.parametrize(
    ("cells", "classes", "labels"),
    [
        (["0", "1.0", "", "1"], ["0", "1"], [0, 1, np.nan, 1]),
        (["TRUE", "false", "True"], ["false", "TRUE"], [1, 0, 1]),
        (["active", "Inactive", "NA", "Active "], ["Inactive", "active"], [1, 0, np.nan, 1]),
        (["inhibitor", "non-inhibitor"], ["non-inhibitor", "inhibitor"], [1, 0]),
        (["inducer", "control"], ["control", "inducer"], [1, 0]),
        (["High", "Low"], ["Low", "High"], [1, 0]),
        (["impermeable", "permeable"], ["impermeable", "permeable"], [0, 1]),
        (["BBB+", "BBB-"], ["BBB-", "BBB+"], [1, 0]),
        (["+", "-", "-"], ["-", "+"], [1, 0, 0]),
        (["-1", "1", "1"], ["-1", "1"], [0, 1, 1]),
        (["2", "0", "1"] * 2, ["0", "1", "2"], [2, 0, 1] * 2),
        (["b", "none", "a"] * 2, ["a", "b", "none"], [1, 2, 0] * 2),
        (["10", "20", "30"] * 2, [], [10, 20, 30] * 2),
        (["1,234.5", "2e3", "\N{MINUS SIGN}4", "-"], [], [1234.5, 2000, -4, np.nan]),
        (["1.234,5", "0,5", "2\N{NO-BREAK SPACE}000"], [], [1234.5, 0.5, 2000]),
    ],
)
def test_labels(cells, classes, labels):
    target = infer_target(column(*cells), "y")
    assert list(target.classes) == classes
    np.testing.assert_array_equal(read_labels(column(*cells), [target])[:, 0], labels)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", ">10", "2.5", "3"], r"no number in row 3 \('>10'\)"),
        ([">10", ">10", ">10", "3.1", "<1"], "no number in row 2"),
        (["inactive"] * 6 + [">10", "2"], "no number in row 2"),
        (["n.t."] * 6 + ["2.5"], "no number in row 2"),
        (["1.5", "inf", "2"], "row 3"),
        (["1,234", "5,678"], "--decimal"),
        (["", "NA"], "no labels"),
        (["ant", "bee", "cat", "dog"], "look like names"),
    ],
)
def test_doubtful_labels_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        infer_target(column(*cells), "y")


def test_a_wrong_column_lists_the_real_ones():
    with pytest.raises(InputError, match=r"no column 'x'. Its columns are: 'y'"):
        infer_target(column("1"), "x")


def test_only_formulas_are_escaped():
    formulas = ["=1+1", "@SUM(A1)", "+cmd|' /C calc'!A0", "-A1", " =A1"]
    plain = ["-1.5e-3", "+", "-", "007", "C=C", "(+)-camphor", "-1,5", ""]
    assert [as_text(cell) for cell in formulas + plain] == [f"'{cell}" for cell in formulas] + plain


def test_utf16_without_its_mark_is_refused_by_name(tmp_path):
    (tmp_path / "bare.csv").write_bytes(CLEAN.encode("utf-16-le"))
    with pytest.raises(InputError, match="UTF-16 with its mark"):
        load_dataset(tmp_path / "bare.csv")


def saved_by_someone(rng, folder, rows):
    """The rows, with several of people's habits at once."""
    separator, columns = rng.choice([",", ";", "\t"]), [*rng.sample(range(4), rng.randint(0, 2)), 4, 5]
    rng.shuffle(columns)
    names = [rng.choice([str, str.upper, str.title, " {} ".format])(name) for name in rows[0]]
    mark, gap = rng.choice(".,"), rng.choice(["", "NA", "n/a", "NaN", "#N/A", "null"])
    body = [[*row[:5], gap if row[5] is None else str(row[5]).replace(".", mark)] for row in rows[1:]]
    table = [[row[column] for column in columns] for row in (names, *body)]
    for _ in range(rng.randint(0, 3)):
        table.insert(rng.randint(0, len(table)), rng.choice([[], [""] * len(columns)]))
    title = rng.choice([None, None, "Solubility", "Batch 3, measured; 25 °C", "SMILES", '"Best" of 5" plates'])
    if title:
        table.insert(0, [title] + [""] * rng.choice([0, len(columns) - 1]))
    if rng.random() < 0.1:
        book = openpyxl.Workbook()
        for row in table:
            book.active.append(row)
        book.save(folder / "a.xlsx")
        return folder / "a.xlsx"
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    with (folder / "a.csv").open("w", encoding=encoding, newline="") as stream:
        stream.write(rng.choice(["", "", "", f"sep={separator}\r\n"]))
        style = {"lineterminator": rng.choice(["\n", "\r\n"]), "quoting": rng.choice([0, 0, csv.QUOTE_ALL])}
        csv.writer(stream, delimiter=separator, **style).writerows(table)
    return folder / "a.csv"


def test_habits_in_any_mix_read_as_the_clean_table(tmp_path):
    pool = [*nci_smiles(40), "F/C=C\\F", "C#N"]
    for seed in range(100):
        rng = random.Random(seed)
        smiles = rng.sample(pool, rng.choice([2, 5, 20]))
        values = [None if i and rng.random() < 0.2 else round(rng.uniform(-9, 9), 2) for i in range(len(smiles))]
        names = [rng.choice(["1,2-diol", "Café", "it's", "a; b", "5 µM", "Größe"]) for _ in smiles]
        cells = enumerate(zip(names, smiles, values, strict=True))
        rows = [
            ["id", "name", "note", "ok", "smiles", "logS"],
            *([f"{i:03}", n, "", "TRUE", s, v] for i, (n, s, v) in cells),
        ]
        store = load_dataset(saved_by_someone(rng, tmp_path, rows))
        assert store.smiles.to_pylist() == smiles and not store.errors, seed
        labels = read_labels(store.records, [infer_target(store.records, "logS", "regression")])
        np.testing.assert_array_equal(labels[:, 0], np.array(values, float), err_msg=str(seed))
        for place, name in enumerate(["id", "name"]):
            if store.records.find(name):
                assert store.records.text(name).to_pylist() == [row[place] for row in rows[1:]], seed


def test_valid_utf8_is_read_as_that_however_odd(tmp_path):
    name = "\x1b[32mKöln\x1b[0m encoding=cp1252"
    (tmp_path / "a.csv").write_text(f"smiles,name\nCC,{name}\n", "utf-8")
    assert load_dataset(tmp_path / "a.csv").records.text("name").to_pylist() == [name]


@pytest.mark.parametrize("text", ["sep=;\n0;1\n1;2\n2;3\n", "My net\nsource target w\n0 1 1.5\n1 2 2.5\n2 3 0.5\n"])
def test_a_line_above_edges_changes_nothing(text, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    assert load_dataset(tmp_path / "a.csv").graphs.edges.tolist() == [[0, 1], [1, 2], [2, 3]]


def test_a_workbook_gives_its_first_visible_sheet_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("assay")
    book.worksheets[0].sheet_state, book.active = "hidden", 1
    for row in ["id", "smiles"], [7, "CCO"], ["008", "CCN"], [9, "CCC"]:
        sheet.append(row)
    sheet["A2"].number_format, sheet["A4"].number_format, sheet["D4"] = "000", '"CPD-"00', "measure again"
    book.save(tmp_path / "a.xlsx")
    cells = [column.to_pylist() for column in load_dataset(tmp_path / "a.xlsx").records.table.columns]
    assert cells[0] == ["007", "008", "CPD-09"] and cells[3] == ["", "", "measure again"]


def test_no_molecule_above_a_later_header_is_taken_for_a_title(tmp_path):
    (tmp_path / "a.csv").write_text("id,structure\n1,CCO\n2,CCN\n3,CCC\nSMILES,from PubChem\n")
    store = load_dataset(tmp_path / "a.csv")
    assert store.smiles.to_pylist() == ["CCO", "CCN", "CCC"] and list(store.errors) == [3]


def test_a_smi_header_names_the_columns(tmp_path):
    (tmp_path / "a.smi").write_text("SMILES\tID\tlog S\nCCO\t007\t1.2\nCCN\t\t3\n")
    rows = [{"smiles": "CCO", "ID": "007", "log S": "1.2"}, {"smiles": "CCN", "ID": "", "log S": "3"}]
    assert load_dataset(tmp_path / "a.smi").records.table.to_pylist() == rows


def test_no_sd_item_replaces_another(tmp_path):
    items = "> <a>b> (1)\nc\n\n> <name>\nethanol\n\n> <IC50>\n1\n\n> <IC50>\n2\n\n$$$$\n"
    (tmp_path / "a.sdf").write_text("CPD-1" + Chem.MolToMolBlock(Chem.MolFromSmiles("CCO")) + items)
    row = {"title": "CPD-1", "a>b": "c", "name": "ethanol", "IC50": "1", "IC50.1": "2"}
    assert load_dataset(tmp_path / "a.sdf").records.table.to_pylist() == [row]


def test_a_data_frame_keeps_its_index_and_odd_columns():
    frame = pd.DataFrame({"key": [5, 6], "smiles": ["CCO", "CC"], "mixed": [1, "a"], "mol": [Chem.Mol(), None]})
    records = load_dataset(frame.set_index("key")).records
    assert records.names == list(frame.columns) and records.text("mixed").to_pylist() == ["1", "a"]
    with pytest.raises(InputError, match="not dict"):
        load_dataset({"CO": "CCO"})
