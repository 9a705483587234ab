"""Logistic regression with an L2 penalty on all but the intercept."""

import numpy as np

_MOST_STEPS = 100
_SETTLED = 1e-10


def probability(log_odds: np.ndarray) -> np.ndarray:
    odds = np.exp(-np.abs(log_odds))
    return np.asarray(np.where(log_odds >= 0, 1, odds) / (1 + odds))


def logit(shares: np.ndarray | float) -> np.ndarray:
    return np.asarray(np.log(shares / (1 - shares)))


def total_loss(features: np.ndarray, labels: np.ndarray, coefficients: np.ndarray) -> float:
    log_odds = coefficients[0] + features @ coefficients[1:]
    return float((np.logaddexp(0, log_odds) - labels * log_odds).sum())


def regress(
    features: np.ndarray, labels: np.ndarray, penalty: float, start: np.ndarray | None = None
) -> np.ndarray:
    """The intercept and the weights, by Newton's method. `penalty` is scikit-learn's 1 / C."""
    design = np.column_stack([np.ones(len(labels)), features])
    ridge = np.array([0.0] + [penalty] * features.shape[1])

    def cost(coefficients: np.ndarray) -> float:
        return total_loss(features, labels, coefficients) + float(ridge @ coefficients**2) / 2

    coefficients = np.zeros(len(ridge)) if start is None else start
    lowest = cost(coefficients)
    for _ in range(_MOST_STEPS):
        fitted = probability(design @ coefficients)
        gradient = design.T @ (fitted - labels) + ridge * coefficients
        step = np.linalg.solve((design.T * (fitted * (1 - fitted))) @ design + np.diag(ridge), gradient)
        if gradient @ step < _SETTLED * len(labels):
            return np.asarray(coefficients - step)
        # A whole step overshoots where the classes all but separate.
        while (reached := cost(coefficients - step)) > lowest:
            step /= 2
        coefficients, lowest = coefficients - step, reached
    return np.asarray(coefficients)
