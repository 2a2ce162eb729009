"""Rebuilding a float32 transformers BART or mBART from CTranslate2's weights."""

import io
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

from thyda.errors import ThydaError
from thyda.files import read_json
from thyda.model.compaction import COMPACT_MODEL_TYPES
from thyda.model.manifest import ENGINE_DIRECTORY
from thyda.model.weights_file import concatenate_parts, find_parts
from thyda.text.vocabulary import TOKENS_FILE

BINARY_VERSION = 6
# In the order of CTranslate2's `DataType`.
DTYPES = (torch.float32, torch.int8, torch.int16, torch.int32, torch.float16, torch.bfloat16)


def load_quantized_module(directory: Path) -> Any:
    """The model of a compact directory, in evaluation mode. Quantizing it again gives the same integers."""
    try:
        config = transformers.AutoConfig.from_pretrained(directory, trust_remote_code=False)
        if config.model_type not in COMPACT_MODEL_TYPES:
            raise ThydaError(
                f"{directory} has only CTranslate2 weights, from which a {config.model_type} model "
                "cannot be trained or exported"
            )
        variables = _read_variables(directory / ENGINE_DIRECTORY)
        # The random initialisation is overwritten, and must not advance the caller's generator.
        with torch.random.fork_rng(devices=[]):
            module = transformers.AutoModelForSeq2SeqLM.from_config(config, dtype=torch.float32)
        # An export with a shortlist orders its rows differently from the model.
        stored_tokens = read_json(directory / ENGINE_DIRECTORY / "shared_vocabulary.json")
        stored_rows = {token: row for row, token in enumerate(stored_tokens)}
        rows = [stored_rows[token] for token in read_json(directory / TOKENS_FILE)["tokens"]]
        with torch.no_grad():
            for parameter, value in _match_parameters(module, variables, rows):
                if parameter.shape != value.shape:
                    raise ValueError(
                        f"shape {list(value.shape)} where config.json has {list(parameter.shape)}"
                    )
                parameter.copy_(value)
    except (IndexError, KeyError, RuntimeError, ValueError, struct.error) as error:
        raise ThydaError(f"cannot load the weights in {directory}: {error!r}") from None
    return module.eval()


def _read_variables(engine_directory: Path) -> dict[str, Tensor]:
    """Parse `model.bin` as `ctranslate2.specs.ModelSpec` writes it. CTranslate2 has no reader in Python."""
    stream = io.BytesIO()
    concatenate_parts(find_parts(engine_directory), stream)
    stream.seek(0)

    def read_integer(code: str = "I") -> int:
        return int(struct.unpack(code, stream.read(struct.calcsize(code)))[0])

    def read_string() -> str:
        return stream.read(read_integer("H"))[:-1].decode()

    if (binary_version := read_integer()) != BINARY_VERSION:
        raise ValueError(f"model.bin has binary version {binary_version}, expected {BINARY_VERSION}")
    _spec_name = read_string()
    _spec_revision = read_integer()
    variables = {}
    for _ in range(read_integer()):
        name = read_string()
        shape = [read_integer() for _ in range(read_integer("B"))]
        dtype = DTYPES[read_integer("B")]
        variables[name] = torch.frombuffer(bytearray(stream.read(read_integer())), dtype=dtype).view(shape)
    # Equal tensors, such as tied embeddings, are stored once.
    for _ in range(read_integer()):
        alias = read_string()
        name = read_string()
        variables[alias] = variables[name]
        if f"{name}_scale" in variables:
            variables[f"{alias}_scale"] = variables[f"{name}_scale"]
    return variables


def _dequantize_weight(variables: Mapping[str, Tensor], scope: str) -> Tensor:
    weight = variables[f"{scope}/weight"].float()
    scale = variables.get(f"{scope}/weight_scale")
    return weight if scale is None else weight / scale[:, None]


def _match_parameters(
    module: Any, variables: Mapping[str, Tensor], rows: list[int]
) -> Iterator[tuple[Tensor, Tensor]]:
    """Each parameter of `module` with its value. This inverts CTranslate2's `BartLoader`."""
    embeddings = {"encoder": "encoder/embeddings_0", "decoder": "decoder/embeddings"}
    for side, stack in (("encoder", module.get_encoder()), ("decoder", module.get_decoder())):
        yield stack.embed_tokens.weight, _dequantize_weight(variables, embeddings[side])[rows]
        # No position uses the rows before the offset, so the converter drops them.
        positions = variables[f"{side}/position_encodings/encodings"]
        padding = (0, 0, stack.embed_positions.offset, 0)
        yield stack.embed_positions.weight, torch.nn.functional.pad(positions, padding)
        linears: dict[str, list[Any]] = {}
        norms = {f"{side}/layernorm_embedding": stack.layernorm_embedding}
        if hasattr(stack, "layer_norm"):
            norms[f"{side}/layer_norm"] = stack.layer_norm
        for index, layer in enumerate(stack.layers):
            scope = f"{side}/layer_{index}"
            linears |= {f"{scope}/{name}": fused for name, fused in _group_linears(layer).items()}
            norms[f"{scope}/self_attention/layer_norm"] = layer.self_attn_layer_norm
            norms[f"{scope}/ffn/layer_norm"] = layer.final_layer_norm
            if side == "decoder":
                norms[f"{scope}/attention/layer_norm"] = layer.encoder_attn_layer_norm
        for scope, norm in norms.items():
            yield norm.weight, variables[f"{scope}/gamma"]
            yield norm.bias, variables[f"{scope}/beta"]
        for scope, fused in linears.items():
            weights = _dequantize_weight(variables, scope).chunk(len(fused))
            biases = variables[f"{scope}/bias"].chunk(len(fused))
            for linear, weight, bias in zip(fused, weights, biases, strict=True):
                yield linear.weight, weight
                yield linear.bias, bias
    yield module.lm_head.weight, _dequantize_weight(variables, "decoder/projection")[rows]
    # The converter omits a bias of zeros.
    if "decoder/projection/bias" in variables:
        yield module.final_logits_bias[0], variables["decoder/projection/bias"][rows]


def _group_linears(layer: Any) -> dict[str, list[Any]]:
    """By CTranslate2's name, the linear layers that it concatenates into one."""
    attention = layer.self_attn
    groups = {
        "self_attention/linear_0": [attention.q_proj, attention.k_proj, attention.v_proj],
        "self_attention/linear_1": [attention.out_proj],
        "ffn/linear_0": [layer.fc1],
        "ffn/linear_1": [layer.fc2],
    }
    if cross_attention := getattr(layer, "encoder_attn", None):
        groups["attention/linear_0"] = [cross_attention.q_proj]
        groups["attention/linear_1"] = [cross_attention.k_proj, cross_attention.v_proj]
        groups["attention/linear_2"] = [cross_attention.out_proj]
    return groups
