"""The fast path against its definition: one ordinary forward pass for each sequence."""

import random

import pytest
import torch
from tiny_models import character_tokenizer, random_model, random_network, record_passes, wrap
from transformers import AutoConfig, AutoModelForCausalLM

from fcd_outlines.engines.transformers import passes as tree_passes
from fcd_outlines.engines.transformers import sequences
from fcd_outlines.engines.transformers.architectures import TREE_ARCHITECTURES
from fcd_outlines.engines.transformers.int8 import to_int8
from fcd_outlines.search.problem import Prompt

WINDOW = {"sliding_window": 6}
MIXED_LAYERS = {**WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
CAPPED = {"final_logit_softcapping": 2.0}
EXPERTS = {"moe_intermediate_size": 8, "num_experts_per_tok": 2}
QWEN_EXPERTS = {**EXPERTS, "num_experts": 4, "shared_expert_intermediate_size": 8}
GEMMA4 = {
    **WINDOW,
    **CAPPED,
    "num_hidden_layers": 4,
    "layer_types": MIXED_LAYERS["layer_types"] * 2,
    "num_kv_shared_layers": 2,
    "global_head_dim": 16,
    "vocab_size_per_layer_input": 300,
    "hidden_size_per_layer_input": 4,
    "use_bidirectional_attention": "vision",
}
GEMMA4_EXPERTS = {
    "enable_moe_block": True,
    "num_experts": 4,
    "top_k_experts": 2,
    "moe_intermediate_size": 8,
}
HYBRID = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 4,
}
SCALED_BY_POSITION = {
    "rope_type": "yarn",
    "rope_theta": 1e4,
    "factor": 2048.0,
    "original_max_position_embeddings": 4,
    "llama_4_scaling_beta": 0.5,
}
FAST = {
    "llama": ("llama", {}),
    "llama with a key head for each query head": ("llama", {"num_key_value_heads": 2}),
    "qwen2": ("qwen2", {"tie_word_embeddings": False}),
    "qwen2 with a window": ("qwen2", {**MIXED_LAYERS, "use_sliding_window": True}),
    "qwen3": ("qwen3", {"num_attention_heads": 4, "num_key_value_heads": 2}),
    "qwen3 with a window": ("qwen3", {**MIXED_LAYERS, "use_sliding_window": True}),
    "mistral": ("mistral", WINDOW),
    "gemma2": ("gemma2", {**MIXED_LAYERS, **CAPPED, "attn_logit_softcapping": 0.2}),
    "gemma3": ("gemma3_text", MIXED_LAYERS),
    "gemma4": ("gemma4_text", GEMMA4),
    "gemma4 with experts": ("gemma4_text", GEMMA4 | GEMMA4_EXPERTS),
    "glm": ("glm", {}),
    "glm4": ("glm4", {}),
    "glm4 with experts": ("glm4_moe", {**EXPERTS, "n_routed_experts": 4}),
    "ministral": ("ministral", MIXED_LAYERS),
    "ministral3": ("ministral3", {"rope_parameters": SCALED_BY_POSITION}),
    "mixtral": ("mixtral", {**WINDOW, "num_local_experts": 4}),
    "phi": ("phi", {"tie_word_embeddings": False}),
    "phi3": ("phi3", WINDOW),
    "phi with experts": ("phimoe", {**WINDOW, "num_local_experts": 4, "lm_head_bias": True}),
    "qwen2 with experts": (
        "qwen2_moe",
        {**QWEN_EXPERTS, **MIXED_LAYERS, "use_sliding_window": True},
    ),
    "qwen3 with experts": ("qwen3_moe", {**EXPERTS, "num_experts": 4}),
    "qwen3.5": ("qwen3_5_text", HYBRID),
    "qwen3.5 with experts": ("qwen3_5_moe_text", HYBRID | QWEN_EXPERTS),
}
# Not on the list: a trial finds that they read trees.
TRIED = {
    "gpt2": ("gpt2", {}),
    "scaled logits": ("granite", {"logits_scaling": 4.0}),
    "attention sinks": ("gpt_oss", {**MIXED_LAYERS, "num_local_experts": 4}),
    "a window that only the mask knows": ("starcoder2", WINDOW),
}
PLAIN = {
    "mamba": ("mamba", {"state_size": 4}),
    "mamba2": ("mamba2", {"num_heads": 4, "state_size": 4, "n_groups": 1, "chunk_size": 8}),
    "a state that is a list": ("rwkv", {}),
    "a cache that cannot be copied": ("recurrent_gemma", {"num_hidden_layers": 3, "lru_width": 16}),
    "convolutions": ("lfm2", {"layer_types": ["conv", "full_attention"]}),
    "alibi": ("bloom", {}),
    "a local window": (
        "gpt_neo",
        {"attention_types": [[["global", "local"], 1]], "window_size": 6},
    ),
    "a head of its own": ("roberta", {"is_decoder": True, "pad_token_id": 0}),
}
ALL = FAST | TRIED | PLAIN
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


