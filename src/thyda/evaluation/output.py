"""Evaluations as plain text and as JSON."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from io import StringIO

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from thyda.evaluation.breakdown import SubsetScores
from thyda.evaluation.error_checks import ErrorRate
from thyda.evaluation.files import Evaluation
from thyda.evaluation.robustness import RobustnessScores

Rows = list[list[str]]
# Wide enough that Rich never wraps or truncates a cell, whatever the terminal.
_CONSOLE_WIDTH = 100_000


def format_json(systems: Sequence[tuple[str, Evaluation]]) -> str:
    rows = []
    for name, evaluation in systems:
        details = asdict(evaluation)
        rows.append({"system": name, **details.pop("scores"), **details})
    return json.dumps(rows, ensure_ascii=False, indent=1)


def format_text(systems: Sequence[tuple[str, Evaluation]]) -> str:
    """Format every system's scores, the metric signatures, and each system's breakdown."""
    baseline = systems[0][1]
    lines = [
        *_render_table(
            [[name, *_format_score_cells(evaluation)] for name, evaluation in systems], left_aligned=range(4)
        ),
        f"BLEU|{baseline.scores.bleu_signature}",
        f"chrF|{baseline.scores.chrf_signature}",
        *([f"COMET|model:{baseline.comet.model}"] if baseline.comet else []),
    ]
    for name, evaluation in systems:
        lines += _format_details(name, evaluation)
    return "\n".join(lines)


def _format_score_cells(evaluation: Evaluation) -> Iterator[str]:
    scores = evaluation.scores
    for name, value, interval, p_value in (
        ("BLEU", scores.bleu, scores.bleu_interval, scores.bleu_p),
        ("chrF", scores.chrf, scores.chrf_interval, scores.chrf_p),
    ):
        margin = "" if interval is None else f" ±{interval:.1f}"
        yield f"{name} {value:5.1f}{margin}" + (f" (p = {p_value:.3f})" if p_value else "")
    if evaluation.comet:
        yield f"COMET {evaluation.comet.score:.4f}"


def _format_details(name: str, evaluation: Evaluation) -> Iterator[str]:
    if not (breakdown := evaluation.breakdown):
        return
    yield f"\n{name}: {breakdown.direction}, {breakdown.lines:,} lines"
    for rows, left_aligned in (
        (_format_subset_rows("domain", breakdown.domains), [0]),
        (_format_subset_rows("source length", breakdown.lengths), [0]),
        (_format_error_rows(breakdown.faults), [0, 4]),
        (_format_robustness_rows(evaluation.robustness or []), [0]),
    ):
        if len(rows) > 1:
            yield from ("", *_render_table(rows, left_aligned))


def _format_subset_rows(heading: str, subsets: list[SubsetScores]) -> Rows:
    return [[heading, "lines", "BLEU", "chrF", "length ratio"]] + [
        [
            subset.name,
            f"{subset.lines:,}",
            f"{subset.bleu:.1f}",
            f"{subset.chrf:.1f}",
            f"{subset.length_ratio:.2f}",
        ]
        for subset in subsets
    ]


def _format_error_rows(error_rates: list[ErrorRate]) -> Rows:
    return [["fault", "system", "references", "system only", "for example, line"]] + [
        [
            error_rate.name,
            *(f"{rate:.1%}" for rate in (error_rate.rate, error_rate.reference_rate, error_rate.own_rate)),
            ", ".join(f"{example.line} ({example.found[0]})" for example in error_rate.examples),
        ]
        for error_rate in error_rates
    ]


def _format_robustness_rows(results: list[RobustnessScores]) -> Rows:
    return [["source with", "lines", "BLEU", "change", "chrF", "change"]] + [
        [
            result.name,
            f"{result.lines:,}",
            *(f"{result.bleu:.1f}", f"{result.bleu - result.clean_bleu:+z.1f}"),
            *(f"{result.chrf:.1f}", f"{result.chrf - result.clean_chrf:+z.1f}"),
        ]
        for result in results
    ]


def _render_table(rows: Rows, left_aligned: Sequence[int]) -> list[str]:
    """Render `rows` as plain text, right-aligning the columns whose index is not in `left`."""
    columns = (Column(justify="left" if index in left_aligned else "right") for index in range(len(rows[0])))
    table = Table.grid(*columns, padding=(0, 2))
    for row in rows:
        table.add_row(*map(Text, row))
    output = StringIO()
    Console(
        file=output, width=_CONSOLE_WIDTH, color_system=None, force_terminal=False, force_jupyter=False
    ).print(table)
    return [line.rstrip() for line in output.getvalue().splitlines()]
