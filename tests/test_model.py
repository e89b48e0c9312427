import networkx as nx
import numpy as np
import pytest
import torch
from samples import AWKWARD_SMILES, nci_smiles, random_graph

import graphgpt
from graphgpt import GraphTokenizer
from graphgpt.models.batch import Batch, WalkCollator
from graphgpt.models.config import TransformerConfig
from graphgpt.models.neighbourhood import read_structure
from graphgpt.models.transformer import Transformer
from graphgpt.options import FinetuneOptions, ModelOptions
from graphgpt.tokenization.vocabulary import EOS, MASK, PAD

LAYOUTS = ["short", "long", "prolonged"]


def encoder_for(tokenizer, causal=False, options=None, **given):
    torch.manual_seed(0)
    encoder = Transformer(TransformerConfig.create(tokenizer, options or ModelOptions(size="tiny", **given), causal))
    for parameter in encoder.parameters():  # far from the initial values, which hide mistakes
        parameter.data += 0.05 * torch.randn_like(parameter)
    return encoder.eval().requires_grad_(False)


def alone(rows, dense=None):
    tensors = {"tokens": torch.tensor(np.array(rows)).long(), "position": torch.arange(len(rows))}
    tensors |= {"outputs": torch.tensor([len(rows) - 1])} | ({} if dense is None else {"dense": torch.tensor(dense)})
    return Batch(tensors, ((1, len(rows)),))


def dataset(kind):
    rng = np.random.default_rng(0)
    items = AWKWARD_SMILES + nci_smiles(6) if kind == "molecules" else [random_graph(rng, kind) for _ in range(20)]
    return graphgpt.load_dataset(items)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("kind", ["molecules", "mixed"])
