"""Selecting, filtering and mixing synthetic pairs."""

from collections import Counter
from random import Random

import pytest
import toy_corpus

from thyda.config.synthetic import BacktranslationConfig, MixingConfig, SamplingConfig
from thyda.config.training import TrainSettings
from thyda.datasets.batching import IGNORE_INDEX, collate_examples
from thyda.datasets.sampling import sample_chunks
from thyda.datasets.shards import DOCUMENT, HALLUCINATED, write_shards
from thyda.datasets.streams import build_translation_streams
from thyda.devices import MachineConfig
from thyda.inference.generator import SequenceGenerator
from thyda.synthetic.backtranslation import Backtranslator
from thyda.synthetic.engine_selection import create_loader
from thyda.synthetic.filtering import detect_hallucinated_words, filter_by_score
from thyda.synthetic.selection import find_hard_words, select_by_feature_decay
from thyda.text.codec import Direction
from thyda.text.special_tokens import END

EN_IS = Direction("en", "is")
NO_AUGMENTATION = TrainSettings.parse({"augment": False})


@pytest.fixture(scope="module")
def generator(toy_model):
    return SequenceGenerator.load(toy_model, threads=1)


def generate_pairs(model, text, directory, **settings):
    load_generator = create_loader(model, MachineConfig(threads=1))
    backtranslator = Backtranslator(
        load_generator, text, EN_IS, BacktranslationConfig(beam=1, **settings), directory / "parts"
    )
    return write_shards(directory / "made", backtranslator.columns, backtranslator.iterate_rows())


def test_variety_skips_sentences_whose_words_are_already_selected():
    legal = [[f"The minister shall issue rules under article {number}."] for number in range(40)]
    others = [["Whales sing in cold water."], ["Cold water suits whales, who sing."], ["Qwzx vbnm."]]
    selected = select_by_feature_decay(legal + others, 3 / 43)
    assert len(selected) == 3 and others[0] in selected and others[2] not in selected


def test_variety_samples_more_from_a_small_corpus(tmp_path):
    sizes = [("large", 900), ("small", 100), ("tiny", 1)]
    text = write_shards(tmp_path, ["en"], ([name] for name, size in sizes for _ in range(size)), sizes)

    def count_sampled(balanced):
        chunks = sample_chunks(text, SamplingConfig(sentences=201), 1, balanced)
        return Counter(name for chunk in chunks for name in chunk.read("en"))

    assert count_sampled(False) == {"large": 180, "small": 21}
    assert count_sampled(True) == {"large": 150, "small": 50, "tiny": 1}


def test_hard_words_have_a_high_loss_and_determine_the_selection(generator, tmp_path):
    pairs = [*toy_corpus.DEV, ("Big whale sees red dog.", "Hvalur stór sér hundur rauður.")]
    losses = find_hard_words(generator, write_shards(tmp_path, EN_IS, pairs), EN_IS, 10)
    assert max(losses, key=losses.get) == "hvalur" and "stór" not in losses
    sentences = [[text] for _, text in pairs]
    assert select_by_feature_decay(sentences, 1 / len(sentences), losses) == [sentences[-1]]


def test_the_filter_drops_mismatched_pairs(generator):
    pairs = toy_corpus.DEV[:20] + [(toy_corpus.DEV[n][0], toy_corpus.TEST[n][1]) for n in range(20, 30)]
    assert len(filter_by_score(generator, pairs, EN_IS, 2 / 3) & set(range(20))) >= 19