@pytest.fixture(autouse=True)
def inference():
    with torch.inference_mode():
        yield


def build(name, device="cpu"):
    kind, settings = ALL[name]
    tokenizer = character_tokenizer()
    network = random_network(tokenizer, kind, **settings)
    for key, weight in network.named_parameters():
        if key.endswith(("lm_head.bias", "A_log")):
            # Biases start at zero, and recurrent layers start out forgetting at once.
            weight.copy_(torch.linspace(-4, 1, weight.shape[-1]))
    if kind == "gemma2":
        network.set_attn_implementation("eager")  # The only one that caps its scores.
    return wrap(network.to(device), tokenizer)


def plain_logits(model, tokens):
    return model.engine.network(torch.tensor([tokens], device=model.engine.network.device)).logits[
        0, -1
    ]


def some_tokens(rng, count):
    return [rng.randrange(3, 259) for _ in range(count)]


def check_growing_forest(model, shared, prompts, rng, rounds=3, longest_branch=8, atol=2e-4):
    """Branches sprout at random from what has been read, and each new leaf is compared."""
    forest = model.engine.forest(shared, prompts)
    known = [
        (tree, tree.stem, shared + prompt)
        for tree, prompt in zip(forest.trees, prompts, strict=True)
    ]
    asked = list(known)
    for _ in range(rounds):
        for tree, node, tokens in rng.choices(known, k=4):
            branch = some_tokens(rng, rng.randint(1, longest_branch))
            path = tree.add(node, branch)
            known += [(tree, each, tokens + branch[:n]) for n, each in enumerate(path)]
            asked += [known[-1], rng.choice(known)]
        found = forest.logits([(tree, node) for tree, node, _ in asked])
        expected = torch.stack([plain_logits(model, tokens) for _, _, tokens in asked])
        torch.testing.assert_close(found, expected, atol=atol, rtol=1e-4)
        asked = []


@pytest.mark.parametrize("name", ALL)
def test_a_slower_path_is_announced(name, caplog):
    assert build(name).engine.reads_trees == (name not in PLAIN)
    assert ("several times slower" in caplog.text) == (name in PLAIN)


def test_every_architecture_on_the_fast_path_is_tested():
    assert {kind for kind, _ in FAST.values()} == TREE_ARCHITECTURES


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ALL)
def test_trees_score_as_plain_sequences_do(name, device):
    model, rng = build(name, device), random.Random(0)
    instruction = some_tokens(rng, 9)
    # The second use of an instruction finds it in memory, and must find it unchanged.
    for shared in (instruction, [], instruction):
        check_growing_forest(model, shared, [some_tokens(rng, n) for n in (14, 1, 5)], rng, 2)


@pytest.mark.parametrize("name", FAST | TRIED)
def test_trees_padded_as_for_a_gpu_score_the_same(name, monkeypatch):
    monkeypatch.setattr(tree_passes, "_TREE_BY_TREE", set())
    model, rng = build(name), random.Random(2)
    check_growing_forest(model, some_tokens(rng, 9), [some_tokens(rng, n) for n in (14, 1, 5)], rng)


@pytest.mark.parametrize("name", ["qwen2", "gemma3", "qwen3.5"])
def test_long_prompts_are_read_in_chunks_and_memory_grows(name):
    model, rng = build(name), random.Random(1)
    prompts = [some_tokens(rng, n) for n in (3, 1300, 40)]
    forest, passes = model.engine.forest([], prompts), record_passes(model)
    forest.logits([(tree, tree.stem) for tree in forest.trees])
    assert max(passes) < 1300
    atol = 5e-4 if name == "qwen3.5" else 2e-4  # Rounding builds up along a recurrent layer.
    check_growing_forest(model, some_tokens(rng, 9), prompts, rng, 2, longest_branch=400, atol=atol)


@pytest.mark.parametrize("name", FAST | TRIED)
def test_the_fast_path_reads_each_node_once(name):
    model = build(name)
    forest, passes = model.engine.forest([], [[5, 6, 7]]), record_passes(model)
    (tree,) = forest.trees
    forest.logits([(tree, tree.add(tree.stem, [token, 9])[-1]) for token in (10, 11, 12)])
    assert passes == [9]


