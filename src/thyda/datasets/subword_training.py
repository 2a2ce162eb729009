"""Training a lossless joint BPE vocabulary."""

import io
from collections.abc import Iterator, Mapping, Sequence

import sentencepiece

from thyda.config.model import VocabularySettings
from thyda.datasets.shards import ShardedDataset
from thyda.errors import ThydaError
from thyda.text import special_tokens
from thyda.text.formats import format_language_tag
from thyda.text.pretokens import pretokenize
from thyda.text.subwords import SubwordTokenizer
from thyda.text.vocabulary import Vocabulary

# Each language's prepared texts: its side of the pairs, and monolingual text.
Texts = Mapping[str, Sequence[ShardedDataset]]


def iterate_sentences(texts: Texts, max_sentences: int) -> Iterator[tuple[str, str]]:
    """(language, sentence) for at most `max_sentences` sentences of each text."""
    for language, datasets in texts.items():
        for shards in datasets:
            for (sentence,) in shards.sample_evenly(max_sentences, language):
                yield language, sentence


def train_tokenizer(texts: Texts, settings: VocabularySettings) -> SubwordTokenizer:
    sentences = (
        pretokenize(sentence, language) if settings.pretokenize else sentence
        for language, sentence in iterate_sentences(texts, settings.sentences)
    )
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=sentences,
            model_writer=model,
            model_type="bpe",
            vocab_size=settings.size,
            hard_vocab_limit=False,
            byte_fallback=True,
            character_coverage=0.9999,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            split_digits=True,
            bos_id=0,
            pad_id=1,
            eos_id=2,
            unk_id=3,
            user_defined_symbols=list(special_tokens.INLINE_TOKENS),
            num_threads=1,
            minloglevel=2,
        )
    except RuntimeError as error:
        reason = str(error).rpartition("] ")[2]
        raise ThydaError(f"cannot learn {settings.size:,} pieces from this text: {reason}") from None
    return SubwordTokenizer(model.getvalue())


def create_vocabulary(
    subwords: SubwordTokenizer, sequence_format: str, languages: Sequence[str]
) -> Vocabulary:
    pieces = subwords.processor.id_to_piece(list(range(subwords.processor.get_piece_size())))
    language_tags = [
        language_tag
        for language in languages
        if (language_tag := format_language_tag(sequence_format, language))
    ]
    added = [*language_tags, special_tokens.BACKTRANSLATED, special_tokens.MASK]
    control_tokens = frozenset([*pieces[:4], *added])
    return Vocabulary(
        reorder_padding_token([*pieces, *added], sequence_format), control_tokens, subwords, subwords
    )


def reorder_padding_token(tokens: list[str], sequence_format: str) -> list[str]:
    """CTranslate2 deletes the last row of a Marian model, assuming that it is padding."""
    if not sequence_format.startswith("marian"):
        return tokens
    return [*(token for token in tokens if token != special_tokens.PAD), special_tokens.PAD]
