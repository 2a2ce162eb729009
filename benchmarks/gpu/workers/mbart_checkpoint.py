"""Writes the checkpoint that both contestants adapt."""

from pathlib import Path

from adapt.mbart_inputs import build_checkpoint


def main(directory: Path, device: str, subwords: str, shape: dict) -> None:
    config = {"d_model": shape["width"]}
    for stack in ("encoder", "decoder"):
        config[f"{stack}_layers"] = shape[f"{stack}_layers"]
        config[f"{stack}_ffn_dim"] = shape["feed_forward"]
        config[f"{stack}_attention_heads"] = shape["heads"]
    build_checkpoint(directory / "model", Path(subwords), device, **config)
