"""The JSON keys and the table layout of `thyda evaluate`, which other programs parse."""

import json

from thyda.evaluation.breakdown import Breakdown, SubsetScores
from thyda.evaluation.comet import CometScore
from thyda.evaluation.error_checks import ErrorRate, Example
from thyda.evaluation.files import Evaluation
from thyda.evaluation.output import format_json, format_text
from thyda.evaluation.robustness import RobustnessScores
from thyda.evaluation.scores import Scores

SUBSET = SubsetScores("[red] sjór", 1200, 9.5, 40.0, 0.98)
EVALUATION = Evaluation(
    Scores(9.5, 40.0, "b", "c", 1.0, 2.0, 0.01, 0.02),
    Breakdown(
        "is-en", 1200, [SUBSET], [], [ErrorRate("lost names", 0.5, 0.25, 0.125, [Example(2, ["Önnu"])])]
    ),
    [RobustnessScores("typos", 7, 8.0, 39.0, 9.5, 40.0)],
    CometScore(0.5, "m"),
)


def test_json_keys_are_stable():
    (system,) = json.loads(format_json([("hyp", EVALUATION)]))
    breakdown = system["breakdown"]
    assert " ".join(system) == (
        "system bleu chrf bleu_signature chrf_signature bleu_interval chrf_interval bleu_p chrf_p "
        "breakdown robustness comet"
    )
    assert " ".join(breakdown) == "direction lines domains lengths faults"
    assert " ".join(breakdown["domains"][0]) == "name lines bleu chrf length_ratio"
    assert " ".join(breakdown["faults"][0]) == "name rate reference_rate own_rate examples"
    assert " ".join(breakdown["faults"][0]["examples"][0]) == "line found"
    assert " ".join(system["robustness"][0]) == "name lines bleu chrf clean_bleu clean_chrf"
    assert " ".join(system["comet"]) == "score model"


def test_tables_are_plain_text_in_any_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "dumb")
    assert format_text([("hyp", EVALUATION)]).splitlines() == [
        "hyp  BLEU   9.5 ±1.0 (p = 0.010)  chrF  40.0 ±2.0 (p = 0.020)  COMET 0.5000",
        "BLEU|b",
        "chrF|c",
        "COMET|model:m",
        "",
        "hyp: is-en, 1,200 lines",
        "",
        "domain      lines  BLEU  chrF  length ratio",
        "[red] sjór  1,200   9.5  40.0          0.98",
        "",
        "fault       system  references  system only  for example, line",
        "lost names   50.0%       25.0%        12.5%  2 (Önnu)",
        "",
        "source with  lines  BLEU  change  chrF  change",
        "typos            7   8.0    -1.5  39.0    -1.0",
    ]
