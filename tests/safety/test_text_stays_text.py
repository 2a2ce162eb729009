"""User input in spreadsheets, job scripts and options is neither executed nor silently dropped."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from thyda.cli.parsing import build_app
from thyda.corpus.reading import read_pairs
from thyda.corpus.sources import Source
from thyda.corpus.writing import write_rows
from thyda.errors import ThydaError
from thyda.workflow.executors.executor import ClusterJob
from thyda.workflow.executors.profile import ClusterProfile, Resources

EN_IS = ["en", "is"]
FORMULAS = ["=A1", "+SUM(A1:A9)", "@NOW()", "-calc|'x'!A0", "-2+3", "+A1*B2", "'=A1"]
PROSE = ["- Who is there?", "-5 degrees at noon", "@anna wrote this", "'Tis late", "a = b (always)"]


@pytest.mark.parametrize("text", FORMULAS + PROSE)
def test_tsv_escapes_formulas_only(tmp_path, text):
    pairs = [("Good morning.", "Góðan dag."), (text, text)]
    write_rows(tmp_path / "a.tsv", EN_IS, pairs)
    expected = f"'{text}" if text in FORMULAS else text
    assert (tmp_path / "a.tsv").read_text("utf-8").splitlines()[-1] == f"{expected}\t{expected}"
    assert read_pairs(Source.parse(tmp_path / "a.tsv"), EN_IS) == pairs


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text("'\"=+-@(|1Aa", min_size=1, max_size=5))
def test_tsv_escaping_round_trips(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "round-trip.tsv"
    pairs = [("Good morning.", "Góðan dag."), (text, "Já.")]
    write_rows(path, EN_IS, pairs)
    assert read_pairs(Source.parse(path), EN_IS) == pairs


@pytest.mark.parametrize(
    ("code", "separator"),
    [
        ("<ph>&lt;BR class='x'&gt;</ph>", " "),
        (' <ph type="lb"/> <ph type="pb"/>', " "),
        ("<ph>&lt;w:tab/&gt;</ph>", " "),
        (r"<ut>{\line}</ut>", " "),
        ("<ph>&#10;</ph>", " "),
        ("<ept>&lt;/p&gt;</ept><bpt>&lt;p&gt;</bpt>", " "),
        ('<x id="1" ctype="lb"/>', " "),
        ('<ph x="1"/>', " "),
        ("<bpt>&lt;b&gt;</bpt>", ""),
        ("<ph>&lt;wbr&gt;</ph>", ""),
        ('<bpt i="1"/>', ""),
    ],
)
def test_only_break_codes_separate_words(tmp_path, code, separator):
    variants = "".join(f'<tuv xml:lang="{tag}"><seg>sun{code}light</seg></tuv>' for tag in EN_IS)
    (tmp_path / "a.tmx").write_text(f"<tmx><body><tu>{variants}</tu></body></tmx>")
    assert read_pairs(Source.parse(tmp_path / "a.tmx"), EN_IS) == [(f"sun{separator}light",) * 2]


@pytest.mark.parametrize(
    ("directory", "resources"),
    [("a\nb", {}), ("logs", {"partition": "a\nb"}), ("logs", {"sbatch": {"comment": "a\nb"}})],
)
def test_line_break_never_reaches_a_slurm_script(tmp_path, monkeypatch, directory, resources):
    pytest.importorskip("submitit")
    from thyda.workflow.executors.slurm import SlurmExecutor

    monkeypatch.setattr("shutil.which", str)
    monkeypatch.setattr("submitit.SlurmExecutor.submit", lambda *_: pytest.fail("the job was submitted"))
    executor = SlurmExecutor(tmp_path / directory, ClusterProfile())
    with pytest.raises(ThydaError, match="line break"):
        executor.submit_jobs([ClusterJob("stage", None)], tmp_path / "task", Resources(**resources), False)


@pytest.mark.parametrize(
    "command",
    [
        "evaluate --ref a --ref b --hyp c",
        "clean a.tsv --langs en is -o b --output c",
        "models import ./a --name b --name=c",
    ],
)
def test_repeated_single_value_option_is_rejected(command):
    result = CliRunner().invoke(build_app(command.split()[:1]), command.split())
    assert result.exit_code == 2 and "was given 2 times" in result.output
