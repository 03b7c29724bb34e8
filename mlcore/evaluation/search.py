"""Choosing the next settings to try, with Optuna."""

from collections.abc import Mapping, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from mlcore.settings import Setting

_RANDOM_TRIALS = 4

optuna.logging.set_verbosity(optuna.logging.WARNING)


def propose(
    varied: Sequence[Setting], tried: Sequence[tuple[Mapping[str, Any], float | None]], seed: int
) -> dict[str, Any]:
    """Values for `varied`, given earlier settings and their scores (None where one failed). The first is the defaults.

    It keeps no state, so a search that resumes goes on as it would have.
    """
    if not tried:
        return {setting.name: setting.default for setting in varied}
    space = {setting.name: _distribution(setting) for setting in varied}
    sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=(seed + len(tried)) % 2**32)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for values, score in tried:
        # A failure counts as the worst score, or Optuna would not learn to keep away from it.
        params = {name: values[name] for name in space}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=space, value=score or 0.0))
    proposed = study.ask(space).params
    return {setting.name: _rounded(setting, proposed[setting.name]) for setting in varied}


def _distribution(setting: Setting) -> BaseDistribution:
    if isinstance(setting.default, bool | str):
        return CategoricalDistribution(setting.choices or (False, True))
    if isinstance(setting.default, int):
        return IntDistribution(int(setting.low), int(setting.high), log=setting.log)
    return FloatDistribution(setting.low, setting.high, log=setting.log)


def _rounded(setting: Setting, value: Any) -> Any:
    """So that typing what a page shows repeats the trial."""
    return min(max(float(f"{value:.3g}"), setting.low), setting.high) if isinstance(setting.default, float) else value
