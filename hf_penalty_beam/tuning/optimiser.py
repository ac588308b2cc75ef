"""Maximise a function of a few weights, with Optuna."""

from collections.abc import Callable

import numpy as np
import optuna

Ranges = dict[str, tuple[float, float]]
Values = dict[str, float]

CHEAP_TRIALS = 60  # For weights that are tried on cached hypotheses.


def maximise(
    objective: Callable[[Values], float],
    ranges: Ranges,
    first: Values,
    trials: int,
    seed: int,
    is_late: Callable[[], bool] = lambda: False,
) -> Values:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=max(3, trials // 6))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    optuna.logging.set_verbosity(verbosity)
    study.enqueue_trial({name: float(np.clip(first[name], *ranges[name])) for name in ranges})
    for _ in range(trials):
        trial = study.ask()
        study.tell(
            trial, objective({name: trial.suggest_float(name, *ranges[name]) for name in ranges})
        )
        if is_late():
            break
    return study.best_params
