"""Changing the rows of a model's embedding tables and output layer together."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


@torch.no_grad()
def select_rows(module: Any, old_rows: Sequence[int | None], seed: int) -> None:
    """Reindex each per-token table by `old_rows`. A None row is sampled with the others' mean and std."""
    generator = torch.Generator().manual_seed(seed)
    index = torch.tensor([row or 0 for row in old_rows])
    is_new = torch.tensor([row is None for row in old_rows])

    def reindex_table(table: Tensor) -> Tensor:
        rows = table[index]
        std, mean = torch.std_mean(rows[~is_new], dim=0)
        rows[is_new] = mean + std * torch.randn(int(is_new.sum()), rows.shape[1], generator=generator)
        return rows

    tables = [stack.embed_tokens.weight for stack in (module.get_encoder(), module.get_decoder())]
    tables.append(module.get_input_embeddings().weight)
    embeddings = [
        layer
        for layer in module.modules()
        if isinstance(layer, torch.nn.Embedding) and any(layer.weight is table for table in tables)
    ]
    output = module.get_output_embeddings()
    for table in {id(layer.weight): layer.weight for layer in (*embeddings, output)}.values():
        table.data = reindex_table(table.data)
    module.config.pad_token_id = old_rows.index(module.config.pad_token_id)
    for embedding in embeddings:
        embedding.num_embeddings = len(index)
        if embedding.padding_idx is not None:
            embedding.padding_idx = module.config.pad_token_id
    if hasattr(module, "final_logits_bias"):
        module.final_logits_bias = module.final_logits_bias[:, index].masked_fill(is_new, 0)
    output.out_features = module.config.vocab_size = len(index)
    for name, value in (
        ("decoder_vocab_size", len(index)),
        ("bos_token_id", None),
        ("forced_eos_token_id", None),
    ):
        if hasattr(module.config, name):
            setattr(module.config, name, value)
