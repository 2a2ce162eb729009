"""CTranslate2's vocabulary map, which restricts the output layer to the target language's tokens."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch

from thyda.datasets.shards import ShardedDataset
from thyda.errors import ThydaError
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.text.codec import Direction, SequenceEncoder
from thyda.text.special_tokens import END, PAD, UNKNOWN
from thyda.text.subwords import WORD_START
from thyda.text.vocabulary import Vocabulary
from thyda.text.wordpiece import BYTE_PIECES

# Per language, divided equally among its corpora so that small corpora are represented.
SAMPLE_SENTENCE_COUNT = 400_000
# In the vocabulary map, the candidates of this key apply to every source.
UNCONDITIONAL_KEY = ""
# The separators of the file format, which has no escaping.
SEPARATOR = re.compile(r"[ \t\r\n]")


def build_vocabulary_map(
    sequence_encoder: SequenceEncoder,
    directions: Sequence[Direction],
    texts: Mapping[str, Sequence[ShardedDataset]],
    coverage: float,
) -> str:
    """The text of `vmap.txt`: on each line a source token, a tab, and the output tokens that it allows.

    A direction's tokens are those that cover the fraction `coverage` of its target language in `texts`.
    """
    if not 0 < coverage <= 1:
        raise ThydaError(f"shortlist must be greater than 0 and at most 1, not {coverage}")
    vocabulary = sequence_encoder.vocabulary
    by_language = {
        language: _select_frequent_tokens(
            _count_tokens(sequence_encoder, language, texts.get(language, ())), coverage
        )
        for language in {direction.target for direction in directions}
    }
    candidates: defaultdict[str, set[str]] = defaultdict(set)
    for direction in directions:
        candidates[_find_source_language_tag(sequence_encoder, direction)] |= by_language[direction.target]
    # CTranslate2 reads a tag's tokens once per sentence, and the unconditional ones once per batch.
    shared = set.intersection(*candidates.values()) | _get_control_tokens(vocabulary)
    shared.update(filter(_is_character_or_byte, vocabulary.tokens))
    # Every source token allows itself, so that names can be copied.
    for token in vocabulary.tokens:
        candidates[token].add(token)
    rules = {key: tokens - shared for key, tokens in candidates.items() if not SEPARATOR.search(key)}
    rules[UNCONDITIONAL_KEY] = shared | candidates[UNCONDITIONAL_KEY]
    return "".join(
        f"{key}\t{' '.join(sorted(token for token in tokens if not SEPARATOR.search(token)))}\n"
        for key, tokens in sorted(rules.items())
        if tokens
    )


@torch.no_grad()
def move_control_tokens_first(model: Seq2SeqModel) -> Vocabulary:
    """Permute the embedding rows in place, and return the vocabulary in the new order.

    CTranslate2 4.9 caches each token's index in the restricted output layer and never updates it
    (`Decoder::update_output_layer`). From the second batch on it would mistake the end token, the decoder's
    prefix and the suppressed tokens, unless their indices are the same in every shortlist. They are when
    those tokens come first.
    """
    vocabulary = model.vocabulary
    module = model.module
    # CTranslate2 drops Marian's padding token, which must be the last row.
    control_tokens = _get_control_tokens(vocabulary) - (
        {PAD} if model.family.has_zero_start_embedding else set()
    )
    order = sorted(
        range(len(vocabulary.tokens)), key=lambda row: vocabulary.tokens[row] not in control_tokens
    )
    layers = (module.get_encoder().embed_tokens, module.get_decoder().embed_tokens, module.lm_head)
    for weight in {layer.weight.data_ptr(): layer.weight for layer in layers}.values():
        weight.copy_(weight[order])
    if (bias := model.output_bias) is not None:
        bias.copy_(bias[order])
    return replace(vocabulary, tokens=[vocabulary.tokens[row] for row in order])


def _get_control_tokens(vocabulary: Vocabulary) -> set[str]:
    return {END, UNKNOWN, *vocabulary.special_tokens}


def _is_character_or_byte(token: str) -> bool:
    """Such tokens spell any word that the shortlist lacks. Inline tokens are single characters too."""
    return len(token.removeprefix(WORD_START)) <= 1 or token in BYTE_PIECES


def _find_source_language_tag(sequence_encoder: SequenceEncoder, direction: Direction) -> str:
    language_tags = (
        token
        for token in sequence_encoder.build_encoder_input([], direction)
        if token in sequence_encoder.language_tags.values()
    )
    return next(language_tags, UNCONDITIONAL_KEY)


def _count_tokens(
    sequence_encoder: SequenceEncoder, language: str, corpora: Sequence[ShardedDataset]
) -> Counter[str]:
    counts: Counter[str] = Counter()
    for corpus in corpora:
        for (text,) in corpus.sample_evenly(SAMPLE_SENTENCE_COUNT // len(corpora), language):
            counts.update(sequence_encoder.tokenize_target(text, language))
    if not counts:
        raise ThydaError(
            f"a shortlist requires text in each target language, and there is none in {language}"
        )
    return counts


def _select_frequent_tokens(counts: Counter[str], coverage: float) -> set[str]:
    selected = set()
    remaining = coverage * counts.total()
    for token, count in counts.most_common():
        if remaining <= 0:
            break
        selected.add(token)
        remaining -= count
    return selected
