import pytest

from thyda.files import atomic_directory


def list_paths(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*"))


@pytest.fixture
def output_directory(tmp_path):
    (tmp_path / "output").mkdir()
    (tmp_path / "output" / "old").touch()
    return tmp_path / "output"


def test_success_replaces_the_directory_and_discards_a_killed_runs_files(output_directory, tmp_path):
    (tmp_path / ".partial-output" / "stale").mkdir(parents=True)
    with atomic_directory(output_directory) as staging:
        (staging / "new").touch()
    assert list_paths(tmp_path) == ["output", "output/new"]


def test_failure_keeps_the_directory(output_directory, tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic_directory(output_directory) as staging:
        (staging / "new").touch()
        raise KeyboardInterrupt
    assert list_paths(tmp_path) == ["output", "output/old"]


def test_entry_publishes_only_that_subdirectory(output_directory, tmp_path):
    with atomic_directory(output_directory, entry="model") as staging:
        (staging / "model" / "new").mkdir(parents=True)
        (staging / "intermediate").touch()
    assert list_paths(tmp_path) == ["output", "output/new"]
