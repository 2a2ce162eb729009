"""Recall and false positives of loss truncation on words injected into the built-in model's translations.

The baseline is a fixed threshold on each word's loss.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np

from thyda.inference.engine import DecodingOptions
from thyda.inference.generator import SequenceGenerator
from thyda.model.registry import STARTER_DIRECTORY
from thyda.synthetic.filtering import MIN_SURPRISAL, detect_hallucinated_words
from thyda.text.codec import Direction
from thyda.text.lines import read_lines

MAX_INJECTED_WORDS = 4
STEM_LENGTH = 5


def inject_words(translation: str, unrelated_text: str, rng: Random) -> tuple[str, list[bool]]:
    """Insert or substitute a span of `unrelated_text`. Return the new text and a mask of the span's words."""
    words = translation.split()
    unrelated_words = unrelated_text.split()
    length = rng.randint(1, MAX_INJECTED_WORDS)
    span = unrelated_words[rng.randrange(max(1, len(unrelated_words) - length)) :][:length]
    index = rng.randrange(1, max(2, len(words)))
    prefix = words[:index]
    suffix = words[index + rng.choice([0, len(span)]) :]
    mask = [False] * len(prefix) + [True] * len(span) + [False] * len(suffix)
    return " ".join(prefix + span + suffix), mask


def mask_by_source_contribution(
    generator: SequenceGenerator, sources: Sequence[str], translations: Sequence[str], direction: Direction
) -> np.ndarray:
    detected = detect_hallucinated_words(generator, list(zip(sources, translations, strict=True)), direction)
    return np.array(
        [
            index in detected_indices
            for detected_indices, text in zip(detected, translations, strict=True)
            for index in range(len(text.split()))
        ]
    )


def mask_by_loss(
    generator: SequenceGenerator, sources: Sequence[str], translations: Sequence[str], direction: Direction
) -> np.ndarray:
    scores = generator.score_words(generator.encode_sources(sources, direction), translations, direction)
    return -np.concatenate(scores) > MIN_SURPRISAL


DETECTORS = {"source contribution": mask_by_source_contribution, "loss threshold": mask_by_loss}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a directory with test/newsdev2021.*")
    test_directory = parser.parse_args().data / "test"
    generator = SequenceGenerator.load(STARTER_DIRECTORY)
    false_positive_sums = dict.fromkeys(DETECTORS, 0.0)
    print("| | detector | injected masked | others masked | unmodified masked | of those, in the reference |")
    print("|---|---|--:|--:|--:|--:|")
    for direction in generator.manifest.directions:
        # The thresholds were tuned on lines [::7].
        sources, references = (read_lines(test_directory / f"newsdev2021.{code}")[3::7] for code in direction)
        outputs = generator.translate(sources, direction, DecodingOptions(beam_size=1))
        rng = Random(2)
        injections = [inject_words(text, references[index - 1], rng) for index, text in enumerate(outputs)]
        corrupted_outputs = [text for text, _ in injections]
        is_injected = np.concatenate([mask for _, mask in injections])
        is_in_reference = np.array(
            [
                word.lower().strip('.,"„“')[:STEM_LENGTH] in reference.lower()
                for output, reference in zip(outputs, references, strict=True)
                for word in output.split()
            ]
        )
        for name, mask_words in DETECTORS.items():
            corrupted_mask = mask_words(generator, sources, corrupted_outputs, direction)
            unmodified_mask = mask_words(generator, sources, outputs, direction)
            recall = corrupted_mask[is_injected].mean()
            false_positive_rate = corrupted_mask[~is_injected].mean()
            print(
                f"| {direction} | {name} | {recall:.1%} | {false_positive_rate:.1%} "
                f"| {unmodified_mask.mean():.1%} | {is_in_reference[unmodified_mask].mean():.1%} |"
            )
            false_positive_sums[name] += false_positive_rate
        print(f"| {direction} | all words | | | | {is_in_reference.mean():.1%} |")
    print(f"ratio: {false_positive_sums['loss threshold'] / false_positive_sums['source contribution']:.2f}")


if __name__ == "__main__":
    main()
