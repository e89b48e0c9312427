"""Official checkpoints, and models on hubs."""

import csv
import gzip
import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np
import pytest
import torch
from samples import read_csv
from torch.nn import functional as F
from transformers import LlamaConfig, LlamaModel

import graphgpt
from graphgpt import InputError
from graphgpt.cli import main
from graphgpt.models.batch import Batch
from graphgpt.models.official.vocabulary import official_ids, standard_tokens
from graphgpt.workflows.official import _PROBES
from graphgpt.workflows.run import Run

WIDTH, STATES = 32, "mp_rank_00_model_states.pt"
SIZES = {"hidden_size": WIDTH, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
LLAMA = SIZES | {"vocab_size": 756, "hidden_act": "gelu", "rms_norm_eps": 1e-6}
CONFIG = LLAMA | {"model_type": "graphgpt", "causal_attention": False, "transformers_version": "4.53.3"}
OLD = {"transformers_version": "4.38.2"}
METHANOL = np.array(
    [
        [22, 571, 685, 694, 707, 717, 724, 732, 736, 738, 740, 741, 742],
        [23, 573, 685, 692, 707, 715, 724, 732, 736, 738, 743, 748, 754],
        [19] * 13,
    ]
)
METHANOL_IN_STRING_ORDER = METHANOL.copy()
METHANOL_IN_STRING_ORDER[:2, [1, 3, 4]] = [[630, 696, 709], [652, 694, 709]]
SMILES = ["CO", "c1ccccc1N", "[Na+].[Cl-]"]


def random_weights(finetuned=True, seed=0):
    torch.manual_seed(seed)
    weights = LlamaModel(LlamaConfig(**LLAMA)).state_dict()
    shapes = {f"model.{name}": tensor.shape for name, tensor in weights.items()}
    if finetuned:
        shapes |= {"score.weight": (1, WIDTH), "score.bias": (1,), "stacked_feat_agg.weight": (13, WIDTH)}
        shapes |= {f"model.layers.{i}.lambda_{j}": (WIDTH,) for i in (0, 1) for j in (1, 2)}
    else:
        shapes |= {"lm_head.weight": (756, WIDTH), "n_token_proj.weight": (13 * WIDTH, WIDTH)}
    return {name: 0.3 * torch.randn(shape) + (len(shape) == 1) for name, shape in shapes.items()}


def write_run(folder, files, **config):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(CONFIG | config))
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content) if isinstance(content, str) else torch.save(content, folder / name)
    return folder


def vocabulary_text(order):
    return "".join(f"{token} {i}\n" for i, token in enumerate(standard_tokens(order)) if i)


@torch.no_grad()
def reference(weights, rows, causal=False):
    """The official output or logits, by way of transformers' Llama. Layer scale is folded into its matrices."""
    own = {name.removeprefix("model."): tensor for name, tensor in weights.items()}
    for i in range(2):
        for j, matrix in (1, "self_attn.o_proj"), (2, "mlp.down_proj"):
            name = f"layers.{i}.{matrix}.weight"
            own[name] = own[name] * own.get(f"layers.{i}.lambda_{j}", torch.ones(WIDTH))[:, None]
    llama = LlamaModel(LlamaConfig(**LLAMA, attn_implementation="eager")).eval()
    llama.load_state_dict({name: own[name] for name in llama.state_dict()})
    inputs = (llama.embed_tokens(torch.tensor(rows)) * own.get("stacked_feat_agg.weight", 1)).sum(1)
    mask = None if causal else torch.zeros(1, 1, len(rows), len(rows))
    states = llama(inputs_embeds=inputs[None], attention_mask=mask).last_hidden_state[0]
    if "score.weight" in own:
        return F.linear(states[-1], own["score.weight"], own["score.bias"]).item()
    return F.linear(F.linear(states, own["n_token_proj.weight"]).view(-1, WIDTH), own["lm_head.weight"])


