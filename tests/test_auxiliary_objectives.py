"""Contrastive, 3D and structural objectives, alone and sharing a pass with others."""

import networkx as nx
import numpy as np
import pytest
import torch
from rdkit import Chem
from rdkit.Chem import AllChem
from samples import nci_smiles
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

import graphgpt
from graphgpt.data.examples import WholeGraphs
from graphgpt.models.encoder import States
from graphgpt.objectives.coordinates import clean_coordinates
from graphgpt.objectives.structure import count_classes

BRIEFLY = {"size": "tiny", "steps": 2, "valid_fraction": 0.2}


def batch_of(model, store, objective=None):
    sample = WholeGraphs(store.graphs, np.arange(len(store)), np.zeros((len(store), 1))).some()
    return (objective or model.network.objective).collate(model.collator(), sample)


def moved(molecule, seed):
    """Turned, shifted, and with its atoms in another order."""
    rng = np.random.default_rng(seed)
    other = Chem.RenumberAtoms(molecule, rng.permutation(molecule.GetNumAtoms()).tolist())
    conformer = other.GetConformer()
    conformer.SetPositions(Rotation.random(rng=rng).apply(conformer.GetPositions()) + rng.normal(0, 9, 3))
    return other


@pytest.fixture(scope="module")
def conformers():
    molecules = [Chem.AddHs(Chem.MolFromSmiles(s)) for s in ["CC#N", "C", *nci_smiles(80, 10)] if "." not in s]
    embedded = [Chem.RemoveHs(molecule) for molecule in molecules if AllChem.EmbedMolecule(molecule, randomSeed=0) == 0]
    for molecule in embedded:
        molecule.SetProp("size", str(molecule.GetNumAtoms()))
    return embedded


def write_sdf(path, molecules):
    with Chem.SDWriter(str(path)) as writer:
        for molecule in molecules:
            writer.write(molecule)
    return path


def test_contrastive_loss_is_info_nce_and_embed_uses_its_projection(tmp_path):
    smiles = nci_smiles(120, 14)
    graphgpt.pretrain(smiles, tmp_path / "run", objective="contrastive", **BRIEFLY | {"steps": 60, "batch_size": 24})
    model = graphgpt.load(tmp_path / "run")
    batch = batch_of(model, graphgpt.load_dataset(smiles[:5]))
    with torch.no_grad():
        vectors = model.network.objective.embed(model.network.eval().encoder(batch)).double().numpy()
        kernel = np.exp(20 * vectors @ vectors.T) * (1 - np.eye(10))
        expected = -np.log(kernel[np.arange(10), np.arange(10) ^ 1] / kernel.sum(1)).sum()
        assert float(model.network(batch)) == pytest.approx(expected, abs=1e-4) and batch.counts == (10,)
    assert np.linalg.norm(model.embed(smiles[:5]), axis=1) == pytest.approx(1, abs=1e-5)
    assert graphgpt.evaluate(model, smiles)["retrieval"]["top_1"] > 0.6


def test_combined_terms_are_weighted_means_and_each_head_is_carried_over(tmp_path):
    smiles, names = nci_smiles(40, 12), ["smtp", "contrastive", "structure"]
    valid = graphgpt.pretrain(smiles, tmp_path / "all", objective=names, **BRIEFLY)["valid"]
    assert valid["loss"] == pytest.approx(np.dot([valid["losses"][name] for name in names], [1, 0.5, 1]))
    graphgpt.pretrain(smiles, tmp_path / "one", init=tmp_path / "all", lr=1e-9, **BRIEFLY)
    before, after = (graphgpt.load(tmp_path / name).network.objective for name in ("all", "one"))
    torch.testing.assert_close(before.parts["smtp"].head.classes.weight, after.head.classes.weight)


@pytest.mark.parametrize("layout", ["short", "long", "prolonged"])
def test_structural_targets_are_those_of_networkx(layout, tmp_path):
    graphs = [nx.gnp_random_graph(9, 0.1 + 0.1 * seed, seed=seed) for seed in range(6)]
    graphgpt.pretrain(graphs, tmp_path / "run", objective="structure", layout=layout, **BRIEFLY)
    model = graphgpt.load(tmp_path / "run")
    for graph in graphs:
        targets = batch_of(model, graphgpt.load_dataset([graph]))["structure"].numpy()
        found, triangles = sorted(map(tuple, targets[targets[:, 0] >= 0].tolist())), nx.triangles(graph)
        hops = (nx.single_source_shortest_path_length(graph, source) for source in graph)
        assert found in [sorted((graph.degree[v], triangles[v], far.get(v, 63)) for v in graph) for far in hops]
    assert count_classes(np.array([16, 17, 32, 1e9, np.inf])).tolist() == [16, 17, 20, 62, 63]


