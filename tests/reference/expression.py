"""Expressions, for those that are also Python, and the few units that the tests use."""

import ast

import numpy as np

# Each unit as a factor and an offset from the first of its kind.
UNITS = {
    "K": (1, 0),
    "degC": (1, 273.15),
    "degF": (5 / 9, 459.67 * 5 / 9),
    "m s-1": (1, 0),
    "m s**-1": (1, 0),
    "km/h": (1 / 3.6, 0),
    "kt": (1852 / 3600, 0),
    "mm": (1, 0),
    "kg m-2": (1, 0),
    "kg m**-2": (1, 0),
    "m": (1000, 0),
    "in": (25.4, 0),
}

_FUNCTIONS = {
    **{name: getattr(np, name) for name in ("hypot", "sqrt", "exp", "clip", "abs", "isnan")},
    "min": np.minimum,
    "max": np.maximum,
    "curve": np.interp,
    "where": lambda condition, then, otherwise: _unless_missing(np.where(condition != 0, then, otherwise), condition),
    "wind_direction": lambda u, v: (270 - np.degrees(np.arctan2(v, u))) % 360,
}
_OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Eq: np.equal,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
}


def convert(values, source, target):
    if source == target:
        return values
    (factor, offset), (target_factor, target_offset) = UNITS[source], UNITS[target]
    return (values * factor + offset - target_offset) / target_factor


def inputs(text):
    names = [node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)]
    return [name for name in dict.fromkeys(names) if name not in _FUNCTIONS]


def evaluate(text, values):
    def visit(node):
        match node:
            case ast.Name(name):
                return values[name]
            case ast.Constant(number):
                return float(np.float32(number))
            case ast.List(items):
                return [*map(visit, items)]
            case ast.UnaryOp(ast.USub(), operand):
                return -visit(operand)
            case ast.Call(ast.Name(name), arguments):
                return _FUNCTIONS[name](*map(visit, arguments)) * 1.0
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) | ast.BoolOp(op, [left, right]):
                left, right = visit(left), visit(right)
                return _unless_missing(_OPERATORS[type(op)](left, right), left + right)
        raise NotImplementedError(ast.dump(node))

    return visit(ast.parse(text, mode="eval").body)


def _unless_missing(result, operand):
    return np.where(np.isnan(operand), np.nan, result)
