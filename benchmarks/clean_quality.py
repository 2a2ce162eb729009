"""The fraction of clean pairs that the default settings keep, and of corrupted ones that they fix or reject.

Each corruption is applied to a tenth of the pairs, chosen among those that are kept when uncorrupted.
A corrupted pair counts as handled if it is rejected, or if its output equals that of the uncorrupted pair.

With --encoder, only the adequacy filter is measured, on every second pair: with lexical translation tables,
and with that encoder.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from random import Random

from clean_corpus import read_lines
from corruptions import Pair, build_corruptions, build_misalignments

from thyda.corpus.cleaning.run import clean, kept_rows
from thyda.corpus.cleaning.settings import CleanSettings
from thyda.corpus.sources import Source
from thyda.text.similarity import Embedder

EVALUATION_SETS = {"dev": ["newsdev2021"], "test": ["newstest2021.en-is", "newstest2021.is-en"]}

# A pair after cleaning, or the reason for its rejection.
type CleanResult = tuple[str, ...] | str


def clean_pairs(
    pairs: list[Pair], settings: dict, extra_sources: list[Source], embed: Embedder | None = None
) -> list[CleanResult]:
    """Clean `pairs` together with `extra_sources`, and return the result for each of `pairs`."""
    with tempfile.TemporaryDirectory() as directory:
        input_path = Path(directory) / "news.jsonl"
        output_directory = Path(directory) / "out"
        records = ({"en": english, "is": icelandic} for english, icelandic in pairs)
        input_path.write_text("".join(json.dumps(record) + "\n" for record in records))
        sources = [Source.parse(input_path), *extra_sources]
        clean(sources, ["en", "is"], output_directory, CleanSettings.parse(settings), embed=embed)
        rejected_rows = map(json.loads, (output_directory / "rejected.jsonl").read_bytes().splitlines())
        reasons = {row["line"]: row["reason"] for row in rejected_rows if row["corpus"] == "news"}
        kept_pairs = (row[1:] for row in kept_rows(output_directory))
        return [reasons.get(line_number) or next(kept_pairs) for line_number in range(1, len(pairs) + 1)]


def is_rejected(result: CleanResult) -> bool:
    return isinstance(result, str)


def compute_kept_fraction(results: list[CleanResult]) -> float:
    return sum(not is_rejected(result) for result in results) / len(results)


def replace_pairs(pairs: list[Pair], replacements: dict[int, Pair]) -> list[Pair]:
    return [replacements.get(index, pair) for index, pair in enumerate(pairs)]


def compare_adequacy_scorers(pairs: list[Pair], parallel_sources: list[Source], encoder: str) -> None:
    from cached_encoder import CachedEncoder

    misalignments = build_misalignments(pairs, Random(1))
    scorers: list[tuple[str, bool | dict, list[Source], Embedder | None]] = [
        ("lexical tables", True, [], None),
        ("lexical tables, with parallel/", True, parallel_sources, None),
        (encoder, {"encoder": encoder}, [], CachedEncoder(encoder).embed_sentences),
    ]
    print(f"| scorer, {len(pairs):,} pairs | clean pairs kept | {' | '.join(misalignments)} | pairs/CPU s |")
    print("|---" + "|--:" * (len(misalignments) + 2) + "|")
    for name, adequacy, extra_sources, embed in scorers:
        recall_cells = []
        kept_fractions = []
        durations = []
        for corrupted in misalignments.values():
            inputs = replace_pairs(pairs, corrupted)
            start_time = time.process_time()
            results = clean_pairs(inputs, {"preset": "none", "adequacy": adequacy}, extra_sources, embed)
            durations.append(time.process_time() - start_time)
            rejected = {index for index, result in enumerate(results) if is_rejected(result)}
            recall_cells.append(f"{len(rejected & corrupted.keys()) / len(corrupted):.0%}")
            kept_fractions.append(1 - len(rejected - corrupted.keys()) / (len(pairs) - len(corrupted)))
        # Only the first run has no cached embeddings.
        throughput = "" if extra_sources else f"{len(pairs) / durations[0]:,.1f}"
        print(
            f"| {name} | {min(kept_fractions):.1%} | {' | '.join(recall_cells)} | {throughput} |", flush=True
        )


def evaluate_corruptions(
    pairs: list[Pair], parallel_sources: list[Source], name_filter: str, max_misses: int
) -> None:
    """Measure the corruptions whose names contain `name_filter`, and print up to `max_misses` of each."""
    baseline = clean_pairs(pairs, {}, [])
    print(f"clean pairs kept, of {len(pairs):,}: {compute_kept_fraction(baseline):.1%}")
    paper_results = clean_pairs(pairs, {"preset": "paper"}, [])
    print(f"with the paper's filters: {compute_kept_fraction(paper_results):.1%}")
    for index in [index for index, result in enumerate(baseline) if is_rejected(result)][:max_misses]:
        print("   ", baseline[index], pairs[index])

    print("| corruption | pairs | repaired | rejected | handled | clean pairs kept |")
    print("|---|--:|--:|--:|--:|--:|")
    rng = Random()
    corruptions = build_corruptions(pairs, rng)
    corruptions["misaligned, beside parallel/"] = corruptions["misaligned, similar length"]
    kept_indices = [index for index, result in enumerate(baseline) if not is_rejected(result)]
    for name, corrupt_pair in corruptions.items():
        if name_filter not in name:
            continue
        rng.seed(name)
        corrupted: dict[int, Pair] = {}
        for index in rng.sample(kept_indices, len(kept_indices)):
            if len(corrupted) < len(pairs) // 10 and (pair := corrupt_pair(pairs[index])) != pairs[index]:
                corrupted[index] = pair
        # Adequacy is enabled only for misalignments, so that it does not mask the other rules' recall.
        settings = {"adequacy": name.startswith("misaligned")}
        extra_sources = parallel_sources if name.endswith("parallel/") else []
        results = clean_pairs(replace_pairs(pairs, corrupted), settings, extra_sources)
        repaired = {index for index in corrupted if results[index] == baseline[index]}
        rejected = {index for index in corrupted if is_rejected(results[index])}
        handled_fraction = len(repaired | rejected) / len(corrupted)
        uncorrupted_results = [result for index, result in enumerate(results) if index not in corrupted]
        print(
            f"| {name} | {len(corrupted)} | {len(repaired)} | {len(rejected)} "
            f"| {handled_fraction:.1%} | {compute_kept_fraction(uncorrupted_results):.1%} |",
            flush=True,
        )
        for index in sorted(corrupted.keys() - repaired - rejected)[:max_misses]:
            changed_output = results[index][1] if results[index] != corrupted[index] else ""
            print("   ", corrupted[index], "→", changed_output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a directory with test/ and parallel/")
    parser.add_argument(
        "--set", choices=EVALUATION_SETS, default="dev", help="tune on dev; test is for the final results"
    )
    parser.add_argument("--only", default="", help="run only the corruptions whose names contain this string")
    parser.add_argument("--misses", type=int, default=0, help="number of misses to print per corruption")
    parser.add_argument("--encoder", help="compare this sentence encoder with the lexical translation tables")
    arguments = parser.parse_args()
    pairs: list[Pair] = []
    for name in EVALUATION_SETS[arguments.set]:
        english, icelandic = (read_lines(arguments.data / "test" / f"{name}.{code}") for code in ("en", "is"))
        pairs += zip(english, icelandic, strict=True)
    parallel_sources = [Source.parse(path) for path in sorted(arguments.data.glob("parallel/*.tsv.gz"))]
    if arguments.encoder:
        compare_adequacy_scorers(pairs[::2], parallel_sources, arguments.encoder)
    else:
        evaluate_corruptions(pairs, parallel_sources, arguments.only, arguments.misses)


if __name__ == "__main__":
    main()
