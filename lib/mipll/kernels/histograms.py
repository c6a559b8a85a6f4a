"""The probability of one exact histogram for each of many small bags, without logarithms."""

import math
from typing import Any

import numpy as np

from mipll.kernels.compiling import kernel

TRUSTED = 1e-250


@kernel(error_model="numpy")
def histograms(probabilities: Any, starts: Any, counts: Any) -> tuple[Any, Any]:
    """Return each bag's log-probability, or NaN where it underflows, and the posteriors. Rows lie bag by bag.

    A state is a vector of counts up to the bag's own, and its sum is the number of rows that it has read.
    """
    values, posterior = np.empty(len(counts)), np.zeros(probabilities.shape)
    for bag in range(len(counts)):
        labels = np.nonzero(counts[bag])[0]
        most, strides, states = counts[bag][labels], np.empty(len(labels), np.int64), 1
        for place in range(len(labels)):
            strides[place], states = states, states * (most[place] + 1)
        before, after, read, row = np.zeros(states), np.zeros(states), np.zeros(len(labels), np.int64), starts[bag]
        before[0] = after[-1] = 1.0
        for state in range(states - 1):
            for place in range(len(labels)):
                if read[place] < most[place]:
                    before[state + strides[place]] += before[state] * probabilities[row, labels[place]]
            place = 0
            while read[place] == most[place]:
                read[place], row, place = 0, row - most[place], place + 1
            read[place], row = read[place] + 1, row + 1
        values[bag] = math.log(before[-1]) if before[-1] > TRUSTED else math.nan
        for state in range(states - 2, -1, -1):
            place = 0
            while read[place] == 0:
                read[place], row, place = most[place], row + most[place], place + 1
            read[place], row = read[place] - 1, row - 1
            for place in range(len(labels)):
                if read[place] < most[place]:
                    onwards = probabilities[row, labels[place]] * after[state + strides[place]]
                    after[state] += onwards
                    posterior[row, labels[place]] += before[state] * onwards / before[-1]
    return values, posterior
