"""The sample sentences are model-written."""

import json
import os
import sys

import pytest
import toy_corpus

from thyda.errors import ThydaError
from thyda.evaluation import comet

FILES = {
    "src": ["Skipið kom með 125 tonn af þorski í gær.", "Við töluðum lengi við Önnu um veðrið."],
    "ref": ["The ship brought 125 tonnes of cod yesterday.", "We talked to Anna about the weather for long."],
    "hyp": ["The ship brought 152 tonnes\rof cod yesterday.", "We talked to her about the weather for long."],
    "domains": ["sjór", "land"],
    "gap": ["", "land"],
    "short": ["sjór"],
}
# It reads and writes files as comet-score 2.2.7 does, and gives 1 to a line that equals its reference.
COMET_SCORE = """
import argparse, json
parser = argparse.ArgumentParser()
for option in "--sources", "--references", "--to_json", "--model":
    parser.add_argument(option, required=True)
parser.add_argument("--translations", nargs="+")
arguments, _ = parser.parse_known_args()
if arguments.model == "absent":
    raise KeyError("Model 'absent' not supported by COMET.")
if arguments.model == "large":
    raise MemoryError("too large")
if arguments.model == "offline":
    raise SystemExit("Resolving\\nerror: no solution\\n  cause: no network")
def score_file(path):
    pairs = zip(open(path, encoding="utf-8"), open(arguments.references, encoding="utf-8"), strict=True)
    return [{"COMET": float(line == reference)} for line, reference in pairs]
with open(arguments.to_json, "w") as output:
    json.dump({path: score_file(path) for path in arguments.translations}, output)
"""


@pytest.fixture
def run_evaluate(tmp_path, monkeypatch):
    for name, lines in FILES.items():
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    (tmp_path / "windows").write_text("sjór \nland\n\n\n", encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "comet-score").write_text(f"#!{sys.executable}{COMET_SCORE}", encoding="utf-8")
    (tmp_path / "comet-score").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return lambda arguments, **options: toy_corpus.run_thyda(
        "evaluate", "--ref", "ref", *arguments.split(), cwd=tmp_path, **options
    )


def test_src_adds_a_breakdown_in_the_detected_direction(run_evaluate):
    text = run_evaluate("--hyp hyp --src src --domains domains").stdout
    assert "hyp: is-en, 2 lines" in text
    assert all(expected in text for expected in ("sjór", "1–9 words", "1 (125)", "2 (Önnu)"))


def test_a_windows_file_of_domains_gives_the_same_json(run_evaluate):
    clean, windows = (
        json.loads(run_evaluate(f"--hyp hyp ref --src src --domains {name} --json").stdout)
        for name in ("domains", "windows")
    )
    assert clean == windows
    assert [system["breakdown"]["faults"][0]["rate"] for system in clean] == [0.5, 0]
    assert clean[1]["bleu"] == pytest.approx(100)


def test_a_model_is_tested_for_robustness(run_evaluate):
    arguments = "--model starter --src src --from is --robustness"
    (system,) = json.loads(run_evaluate(f"{arguments} --json").stdout)
    assert [result["name"] for result in system["robustness"]] == ["capitals", "typos", "missing accents"]
    assert all(result["lines"] == 2 and result["clean_chrf"] > 20 for result in system["robustness"])
    assert "missing accents" in run_evaluate(arguments).stdout


def test_comet_scores_each_system(run_evaluate):
    systems = json.loads(run_evaluate("--hyp hyp ref --src src --comet --json").stdout)
    assert [result["comet"] for result in systems] == [
        {"score": score, "model": comet.DEFAULT_MODEL} for score in (0, 1)
    ]
    assert "COMET 1.0000" in run_evaluate("--hyp ref --src src --comet-model other").stdout


def test_missing_comet_error_names_the_extra(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(sys.modules, "uv", None)
    with pytest.raises(ThydaError, match=r"\[comet\]"):
        comet.CometScorer()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--domains domains", "require the source file"),
        ("--comet", "require the source file"),
        ("--src src --robustness", "requires --model"),
        ("--src src --domains gap", "line 1 of gap has no domain"),
        ("--src src --domains short", "short has 1"),
        ("--src src --to ja", "sacrebleu[ja]"),
        ("--src ref", "both identified as English"),
        ("--src src --comet-model absent", "could not download absent"),
        ("--src src --comet-model large", "comet-score failed: MemoryError: too large"),
        ("--src src --comet-model offline", "failed: error: no solution cause: no network"),
        ("--src src --comet-model lost.ckpt", "no COMET checkpoint"),
    ],
)
def test_usage_error_prints_one_message(run_evaluate, arguments, message):
    assert message in run_evaluate(f"--hyp hyp {arguments}", expect_success=False).stderr