@pytest.mark.parametrize("form", ["sdf", "cxsmiles", "objects"])
def test_coordinates_belong_to_their_atoms_however_those_were_ordered(conformers, form, tmp_path):
    shuffled = [Chem.AddHs(moved(molecule, seed), addCoords=True) for seed, molecule in enumerate(conformers[2:])]
    (tmp_path / "3d.csv").write_text("smiles\n" + "".join(f'"{Chem.MolToCXSmiles(m)}"\n' for m in shuffled))
    source = {"sdf": write_sdf(tmp_path / "3d.sdf", shuffled), "cxsmiles": tmp_path / "3d.csv", "objects": shuffled}[
        form
    ]
    for graph, molecule in zip(graphgpt.load_dataset(source), conformers[2:], strict=True):
        u, v = graph.edge_index
        ours = zip((graph.x[u, 0] + 1).tolist(), (graph.pos[u] - graph.pos[v]).norm(dim=1).tolist(), strict=True)
        lengths = Chem.Get3DDistanceMatrix(molecule)
        theirs = [
            (a.GetAtomicNum(), lengths[a.GetIdx(), b.GetIdx()]) for a in molecule.GetAtoms() for b in a.GetNeighbors()
        ]
        assert np.array(sorted(ours)) == pytest.approx(np.array(sorted(theirs)), abs=2e-3)


def test_the_frame_keeps_distances_and_removes_rotation_and_translation(conformers):
    store, tokenizer = graphgpt.load_dataset(conformers), graphgpt.GraphTokenizer.fit(conformers)
    sample = WholeGraphs(store.graphs, np.arange(len(store))).some()
    walks = tokenizer.encode_graphs(*sample[:2])
    placed, positions = clean_coordinates(sample, walks), sample.graphs.positions.copy()
    sample.graphs.positions[:] = Rotation.random(rng=np.random.default_rng(0)).apply(positions) + 5
    assert clean_coordinates(sample, walks) == pytest.approx(placed, abs=1e-3)
    last = slice(store.graphs.node_ptr[-2], None)
    assert pdist(placed[last]) == pytest.approx(pdist(positions[last]), abs=1e-4)
    assert not placed[walks.node[walks.ptr[:-1]]].any()


def test_3d_training_lowers_its_losses_and_predicts_without_coordinates(conformers, tmp_path):
    data, losses = write_sdf(tmp_path / "3d.sdf", conformers), []
    for steps in 1, 60:
        options = BRIEFLY | {"steps": steps, "eval_every": steps}
        first = graphgpt.pretrain(data, tmp_path / f"{steps}a", objective=["smtp", "positions"], **options)
        second = graphgpt.finetune(
            data, tmp_path / f"{steps}b", target="size", denoise=1, init=tmp_path / f"{steps}a", **options
        )
        losses.append([first["valid"]["losses"]["positions"], second["valid"]["losses"]["denoising"]])
    assert (np.array(losses[1]) < 0.9 * np.array(losses[0])).all()
    model = graphgpt.load(tmp_path / "60b")
    expected = model.predict([Chem.MolToSmiles(molecule) for molecule in conformers])
    assert np.array_equal(model.predict([moved(molecule, 1) for molecule in conformers]), expected)

    batch, denoising = batch_of(model, graphgpt.load_dataset(data)), model.network.objective.parts["denoising"]
    states = States(torch.randn(len(batch["position"]), 128), torch.empty(0))
    turned = {name: batch[name][:, [1, 2, 0]] for name in ("coordinates", "noise")}
    torch.testing.assert_close(
        denoising(states, type(batch)(batch.tensors | turned, batch.blocks)), denoising(states, batch)
    )


@pytest.mark.parametrize("causal", [False, True])
def test_the_token_loss_trains_beside_labels_and_prediction_sees_no_masks(causal, molecules_csv, tmp_path):
    options = BRIEFLY | {"steps": 40, "target": "atoms", "token_loss": 0.5, "causal": causal}
    metrics = graphgpt.finetune(molecules_csv, tmp_path / "run", **options)
    assert metrics["valid"]["losses"]["ntp" if causal else "smtp"] < 1.5
    assert graphgpt.evaluate(tmp_path / "run", molecules_csv)["mae"] == pytest.approx(metrics["test"]["mae"])


@pytest.mark.parametrize(
    ("objective", "message"), [("positions", "no 3D coordinates"), (["ntp", "smtp"], "earlier rows only")]
)
def test_objectives_that_cannot_work_are_refused(objective, message, tmp_path):
    with pytest.raises(graphgpt.InputError, match=message):
        graphgpt.pretrain(["CCO", "CCN"], tmp_path / "run", objective=objective)
