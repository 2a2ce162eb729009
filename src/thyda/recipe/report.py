"""The results of a run as the paper's Tables 1 to 4, in the terminal and as a page."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thyda.progress import create_console, format_duration
from thyda.recipe.settings import DEV

SIGNIFICANCE_LEVEL = 0.05
TERMINAL_SAMPLE_COUNT = 3
LEGEND = f"* differs from the row above in a paired bootstrap test (p < {SIGNIFICANCE_LEVEL})."
Results = Mapping[str, Any]


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    # The columns before this one hold text, and the rest numbers.
    first_numeric_column: int = 1


def _build_corpus_table(title: str, results: Results, stages: Mapping[str, str]) -> Table:
    corpora = [
        (prefix + corpus["name"], corpus["rows"], corpus["kept"])
        for stage, prefix in stages.items()
        for corpus in results["corpora"].get(stage, [])
    ]
    if len(corpora) > 1:
        corpora.append(("Total", sum(rows for _, rows, _ in corpora), sum(kept for _, _, kept in corpora)))
    return Table(
        title, ["Corpus", "Read", "Kept"], [[name, f"{rows:,}", f"{kept:,}"] for name, rows, kept in corpora]
    )


def _format_score(scores: Mapping[str, Any], metric: str, intervals: bool) -> str:
    p_value = scores[f"{metric}_p"]
    interval = f" ±{scores[f'{metric}_interval']:.1f}" if intervals else ""
    marker = "*" if p_value is not None and p_value < SIGNIFICANCE_LEVEL else " "
    return f"{scores[metric]:.1f}{interval}{marker}"


def _build_score_table(title: str, results: Results, name: str, intervals: bool) -> Table:
    evaluations = [evaluation for evaluation in results["evaluations"] if evaluation["set"] == name]
    header = [
        f"{evaluation['direction'].replace('-', '→')} {metric}"
        for evaluation in evaluations
        for metric in ("BLEU", "chrF")
    ]
    labels = [("Copying the source", "")] + [
        (step["title"], " / ".join(f"{model['updates']:,}" for model in step["models"]))
        for step in results["steps"]
        if step["name"] in evaluations[0]["steps"]
    ]
    columns = [[evaluation["copying"], *evaluation["scores"]] for evaluation in evaluations]
    rows = [
        [
            *label,
            *(
                _format_score(column[row], metric, intervals)
                for column in columns
                for metric in ("bleu", "chrf")
            ),
        ]
        for row, label in enumerate(labels)
    ]
    sizes = " and ".join(dict.fromkeys(f"{evaluation['sentences']:,}" for evaluation in evaluations))
    return Table(f"{title} ({sizes} pairs)", ["Model", "Updates", *header], rows)


def _build_comparison_table(comparison: Results) -> Table:
    rows = [
        [
            arm["name"],
            arm["verdict"],
            format_duration(arm["seconds"]),
            *(_format_score(arm, metric, arm["chrf_interval"] is not None) for metric in ("bleu", "chrf")),
            f"{arm['gain']:+.1f}",
        ]
        for arm in comparison["arms"]
    ]
    title = (
        f"Variants on the development set, {comparison['direction'].replace('-', '→')} "
        f"(* differs from seed 1; the seeds span {comparison['spread']:.1f} chrF)"
    )
    return Table(title, ["Variant", "Verdict", "Training", "BLEU", "chrF", "From the seeds' mean"], rows, 2)


def _build_breakdown_table(results: Results) -> Table:
    breakdowns = {
        f"{evaluation['set']} {evaluation['direction'].replace('-', '→')}": evaluation["breakdown"]
        for evaluation in results["evaluations"]
    }
    cells = [
        {f"chrF, {bucket['name']}": f"{bucket['chrf']:.1f}" for bucket in breakdown["lengths"]}
        | {error["name"]: f"{error['own_rate']:.1%}" for error in breakdown["faults"]}
        for breakdown in breakdowns.values()
    ]
    names = sorted({name: None for column in cells for name in column}, key=lambda name: "chrF" not in name)
    rows = [[name, *(column.get(name, "") for column in cells)] for name in names]
    return Table(
        "Error analysis of the last model (errors that the reference does not share)", ["", *breakdowns], rows
    )


def build_tables(results: Results, intervals: bool = False) -> list[Table]:
    codes = results["languages"]
    other_text = {f"clean.{code}": f"{code}: " for code in codes}
    other_text |= {f"clean.synthetic.{code}": f"{code}, provided synthetic: " for code in codes}
    tests = dict.fromkeys(
        evaluation["set"] for evaluation in results["evaluations"] if evaluation["set"] != DEV
    )
    tables = [
        _build_corpus_table("Table 1. Parallel corpora", results, {"clean": ""}),
        _build_corpus_table("Table 2. Text for backtranslation", results, other_text),
        _build_score_table("Table 3. Development set", results, DEV, intervals),
        *(_build_score_table(f"Table 4. Test set: {name}", results, name, intervals) for name in tests),
        _build_breakdown_table(results),
        *map(_build_comparison_table, results["comparisons"]),
    ]
    return [table for table in tables if table.rows]


def get_metric_signatures(results: Results) -> list[str]:
    metrics = {"bleu": "BLEU", "chrf": "chrF"}
    signatures = (
        f"{name}|{evaluation['copying'][f'{key}_signature']}"
        for key, name in metrics.items()
        for evaluation in results["evaluations"]
    )
    return list(dict.fromkeys(signatures))


def print_report(results: Results) -> None:
    from rich import box
    from rich.table import Table as RichTable

    console = create_console()
    for table in build_tables(results):
        rich_table = RichTable(box=box.SIMPLE_HEAD)
        for index, name in enumerate(table.header):
            rich_table.add_column(name, justify="right" if index >= table.first_numeric_column else "left")
        for row in table.rows:
            rich_table.add_row(*row)
        console.print(table.title, style="bold")
        console.print(rich_table)
    console.print(LEGEND, *get_metric_signatures(results), sep="\n", soft_wrap=True)
    for evaluation in results["evaluations"]:
        source, target = evaluation["direction"].split("-")
        for sample in evaluation["samples"][:TERMINAL_SAMPLE_COUNT]:
            lines = {source: sample["source"], target: sample["outputs"][-1], "ref": sample["reference"]}
            console.print(
                "", *(f"{label:>4}  {text}" for label, text in lines.items()), sep="\n", soft_wrap=True
            )


def write_report_page(results: Results, path: Path) -> None:
    from thyda.pages import Chart, write_page

    charts = []
    for name, records in results["curves"].items():
        lines = {
            label: [(record["update"], record[key]) for record in records if key in record]
            for key, label in (("loss", "training"), ("dev_loss", "development"))
        }
        charts.append(Chart(name, "updates", "loss per token", lines))
    chrf = {
        name: points
        for name, records in results["curves"].items()
        if (points := [(record["update"], record["dev_chrf"]) for record in records if "dev_chrf" in record])
    }
    if chrf:
        charts.append(Chart("greedy chrF on a development sample", "updates", "chrF", chrf))
    values = {
        "tables": build_tables(results, intervals=True),
        "legend": LEGEND,
        "signatures": get_metric_signatures(results),
    }
    write_page(path, "report.html", results=results, charts=charts, **values)
