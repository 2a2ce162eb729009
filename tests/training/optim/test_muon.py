"""Muon's orthogonalisation."""

import pytest
import torch

from thyda.training.optim.muon import orthogonalise_matrices


@pytest.mark.parametrize("columns", [32, 128])
def test_muon_keeps_singular_vectors_and_evens_out_singular_values(columns):
    torch.manual_seed(1)
    left, _, right = torch.linalg.svd(torch.randn(3, 32, columns), full_matrices=False)
    result = orthogonalise_matrices(1e-4 * left @ torch.diag(torch.logspace(0, -1.7, 32)) @ right)
    assert torch.allclose(left.mT @ result @ right.mT, torch.eye(32), atol=0.3)
    for size in (0, 1e-15, 1e-20, 1e-25, 1e-30, 1e-40):
        assert torch.linalg.matrix_norm(orthogonalise_matrices(size * left @ right), 2).max() < 1.3


def test_muon_is_stable_in_bfloat16():
    torch.manual_seed(1)
    left, _, right = torch.linalg.svd(torch.randn(3, 64, 256), full_matrices=False)
    spectra = (torch.logspace(0, -1.5, 64), torch.logspace(0, -6, 64), torch.eye(64)[0])
    gradients = left @ torch.diag_embed(torch.stack(spectra)) @ right
    expected = orthogonalise_matrices(gradients)
    actual = orthogonalise_matrices(gradients.bfloat16()).float()
    assert torch.linalg.svdvals(actual).max() < 1.3
    assert (actual[0] - expected[0]).norm() < 0.15 * expected[0].norm()
