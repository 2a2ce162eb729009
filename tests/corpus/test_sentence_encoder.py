"""A tiny random sentence encoder in cleaning, aligning and backtranslation."""

import json
import shutil
import zlib

import ctranslate2
import families
import numpy as np
import pytest
import safetensors.torch
import torch
import toy_corpus
import transformers

from thyda import ThydaError
from thyda.cli import align as align_command
from thyda.cli import clean as clean_command
from thyda.corpus.align import align_documents
from thyda.corpus.cleaning.run import clean, kept_rows
from thyda.corpus.cleaning.settings import CleanSettings
from thyda.corpus.sources import Source
from thyda.corpus.writing import write_rows
from thyda.datasets.shards import ShardedDataset
from thyda.devices import MachineConfig
from thyda.files import read_json, write_json
from thyda.recipe.plan import RecipePlan
from thyda.recipe.run import plan_recipe, run_recipe
from thyda.recipe.settings import load_recipe
from thyda.synthetic.filtering import select_most_similar
from thyda.training.sentence_encoder import SentenceEncoder
from thyda.workflow.cache import StageCache
from thyda.workflow.stage import to_json_value

LANGUAGES = ["en", "is"]
FLOAT32 = MachineConfig(device="cpu", threads=1, mixed_precision=False)
SENTENCES = [*families.ENGLISH[:40], "", "dog " * 200, families.ENGLISH[0]]
RECIPE = """
languages = ["en", "is"]
machine = { threads = 1 }

[data]
parallel = ["train.tsv"]
documents = ["documents.jsonl"]
dev = "dev.tsv"
monolingual = { is = "text.is" }
"""


def build_encoder(directory, family="bert", pooling=None):
    families.build_checkpoint(family, directory)
    paths = {"Transformer": "", "Pooling": "1_Pooling", "Dense": "2_Dense", "Normalize": "3_Normalize"}
    modules = [{"path": path, "type": f"sentence_transformers.models.{kind}"} for kind, path in paths.items()]
    (directory / "1_Pooling").mkdir()
    (directory / "2_Dense").mkdir()
    write_json(directory / "modules.json", modules)
    write_json(directory / "sentence_bert_config.json", {"max_seq_length": 512})
    write_json(directory / "1_Pooling/config.json", pooling or {"pooling_mode_mean_tokens": True})
    write_json(directory / "2_Dense/config.json", {"activation_function": "torch.nn.modules.activation.Tanh"})
    weights = {"linear.weight": torch.randn(16, 32) / 6, "linear.bias": torch.randn(16) / 6}
    safetensors.torch.save_file(weights, directory / "2_Dense/model.safetensors")
    return directory


@pytest.fixture(scope="module")
def encoder_directory(tmp_path_factory):
    return build_encoder(tmp_path_factory.mktemp("encoder") / "bert")


def build_oracle(pairs):
    """Return an embedder under which only `pairs` are similar, and a list that records its input."""
    english = {second: first for first, second in pairs}
    embedded = []

    def embed(sentences):
        embedded.extend(sentences)
        seeds = (zlib.crc32(english.get(sentence, sentence).encode()) for sentence in sentences)
        vectors = np.array([np.random.default_rng(seed).normal(size=128) for seed in seeds]).reshape(-1, 128)
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)

    return embed, embedded


def write_documents(path, *documents):
    path.write_text(
        "".join(json.dumps(dict(zip(LANGUAGES, document, strict=True))) + "\n" for document in documents)
    )
    return path


