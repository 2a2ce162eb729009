"""Interruptions, write failures and the number of ranks must not change the trained weights."""

import errno
import os
import signal
import subprocess
import sys
import time

import pytest
import tiny_model
import torch
import toy_corpus
from safetensors.torch import load_file

from thyda.config.synthetic import MixingConfig
from thyda.datasets.shards import ShardedDataset
from thyda.errors import ThydaError
from thyda.training.checkpoints import LATEST_FILE
from thyda.training.metrics import METRICS_FILE, read_metrics

MINIMAL_INSTALL_SCRIPT = """
import sys
sys.modules.update(dict.fromkeys(["polars", "ctranslate2", "rapidfuzz", "pycld2"]))
from thyda.cli import main
main()
"""


def build_arguments(shards, output, **overrides):
    directories = {name: dataset.directories[0] for name, dataset in shards.items()}
    settings = {f"model.{key}": value for key, value in tiny_model.MODEL_CONFIG.items()}
    settings |= {f"train.{key}": value for key, value in {**tiny_model.SETTINGS, **overrides}.items()}
    settings |= {"vocabulary.size": 500, "machine.checkpoint_seconds": 0}
    data = [
        directories["train"],
        "--dev",
        directories["dev"],
        "--synthetic",
        f"en={directories['synthetic']}",
    ]
    return [
        "train",
        *map(str, data),
        "-o",
        str(output),
        *(f"--set={key}={value}" for key, value in settings.items()),
    ]


def load_weights(model):
    return torch.cat([tensor.flatten() for tensor in load_file(model / "model.safetensors").values()])


def interrupt_training(command, metrics, record_count, signal_number):
    process = subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8")
    while not metrics.exists() or metrics.read_text().count("\n") < record_count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    process.send_signal(signal_number)
    stderr = process.communicate()[1]
    assert process.returncode != 0 and "Traceback" not in stderr, stderr
    return stderr


def test_killed_and_resumed_training_ends_with_the_same_weights(shards, tmp_path):
    overrides = {"updates": 120, "dropout": 0.1, "subword_dropout": 0.1, "averaging": 5, "validate_every": 50}
    toy_corpus.run_thyda(*build_arguments(shards, tmp_path / "uninterrupted", **overrides))
    arguments = build_arguments(shards, tmp_path / "resumed", **overrides)
    logs = tmp_path / "resumed" / "training" / "translate"
    interrupt_training(toy_corpus.build_command(*arguments), logs / METRICS_FILE, 1, signal.SIGKILL)
    assert "stopped at update" in interrupt_training(
        toy_corpus.build_command(*arguments), logs / METRICS_FILE, 5, signal.SIGINT
    )
    assert "resuming at update" in toy_corpus.run_thyda(*arguments).stderr
    assert torch.equal(load_weights(tmp_path / "resumed"), load_weights(tmp_path / "uninterrupted"))
    uninterrupted = read_metrics(tmp_path / "uninterrupted" / "training" / "translate")
    assert [record["update"] for record in read_metrics(logs)] == [
        record["update"] for record in uninterrupted
    ]