def test_a_packed_graph_gives_what_it_gives_alone(layout, causal, kind):
    store = dataset(kind)
    tokenizer = GraphTokenizer.fit(store, layout=layout, reindex="normal")  # so that neighbours share indices
    encoder, sequences = encoder_for(tokenizer, causal), tokenizer.encode_batch(store)
    batch, packing = WalkCollator(tokenizer, [16], static=True).pack(sequences)
    packed = encoder(batch)
    assert len(batch.blocks) > 1
    for graph, rows in enumerate(sequences):
        single, places = encoder(alone(rows, rows.dense)), packing.place[slice(*sequences.ptr[graph : graph + 2])]
        torch.testing.assert_close(packed.rows[places], single.rows, atol=1e-4, rtol=0)
        torch.testing.assert_close(packed.outputs[graph], single.outputs[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize("causal", [False, True])
def test_the_papers_backbone_is_llama(causal):
    from transformers import LlamaConfig, LlamaModel

    tokenizer = GraphTokenizer.fit(["C"])
    ours = encoder_for(tokenizer, causal, FinetuneOptions.parse({"preset": "paper", "size": "mini"}))
    shape = {"hidden_size": 256, "intermediate_size": 1024, "num_hidden_layers": 4, "num_attention_heads": 4}
    llama = LlamaModel(LlamaConfig(**shape, vocab_size=ours.config.vocab_size, hidden_act="gelu", is_causal=causal))
    weights = {"embed_tokens": ours.embedding.tokens.weight, "norm": ours.norm.weight}
    for i, block in enumerate(ours.blocks):
        names = "self_attn.q_proj self_attn.k_proj self_attn.v_proj self_attn.o_proj mlp.gate_proj mlp.up_proj"
        names += " mlp.down_proj input_layernorm post_attention_layernorm"
        tensors = [*block.before.qkv.weight.chunk(3), block.after.out.weight, *block.after.gate_up.weight.chunk(2)]
        tensors += [block.after.down.weight, block.before.norm.weight, block.after.norm.weight]
        weights |= {f"layers.{i}.{name}": tensor for name, tensor in zip(names.split(), tensors, strict=True)}
    llama.eval().load_state_dict({f"{name}.weight": tensor for name, tensor in weights.items()})

    batch = alone(tokenizer.encode("CC(=O)Oc1ccccc1C(=O)O"))
    gated = (llama.embed_tokens(batch["tokens"]) * ours.embedding.gates).sum(1)
    expected = llama(inputs_embeds=gated[None], use_cache=False).last_hidden_state[0]
    torch.testing.assert_close(ours(batch).rows, expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(ours(batch).outputs[0], expected[-1], atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("size", "millions"),
    {"tiny": 0.5, "mini": 4.2, "small12": 12.4, "base": 113, "large48": 805, "xlarge": 944, "xxlarge": 1966}.items(),
)
def test_sizes_are_the_papers(size, millions):
    with torch.device("meta"):
        encoder = Transformer(TransformerConfig.create(GraphTokenizer.fit(["C"]), ModelOptions(size=size)))
    assert sum(matrix.numel() for matrix in encoder.block_matrices()) / 1e6 == pytest.approx(millions, 0.003, 0.05)


def local_mask(tokenizer, rows, causal=False):
    batch, config = alone(rows), TransformerConfig.create(tokenizer, ModelOptions(size="tiny"), causal)
    structure = read_structure(batch["tokens"], batch["position"], batch.blocks, config)
    return structure.masks[0][0, 0].numpy(), structure


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("scope", [64, 1000])
@pytest.mark.parametrize("kind", ["molecules", "none", "discrete"])
def test_neighbourhood_heads_see_the_graphs_neighbours(layout, scope, kind):
    store = dataset(kind)
    tokenizer = GraphTokenizer.fit(store, layout=layout, scope=scope)
    for index, graph in enumerate(store):
        sequences = tokenizer.encode_batch(store, [index])
        mask, structure = local_mask(tokenizer, sequences[0])
        adjacent = np.eye(graph.num_nodes, dtype=bool)
        adjacent[tuple(graph.edge_index)] = adjacent[tuple(graph.edge_index.flip(0))] = True
        is_high = (sequences.tokens[:, 0] < tokenizer.vocabulary.starts[1]) & (layout == "prolonged") & (scope > 512)
        rows = np.flatnonzero((sequences.node >= 0) & ~is_high)
        assert np.array_equal(mask[np.ix_(rows, rows)], adjacent[np.ix_(*[sequences.node[rows]] * 2)])
        assert mask[-1].all() and structure.masks[0][0, 1].all()
        assert np.array_equal(structure.first_visit, sequences.first)


def test_a_masked_index_matches_nothing():
    tokenizer = GraphTokenizer.fit([nx.cycle_graph(5)])
    rows = np.array(tokenizer.encode(nx.cycle_graph(5)))  # rows 0 and 5 are one node
    assert local_mask(tokenizer, rows)[0][0, [1, 4, 5]].all()
    rows[[0, 5], 0] = MASK
    assert np.flatnonzero(local_mask(tokenizer, rows)[0][0]).tolist() == [0, 1]


def test_a_masked_jump_looks_like_a_masked_bond():
    tokenizer = GraphTokenizer.fit(["C"], reindex="normal")
    bonded, apart = (np.array(tokenizer.encode(smiles)) for smiles in ("CC", "C.C"))
    assert local_mask(tokenizer, bonded)[0][0, 1] and not local_mask(tokenizer, apart)[0][0, 1]
    bonded[:2, 1:] = apart[:2, 1:] = MASK
    encoder = encoder_for(tokenizer)
    assert torch.equal(encoder(alone(bonded)).outputs, encoder(alone(apart)).outputs)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("kind", "scope"), [("molecules", 64), ("discrete", 64), ("none", 1000)])
def test_a_prefix_gives_what_the_whole_sequence_gives(layout, kind, scope):
    store = dataset(kind)
    tokenizer = GraphTokenizer.fit(store, layout=layout, scope=scope)
    encoder, rng = encoder_for(tokenizer, causal=True), np.random.default_rng(0)
    for rows in list(tokenizer.encode_batch(store))[:9]:
        whole, mask = encoder(alone(rows)).rows, local_mask(tokenizer, rows, causal=True)[0]
        for length in range(1, len(rows)):
            assert np.array_equal(local_mask(tokenizer, rows[:length], causal=True)[0], mask[:length, :length])
        length = rng.integers(1, len(rows))
        torch.testing.assert_close(encoder(alone(rows[:length])).rows, whole[:length], atol=1e-4, rtol=0)


def test_dense_values_of_a_masked_row_are_hidden():
    store = dataset("real")
    tokenizer = GraphTokenizer.fit(store)
    rows, encoder = tokenizer.encode_batch(store)[0], encoder_for(tokenizer)
    changed = rows.dense.copy()
    changed[1] += 1
    assert not torch.equal(encoder(alone(rows, rows.dense)).rows, encoder(alone(rows, changed)).rows)
    rows[1] = np.where(rows[1] == PAD, PAD, MASK)
    assert torch.equal(encoder(alone(rows, rows.dense)).rows, encoder(alone(rows, changed)).rows)


@pytest.mark.parametrize("option", ["drop_path", "attention_dropout", "embedding_dropout", "mlp_dropout"])
def test_regularisers_act_in_training_only(option):
    tokenizer = GraphTokenizer.fit(["C"])
    batch = WalkCollator(tokenizer).pack(tokenizer.encode_batch(AWKWARD_SMILES))[0]
    plain, noisy = encoder_for(tokenizer), encoder_for(tokenizer, **{option: 0.5})
    torch.testing.assert_close(noisy(batch).outputs, plain(batch).outputs)
    assert not torch.allclose(noisy.train()(batch).outputs, plain.train()(batch).outputs, atol=1e-3)


def test_a_zero_layer_scale_silences_the_blocks():
    tokenizer = GraphTokenizer.fit(["C"])
    encoder, batch = encoder_for(tokenizer, layer_scale=1.0), alone(tokenizer.encode("CCO"))
    for block in encoder.blocks:
        block.after.scale.zero_()
    torch.testing.assert_close(encoder(batch).rows, encoder.norm(encoder.embedding(batch["tokens"], None)))


def test_hugging_face_opens_a_run_and_saves_it_again(trained, tmp_path):
    from transformers import AutoModel, PreTrainedModel

    from graphgpt import GraphGPTModel

    ours = graphgpt.load(trained)
    AutoModel.from_pretrained(trained).save_pretrained(tmp_path)
    model = GraphGPTModel.from_pretrained(tmp_path)
    sequences = ours.tokenizer.encode_batch(["CCO", "c1ccccc1N"])
    padded = torch.nn.utils.rnn.pad_sequence([torch.tensor(rows) for rows in sequences], batch_first=True)
    expected = ours.network.eval().encoder(WalkCollator(ours.tokenizer).pack(sequences)[0]).outputs
    assert isinstance(model, PreTrainedModel) and padded[0, 3, 0] == EOS
    torch.testing.assert_close(model(padded).pooler_output, expected, atol=1e-4, rtol=0)
    assert model.encoder.config == ours.config


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_embedding_dropout_has_the_mean_and_variance_of_independent_draws(rate):
    store = dataset("molecules")
    tokenizer = GraphTokenizer.fit(store)
    embedding = encoder_for(tokenizer, embedding_dropout=rate).embedding
    row = torch.tensor(np.array(tokenizer.encode(store[0])[:1])).long()
    exact, slots = embedding(row)[0], embedding.tokens(row[row != PAD])
    drawn = embedding.train()(row.expand(4000, -1))
    deviation = (slots.square().sum(0) * rate / (1 - rate)).sqrt()
    assert ((drawn.mean(0) - exact).abs() < 5 * deviation / 4000**0.5).all()
    torch.testing.assert_close(drawn.std(0), deviation, rtol=0.1, atol=0)