@pytest.mark.parametrize("name", ["qwen3", "mamba"])
def test_likelihoods_of_many_answers_are_those_of_each_alone(name):
    model, prompt = build(name), Prompt("问：", "甲", "答：")
    answers = [str(number * 37) for number in range(140)]
    shared, rest = model.engine.prompt_tokens(prompt)
    found = model.log_likelihoods(prompt, answers)
    for answer, total in list(zip(answers, found, strict=True))[::23]:
        tokens = model.vocabulary.encode(answer)
        steps = [plain_logits(model, shared + rest + tokens[:n]) for n in range(len(tokens))]
        expected = sum(row.log_softmax(0)[t].item() for row, t in zip(steps, tokens, strict=True))
        assert total == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("arithmetic", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "name", ["gemma4 with experts", "phi with experts", "qwen3.5 with experts"]
)
def test_int8_trees_score_as_int8_sequences_do(name, arithmetic):
    tokenizer, (kind, settings) = character_tokenizer(), FAST[name]
    network = random_network(tokenizer, kind, **settings).bfloat16()
    to_int8(network, [], arithmetic)
    model = wrap(network, tokenizer)
    forest = model.engine.forest([5, 6], [[7, 8, 9]])
    (found,) = forest.logits([(forest.trees[0], forest.trees[0].stem)])
    expected = plain_logits(model, [5, 6, 7, 8, 9]).float()
    assert (found - expected).std() < 0.05 * expected.std()


def test_gemma4_as_it_is_published_reads_trees():
    tokenizer = character_tokenizer()
    text = random_network(tokenizer, "gemma4_text", pad_token_id=0, **GEMMA4).config
    config = AutoConfig.for_model("gemma4", text_config=text.to_dict())
    model, rng = wrap(AutoModelForCausalLM.from_config(config), tokenizer), random.Random(4)
    assert model.engine.reads_trees
    check_growing_forest(model, some_tokens(rng, 9), [some_tokens(rng, 5)], rng, 2)


def test_bfloat16_scores_stay_close():
    tokenizer = character_tokenizer()
    model = wrap(random_network(tokenizer, "qwen2").to(torch.bfloat16), tokenizer)
    forest = model.engine.forest([5, 6], [[7, 8, 9]])
    (found,) = forest.logits([(forest.trees[0], forest.trees[0].stem)])
    torch.testing.assert_close(
        found, plain_logits(model, [5, 6, 7, 8, 9]).float(), atol=0.15, rtol=0
    )


@pytest.mark.parametrize(
    "name", ["mamba", "convolutions", "alibi", "a local window", "a state that is a list"]
)
@pytest.mark.parametrize(("most_kept", "pass_in_tokens"), [(200, 4), (100_000, 4), (100_000, 0)])
def test_forking_the_cache_reads_a_round_of_detours_in_few_tokens(
    name, most_kept, pass_in_tokens, monkeypatch
):
    monkeypatch.setattr(sequences, "_MOST_KEPT_TOKENS", most_kept)
    monkeypatch.setitem(sequences._PASS_IN_TOKENS, "cpu", pass_in_tokens)
    model, rng = build(name), random.Random(3)
    forest = model.engine.forest(some_tokens(rng, 20), [[5], [6]])
    drafts = [(tree, tree.add(tree.stem, some_tokens(rng, 40))) for tree in forest.trees]
    passes = record_passes(model)
    forest.logits([(tree, path[-1]) for tree, path in drafts])
    leaves = [(t, t.add(n, some_tokens(rng, 2))[-1]) for t, path in drafts for n in path[::3]]
    found = forest.logits(leaves)
    assert sum(passes) < sum(len(tree.lineage(leaf)) for tree, leaf in leaves) / 2
    if not pass_in_tokens:  # No tokens are then spent to save passes.
        assert sum(passes) < 2 * (sum(len(tree.tokens) for tree in forest.trees) - 20)
    for logits, (tree, leaf) in list(zip(found, leaves, strict=True))[::5]:
        expected = plain_logits(model, [tree.tokens[node] for node in tree.lineage(leaf)])
        torch.testing.assert_close(logits, expected, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("name", [name for name in PLAIN if "cannot be copied" not in name])
@pytest.mark.parametrize("pass_in_tokens", [0, 4])
def test_each_way_to_fork_scores_as_plain_sequences_do(name, pass_in_tokens, monkeypatch):
    monkeypatch.setitem(sequences._PASS_IN_TOKENS, "cpu", pass_in_tokens)
    model, rng = build(name), random.Random(5)
    instruction = some_tokens(rng, 9)
    atol = 1e-3 if name == "a state that is a list" else 2e-4  # Rounding builds up in RWKV.
    for shared in (instruction, [], instruction):
        prompts = [some_tokens(rng, n) for n in (14, 1, 5)]
        check_growing_forest(model, shared, prompts, rng, 2, atol=atol)


def test_phis_context_ends_where_its_positions_would_change_with_the_batch():
    factors = {"short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
    rope = {"rope_type": "longrope", "rope_theta": 1e4, **factors}
    model = random_model("phi3", original_max_position_embeddings=64, rope_parameters=rope)
    assert model.context == 64
