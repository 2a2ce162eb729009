"""The cleaning report: counts and examples by corpus and rule, for the terminal, JSON and HTML.

The dataclasses' field names are the keys of `report.json`.
"""

from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from thyda.corpus.cleaning.filters import FILTERS
from thyda.corpus.cleaning.normalizers import NORMALIZERS
from thyda.files import write_json
from thyda.pages import write_page
from thyda.progress import create_console

FORMAT_VERSION = 1
_MAX_EXAMPLES = 5
_MAX_EXAMPLE_CHARACTERS = 400
RULE_DESCRIPTIONS = {
    "unreadable": "The row could not be read.",
    **{name: normalizer.description for name, normalizer in NORMALIZERS.items()},
    **{name: registered.description for name, registered in FILTERS.items()},
    "held_out": "A side is in a development or test set.",
    "duplicate": "The same as an earlier row.",
    "near_duplicate": "The same as an earlier row but for case, punctuation or numbers.",
    "adequacy": "The sides seem to say different things.",
}


@dataclass
class Example:
    line: int
    # A rejected row's sides, or a repaired text before and after.
    texts: list[str]


@dataclass
class RuleStats:
    rows: int = 0
    examples: list[Example] = field(default_factory=list)


@dataclass
class CorpusReport:
    name: str
    rows: int = 0
    kept: int = 0
    rejected: dict[str, RuleStats] = field(default_factory=dict)
    repaired: dict[str, RuleStats] = field(default_factory=dict)


def update_rule_stats(stats_by_rule: dict[str, RuleStats], rows: pl.DataFrame) -> None:
    """Add `rows`, whose columns are a rule name, a line number and texts, to `stats_by_rule`."""
    for (rule,), group in rows.group_by(rows.columns[0], maintain_order=True):
        stats = stats_by_rule.setdefault(str(rule), RuleStats())
        stats.rows += len(group)
        for _, line, *texts in group.head(_MAX_EXAMPLES - len(stats.examples)).iter_rows():
            stats.examples.append(Example(line, [text[:_MAX_EXAMPLE_CHARACTERS] for text in texts]))


@dataclass
class CleanReport:
    languages: list[str]
    corpora: list[CorpusReport]
    settings: dict[str, Any]
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return sum(corpus.rows for corpus in self.corpora)

    @property
    def kept(self) -> int:
        return sum(corpus.kept for corpus in self.corpora)

    @property
    def rejected(self) -> dict[str, int]:
        """The number of rows that each rule rejected, in descending order."""
        return _sum_rule_counts([corpus.rejected for corpus in self.corpora])

    @property
    def repaired(self) -> dict[str, int]:
        return _sum_rule_counts([corpus.repaired for corpus in self.corpora])

    def save(self, directory: Path) -> None:
        write_page(directory / "report.html", "cleaning.html", report=self, descriptions=RULE_DESCRIPTIONS)
        write_json(directory / "report.json", {"format": FORMAT_VERSION, **asdict(self)})

    def print_summary(self) -> None:
        """Print the counts, with an example of each rule, on standard error."""
        from rich.table import Column, Table

        def make_count_columns(*names: str) -> list[Column]:
            return [Column(name, justify="right", no_wrap=True) for name in names]

        corpora = Table("corpus", *make_count_columns("rows", "kept", "rejected"), "mostly as", box=None)
        for corpus in self.corpora:
            reasons = ", ".join(
                f"{rule} {count:,}" for rule, count in list(_sum_rule_counts([corpus.rejected]).items())[:3]
            )
            counts = (f"{count:,}" for count in (corpus.rows, corpus.kept, corpus.rows - corpus.kept))
            corpora.add_row(_escape_unprintable(corpus.name), *counts, reasons)
        console = create_console(stderr=True)
        console.print(corpora)
        for kind, separator in (("repaired", " → "), ("rejected", " | ")):
            rules = Table(Column(kind, no_wrap=True), *make_count_columns("rows"), "example", box=None)
            for rule, count in getattr(self, kind).items():
                by_corpus = (getattr(corpus, kind) for corpus in self.corpora)
                example = next(stats[rule].examples[0] for stats in by_corpus if rule in stats)
                texts = map(_truncate_text, example.texts)
                rules.add_row(rule, f"{count:,}", _escape_unprintable(separator.join(texts)))
            if rules.row_count:
                console.print("", rules)
        console.print("", *self.notes, f"Kept {self.kept:,} of {self.rows:,} rows.", sep="\n")


def _sum_rule_counts(stats_by_corpus: list[dict[str, RuleStats]]) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for stats_by_rule in stats_by_corpus:
        totals.update({rule: stats.rows for rule, stats in stats_by_rule.items()})
    return dict(totals.most_common())


def _truncate_text(text: str) -> str:
    return text if len(text) <= 48 else text[:47] + "…"


def _escape_unprintable(text: str) -> str:
    """Escape control characters, so that corpus text cannot inject terminal escape sequences."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