@pytest.mark.parametrize(
    ("family", "pooling"),
    [("bert", {"pooling_mode_cls_token": True}), ("bert", {}), ("xlm_roberta", {"pooling_mode": "mean"})],
)
def test_batched_embeddings_equal_those_of_single_sentences(tmp_path, monkeypatch, family, pooling):
    directory = build_encoder(tmp_path / family, family, pooling)
    module = transformers.AutoModel.from_pretrained(directory)
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    dense = safetensors.torch.load_file(directory / "2_Dense/model.safetensors")
    expected = []
    for sentence in SENTENCES:
        inputs = tokenizer(sentence.strip(), truncation=True, max_length=128, return_tensors="pt")
        states = module(**inputs)[0][0]
        pooled = states[0] if "pooling_mode_cls_token" in pooling else states.mean(0)
        vector = torch.tanh(dense["linear.weight"] @ pooled + dense["linear.bias"]).detach()
        expected.append((vector / vector.norm()).numpy())
    assert np.allclose(SentenceEncoder(directory, FLOAT32).embed_sentences(SENTENCES), expected, atol=1e-5)
    # int8 products saturate on narrow random matrices, and that error would hide a wrong conversion.
    load = ctranslate2.Encoder
    monkeypatch.setattr(ctranslate2, "Encoder", lambda path, **_: load(path, compute_type="float32"))
    quantized = SentenceEncoder(directory, MachineConfig(device="cpu", threads=1))
    assert np.allclose(quantized.embed_sentences(SENTENCES), expected, atol=0.02)
    assert quantized.embed_sentences([]).shape == (0, 16)


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_float16_on_a_gpu_matches_float32(encoder_directory):
    actual, expected = (
        SentenceEncoder(encoder_directory, machine).embed_sentences(SENTENCES)
        for machine in (MachineConfig(device="cuda"), FLOAT32)
    )
    assert np.allclose(actual, expected, atol=0.02)


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("modules.json", None, "not a sentence encoder"),
        ("modules.json", [{"path": ""}], "invalid sentence-transformers layout"),
        ("modules.json", [{"path": "", "type": "custom.Transformer"}], "has the modules"),
        ("config.json", {"model_type": "t5"}, "model_type t5"),
        ("1_Pooling/config.json", {"pooling_mode": "max"}, "pooling mode max"),
        ("2_Dense/config.json", {"activation_function": "custom.Gate"}, "activation Gate"),
        ("2_Dense/model.safetensors", None, "cannot load the weights"),
        ("model.safetensors", None, "cannot load the weights"),
        ("vocab.txt", None, "tokenizer"),
    ],
)
def test_invalid_encoder_directory_raises(encoder_directory, tmp_path, name, contents, message):
    directory = shutil.copytree(encoder_directory, tmp_path / "broken")
    (directory / name).unlink()
    if contents:
        write_json(directory / name, contents)
    with pytest.raises(ThydaError, match=message):
        SentenceEncoder(directory, FLOAT32)


def test_cleaning_rejects_dissimilar_pairs_and_embeds_each_sentence_once(tmp_path):
    good = toy_corpus.PAIRS[-300:]
    misaligned = [
        (first[0], second[1]) for first, second in zip(toy_corpus.TEST, toy_corpus.DEV, strict=False)
    ]
    write_rows(tmp_path / "web.tsv", LANGUAGES, good + misaligned)
    embed, embedded = build_oracle(good)
    settings = CleanSettings.parse({"preset": "none", "adequacy": {"encoder": "a/b", "min_words": 1}})
    arguments = [Source.parse(tmp_path / "web.tsv")], LANGUAGES, tmp_path / "clean", settings
    with pytest.raises(ThydaError, match="embed is required"):
        clean(*arguments)
    clean(*arguments, embed=embed)
    kept = {row[1:] for row in kept_rows(tmp_path / "clean")}
    assert kept >= set(good) and len(kept) <= len(good) + 2
    assert len(embedded) == len(set(embedded))


def test_embeddings_align_sentences_that_nothing_else_distinguishes(tmp_path):
    pairs = [(f"Aaa {letter * 5}.", f"Ooo {chr(ord(letter) + 10) * 5}.") for letter in "abcdefghij"]
    first, second = map(list, zip(*pairs, strict=True))
    path = write_documents(tmp_path / "documents.jsonl", (first[:3] + first[4:], second[:6] + second[7:]))
    expected = pairs[:3] + pairs[4:6] + pairs[7:]
    for embed in (None, build_oracle(pairs)[0]):
        links = align_documents(Source.parse(path), LANGUAGES, embed=embed)
        assert ([link.texts for link in links if link.is_pair] == expected) == bool(embed)


def test_keep_selects_the_most_similar_pairs():
    pairs = [
        toy_corpus.DEV[0],
        (toy_corpus.DEV[1][0], toy_corpus.DEV[2][1]),
        toy_corpus.DEV[3],
        (toy_corpus.DEV[4][0], ""),
    ]
    embed, _ = build_oracle(toy_corpus.DEV)
    assert select_most_similar(embed, pairs, 0.5) == {0, 2}
    assert select_most_similar(embed, [], 0.5) == set()


