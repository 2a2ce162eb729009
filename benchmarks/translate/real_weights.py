"""The chrF lost to int8 quantisation and vocabulary trimming, on Django's German translations.

Neither model supports Icelandic. t5-small measures quantisation alone. flan-t5-small generates English, so it
also measures trimming by the bundled English word counts.
"""

import json
import shutil
from itertools import accumulate, batched
from pathlib import Path

import transformers
from sacrebleu.metrics import CHRF

from thyda.config.model import VocabularyAdaptationConfig
from thyda.corpus.reading import read_pairs
from thyda.corpus.sources import Source
from thyda.inference.engine import DecodingOptions
from thyda.inference.generator import SequenceGenerator
from thyda.modeling.pretrained import load_pretrained, locate_pretrained
from thyda.text.codec import Direction
from thyda.text.vocabulary import Vocabulary
from thyda.training.importing import ImportRequest, count_pieces, import_model

SENTENCE_COUNT = 200
# The fraction of English and Icelandic tokens that the default of 32,000 mBART pieces covers.
TOKEN_COVERAGE = 0.998


def read_german_pairs(requirement: str) -> list[tuple[str, str]]:
    return sorted(set(read_pairs(Source.parse(f"pip:{requirement}"), ("en", "de"))))


def compare_with_transformers(
    requests: list[ImportRequest],
    task_prefix: str,
    sources: list[str],
    references: list[str],
    output_directory: Path,
) -> None:
    """Print the chrF of each of `requests`, which import one model, and of that model in transformers."""

    def print_chrf(label: str, hypotheses: list[str]) -> None:
        chrf = CHRF().corpus_score(hypotheses, [references]).score
        print(f"{output_directory.name}, {label}: chrF {chrf:.2f}", flush=True)

    for request in requests:
        shutil.rmtree(output_directory, ignore_errors=True)
        (direction,) = import_model(request, output_directory)
        generator = SequenceGenerator.load(output_directory)
        hypotheses = generator.translate(sources, direction, DecodingOptions(beam_size=4))
        print_chrf(f"int8 with {len(Vocabulary.load(output_directory).tokens):,} tokens", hypotheses)
    tokenizer = transformers.AutoTokenizer.from_pretrained(requests[0].model)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(requests[0].model)
    translations: dict[str, str] = {}
    for batch in batched(sorted(sources, key=len), 20):
        inputs = tokenizer([task_prefix + text for text in batch], padding=True, return_tensors="pt")
        outputs = model.generate(**inputs, num_beams=4, max_new_tokens=100)
        translations |= zip(batch, tokenizer.batch_decode(outputs, skip_special_tokens=True), strict=True)
    print_chrf("transformers", [translations[source] for source in sources])


def evaluate_trimming(sources: list[str], references: list[str], work_directory: Path) -> None:
    direction = Direction("de", "en")
    task_prefix = "translate German to English: "
    checkpoint = work_directory / "flan"
    shutil.copytree(locate_pretrained("google/flan-t5-small"), checkpoint, dirs_exist_ok=True)
    config = json.loads((checkpoint / "config.json").read_text())
    config["task_specific_params"] = {"translation_de_to_en": {"prefix": task_prefix}}
    (checkpoint / "config.json").write_text(json.dumps(config))
    requirements = ("gramps==6.0.8", "weblate==2026.10.1")
    texts = {"de": [text for requirement in requirements for _, text in read_german_pairs(requirement)]}

    def build_request(settings: VocabularyAdaptationConfig) -> ImportRequest:
        return ImportRequest(checkpoint, [direction], texts, settings, min_words=0)

    model = load_pretrained(checkpoint)
    model.manifest.directions.append(direction)
    counts = count_pieces(model, build_request(VocabularyAdaptationConfig(pieces=100)))
    assert counts is not None
    min_covered_count = TOKEN_COVERAGE * counts.total()
    cumulative_counts = accumulate(count for _, count in counts.most_common())
    piece_count = sum(covered_count < min_covered_count for covered_count in cumulative_counts)
    requests = [
        build_request(VocabularyAdaptationConfig(trim=False)),
        build_request(VocabularyAdaptationConfig(pieces=piece_count)),
    ]
    compare_with_transformers(requests, task_prefix, sources, references, work_directory / "flan-t5-small")


def run_benchmark(_data_directory: Path, work_directory: Path) -> None:
    # Sentences without format placeholders or markup.
    pairs = [
        (english, german)
        for english, german in read_german_pairs("django==6.1.4")
        if len(english.split()) > 5 and set("%{<").isdisjoint(english)
    ]
    english, german = map(list, zip(*pairs[:SENTENCE_COUNT], strict=True))
    request = ImportRequest("google-t5/t5-small", [Direction("en", "de")])
    task_prefix = "translate English to German: "
    compare_with_transformers([request], task_prefix, english, german, work_directory / "t5-small")
    evaluate_trimming(german, english, work_directory)
