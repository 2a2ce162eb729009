"""Outputs are complete, keep their permissions, and overwrite nothing else."""

import errno
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from thyda.corpus.cleaning.files import clean_files
from thyda.corpus.cleaning.settings import CleanSettings
from thyda.corpus.sources import Source
from thyda.corpus.writing import write_rows
from thyda.errors import ThydaError
from thyda.files import atomic_directory, fill_empty_directory, is_stream, write_atomically

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="requires POSIX modes, links and devices")


def write_text(path, text):
    with write_atomically(path) as temporary:
        temporary.write_text(text)


def run_python(code, path, **options):
    prelude = "import os, sys, pathlib; from thyda.files import *; path = pathlib.Path(sys.argv[1])\n"
    return subprocess.run([sys.executable, "-c", prelude + code, path], stderr=subprocess.PIPE, **options)


def clean_corpus(directory):
    (directory / "in.tsv").write_text("The harbour froze in March.\tHöfnina lagði í mars.\n", "utf-8")
    settings = CleanSettings.parse({}, "clean")
    sources = [Source.parse(directory / "in.tsv")]
    clean_files(sources, ["en", "is"], directory / "out.tsv", settings, report_directory=directory / "report")


@pytest.mark.parametrize("name", ["out.txt", "þ" * 127], ids=["short", "longest"])
def test_overlapping_writes_each_publish_a_complete_file(tmp_path, name):
    with write_atomically(tmp_path / name) as temporary:
        temporary.write_text("the slower writer")
        write_text(tmp_path / name, "faster")
        assert (tmp_path / name).read_text() == "faster"
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the slower writer"]


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755], ids=oct)
def test_mode_is_kept_and_the_temporary_file_is_private(tmp_path, mode):
    (path := tmp_path / "out").touch()
    path.chmod(mode)
    with write_atomically(path) as temporary:
        temporary.write_text("secret")
        assert stat.S_IMODE(temporary.parents[1].stat().st_mode) == 0o700
    assert stat.S_IMODE(path.stat().st_mode) == mode


def test_new_outputs_follow_the_umask(tmp_path):
    (tmp_path / "expected").touch()
    (tmp_path / "expected-directory").mkdir()
    write_text(tmp_path / "actual", "")
    with atomic_directory(tmp_path / "actual-directory"):
        pass
    for suffix in ("", "-directory"):
        assert (tmp_path / f"actual{suffix}").stat().st_mode == (
            tmp_path / f"expected{suffix}"
        ).stat().st_mode


def test_symlink_named_like_a_staging_directory_is_not_followed(tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / ".owner").touch()
    with write_atomically(tmp_path / "out") as temporary:
        temporary.touch()
    temporary.parents[1].symlink_to(other)
    write_text(tmp_path / "out", "new")
    assert [path.name for path in other.iterdir()] == [".owner"]


def test_report_file_that_is_a_symlink_is_rejected(tmp_path):
    (tmp_path / "report").mkdir()
    (tmp_path / "thesis").write_text("mine")
    (tmp_path / "report" / "report.html").symlink_to(tmp_path / "thesis")
    with pytest.raises(ThydaError, match="is a symlink"):
        clean_corpus(tmp_path)
    assert (tmp_path / "thesis").read_text() == "mine"


@pytest.mark.parametrize("function", ["write_atomically", "atomic_directory", "fill_empty_directory"])
def test_next_run_deletes_a_killed_runs_staging_directory(tmp_path, function):
    if function == "fill_empty_directory":
        (tmp_path / "out").mkdir()
    code = f"with {function}(path) as temporary: temporary.touch(); "
    assert run_python(code + "os.kill(os.getpid(), 9)", tmp_path / "out").returncode == -9
    assert list(tmp_path.rglob(".partial-*"))
    assert run_python(code, tmp_path / "out").returncode == 0
    assert [path.name for path in tmp_path.rglob("*")] == ["out"]


@pytest.mark.parametrize("exists", [False, True])
def test_second_writer_of_a_directory_is_rejected(tmp_path, exists):
    output = tmp_path if exists else tmp_path / "new"
    with fill_empty_directory(output) as staging:
        (staging / "first").touch()
        with pytest.raises(ThydaError, match="another Thyda process"), fill_empty_directory(output):
            pass
    assert [path.name for path in output.iterdir()] == ["first"]


def test_second_cleaning_run_on_one_report_is_rejected(tmp_path):
    with atomic_directory(tmp_path / "report"), pytest.raises(ThydaError, match="another Thyda process"):
        clean_corpus(tmp_path)


def test_failed_rename_restores_the_directory(tmp_path):
    (tmp_path / "out" / "old").mkdir(parents=True)
    with pytest.raises(FileNotFoundError), atomic_directory(tmp_path / "out", entry="missing"):
        pass
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "old"]


def test_redirected_standard_input_is_an_input(tmp_path):
    (path := tmp_path / "text").touch()
    with path.open() as file:
        assert b"is also an input" in run_python("check_output_not_input(path)", path, stdin=file).stderr


@pytest.mark.parametrize("mode", ["a", "w"])
def test_descriptor_is_written_at_its_offset(tmp_path, mode):
    with (tmp_path / "log").open(mode) as log:
        print("before", file=log, flush=True)
        (link := tmp_path / "link").symlink_to(f"/dev/fd/{log.fileno()}")
        assert is_stream(link)
        write_text(link, "output\n")
        print("after", file=log)
    assert (tmp_path / "log").read_text() == "before\noutput\nafter\n"


def test_named_pipe_is_written_directly(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_text(pipe, "output")
        assert reader.read() == "output"
    assert pipe.is_fifo()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="requires /dev/full")
@pytest.mark.parametrize("name", ["a.tsv", "a.tsv.gz", "a.parquet", "a.tmx"])
def test_full_disk_is_an_os_error_that_names_the_output(tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    with pytest.raises(OSError) as raised:
        write_rows(tmp_path / name, ["en", "is"], [(f"row {index}", f"röð {index}") for index in range(3000)])
    assert (raised.value.errno, raised.value.filename) == (errno.ENOSPC, str(tmp_path / name))
