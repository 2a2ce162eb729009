"""Accuracy and speed of `thyda align`.

    python benchmarks/align.py --data DIRECTORY [dev] [gold] [sagas] [--encoder MODEL]

`dev` builds documents from newsdev2021, and is the only part to tune on.
With --encoder, `dev` (half of its documents) and `gold` are aligned without and with that encoder.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random
from typing import Any

from thyda.corpus.align import align_documents
from thyda.corpus.reading import read_pairs
from thyda.corpus.sources import Source
from thyda.text.similarity import Embedder

LANGUAGES = ("en", "is")
PARTS = ("dev", "gold", "sagas")
# The fraction of a synthetic document's links that merge sentences or lack one side.
NOISE_RATE = 0.3

type Document = dict[str, Any]
# The document's id, and the sentence indices of each side. One side is empty for an unmatched sentence.
type Link = tuple[str, tuple[int, ...], tuple[int, ...]]


def build_noisy_document(document_id: int, pairs: list[tuple[str, str]], rng: Random) -> Document:
    sides: list[list[str]] = [[], []]
    links = []
    position = 0
    while position < len(pairs):
        operation = rng.choice(["merge", "merge", "drop"]) if rng.random() < NOISE_RATE else "keep"
        pair_counts = {"keep": 1, "merge": rng.choice([2, 2, 2, 2, 3]), "drop": rng.choice([1, 1, 1, 4])}
        end = position + pair_counts[operation]
        spans = [list(side) for side in zip(*pairs[position:end], strict=True)]
        position = end
        noisy_side = rng.randrange(2)
        if operation != "keep":
            *leading, last = spans[noisy_side]
            merged = ", ".join([*(sentence.rstrip(".") for sentence in leading), last])
            spans[noisy_side] = [merged] if operation == "merge" else []
        link = []
        for side, span in zip(sides, spans, strict=True):
            link.append(list(range(len(side), len(side) + len(span))))
            side += span
        links.append(link)
    return {"id": str(document_id), "en": sides[0], "is": sides[1], "links": links}


def predict_links(documents: list[Document], embed: Embedder | None) -> set[Link]:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "documents.jsonl"
        records = ({key: document[key] for key in ("id", *LANGUAGES)} for document in documents)
        path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
        links = align_documents(Source.parse(path), LANGUAGES, embed=embed)
        return {(link.document, *link.indices) for link in links}


def get_gold_links(document: Document) -> set[Link]:
    """Return the document's pairs, and a separate link for each unmatched sentence."""
    document_id = document["id"]
    pairs = [(tuple(source), tuple(target)) for source, target in document["links"] if source and target]
    unmatched_source = set(range(len(document["en"]))).difference(*(source for source, _ in pairs))
    unmatched_target = set(range(len(document["is"]))).difference(*(target for _, target in pairs))
    return {
        *((document_id, source, target) for source, target in pairs),
        *((document_id, (index,), ()) for index in unmatched_source),
        *((document_id, (), (index,)) for index in unmatched_target),
    }


def compute_f1(predicted: set[Link], gold: set[Link]) -> float:
    return 2 * len(predicted & gold) / (len(predicted) + len(gold))


def report_scores(title: str, collections: list[list[Document]], embed: Embedder | None = None) -> None:
    """Align each of `collections` separately, and print the micro-averaged scores. Ids must be unique."""
    start_time = time.process_time()
    predicted = {link for documents in collections for link in predict_links(documents, embed)}
    seconds = time.process_time() - start_time
    gold = {link for documents in collections for document in documents for link in get_gold_links(document)}
    predicted_pairs = {link for link in predicted if link[1] and link[2]}
    gold_pairs = {link for link in gold if link[1] and link[2]}
    correct_count = len(predicted_pairs & gold_pairs)
    print(
        f"{title}: strict F1 {compute_f1(predicted_pairs, gold_pairs):.3f} "
        f"(precision {correct_count / len(predicted_pairs):.3f}, "
        f"recall {correct_count / len(gold_pairs):.3f}, {len(gold_pairs):,} pairs); "
        f"{compute_f1(predicted, gold):.3f} counting unmatched sentences; "
        f"{len(gold_pairs) / seconds:,.1f} pairs per CPU second"
    )


