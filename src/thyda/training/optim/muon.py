"""Muon (Jordan et al. 2024): momentum, with each matrix's update made nearly orthogonal.

torch.optim.Muon is unbatched and always uses bfloat16, which is 80 times slower on CPUs that lack it.
"""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.85
# Minimax odd quintics that together take singular values in [0.01, 1] to within 0.28 of 1.
POLYNOMIALS = ((8.0172, -22.941, 16.6113), (3.6119, -2.6521, 0.5123), (2.661, -1.9451, 0.4357))
# Scales an update to the magnitude of AdamW's, so that both use one learning rate.
ADAM_LIKE_SCALE = 0.2
SQUARE_BLOCKS = 4
STACK_ELEMENTS = {"cpu": 1 << 20, "cuda": 1 << 26}


def orthogonalise_matrices(matrices: Tensor) -> Tensor:
    """[count, rows, columns] with rows <= columns: the same singular vectors, with singular values near 1."""
    # The clamps prevent underflow in the powers below when a layer's gradient has vanished.
    matrices = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp_min(1e-12)
    gram = matrices @ matrices.mT
    squared = gram @ gram
    # This bounds the largest singular value far more tightly than the Frobenius norm, which saves two steps.
    bound = torch.linalg.matrix_norm(squared, keepdim=True).sqrt().clamp_min(1e-4) * 1.02
    gram = gram.div_(bound)
    squared = squared.div_(bound * bound)
    matrices *= bound.rsqrt()
    # For a wide matrix, iterating on the small Gram matrix and multiplying once is cheaper.
    # That squares the condition number, which requires float32.
    is_wide = matrices.shape[-1] > 2 * matrices.shape[-2] and matrices.dtype == torch.float32
    product = None if is_wide else matrices
    for step, (a, b, c) in enumerate(POLYNOMIALS):
        factor = (
            torch.baddbmm(gram, gram, gram, beta=b, alpha=c) if step else squared.mul_(c).add_(gram, alpha=b)
        )
        factor.diagonal(dim1=-2, dim2=-1).add_(a)
        product = factor if product is None else factor @ product
        if step + 1 < len(POLYNOMIALS):
            gram = factor @ gram @ factor if is_wide else product @ product.mT
    assert product is not None
    return product @ matrices if is_wide else product


def _orthogonalise_blocks(matrices: Tensor) -> Tensor:
    """Square attention matrices are orthogonalised in row blocks, for a tenth of the cost."""
    _, rows, columns = matrices.shape
    blocks = math.gcd(rows, SQUARE_BLOCKS) if rows == columns else 1
    return orthogonalise_matrices(matrices.reshape(-1, rows // blocks, columns)).view(matrices.shape)


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: list[dict[str, Any]], dtype: torch.dtype = torch.float32) -> None:
        """Each group has `params` and `weight_decay`. The orthogonalisation is computed in `dtype`."""
        super().__init__(groups, {"lr": 0.0})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    by_shape[weight.shape].append(weight)
            for (rows, columns), weights in by_shape.items():
                stack_size = max(1, STACK_ELEMENTS[weights[0].device.type] // (rows * columns))
                for first in range(0, len(weights), stack_size):
                    self._update_weights(weights[first : first + stack_size], group)

    def _update_weights(self, weights: list[Any], group: dict[str, Any]) -> None:
        rows, columns = weights[0].shape
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
        gradients = [weight.grad for weight in weights]
        momenta = [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        # Nesterov's look-ahead overwrites the gradients, which are zeroed next.
        torch._foreach_lerp_(gradients, momenta, MOMENTUM)
        directions = torch.stack(gradients).to(self._dtype)
        steps = (
            _orthogonalise_blocks(directions.mT).mT if rows > columns else _orthogonalise_blocks(directions)
        )
        # With the weights' own dtype and layout, a GPU updates all of them in one kernel.
        steps = steps.to(weights[0].dtype, memory_format=torch.contiguous_format)
        if group["weight_decay"]:
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        rate = group["lr"] * ADAM_LIKE_SCALE * max(rows, columns) ** 0.5
        torch._foreach_add_(weights, steps.unbind(), alpha=-rate)