def test_the_commands_load_the_encoder(encoder_directory, tmp_path):
    sides = [list(side) for side in zip(*toy_corpus.DEV[:20], strict=True)]
    documents = [str(write_documents(tmp_path / "documents.jsonl", sides, (sides[0], [])))]
    align_command.command(documents, tmp_path / "pairs.tsv", encoder=str(encoder_directory))
    assert len((tmp_path / "pairs.tsv").read_text().splitlines()) >= 18
    with pytest.raises(ThydaError, match="--encoder: there is no model directory"):
        align_command.command(documents, tmp_path / "pairs.tsv", encoder="./absent")
    write_rows(tmp_path / "web.tsv", LANGUAGES, toy_corpus.TRAIN[:300])
    assignments = [f"adequacy.encoder={encoder_directory}"]
    clean_command.command([str(tmp_path / "web.tsv")], "en,is", tmp_path / "out.tsv", assignments=assignments)
    # Random weights do not distinguish translations.
    assert "do not separate" in str(read_json(tmp_path / "out.tsv.report/report.json")["notes"])


@pytest.fixture
def write_recipe(encoder_directory, tmp_path):
    shutil.copytree(encoder_directory, tmp_path / "encoder")
    write_documents(
        tmp_path / "documents.jsonl", [list(side) for side in zip(*toy_corpus.TRAIN[:20], strict=True)]
    )
    return lambda lines: toy_corpus.write_files(tmp_path, lines + RECIPE)


def test_a_directory_is_relative_to_the_recipe_and_keyed_by_contents(write_recipe, tmp_path):
    tables = ("align", "clean.adequacy", "backtranslation")
    lines = "".join(f'{table}.encoder = "encoder"\n' for table in tables) + "backtranslation.keep = 0.5\n"
    plan = RecipePlan(load_recipe(write_recipe(lines)))
    for stage in (plan.graph.stages["align"], plan.graph.stages["clean"], plan.models.backtranslations[0]):
        inputs = []
        to_json_value(stage.arguments, inputs.append)
        assert tmp_path / "encoder" in inputs
    before = StageCache(tmp_path / "work").get_directory(plan.graph.stages["align"])
    write_json(tmp_path / "encoder/1_Pooling/config.json", {"pooling_mode": "cls"})
    assert StageCache(tmp_path / "work").get_directory(plan.graph.stages["align"]) != before
    unused = RecipePlan(load_recipe(write_recipe(""))).graph.stages.values()
    assert not any('"encoder"' in json.dumps(to_json_value(stage.arguments, lambda _: 0)) for stage in unused)


def test_a_recipe_runs_with_an_encoder_in_every_stage(write_recipe, tmp_path):
    lines = """
        align.encoder = "encoder"
        clean.adequacy.encoder = "encoder"
        backtranslation = { encoder = "encoder", keep = 0.25, sentences = 40, beam = 1 }
        vocabulary.size = 500
        model = { encoder_layers = 1, decoder_layers = 1, width = 32, feed_forward = 32 }
        train = { updates = 20, validate_sentences = 0 }
    """
    recipe = load_recipe(write_recipe(lines))
    stage = RecipePlan(recipe).models.backtranslations[0]
    run_recipe(recipe, tmp_path / "work", until=stage.name)
    assert len(ShardedDataset(StageCache(tmp_path / "work").get_path(stage / "shards"))) == 10


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('align.encoder = "./absent"', "there is no model directory"),
        ('align.encoder = ""', "expected a directory or a hub name"),
        ('align.encoder = "encoder/2_Dense"', "not a sentence encoder"),
        ('clean.adequacy.encoder = "encoder/2_Dense"', "not a sentence encoder"),
        ('clean.adequacy = { encoder = "encoder", model = "model" }', "either model or encoder"),
        ('backtranslation = { encoder = "encoder/2_Dense", keep = 0.5 }', "not a sentence encoder"),
        ('backtranslation.encoder = "encoder"', "set keep below 1"),
        (
            'backtranslation = { encoder = "a/b", keep = 0.5, online = { every = 1, sentences = 1 } }',
            "online",
        ),
    ],
)
def test_invalid_settings_raise_before_the_run(write_recipe, tmp_path, lines, message):
    with pytest.raises(ThydaError, match=message):
        plan_recipe(load_recipe(write_recipe(lines)), tmp_path / "work")
