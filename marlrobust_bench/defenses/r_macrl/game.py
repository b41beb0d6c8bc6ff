"""Solving a zero-sum game."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog


def maximin(payoffs: NDArray[np.float64]) -> NDArray[np.float64]:
    """The mixture p of rows that solves max_p min_q p^T U q. The columns' is `maximin(-payoffs.T)`."""
    # With positive payoffs, p divided by the game's value is the smallest x with U^T x >= 1.
    positive = 1 + (payoffs - payoffs.min()) / (np.ptp(payoffs) or 1)
    weights: NDArray[np.float64] = linprog(np.ones(len(payoffs)), -positive.T, -np.ones(payoffs.shape[1])).x.clip(min=0)
    mixture: NDArray[np.float64] = weights / weights.sum()
    return mixture
