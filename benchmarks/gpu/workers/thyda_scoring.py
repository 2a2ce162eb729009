"""The greedy development chrF of Thyda's models."""

from pathlib import Path

import transformers.models.mbart.modeling_mbart  # noqa: F401  A slow lazy import, moved into start-up.
from train.peer_configs import read_lines, score_translations

from thyda.inference.engine import DecodingOptions
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.modeling.torch_engine import create_generator
from thyda.text.codec import Direction
from workers.runtime import disable_cudnn_attention, report_results, suspend_self


def main(directory: Path, device: str, corpus: str, models: dict[str, str]) -> None:
    disable_cudnn_attention()
    pairs = [line.split("\t") for line in read_lines(Path(corpus, "dev.tsv"))]
    peer_tokens = sum(len(line.split()) + 1 for line in read_lines(Path(corpus, "dev.en")))
    suspend_self()
    for name, model_directory in models.items():
        # A run that failed has been reported already.
        if not any(Path(model_directory).glob("*.safetensors")):
            continue
        model = Seq2SeqModel.load(Path(model_directory))
        encoder = model.sequence_encoder
        tokens = sum(len(encoder.tokenize_target(english, "en")) + 1 for english, _ in pairs)
        report_results(directory, token_ratio=tokens / peer_tokens)
        model.module.to(device)
        sources = [icelandic for _, icelandic in pairs]
        translations = create_generator(model).translate(
            sources, Direction("is", "en"), DecodingOptions(beam_size=1)
        )
        report_results(directory, **{name: score_translations(Path(corpus), translations)})