def compare_with_encoder(title: str, collections: list[list[Document]], embed: Embedder | None) -> None:
    report_scores(title, collections)
    if embed:
        report_scores("  with the encoder", collections, embed)


def build_unrelated_documents(sources: list[Document], targets: list[Document]) -> list[Document]:
    """Pair the English side of each of `sources` with the Icelandic side of one of `targets`."""
    return [
        {**source, "is": target["is"], "links": []} for source, target in zip(sources, targets, strict=True)
    ]


def evaluate_dev(data_directory: Path, embed: Embedder | None) -> None:
    paths = [data_directory / "test" / f"newsdev2021.{code}" for code in LANGUAGES]
    pairs = read_pairs(Source.parse(paths), LANGUAGES)
    rng = Random(1)
    documents = [build_noisy_document(start, pairs[start : start + 50], rng) for start in range(0, 2000, 50)]
    if embed:
        sample = documents[::2]
        compare_with_encoder("newsdev2021, ten documents at a time", [sample[:10], sample[10:]], embed)
        print("The embeddings are now cached, so the following speeds exclude the encoder.")
        singletons = [[document] for document in sample]
        compare_with_encoder("newsdev2021, each 50-sentence document alone", singletons, embed)
        mixed = build_unrelated_documents(sample[:3], sample[10:13]) + sample[3:10]
        compare_with_encoder("newsdev2021, three of ten documents unrelated", [mixed], embed)
        return
    report_scores("newsdev2021, each 50-sentence document alone", [[document] for document in documents[::4]])
    batches = [documents[start : start + 10] for start in range(0, 40, 10)]
    report_scores("newsdev2021, ten documents at a time", batches)
    mixed = build_unrelated_documents(documents[:3], documents[20:23]) + documents[3:10]
    report_scores("newsdev2021, ten documents of which three are not translations", [mixed])
    book = build_noisy_document(0, pairs[500:], rng)
    book["en"] = [english for english, _ in pairs[:500]] + book["en"]
    book["links"] = [[[index + 500 for index in source], target] for source, target in book["links"]]
    report_scores("newsdev2021, one document with 500 untranslated sentences first", [[book]])


def evaluate_gold(data_directory: Path, embed: Embedder | None) -> None:
    lines = (data_directory / "test" / "alignment-gold.jsonl").read_bytes().splitlines()
    compare_with_encoder("SentAlign's gold alignments", [[json.loads(line) for line in lines]], embed)


def measure_sagas(data_directory: Path) -> None:
    input_path = data_directory / "documents" / "sagas.jsonl.gz"
    start_time = time.monotonic()
    with tempfile.TemporaryDirectory() as directory:
        output_path = Path(directory) / "sagas.tsv"
        subprocess.run([sys.executable, "-m", "thyda", "align", input_path, "-o", output_path], check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"sagas: {usage.ru_utime + usage.ru_stime:.0f} CPU seconds, "
        f"{time.monotonic() - start_time:.0f} s elapsed, {usage.ru_maxrss / 1024:.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a directory with test/ and documents/")
    parser.add_argument("parts", nargs="*", metavar="|".join(PARTS))
    parser.add_argument("--encoder", help="a sentence encoder, by hub name or directory")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts).difference(PARTS):
        parser.error(f"unknown part {unknown.pop()!r}; expected one of {', '.join(PARTS)}")
    embed = None
    if arguments.encoder:
        from cached_encoder import CachedEncoder

        embed = CachedEncoder(arguments.encoder).embed_sentences
    for part in arguments.parts or PARTS:
        if part == "dev":
            evaluate_dev(arguments.data, embed)
        elif part == "gold":
            evaluate_gold(arguments.data, embed)
        else:
            measure_sagas(arguments.data)


if __name__ == "__main__":
    main()
