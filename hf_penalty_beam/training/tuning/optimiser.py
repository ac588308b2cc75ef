"""Maximise a noisy function of a few weights, with Optuna."""

from collections.abc import Callable, Sequence

import numpy as np
import optuna

Ranges = dict[str, tuple[float, float]]
Values = dict[str, float]

CHEAP_TRIALS = 100  # For weights that are tried on cached hypotheses.
# The cost of moving a weight across its whole range. It is about the noise of one decoding, so
# weights with little effect stay where they are instead of following that noise.
_MOVE_COST = 0.25


def maximise(
    objective: Callable[[Values], float],
    ranges: Ranges,
    initial: Values,
    trials: int,
    seed: int,
    guesses: Sequence[Values] = (),
    is_out_of_time: Callable[[], bool] = lambda: False,
) -> Values:
    """Try `initial`, then each of `guesses` as a change to the best so far, then search with TPE."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=max(3, trials // 6))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    optuna.logging.set_verbosity(verbosity)
    initial = {name: float(np.clip(initial[name], *ranges[name])) for name in ranges}
    study.enqueue_trial(initial)
    for number in range(trials):
        if 0 < number <= len(guesses):
            study.enqueue_trial(study.best_params | guesses[number - 1])
        trial = study.ask()
        values = {name: trial.suggest_float(name, *ranges[name]) for name in ranges}
        moved = sum(abs(values[n] - initial[n]) / (high - low) for n, (low, high) in ranges.items())
        study.tell(trial, objective(values) - _MOVE_COST * moved)
        if is_out_of_time():
            break
    return study.best_params
