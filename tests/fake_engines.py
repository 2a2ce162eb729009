"""Fake engines that reproduce the failure modes of real models, behind the real translator."""

import io
import re
import string
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import sentencepiece

from thyda import Translator
from thyda.inference.generator import SequenceGenerator
from thyda.model.capabilities import Capabilities
from thyda.model.manifest import Manifest
from thyda.text import special_tokens
from thyda.text.codec import Direction
from thyda.text.subwords import SubwordTokenizer
from thyda.text.vocabulary import Vocabulary
from thyda.translation.self_test import SAMPLES

# For tests that need real CTranslate2 weights. It was trained on `toy_corpus`, and never changes.
TINY_MODEL_DIRECTORY = Path(__file__).parent / "compatibility" / "format1" / "models" / "tiny"
CHARACTERS = string.ascii_letters + string.digits + string.punctuation + "áðéíóúýþæöÁÐÉÍÓÚÝÞÆÖ„“”’…–"
PLACEHOLDER_AUGMENTATIONS = ("glossary_terms", "inline_tags", "protected_spans")


class FakeEngine:
    """Returns `respond(text, options)` for each sentence, and records its inputs."""

    worker_count = 1
    batch_tokens = 10_000
    prefers_even_batches = True

    def __init__(self, sequence_encoder, respond):
        self.sequence_encoder = sequence_encoder
        self.respond = respond
        self.received_texts = []
        self.received_contexts = []

    def generate(self, sources, prefix, options, max_tokens):
        texts = []
        for source in sources:
            end = source.index(special_tokens.END)
            texts.append(self.sequence_encoder.decode(source[:end]))
            self.received_contexts.append(self.sequence_encoder.decode(source[end:]).strip())
        self.received_texts += texts
        return [
            self.sequence_encoder.vocabulary.target.tokenize(self.respond(text, options)) for text in texts
        ]


class FakeTranslator(Translator):
    """A translator whose model directory has only a manifest."""

    def __init__(self, manifest, vocabulary, respond, **options):
        sequence_encoder = manifest.create_sequence_encoder(vocabulary)
        self.engine = FakeEngine(sequence_encoder, respond)
        with TemporaryDirectory() as directory:
            manifest.save(Path(directory))
            super().__init__(directory, **options)
            self.generator = SequenceGenerator(Manifest.load(Path(directory)), sequence_encoder, self.engine)

    def load_generator(self, directory):
        return self.generator


@cache
def build_vocabulary(language_tags, characters):
    """A small BPE vocabulary with byte fallback. Any character outside `characters` is out of vocabulary."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*SAMPLES["en"], *SAMPLES["is"], *characters]),
        model_writer=model,
        model_type="bpe",
        vocab_size=800,
        hard_vocab_limit=False,
        byte_fallback=True,
        character_coverage=1,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        user_defined_symbols=list(special_tokens.INLINE_TOKENS),
        num_threads=1,
        minloglevel=2,
    )
    tokenizer = SubwordTokenizer(model.getvalue())
    processor = tokenizer.processor
    pieces = [processor.id_to_piece(index) for index in range(len(processor)) if not processor.is_byte(index)]
    controls = frozenset([special_tokens.END, special_tokens.UNKNOWN, *language_tags])
    return Vocabulary([*pieces, *language_tags], controls, tokenizer, tokenizer)


def create_translator(
    respond,
    supports_placeholders=False,
    *,
    context_sentence_count=0,
    languages=("en", "is"),
    extra_characters="",
    **options,
):
    language_tags = {code: f"<2{code}>" for code in languages}
    direction = Direction(*languages)
    capabilities = Capabilities(
        augmentations=PLACEHOLDER_AUGMENTATIONS if supports_placeholders else (),
        context_sentence_count=context_sentence_count,
    )
    manifest = Manifest(
        "thyda", language_tags, 1000, directions=[direction, direction.reverse], capabilities=capabilities
    )
    vocabulary = build_vocabulary(tuple(language_tags.values()), CHARACTERS + extra_characters)
    return FakeTranslator(manifest, vocabulary, respond, **options)


def copy_source(text, options):
    return text


def add_suffixes(text, options):
    """Append -ur to every word of two or more letters."""
    return re.sub(r"[^\W\d_]{2,}", lambda word: f"{word[0]}ur", text)


def drop_non_words(text, options):
    """Keep the words, and drop every special token, placeholder and number."""
    return " ".join(re.findall(r"[^\W\d_]{2,}", text)) or "ekkert"


def scramble_words(text, options):
    rng = Random(text)
    words = [word for word in text.split() for _ in range(rng.choice([0, 1, 1, 1, 2]))]
    rng.shuffle(words)
    return " ".join(words)


def repeat_word(text, options):
    return text if options.block_repeats else "lófaklapp " * 40


def return_empty(text, options):
    return ""


INVENTED_TOKENS = (
    "77",
    "-3",
    "1.2.3",
    "$9",
    "%s",
    "{0}",
    "<b>",
    "X1",
    "X12",
    "7301",
    *special_tokens.INLINE_TOKENS,
)


def corrupt_tokens(text, options):
    """Drop, repeat, reorder, truncate, merge and invent tokens, as a function of `text`."""
    rng = Random(text)
    tokens = []
    for token in add_suffixes(text, options).split():
        damaged = [
            [],
            [token, token],
            [token[:-1]],
            [token + token[-1]],
            [token, rng.choice(INVENTED_TOKENS)],
        ]
        tokens += rng.choice(damaged) if rng.random() < 0.4 else [token]
    if rng.random() < 0.5:
        rng.shuffle(tokens)
    return "".join(token + rng.choice([" "] * 12 + ["", "-", "."]) for token in tokens).strip()