def run_on_minimal_install(world_size, arguments, directory):
    """Run the CLI with Polars and CTranslate2 unimportable."""
    script = directory / "minimal.py"
    script.write_text(MINIMAL_INSTALL_SCRIPT)
    torchrun = ["-m", "torch.distributed.run", f"--nproc-per-node={world_size}", "--rdzv-backend=c10d"]
    torchrun += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "--"]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else None
    command = [sys.executable, *(torchrun if world_size > 1 else []), script, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("CTranslate2 is not installed") == 1


def test_two_ranks_on_a_minimal_install_partition_online_backtranslation(toy_model, shards, tmp_path):
    arguments = build_arguments(shards, tmp_path / "model", updates=4, learning_rate=1e-4)
    arguments += ["--start", toy_model, "--monolingual", f"is={shards['dev'].directories[0]}"]
    online = "backtranslation={beam = 1, shard_rows = 10, online = {every = 2, sentences = 30}}"
    run_on_minimal_install(2, [*arguments, "--set", online], tmp_path)
    synthetic = ShardedDataset(tmp_path / "model" / "training" / "translate" / "synthetic" / "2" / "is")
    assert len(synthetic) == 30 and len(set(synthetic.iterate_rows("en", "is")) & set(toy_corpus.DEV)) > 25


def test_two_ranks_on_a_minimal_install_match_one(shards, tmp_path):
    """Three batches per update do not divide between two ranks."""
    for name, world_size in {"one": 1, "two": 2}.items():
        arguments = build_arguments(shards, tmp_path / name, dropout=0, accumulate=3, adam_epsilon=1e-4)
        run_on_minimal_install(world_size, arguments, tmp_path)
    assert torch.allclose(load_weights(tmp_path / "one"), load_weights(tmp_path / "two"), atol=1e-3)
    toy_corpus.run_thyda("export", tmp_path / "two", "-o", tmp_path / "exported")
    assert toy_corpus.run_thyda(
        "translate", "--model", tmp_path / "exported", "--from", "is", "Hundur."
    ).stdout.strip()


def test_four_ranks_match_one_on_packed_batches(shards, tmp_path):
    """Two batches per update are split between four ranks, and the encoder is unfrozen halfway."""
    packed = {"packing": "true", "batch_tokens": 256, "max_tokens": 64, "freeze.encoder": 3, "updates": 6}
    for name, world_size in {"one": 1, "four": 4}.items():
        run_on_minimal_install(
            world_size,
            build_arguments(shards, tmp_path / name, dropout=0, adam_epsilon=1e-4, **packed),
            tmp_path,
        )
    assert torch.allclose(load_weights(tmp_path / "one"), load_weights(tmp_path / "four"), atol=1e-3)


def test_a_resume_with_other_settings_is_rejected_with_the_changed_keys(subwords, shards, tmp_path):
    tiny_model.train_model(tiny_model.create_model(subwords), shards, tmp_path, mixing=MixingConfig())
    with pytest.raises(ThydaError, match=r"train\.dropout \(0\.\d → 0\.3\).*tag \(True → False\)"):
        tiny_model.train_model(
            tiny_model.create_model(subwords), shards, tmp_path, mixing=MixingConfig(tag=False), dropout=0.3
        )
    with pytest.raises(ThydaError, match=r"shape\.width \(32 → 16\)"):
        tiny_model.train_model(
            tiny_model.create_model(subwords, width=16), shards, tmp_path, mixing=MixingConfig()
        )


def test_a_finished_run_can_be_extended_from_before_its_decay(subwords, shards, tmp_path, capsys):
    tiny_model.train_model(
        tiny_model.create_model(subwords), shards, tmp_path / "short", updates=10, decay=0.5
    )
    extended = tiny_model.train_model(
        tiny_model.create_model(subwords), shards, tmp_path / "short", updates=20, decay=0.5
    )
    assert "resuming at update 5" in capsys.readouterr().err
    uninterrupted = tiny_model.train_model(
        tiny_model.create_model(subwords), shards, tmp_path / "uninterrupted", updates=20, decay=0.5
    )
    assert torch.equal(tiny_model.flatten_weights(extended), tiny_model.flatten_weights(uninterrupted))


def test_a_full_disk_loses_no_earlier_checkpoint(subwords, shards, tmp_path, monkeypatch):
    def run(name):
        return tiny_model.train_model(
            tiny_model.create_model(subwords), shards, tmp_path / name, machine={"checkpoint_seconds": 0}
        )

    save = torch.save

    def save_until_disk_full(contents, file):
        if contents["standing"]["update"] == 8:
            file.write(b"half a checkpoint")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        save(contents, file)

    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", save_until_disk_full)
        with pytest.raises(ThydaError, match="No space left"):
            run("full")
    assert torch.load(tmp_path / "full" / LATEST_FILE)["standing"]["update"] == 7
    assert not list((tmp_path / "full").glob(".partial*"))
    assert torch.equal(
        tiny_model.flatten_weights(run("full")), tiny_model.flatten_weights(run("uninterrupted"))
    )