@torch.no_grad()
def ours(model, rows, labels=None, order="numeric"):
    """Our output for rows of official ids, or our mean loss on their labels."""
    our_id = torch.tensor(official_ids(standard_tokens(order), model.tokenizer.vocabulary)).argsort()
    position = torch.arange(len(rows))
    tensors = {"tokens": our_id[torch.tensor(rows)], "position": position, "outputs": position[-1:]}
    network = model.network.eval()
    if labels is None:
        return network.objective.predict(network.encoder(Batch(tensors, ((1, len(rows)),)))).item()
    labels = torch.tensor(labels)
    tensors |= {"targets": our_id[labels.clamp(min=0)], "cell_weights": (labels >= 0) / (labels >= 0).sum()}
    return network(Batch(tensors, ((1, len(rows)),))).item()


def holds(model, weights):
    return ours(graphgpt.load(model, "cpu"), METHANOL) == pytest.approx(reference(weights, METHANOL), abs=1e-4)


@pytest.fixture(scope="module")
def weights():
    return random_weights()


@pytest.fixture(scope="module")
def other():
    return random_weights(seed=1)


@pytest.fixture(scope="module")
def official(public_data):
    return public_data / "official_checkpoints"


@pytest.mark.parametrize("kind", ["pretrained", "finetuned"])
def test_every_case_of_the_official_code_is_reproduced(official, kind, tmp_path):
    cases = json.loads((official / kind / "expected.json").read_text())["cases"]
    expected = [case["mean_cross_entropy"] if "labels" in case else np.ravel(case["output"])[0] for case in cases]
    graphgpt.convert(official / kind, tmp_path / "saved")
    for model in graphgpt.load(official / kind, "cpu"), graphgpt.load(tmp_path / "saved", "cpu"):
        difference = np.abs(np.subtract([ours(model, case["rows"], case.get("labels")) for case in cases], expected))
        print(f"{kind}: {len(cases)} cases, largest difference {difference.max():.1e}")
        assert difference.max() < 1e-4


