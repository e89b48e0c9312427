"""The verb `transfer`, on a miniature of the toy preset."""

import json

import networkx as nx
import numpy as np
import pytest
import yaml
from samples import nci_smiles

import graphgpt
from graphgpt.cli import main
from graphgpt.options import TransferOptions

SMALL = {"total_budget": 200, "num_classes": 3, "train_sizes": [10, 14, 20, 28], "test_sizes": 40, "k": 4, "hidden": 8}
SMALL |= {"epochs": 2, "workers": 1}
SHARED = {"test_error", "id_error", "ood_error", "test_error_by_size", "discrepancy_set", "discrepancy_mode"}
SHARED |= {"eigengap_min", "eigengap_k", "sampling_error", "graphon_mismatch", "encoding_constant"}


def read(path):
    return json.loads(path.read_text())


def test_size_shift_averages_seeds_resumes_and_is_drawn_again(tmp_path, capsys):
    out, options = tmp_path / "sweep", SMALL | {"lambda_mix": [0, 0.3]}
    first = graphgpt.transfer("size-shift", out=out, **options)["size_shift_lambda_0p30"]
    graphgpt.transfer("size-shift", out=out, seeds=2, **options)
    assert "2 of 4 trainings to do" in capsys.readouterr().err
    graphgpt.transfer("size-shift", out=out, **options)  # which keeps both seeds
    mean, second = read(out / "size_shift_lambda_0p30.json"), read(out / "trials/size_shift_lambda_0p30_seed1.json")
    both = [first["discrepancy_set"], second["size_shift_lambda_0p30"]["discrepancy_set"]]
    assert [mean["discrepancy_set"], mean["std"]["discrepancy_set"]] == pytest.approx(
        [np.mean(both), np.std(both, ddof=1)]
    )
    assert SHARED | {"train_error", "lambda_mix", "merging_method"} <= set(mean) and mean["graphon_mismatch"] == 0
    assert mean["ood_error"] == mean["test_error_by_size"]["40"] and list(mean["test_error_by_size"]) == [
        "10",
        "14",
        "20",
        "28",
        "40",
    ]

    with pytest.raises(graphgpt.InputError, match="other settings"):
        graphgpt.transfer("size-shift", out=out, **options | {"k": 3})
    graphgpt.transfer(
        "size-shift", out=tmp_path / "other", config=out / "settings.yaml", merging_method="degree", seeds=1, workers=1
    )
    assert main(["transfer", "plot", "--out", str(tmp_path), str(out), str(tmp_path / "other")]) == 0
    assert (tmp_path / "single_plot.png").exists() and (
        tmp_path / "other/size_shift_lambda_0p00_merge_degree.json"
    ).exists()


def test_workers_give_what_one_process_gives(tmp_path):
    options = SMALL | {"lambda_mix": [0, 1], "model": "degree"}
    one, two = (graphgpt.transfer("size-shift", out=tmp_path / str(n), **options | {"workers": n}) for n in (1, 2))
    assert one == two


def test_classes_are_learned_from_informative_encodings(tmp_path):
    options = SMALL | {
        "total_budget": 2000,
        "train_sizes": [48, 64, 80, 96],
        "test_sizes": 128,
        "hidden": 32,
        "epochs": 30,
    }
    (result,) = graphgpt.transfer("size-shift", out=tmp_path, lambda_mix=0.5, lr=0.01, **options).values()
    assert result["test_error"] < 0.5  # guessing gives 2/3


def test_merge_graph(tmp_path):
    graphgpt.transfer("merge-graph", out=tmp_path, merging_ratio=0.5, merging_size=[1.5, 2], model="gin", **SMALL)
    result = read(tmp_path / "merge_graph_method_spectral_ratio_0p50_size_2p0.json")
    assert result["merged_sizes"] == [20, 28, 40, 56] and result["num_merged"] == result["num_original_train"] // 6 * 3
    assert result["graphon_mismatch"] > read(tmp_path / "merge_graph_baseline.json")["graphon_mismatch"] == 0
    assert len(list(tmp_path.glob("merge_graph_heatmap*.png"))) == 3


def test_pe_sweep_and_perturb(tmp_path):
    graphgpt.transfer("pe-sweep", out=tmp_path / "pe", **SMALL | {"epochs": 1})
    assert [result["pe"]["kind"] for result in read(tmp_path / "pe/pe_sweep.json")] == ["eig"] * 4 + ["proj"] * 9
    assert len(list(tmp_path.glob("pe/pe_sweep_*.png"))) == 3
    graphgpt.transfer("perturb", out=tmp_path / "moved", **SMALL)
    levels = read(tmp_path / "moved/perturb_graphon_summary.json")
    assert len({level["discrepancy_set"] for level in levels}) == 6
    assert len({level["id_error"] for level in levels}) == 1 and levels[0]["graphon_mismatch"] == 0
    assert (np.diff([[level["avg_l2_distance"], level["graphon_mismatch"]] for level in levels], axis=0) > 0).all()


