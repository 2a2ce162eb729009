"""Ranking quality of `keep = 0.5` on synthetic pairs, by model likelihood and by embedding similarity.

Half of the reference translations get an omission or a substitution, and a ranking should drop those.
The model's own translations are ranked too, and the kept half is scored against the references.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from random import Random

from cached_encoder import CachedEncoder
from sacrebleu import corpus_chrf

from thyda.inference.engine import DecodingOptions
from thyda.inference.generator import SequenceGenerator
from thyda.model.registry import STARTER_DIRECTORY
from thyda.synthetic.filtering import Pair, filter_by_score, select_most_similar
from thyda.text.lines import read_lines

KEEP_FRACTION = 0.5
CORRUPTED_WORD_FRACTION = 0.25


def replace_span(text: str, unrelated_text: str, rng: Random) -> str:
    """Replace a span of words with as many from `unrelated_text`, or delete it if that is empty."""
    words = text.split()
    unrelated_words = unrelated_text.split()
    length = max(1, round(CORRUPTED_WORD_FRACTION * len(words)))
    start = rng.randrange(max(1, len(words) - length))
    offset = rng.randrange(max(1, len(unrelated_words) - length))
    return " ".join([*words[:start], *unrelated_words[offset : offset + length], *words[start + length :]])


def corrupt_odd_pairs(pairs: list[Pair], use_substitution: bool) -> list[Pair]:
    rng = Random(1)
    corrupted = list(pairs)
    for index in range(1, len(pairs), 2):
        source, target = pairs[index]
        unrelated_text = pairs[index - len(pairs) // 2][1] if use_substitution else ""
        corrupted[index] = (source, replace_span(target, unrelated_text, rng))
    return corrupted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a directory with test/newsdev2021.*")
    parser.add_argument("--model", type=Path, default=STARTER_DIRECTORY)
    parser.add_argument("--encoder", default="sentence-transformers/LaBSE")
    arguments = parser.parse_args()
    generator = SequenceGenerator.load(arguments.model, "cpu", 1)
    encoder = CachedEncoder(arguments.encoder)
    print(
        "| | ranking | omissions dropped | substitutions dropped | chrF of all | chrF of kept | pairs/CPU s |"
    )
    print("|---|---|--:|--:|--:|--:|--:|")
    for offset, direction in enumerate(generator.manifest.directions):
        # Each direction uses different lines, so that the timed call has no cached embeddings.
        sources, references = (
            read_lines(arguments.data / "test" / f"newsdev2021.{code}")[offset::5] for code in direction
        )
        outputs = generator.translate(sources, direction, DecodingOptions(beam_size=4))
        rankings = {
            "likelihood": partial(filter_by_score, generator, direction=direction, share=KEEP_FRACTION),
            "similarity": partial(select_most_similar, encoder.embed_sentences, share=KEEP_FRACTION),
        }
        for name, select_pairs in rankings.items():
            start_time = time.process_time()
            kept_indices = sorted(select_pairs(list(zip(sources, outputs, strict=True))))
            throughput = len(sources) / (time.process_time() - start_time)
            cells = []
            for use_substitution in (False, True):
                pairs = corrupt_odd_pairs(list(zip(sources, references, strict=True)), use_substitution)
                corrupted_indices = set(range(1, len(pairs), 2))
                cells.append(f"{len(corrupted_indices - select_pairs(pairs)) / len(corrupted_indices):.1%}")
            for indices in (range(len(sources)), kept_indices):
                hypotheses = [outputs[index] for index in indices]
                chrf = corpus_chrf(hypotheses, [[references[index] for index in indices]])
                cells.append(f"{chrf.score:.1f}")
            print(f"| {direction} | {name} | {' | '.join(cells)} | {throughput:,.1f} |", flush=True)


if __name__ == "__main__":
    main()
