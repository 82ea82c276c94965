"""Verification. CRPS comes from scoringrules."""

import math

import numpy as np
import scoringrules

from reference import expression
from reference.archive import moment
from reference.model import Cell, Model, Reader


def scores(archives, request):
    """Returns {column: {(level, lead): Cell}} with every score there is, for the leads that have a case."""
    verify = request["verify"]
    if "observations" in verify:
        request = request | {"points": verify["observations"]}
    model, result = Model(archives, request), {}
    for column in model.columns:
        for level in model.levels:
            if "observations" in verify:
                steps = list(model.steps(column, level))
                for step in steps:
                    step.truth = _observed(model, column, step)
            else:
                steps = list(model.steps(column, level, _analysed(archives, model, column, level)))
            for lead in {step.end - step.run for step in steps}:
                cases = [step for step in steps if step.end - step.run == lead]
                values = np.concatenate([step.values for step in cases], -1)
                truth = np.concatenate([step.truth.ravel() for step in cases])
                weights = np.tile(model.reader.places.weights, len(cases))
                counted = ~np.isnan(values.sum(0) + truth) & (weights > 0)
                if counted.any():
                    for name, score in _score(values[:, counted], truth[counted], weights[counted]).items():
                        exact = name == "count" or name.startswith("rank")
                        tolerance = 1e-6 if exact else model.tolerance(column, values)
                        result.setdefault(f"{column}_{name}", {})[level, lead] = Cell(np.array([score]), 0, tolerance)
    return result


def _observed(model, column, step):
    verify = model.request["verify"]
    table = verify["observations"]
    values = np.array(table[column], np.float32).astype(float)
    if column in verify.get("units", {}):
        target = model.request.get("units", {}).get(column, model.reader.units[model.inputs[column][0]])
        values = expression.convert(values, verify["units"][column], target)
    return np.where(np.array([*map(moment, table["time"])]) == step.end, values, np.nan)


def _analysed(archives, model, column, level):
    reader = Reader(archives, model.request["verify"]["against"], model.request)
    reader.units = model.reader.units

    def truth(step):
        periods = {name: reader.periods(name, None, math.inf) for name in model.inputs[column]}
        return reader.derive(column, model.columns[column], periods, step.start, step.end, [None], level)

    return truth


def _score(members, truth, weights):
    def mean(values):
        return np.average(values, weights=weights)

    error = members.mean(0) - truth
    result = {"count": truth.size, "bias": mean(error), "mae": mean(abs(error)), "rmse": np.sqrt(mean(error**2))}
    result["crps"] = mean(scoringrules.crps_ensemble(truth, members.T, estimator="qd", backend="numpy"))
    if len(members) > 1:
        result["crps_fair"] = mean(scoringrules.crps_ensemble(truth, members.T, estimator="pwm", backend="numpy"))
        result["spread"] = np.sqrt(mean(members.var(0, ddof=1)))
    below, tied = (members < truth).sum(0), (members == truth).sum(0)
    for rank in range(len(members) + 1):
        result[f"rank_{rank}"] = mean(((below <= rank) & (rank <= below + tied)) / (tied + 1))
    return result
