"""Convolution, 2×2 max-pooling and ReLU in one CPU kernel.

Stock kernels spread channels over the SIMD lanes, and idle on LeNet's 1 and 6. Here a lane is an image: a *tile* is 16
images as [values, 16]. The result and both gradients are then sums of products of rows, which `_products` computes.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional

from mipll.models.lanes import LANES, load, multiply_add, splat, store, where_above


def convolve_pool_relu(images: Tensor, *convolutions: nn.Conv2d) -> Tensor:
    """Apply each convolution, with pooling and ReLU, to square float32 images, and return [n, features].

    A convolution must be unpadded, with a bias, an even number of outputs and an even side to its result.
    """
    count, side = len(images), images.shape[-1]
    rows = functional.pad(images.flatten(1), (0, 0, 0, -count % LANES)) if count % LANES else images.flatten(1)
    tiles = rows.unflatten(0, (-1, LANES)).mT.contiguous()
    for convolution in convolutions:
        size = convolution.kernel_size[0]
        tiles = _Block.apply(tiles, convolution.weight, convolution.bias, _offsets(convolution.in_channels, side, size))
        side = (side - size + 1) // 2
    return tiles.mT.flatten(0, 1)[:count]


class _Block(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tiles: Tensor, weight: Tensor, bias: Tensor, offsets: Any) -> Tensor:
        pooled, winners = (tiles.new_empty(len(tiles), len(bias) * len(offsets[1]) // 4, LANES) for _ in range(2))
        spread = weight.reshape(-1, 1).expand(-1, LANES).contiguous()
        _forward(*_arrays(tiles, spread, bias), *offsets, *_arrays(pooled, winners))
        ctx.save_for_backward(tiles, spread, winners)
        ctx.offsets, ctx.shape = offsets, weight.shape
        return pooled

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None]:
        tiles, spread, winners = ctx.saved_tensors
        by_tiles = torch.zeros_like(tiles if ctx.needs_input_grad[0] else tiles[:0])
        by_weight, by_bias = torch.zeros_like(spread), tiles.new_zeros(ctx.shape[0], LANES)
        # Four spare rows per channel keep the channels from falling on the same cache sets.
        cells = tiles.new_empty(4 * (winners.shape[1] + len(by_bias)), LANES)
        known = _arrays(tiles, spread, winners, upstream.contiguous())
        _backward(*known, *ctx.offsets, *_arrays(cells, by_tiles, by_weight, by_bias))
        return by_tiles if len(by_tiles) else None, by_weight.sum(1).view(ctx.shape), by_bias.sum(1), None


@cache
def _offsets(channels: int, side: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a tile's rows for the kernel's taps and for its places, the four that are pooled being adjacent."""
    rows = np.arange(channels * side * side).reshape(channels, side, side)
    half = (side - size + 1) // 2
    places = rows[0, : 2 * half, : 2 * half].reshape(half, 2, half, 2).transpose(0, 2, 1, 3)
    return rows[:, :size, :size].flatten(), places.flatten()


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().numpy() for tensor in tensors]


@njit(inline="always")
def _products(left: Any, pair: Any, stride: int, right: Any, four: Any, steps: Any) -> Any:
    """Return [i][j] = Σ_k left[pair[i] + k * stride] * right[four[j] + steps[k]]. Eight sums fill the pipeline."""
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(0)
    for k in range(len(steps)):
        a, b = load(left, pair[0] + k * stride), load(left, pair[1] + k * stride)
        r0, r1 = load(right, four[0] + steps[k]), load(right, four[1] + steps[k])
        r2, r3 = load(right, four[2] + steps[k]), load(right, four[3] + steps[k])
        a0, a1, b0, b1 = (
            multiply_add(a, r0, a0),
            multiply_add(a, r1, a1),
            multiply_add(b, r0, b0),
            multiply_add(b, r1, b1),
        )
        a2, a3, b2, b3 = (
            multiply_add(a, r2, a2),
            multiply_add(a, r3, a3),
            multiply_add(b, r2, b2),
            multiply_add(b, r3, b3),
        )
    return (a0, a1, a2, a3), (b0, b1, b2, b3)


@njit(inline="always")
def _add_to(array: Any, row: int, vector: Any) -> None:
    store(array, row, multiply_add(vector, splat(1), load(array, row)))


@njit(cache=True)
def _forward(tiles: Any, weight: Any, bias: Any, taps: Any, places: Any, pooled: Any, winners: Any) -> None:
    for number in range(len(tiles)):
        tile, best_of, winner_of = tiles[number], pooled[number], winners[number]
        for output in range(0, len(bias), 2):
            pair = (output * len(taps), (output + 1) * len(taps))
            for place in range(0, len(places), 4):
                four = (places[place], places[place + 1], places[place + 2], places[place + 3])
                sums = _products(weight, pair, 1, tile, four, taps)
                for i in range(2):
                    best, winner, nan = splat(0), splat(-1), splat(0)  # ReLU's 0 is a fifth candidate
                    for j in range(4):
                        value = multiply_add(sums[i][j], splat(1), splat(bias[output + i]))
                        best, winner = where_above(value, best, value, best), where_above(value, best, splat(j), winner)
                        nan = multiply_add(value, splat(0), nan)  # 0, unless a value is not finite
                    store(best_of, ((output + i) * len(places) + place) // 4, multiply_add(best, splat(1), nan))
                    store(winner_of, ((output + i) * len(places) + place) // 4, winner)


@njit(cache=True)
def _backward(
    tiles: Any,
    weight: Any,
    winners: Any,
    upstream: Any,
    taps: Any,
    places: Any,
    cells: Any,
    by_tiles: Any,
    by_weight: Any,
    by_bias: Any,
) -> None:
    last, channel_rows = len(taps) - 1, np.arange(len(by_bias)) * (len(places) + 4)
    for number in range(len(tiles)):
        tile = tiles[number]
        _unpool(upstream[number], winners[number], cells, by_bias)
        for output in range(0, len(by_bias), 2):
            pair = (channel_rows[output], channel_rows[output + 1])
            for tap in range(0, len(taps), 4):
                four = (taps[tap], taps[min(tap + 1, last)], taps[min(tap + 2, last)], taps[min(tap + 3, last)])
                sums = _products(cells, pair, 1, tile, four, places)
                for i in range(2):
                    for j in range(min(4, len(taps) - tap)):
                        _add_to(by_weight, (output + i) * len(taps) + tap + j, sums[i][j])
        if len(by_tiles):
            by_tile = by_tiles[number]
            for place in range(0, len(places), 4):
                four = (place, place + 1, place + 2, place + 3)
                for tap in range(0, len(taps), 2):
                    sums = _products(weight, (tap, min(tap + 1, last)), len(taps), cells, four, channel_rows)
                    for i in range(min(2, len(taps) - tap)):
                        for j in range(4):
                            _add_to(by_tile, taps[tap + i] + places[place + j], sums[i][j])


@njit(inline="always")
def _unpool(upstream: Any, winners: Any, cells: Any, by_bias: Any) -> None:
    """Hand each pooled value's gradient to the one of its four cells that won."""
    per_output = len(upstream) // len(by_bias)
    for output in range(len(by_bias)):
        for row in range(output * per_output, (output + 1) * per_output):
            winner, gradient = load(winners, row), load(upstream, row)
            _add_to(by_bias, output, where_above(splat(0), winner, splat(0), gradient))
            for j in range(4):
                at_least = where_above(splat(j), winner, splat(0), gradient)
                store(cells, 4 * (row + output) + j, where_above(winner, splat(j), splat(0), at_least))
