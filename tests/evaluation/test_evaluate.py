import json

import pytest
import sacrebleu
import toy_corpus

REFERENCES = [english for english, _ in toy_corpus.TEST]
GOOD = [text.replace("dog", "hound") for text in REFERENCES]
POOR = [" ".join(reversed(text.split())) for text in REFERENCES]


@pytest.fixture
def run_evaluate(tmp_path):
    files = {
        "ref": REFERENCES,
        "good": GOOD,
        "poor": POOR,
        "short": GOOD[1:],
        "src": [icelandic for _, icelandic in toy_corpus.TEST],
    }
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    (tmp_path / "windows").write_text("\n".join(GOOD) + "\n\n\n", encoding="utf-8-sig", newline="\r\n")
    return lambda *arguments, **options: toy_corpus.run_thyda(
        "evaluate", "--ref", "ref", *arguments, cwd=tmp_path, **options
    )


def test_scores_are_sacrebleus_and_systems_are_tested_against_the_first(run_evaluate):
    good, poor, windows = json.loads(run_evaluate("--hyp", "good", "poor", "windows", "--json").stdout)
    assert good["bleu"] == pytest.approx(sacrebleu.corpus_bleu(GOOD, [REFERENCES]).score)
    assert poor["chrf"] == pytest.approx(sacrebleu.corpus_chrf(POOR, [REFERENCES]).score)
    assert good["bleu_p"] is None and poor["bleu_p"] < 0.01
    assert (windows["bleu"], windows["chrf"], windows["bleu_p"]) == (good["bleu"], good["chrf"], 1)


def test_output_includes_signatures(run_evaluate):
    assert "BLEU|nrefs:1|case:mixed|eff:no|tok:13a" in run_evaluate("--hyp", "good").stdout


def test_a_model_is_scored_on_its_own_translations(run_evaluate, toy_model):
    (scores,) = json.loads(
        run_evaluate("--model", toy_model, "--src", "src", "--from", "is", "--json").stdout
    )
    assert scores["bleu"] > 90


def test_unequal_files_fail_with_their_line_counts(run_evaluate):
    assert "ref has 40, short has 39" in run_evaluate("--hyp", "short", expect_success=False).stderr
