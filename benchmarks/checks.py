"""False positives and recall of the error checks, on newsdev2021's references with injected errors."""

import argparse
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from random import Random

from thyda.evaluation.error_checks import find_changed_numbers, find_wrong_language
from thyda.evaluation.names import NameChecker
from thyda.text.codec import Direction
from thyda.text.lines import read_lines


class ErrorInjector:
    """Each method returns the reference at `index` with one error, or None if that error cannot apply."""

    def __init__(self, sources: list[str], references: list[str]) -> None:
        self._sources = sources
        self._references = references
        self._rng = Random(0)

    def change_digit(self, index: int) -> str | None:
        text = self._references[index]
        if not (digits := list(re.finditer("[0-9]", text))):
            return None
        digit = self._rng.choice(digits)
        replacement = (int(digit[0]) + self._rng.randint(1, 9)) % 10
        return f"{text[: digit.start()]}{replacement}{text[digit.end() :]}"

    def remove_name(self, index: int) -> str | None:
        text = self._references[index]
        source_words = re.findall(r"\w+", self._sources[index])
        non_initial_words = re.findall(r"(?<=[\w,] )[^\W\d_]{3,}", text)
        names = [word for word in non_initial_words if word.istitle() and word in source_words]
        return text.replace(self._rng.choice(names), "") if names else None

    def copy_source(self, index: int) -> str:
        return self._sources[index]

    def copy_other_source(self, index: int) -> str:
        return self._sources[index - 500]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a directory with test/newsdev2021.*")
    test_directory = parser.parse_args().data / "test"
    total_detected = total_injected = 0
    print("| | injected error | false positives | detected |\n|---|---|--:|--:|")
    for direction in (Direction("en", "is"), Direction("is", "en")):
        sources, references = (read_lines(test_directory / f"newsdev2021.{code}") for code in direction)
        injector = ErrorInjector(sources, references)
        name_checker = NameChecker(sources, references, direction)
        check_language = partial(find_wrong_language, direction=direction)
        cases: list[tuple[str, Callable[[int], str | None], Callable[[str, str], Iterable]]] = [
            ("changed digit", injector.change_digit, partial(find_changed_numbers, direction=direction)),
            ("removed name", injector.remove_name, name_checker.find_missing_names),
            ("copied source", injector.copy_source, check_language),
            ("other source", injector.copy_other_source, check_language),
        ]
        for name, inject_error, check in cases:
            false_positives = [set(check(*pair)) for pair in zip(sources, references, strict=True)]
            corrupted = {index: text for index in range(len(sources)) if (text := inject_error(index))}
            detected_count = sum(
                bool(set(check(sources[index], text)) - false_positives[index])
                for index, text in corrupted.items()
            )
            print(
                f"| {direction} | {name} | {sum(map(bool, false_positives))} "
                f"| {detected_count:,} of {len(corrupted):,} |"
            )
            total_detected += detected_count
            total_injected += len(corrupted)
    print(f"ratio: {total_detected / total_injected:.2f}")


if __name__ == "__main__":
    main()