def test_predictions_are_as_good_as_the_official_ones(official, public_data, tmp_path):
    with gzip.open(public_data / "pcqm4mv2_2k/pcqm4mv2-2k.csv.gz", "rt") as stream:
        header, *rows = csv.reader(stream)
    with (tmp_path / "held_out.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([header, *rows[1799:1999]])
    arguments = [official / "finetuned", tmp_path / "held_out.csv", "--walks", 16, "--out", tmp_path / "gaps.csv"]
    assert main(["predict", *map(str, arguments)]) == 0
    errors = [abs(float(row["pred_homolumogap"]) - float(row["homo"])) for row in read_csv(tmp_path / "gaps.csv")]
    assert len(errors) == 200 and np.mean(errors) == pytest.approx(0.409, abs=0.03)


def test_the_built_in_vocabulary_is_the_official_one(official):
    assert vocabulary_text("numeric").split() == (official / "vocab512_sorted").read_text().split()


def as_old_release(run, order, folder):
    tensors = torch.load(next(run.rglob(STATES)), map_location="cpu", weights_only=True)["module"]
    moved = list(map(standard_tokens("numeric").index, standard_tokens(order)))
    tensors = {name: tensor[moved] if len(tensor) == 756 else tensor for name, tensor in tensors.items()}
    return write_run(folder, {"model_ema.pt": tensors}, **json.loads((run / "config.json").read_text()) | OLD)


@pytest.mark.parametrize("order", ["numeric", "string"])
def test_the_order_of_an_old_pretrained_model_is_told_by_its_loss(official, order, tmp_path, capsys):
    vectors = graphgpt.load(as_old_release(official / "pretrained", order, tmp_path)).embed(SMILES)
    assert f"Vocabulary: {order} (loss on" in capsys.readouterr().err
    np.testing.assert_array_equal(vectors, graphgpt.load(official / "pretrained").embed(SMILES))


@pytest.mark.parametrize("order", ["numeric", "string"])
def test_the_order_of_an_old_finetuned_model_is_told_only_if_it_is_accurate(official, order, tmp_path, monkeypatch):
    run, model = as_old_release(official / "finetuned", order, tmp_path), graphgpt.load(official / "finetuned")
    with pytest.raises(InputError, match="either order"):
        graphgpt.load(run)
    for smiles, gap in zip(list(_PROBES), model.predict(list(_PROBES), walks=8)[:, 0], strict=True):
        monkeypatch.setitem(_PROBES, smiles, gap)
    np.testing.assert_array_equal(graphgpt.load(run).predict(SMILES), model.predict(SMILES))


@pytest.mark.parametrize(("order", "rows"), [("numeric", METHANOL), ("string", METHANOL_IN_STRING_ORDER)])
def test_a_vocabulary_file_wins_and_gives_the_official_rows(weights, order, rows, tmp_path):
    model = graphgpt.load(write_run(tmp_path, {"model.pt": weights, "vocab512_stacked": vocabulary_text(order)}), "cpu")
    ids = np.array(official_ids(standard_tokens(order), model.tokenizer.vocabulary))
    walks = [ids[model.tokenizer.encode("CO", seed)] for seed in range(20)]
    assert any(np.array_equal(walk[:, 1:], rows[:, 1:]) for walk in walks)
    assert ours(model, rows, order=order) == pytest.approx(reference(weights, rows), abs=1e-4)


def test_an_order_that_cannot_be_told_is_asked_for(weights, tmp_path):
    untrained = weights | {"score.bias": torch.tensor([100.0])}
    run = write_run(tmp_path / "run", {"model.pt": untrained}, **OLD)
    with pytest.raises(InputError, match=r"either order.*--vocabulary"):
        graphgpt.load(run)
    assert main(["convert", str(run), "--out", str(tmp_path / "saved"), "--vocabulary", "string"]) == 0
    output = ours(graphgpt.load(tmp_path / "saved", "cpu"), METHANOL_IN_STRING_ORDER, order="string")
    assert output == pytest.approx(reference(untrained, METHANOL_IN_STRING_ORDER), abs=1e-4)
    with pytest.raises(InputError, match="not a new or empty folder"):
        graphgpt.convert(run, run)


@pytest.mark.parametrize("causal", [False, True])
def test_the_pretraining_loss_is_over_the_official_tokens(causal, tmp_path):
    weights, hidden = random_weights(finetuned=False), np.arange(39).reshape(3, 13) % 3 == 0
    rows, labels = np.where(hidden, 1, METHANOL), np.where(hidden, METHANOL, -100)
    expected = F.cross_entropy(reference(weights, rows, causal), torch.tensor(labels).flatten()).item()
    run = write_run(tmp_path / "run", {"model.pt": weights}, causal_attention=causal)
    graphgpt.load(run).save(tmp_path / "saved")
    for model in graphgpt.load(run, "cpu"), graphgpt.load(tmp_path / "saved", "cpu"):
        assert model.network.objective.name == ("ntp" if causal else "smtp")
        assert ours(model, rows, labels) == pytest.approx(expected, abs=1e-4)


def test_the_last_epoch_of_a_ddp_run_is_chosen(weights, other, tmp_path, capsys):
    wrapped = {f"module.{name}": tensor for name, tensor in weights.items()}
    run = write_run(tmp_path, {"epoch_-1/log.csv": "", "epoch_9/model.pt": other, "epoch_10/model.pt": wrapped})
    assert holds(run, weights)
    assert "epoch_10/model.pt" in capsys.readouterr().err
    assert holds(run / "epoch_9", other) and holds(run / "epoch_9/model.pt", other)


def test_deepspeed_states_are_those_that_latest_names(weights, other, tmp_path):
    steps = {f"epoch_0/global_step5/{STATES}": {"module": weights, "scale": np.float64(2)}}
    steps |= {f"epoch_0/global_step6/{STATES}": {"module": other}, "epoch_0/latest": "global_step5"}
    assert holds(write_run(tmp_path, steps), weights)


def test_the_moving_average_is_chosen_unless_it_may_be_stale(weights, other, tmp_path):
    files = {f"epoch_0/global_step5/{STATES}": {"module": other}, "model_ema.pt": weights}
    assert holds(write_run(tmp_path, files), other) and holds(tmp_path / "model_ema.pt", weights)
    assert holds(write_run(tmp_path, {"vocab": vocabulary_text("numeric")}, **OLD), weights)
    assert holds(write_run(tmp_path, {"model_ema_best.pt": other}, **OLD), other)


@pytest.mark.parametrize(
    ("tensors", "config", "message"),
    [
        ({"embed_pos_type.weight": (5, WIDTH)}, {}, r"3D coordinates \(embed_pos_type"),
        ({"denoise.q_proj.weight": (WIDTH, WIDTH)}, {}, "3D coordinates"),
        ({"embed_proj.weight": (WIDTH, 8)}, {}, "dense inputs"),
        ({"score.mlp_modules.0.weight": (8, WIDTH)}, {}, "MLP head"),
        ({"score.weight": (128, WIDTH)}, {}, "several targets"),
        ({"model.layers.0.self_attn.q_proj.bias": (WIDTH,)}, {}, "unknown tensors .*q_proj.bias"),
        ({"model.embed_tokens.weight": (900, WIDTH)}, {}, "has 900 tokens"),
        ({"model.norm.weight": None}, {}, "'model.norm.weight' is missing"),
        ({"model.norm.weight": (3,)}, {}, "no whole model"),
        ({}, {"stack_method": "long"}, "stack_method 'long'"),
        ({}, {"rope_range": 100}, "rope_range 100"),
        ({}, {"num_attention_heads": 3}, "3 heads"),
    ],
)
def test_models_that_we_cannot_run_are_refused_by_name(weights, tensors, config, message, tmp_path):
    changed = weights | {name: shape and torch.zeros(shape) for name, shape in tensors.items()}
    write_run(tmp_path, {"model.pt": {name: t for name, t in changed.items() if t is not None}}, **config)
    with pytest.raises(InputError, match=message):
        graphgpt.load(tmp_path)


def test_missing_and_damaged_files_are_named(weights, tmp_path):
    with pytest.raises(InputError, match="holds no weights"):
        graphgpt.load(write_run(tmp_path, {}))
    with pytest.raises(InputError, match="Cannot read the vocabulary"):
        graphgpt.load(write_run(tmp_path, {"model.pt": weights, "vocab": "<mask>"}))
    with pytest.raises(InputError, match="vocabularies that differ"):
        graphgpt.load(write_run(tmp_path, {"vocab": vocabulary_text("string"), "vocab512": vocabulary_text("numeric")}))
    os.truncate(tmp_path / "model.pt", 5000)
    with pytest.raises(InputError, match=r"Cannot read .*model\.pt"):
        graphgpt.load(tmp_path)


@pytest.mark.parametrize("zipped", [True, False])
def test_pickled_code_is_never_run(weights, zipped, tmp_path):
    class Hostile:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    content = {"module": weights, "client_state": Hostile()}
    torch.save(content, write_run(tmp_path, {}) / "model.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(InputError, match="mkdir, and pickled code is never run" if zipped else "Cannot read"):
        graphgpt.load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_evaluate_takes_the_label_column(weights, molecules_csv, tmp_path):
    model = graphgpt.load(write_run(tmp_path, {"model.pt": weights}))
    with pytest.raises(InputError, match=r"no column 'homolumogap'.*--target"):
        graphgpt.evaluate(model, molecules_csv)
    errors = model.predict(molecules_csv)[:, 0] - [float(row["atoms"]) for row in read_csv(molecules_csv)]
    assert graphgpt.evaluate(model, molecules_csv, target="atoms")["mae"] == pytest.approx(np.abs(errors).mean())


def test_training_starts_and_resumes_from_a_size_without_a_name(molecules_csv, tmp_path, monkeypatch):
    init = write_run(tmp_path / "init", {"model.pt": random_weights(finetuned=False)})
    options = {"init": init, "steps": 4, "save_every": 2, "lr": 1e-9, "precision": "fp32"}
    with pytest.raises(InputError, match="--size of its own, which cannot become tiny"):
        graphgpt.finetune(molecules_csv, tmp_path / "run", target="atoms", size="tiny", **options)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Run, "_finish", lambda *_: 1 / 0)
        graphgpt.finetune(molecules_csv, tmp_path / "run", target="atoms", **options)
    assert graphgpt.finetune(molecules_csv, tmp_path / "run", target="atoms", **options)["resumed_from_step"]
    parent, tuned = graphgpt.load(init), graphgpt.load(tmp_path / "run")
    np.testing.assert_allclose(tuned.embed(SMILES, walks=1), parent.embed(SMILES), atol=1e-4)

    graphgpt.pretrain(molecules_csv, tmp_path / "continued", **options)
    head = graphgpt.load(tmp_path / "continued").network.objective.head
    torch.testing.assert_close(
        head.classes.weight, parent.network.objective.head.classes.weight[: len(head.vocabulary)]
    )


class Hub(BaseHTTPRequestHandler):
    """Serves a folder as the model owner/name, in the protocols of both hubs."""

    COMMIT = "0" * 40

    def do_GET(self):
        url, root = urlsplit(self.path), self.server.root
        path, query = unquote(url.path), parse_qs(url.query)
        files = {p.relative_to(root).as_posix(): p.read_bytes() for p in root.rglob("*") if p.is_file()}
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        name = query.get("FilePath", [path.partition(f"/resolve/{self.COMMIT}/")[2]])[0]
        if "/owner/name" not in path:
            self.answer(404, b'{"Code": 404, "Message": "not found"}', {"X-Error-Code": "RepoNotFound"})
        elif name:
            self.server.downloaded.add(name)
            self.answer(200, files[name], {"ETag": digests[name], "X-Repo-Commit": self.COMMIT})
        else:
            content = {"id": "owner/name", "sha": self.COMMIT}
            if path.endswith("/repo/files"):
                listed = [{"Path": n, "Type": "blob", "Size": len(files[n]), "Sha256": digests[n]} for n in files]
                content = {"Code": 200, "Data": {"Files": listed}}
            elif "/tree/" in path:
                content = [{"path": n, "type": "file", "size": len(files[n]), "oid": digests[n]} for n in files]
            self.answer(200, json.dumps(content).encode(), {"Content-Type": "application/json"})

    do_HEAD = do_GET

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.root, server.downloaded = tmp_path / "served", set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def run_against(hub, commands, folder):
    """In a process of its own, because the clients read their addresses when they are imported."""
    address = f"http://127.0.0.1:{hub.server_port}"
    env = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "MODELSCOPE_"))}
    env |= {"HF_ENDPOINT": address, "HF_HOME": "hf", "HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    env |= {"MODELSCOPE_ENDPOINT": address, "MODELSCOPE_DOWNLOAD_INTRA_CLOUD": "false", "no_proxy": "127.0.0.1"}
    env |= {"MODELSCOPE_CACHE": "modelscope", "MODELSCOPE_HOME": "modelscope"}
    script = f"from graphgpt.cli import main; print([main(command.split()) for command in {commands!r}])"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, env=env, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1]), done.stderr


