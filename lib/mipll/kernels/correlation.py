"""The log-space correlation of a long sum's tree as one CUDA kernel, which stores none of its terms."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_OUTPUTS, _TERMS = 32, 32  # a tile


def correlate(signal: Tensor, weights: Tensor) -> Tensor:
    """Return log Σ_j exp(signal[i + j] + weights[j]) for each i. The signal broadcasts to the weights' leading axes."""
    signal, weights = signal.expand(*weights.shape[:-1], -1).contiguous(), weights.contiguous()
    terms, length = weights.shape[-1], signal.shape[-1]
    result = signal.new_empty(*weights.shape[:-1], length - terms + 1)
    tiles = weights.numel() // terms, triton.cdiv(result.shape[-1], _OUTPUTS)
    with torch.cuda.device_of(weights):
        _correlate[tiles](signal, weights, result, length, terms, _OUTPUTS, _TERMS)
    return result


@triton.jit(do_not_specialize=["length", "terms"])
def _correlate(
    signal: tl.tensor,
    weights: tl.tensor,
    result: tl.tensor,
    length: tl.tensor,
    terms: tl.tensor,
    outputs_per_tile: tl.constexpr,
    terms_per_tile: tl.constexpr,
) -> None:
    row, outputs, nothing = tl.program_id(0).to(tl.int64), length - terms + 1, float("-inf")
    places = tl.program_id(1) * outputs_per_tile + tl.arange(0, outputs_per_tile)
    steps = tl.arange(0, terms_per_tile)[None, :]
    signal, weights = signal + row * length + places[:, None] + steps, weights + row * terms + steps
    wanted = places[:, None] < outputs

    peaks = tl.full([outputs_per_tile, terms_per_tile], nothing, tl.float64)
    for first in range(0, terms, terms_per_tile):
        inside = first + steps < terms
        tile = tl.load(signal + first, wanted & inside, nothing) + tl.load(weights + first, inside, nothing)
        peaks = tl.maximum(peaks, tile)
    shift = tl.max(peaks, 1)
    shift = tl.where(shift == nothing, 0.0, shift)

    totals = tl.zeros([outputs_per_tile, terms_per_tile], tl.float64)
    for first in range(0, terms, terms_per_tile):
        inside = first + steps < terms
        tile = tl.load(signal + first, wanted & inside, nothing) + tl.load(weights + first, inside, nothing)
        tile -= shift[:, None]
        # Most tiles lie too far below the peak to change a float64 total, and exp is the cost. NaN is never skipped.
        if tl.max(tl.where(tile < -50.0, 0, 1)) > 0:
            totals += tl.exp(tile)
    tl.store(result + row * outputs + places, tl.log(tl.sum(totals, 1)) + shift, places < outputs)