def test_graphgpt_is_a_studied_model_within_its_row_limit(tmp_path):
    options = {"config": "transfer-graphgpt", "lambda_mix": 0.5, "total_budget": 100, "epochs": 1, "per_class_test": 1}
    assert set(graphgpt.transfer("size-shift", out=tmp_path / "a", **options)["size_shift_lambda_0p50"]) >= SHARED
    with pytest.raises(graphgpt.InputError, match="Choose smaller sizes"):
        graphgpt.transfer("size-shift", out=tmp_path / "b", test_sizes=400, **options)


def test_real_merge_tests_on_the_largest_graphs(tmp_path):
    graphs = [nx.gnp_random_graph(8 + seed // 4, 0.2 + 0.5 * (seed % 2), seed) for seed in range(80)]
    for seed, graph in enumerate(graphs):
        graph.graph["kind"] = "ab"[seed % 2]
    results = graphgpt.transfer("real-merge", graphs, out=tmp_path, target="kind", merging_ratio=0.2, **SMALL)
    result = results["real_merge_ratio_0p20_size_2p0"]
    assert list(result["test_error_by_size"]) == ["24", "25", "26", "27"] and result["id_error"] is None
    assert 8 <= result["num_merged"] <= 10 and results["real_merge_baseline"]["num_merged"] == 0


def test_a_written_config_reads_back_and_the_cache_changes_nothing(tmp_path):
    path = graphgpt.transfer("config", out=tmp_path, preset="fm", lr=0.002)
    assert path.name.startswith("budget10000000_gin_h768_ep500_params") and path.name.endswith("_proj_k128_m64.yaml")
    assert yaml.safe_load(path.read_text())["pe"]["kind"] == "proj"
    assert (
        TransferOptions.parse({"config": path}).in_sections()
        == TransferOptions.parse({"preset": "fm", "lr": 0.002}).in_sections()
    )

    options = SMALL | {"lambda_mix": 0.2}
    (file,) = graphgpt.transfer("cache", out=tmp_path / "cache", **options)
    cached = graphgpt.transfer("size-shift", out=tmp_path / "a", cache_dir=tmp_path / "cache", **options)
    assert cached == graphgpt.transfer("size-shift", out=tmp_path / "b", **options)
    file.write_bytes(b"cut short")
    with pytest.raises(graphgpt.InputError, match="damaged"):
        graphgpt.transfer("size-shift", out=tmp_path / "c", cache_dir=tmp_path / "cache", **options)
    assert graphgpt.transfer("cache", out=tmp_path / "cache", overwrite=True, **options)[0].stat().st_size > 1000


def test_the_report_tells_a_shift_from_none(trained, molecules_csv, tmp_path, capsys):
    larger = [smiles for smiles in nci_smiles(600) if len(smiles) > 35][:60]
    (tmp_path / "larger.smi").write_text("\n".join([*larger, "C" * 300]))
    assert (
        main(
            [
                "transfer",
                "report",
                str(trained),
                str(molecules_csv),
                str(tmp_path / "larger.smi"),
                "--out",
                str(tmp_path / "r"),
            ]
        )
        == 0
    )
    shifted = json.loads(capsys.readouterr().out)
    same = graphgpt.transfer("report", trained, molecules_csv, molecules_csv, out=tmp_path / "same")
    for name in "encodings", "embeddings":
        assert shifted["discrepancy"][name]["ratio"] > 1.5 > same["discrepancy"][name]["ratio"]
    assert shifted["sizes"]["target"]["max"] == 300 and shifted["sizes"]["target"]["too_large_for_the_model"] == 1
    assert shifted["share_larger_than_source"] > 0.5 and shifted["sizes"]["source"]["max"] == 16
    assert list(shifted["by_size"]) == ["source"] and sum(part["count"] for part in shifted["by_size"]["source"]) == 60
    assert shifted == read(tmp_path / "r/report.json") and (tmp_path / "r/report.png").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["size-shift", "--total-budget", "500"], "training and validation need two"),
        (["size-shift", "--k", "64"], "more eigenvalues than a graph of 64 nodes"),
        (["size-shift", "--train-sizes", "64", "32", "128", "256"], "from small to large"),
        (["size-shift", "--test-sizes", "1000000"], "less than or equal to 65536"),
        (["size-shift", "--total-budget", "10000000000"], "the limit is"),
        (["size-shift", "--model", "graphgpt"], "uniform_bernoulli"),
        (["perturb", "--graphon-type", "fourier"], "controlled_fourier"),
        (["report", "model"], "takes MODEL SOURCE TARGET"),
        (["size-shift", "--merging-ratio", "1"], "takes no --merging-ratio"),
        (["shift"], "no experiment"),
    ],
)
def test_impossible_studies_are_refused_before_anything_is_written(flags, message, tmp_path, capsys):
    assert main(["transfer", *flags, "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())