def test_injected_words_are_detected_and_excluded_from_the_loss(generator, tmp_path):
    rng = Random(1)
    injected = []
    pairs = []
    for source, target in toy_corpus.TEST:
        words = target.split()
        word_index = rng.choice([2, 3])
        words[word_index] = rng.choice(
            [noun for noun in toy_corpus.NOUNS.values() if noun not in target.lower()]
        )
        pairs.append((source, " ".join(words)))
        injected.append(word_index)
    detected = detect_hallucinated_words(generator, pairs, EN_IS)
    assert sum(
        word_index in words for word_index, words in zip(injected, detected, strict=True)
    ) >= 0.9 * len(pairs)
    assert sum(map(len, detect_hallucinated_words(generator, toy_corpus.TEST, EN_IS))) <= 2

    marked = write_shards(tmp_path, [*EN_IS, HALLUCINATED], [[*pairs[0], str(injected[0])]])
    mixing = MixingConfig(self_training=0.5, noise=None)
    streams = {
        stream.name: stream
        for stream in build_translation_streams([EN_IS, EN_IS.reverse], marked, {"en": marked}, mixing)
    }

    def decode_ignored_tokens(name):
        stream = streams[name]
        sequence_encoder = generator.sequence_encoder
        example = stream.encode(stream.read([0])[0], sequence_encoder, NO_AUGMENTATION, Random(1))
        labels = collate_examples([example], sequence_encoder).labels[0]
        rows = [row for row, label in zip(example.target[1:], labels, strict=True) if label == IGNORE_INDEX]
        return sequence_encoder.decode(sequence_encoder.vocabulary.tokens[row] for row in rows).strip()

    assert decode_ignored_tokens("forward-translated en-is") == pairs[0][1].split()[injected[0]]
    assert decode_ignored_tokens("synthetic is-en") == ""


def test_self_training_sets_the_weight_of_forward_translated_pairs(shards):
    synthetic = {"en": shards["synthetic"], "is": shards["dev"]}
    streams = build_translation_streams(
        [EN_IS], shards["train"], synthetic, MixingConfig(ratio="1:4", self_training=0.25)
    )
    assert [
        (stream.name, len(stream.shards), round(stream.weight, 2), stream.tagged) for stream in streams
    ] == [
        ("authentic en-is", 1500, 0.2, False),
        ("synthetic en-is", 30, 0.6, True),
        ("forward-translated en-is", 200, 0.2, False),
    ]


def test_selecting_and_filtering_give_the_requested_pair_count(toy_model, shards, tmp_path):
    synthetic = generate_pairs(
        toy_model, shards["train"], tmp_path, sentences=100, select="variety", keep=0.8, shard_rows=25
    )
    assert len(set(synthetic.iterate_rows("en"))) == len(synthetic) == 80


def test_context_is_the_preceding_sentences_of_the_same_document(toy_model, generator, tmp_path):
    rows = [(text, str(index // 5)) for index, (text, _) in enumerate(toy_corpus.UNPAIRED)]
    row_indices = {text: index for index, (text, _) in enumerate(rows)}
    text = write_shards(tmp_path / "text", ["en", DOCUMENT], rows)
    synthetic = generate_pairs(toy_model, text, tmp_path, sentences=100, passage=4, keep=0.8, shard_rows=30)
    _, stream = build_translation_streams(
        [EN_IS], synthetic, {"en": synthetic}, MixingConfig(self_training=1, noise=None), context=2
    )
    examples = stream.read(range(len(synthetic)))
    assert 20 < sum(len(row) > 3 for row in examples) < len(examples)
    for source, _, _, *context in examples:
        assert [row_indices[sentence] for sentence in context] == list(
            range(row_indices[source] - len(context), row_indices[source])
        )
        assert all(row_indices[sentence] // 5 == row_indices[source] // 5 for sentence in context)

    row = next(row for row in examples if len(row) == 4)
    sequence_encoder = generator.sequence_encoder
    tokens = [
        sequence_encoder.vocabulary.tokens[token_id]
        for token_id in stream.encode(row, sequence_encoder, NO_AUGMENTATION, Random(0)).source
    ]
    assert tokens == generator.encode_sources([row[0]], EN_IS, [row[3:]])[0]
    assert sequence_encoder.decode(tokens[: tokens.index(END)]) == row[0]