@pytest.mark.parametrize(("prefix", "client"), [("modelscope", "modelscope_hub"), ("hf", "huggingface_hub")])
def test_only_what_a_model_needs_is_downloaded(prefix, client, hub, weights, other, molecules_csv, tmp_path):
    pytest.importorskip(client)
    needed = {f"epoch_1/global_step5/{STATES}": {"module": weights}, "epoch_1/latest": "global_step5"}
    shard = "epoch_1/global_step5/zero_pp_rank_0_mp_rank_00_optim_states.pt"
    write_run(hub.root / "gap", needed | {shard: "", "epoch_0/model.pt": other, "model_ema.pt": other})
    graphgpt.load(hub.root / "gap/model_ema.pt").save(hub.root)
    own = {path.name for path in hub.root.glob("*") if path.is_file()}
    (hub.root / "report.png").write_text("not needed")
    shutil.copy(molecules_csv, tmp_path / "data.csv")
    commands = [
        f"convert {prefix}:owner/name/gap --out official",
        f"convert {prefix}:owner/name --out own",
        f"finetune data.csv --target atoms --init {prefix}:owner/name/gap --steps 1 --out tuned",
        f"convert {prefix}:owner/absent --out absent",
    ]
    codes, messages = run_against(hub, commands, tmp_path)
    assert codes == [0, 0, 0, 2], messages
    assert f"Cannot download {prefix}:owner/absent" in messages
    assert holds(tmp_path / "official", weights) and holds(tmp_path / "own", other)
    assert hub.downloaded == own | {f"gap/{name}" for name in ("config.json", *needed)}


def test_names_that_reach_no_hub(monkeypatch):
    for client in "modelscope_hub", "huggingface_hub":
        monkeypatch.setitem(sys.modules, client, None)
    with pytest.raises(InputError, match="No such folder"):
        graphgpt.load("runs/mistyped")
    with pytest.raises(InputError, match="not of the form hf:OWNER/NAME"):
        graphgpt.load("hf:name")
    with pytest.raises(InputError, match=r'pip install "\.\[modelscope\]"'):
        graphgpt.load("modelscope:owner/name")
