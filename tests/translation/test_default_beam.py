"""The beam size in a model's manifest."""

import shutil
from dataclasses import replace

import pytest
from fake_engines import TINY_MODEL_DIRECTORY

from thyda import Translator
from thyda.cli import main
from thyda.files import read_json
from thyda.inference.ctranslate2_engine import CTranslate2Engine
from thyda.model.manifest import MANIFEST_FILE, Manifest


@pytest.mark.parametrize(
    ("manifest_beam", "requested_beam", "expected"), [(None, None, 4), (2, None, 2), (2, 4, 4)]
)
def test_the_requested_beam_overrides_the_manifest(
    manifest_beam, requested_beam, expected, tmp_path, monkeypatch
):
    model = shutil.copytree(TINY_MODEL_DIRECTORY, tmp_path / "model")
    replace(Manifest.load(model), beam=manifest_beam).save(model)
    assert ("beam" in read_json(model / MANIFEST_FILE)) == (manifest_beam is not None)
    beams = set()
    generate = CTranslate2Engine.generate

    def record_beam(engine, sources, prefix, options, max_tokens):
        beams.add(options.beam_size)
        return generate(engine, sources, prefix, options, max_tokens)

    monkeypatch.setattr(CTranslate2Engine, "generate", record_beam)
    Translator(model, beam=requested_beam, device="cpu").translate("Takk fyrir.", "is")
    arguments = [
        "--model",
        str(model),
        "--device",
        "cpu",
        *(["--beam", str(requested_beam)] if requested_beam else []),
    ]
    monkeypatch.setattr("sys.argv", ["thyda", "translate", "Takk fyrir.", *arguments])
    main()
    assert beams == {expected}
