"""Holds a gateway's answers to the reference, and to each other."""

import contextlib
import json
import os
import warnings

import numpy as np
import pyarrow as pa
import xarray as xr
from pyarrow import flight

import isotach
from reference.archive import HOUR
from reference.model import Model, RefusedError
from reference.scores import scores

SCALE = int(os.environ.get("ISOTACH_QUERY_SCALE", "1"))  # multiplies the number of random requests


def column(table, name):
    values = table[name]
    if pa.types.is_timestamp(values.type):
        return values.cast(pa.int64()).to_numpy() // 10**6
    return values.to_numpy()


def outputs(table):
    return [field.name for field in table.schema if field.type == pa.float32()]


def rows_by_key(table, labels):
    """Cuts a table into runs of all places, and returns the place of each under its run, member, level and time."""
    places = len(next(iter(labels.values())))
    assert table.num_rows % places == 0, f"{table.num_rows} rows for {places} places"
    for name, expected in labels.items():
        actual = column(table, name).reshape(-1, places)
        same = np.isclose(actual, expected, rtol=0, atol=1e-3) if name in ("lat", "lon") else actual == expected
        assert same.all(), f"{name} is {actual[0]}, not {expected}"
    keys = []
    for name in ("run" if "run" in table.column_names else "valid_time", "member", "level", "valid_time"):
        if name in table.column_names:
            values = column(table, name).reshape(-1, places)
            assert (values == values[:, :1]).all(), f"{name} changes between places"
            keys.append(values[:, 0].tolist())
        else:
            keys.append([None] * (table.num_rows // places))
    rows = {key: slice(n * places, (n + 1) * places) for n, key in enumerate(zip(*keys, strict=True))}
    assert len(rows) * places == table.num_rows, "rows repeat"
    return rows


def check_table(table, model):
    """Returns the share of the values that are not null. Rows that are all null may be left out on either side."""
    expected = model.cells()
    assert outputs(table) == list(expected)
    rows = rows_by_key(table, model.reader.places.labels)
    if "lead_hours" in table.column_names and not model.archive.analysis:
        assert (column(table, "run") + column(table, "lead_hours") * HOUR == column(table, "valid_time")).all()
    for name, cells in expected.items():
        values = column(table, name)
        assert np.isnan(values).sum() == table[name].null_count, f"{name} holds NaN where it should hold null"
        own = [f"{c}_period_hours" for c in model.columns if name == c or name.startswith(f"{c}_")]
        periods = next((column(table, n) for n in [*own, "period_hours"] if n in table.column_names), None)
        for key in sorted(rows.keys() | cells.keys(), key=str):
            where = f"{name} at {describe(key)}"
            if key not in rows or key not in cells:
                extra = values[rows[key]] if key in rows else cells[key].values
                empty = np.isnan(extra) | ((extra == 0) & name.endswith("_count"))
                assert empty.all(), f"{where} is {'unexpected' if key in rows else 'absent'}: {extra[:5]}"
                continue
            actual, cell = values[rows[key]], cells[key]
            check_cell(actual, cell, where)
            if cell.period and not np.isnan(actual).all() and not name.endswith("_count"):
                assert periods is not None, f"{where} has no period"
                assert (periods[rows[key]] * HOUR == cell.period).all(), (
                    f"{where} has the period {periods[rows[key]][0]}"
                )
    assert not model.depends_on_step(), "the answer depends on the step"
    return 1 - np.mean([table[name].null_count / table.num_rows for name in expected]) if table.num_rows else 0


def check_cell(actual, cell, where):
    error = abs((actual - cell.values + 180) % 360 - 180 if cell.circular else actual - cell.values)
    wrong = np.flatnonzero(~((error <= cell.tolerance) | (np.isnan(actual) & np.isnan(cell.values))))
    assert not wrong.size, f"{where}, places {wrong[:4]}: {actual[wrong[:4]]}, not {cell.values[wrong[:4]]}"


def describe(key):
    run, member, level, valid = key
    return f"run {np.datetime64(run, 's')} + {(valid - run) / HOUR:g} h, member {member}, level {level}"


def check_scores(table, archives, request):
    """Returns how many scores there were to compare."""
    expected, compared = scores(archives, request), 0
    levels = table["level"].to_pylist() if "level" in table.column_names else [None] * table.num_rows
    keys = list(zip(levels, column(table, "lead_hours") * HOUR, strict=True))
    for name in [name for name in table.column_names if name != "level" and not name.endswith("_hours")]:
        wanted = expected.get(name, {})
        assert wanted.keys() <= set(keys), f"{name} lacks {wanted.keys() - set(keys)}"
        for key, actual in zip(keys, table[name].to_pylist(), strict=True):
            if key not in wanted:
                assert actual == (0 if name.endswith("_count") else None), f"{name} at {key} is {actual}"
                continue
            check_cell(np.array([actual], float), wanted[key], f"{name} at {key}")
            compared += 1
    return compared


def check_array(array, table):
    """Every row of the table is found in the array by its labels, and the array holds nothing more."""
    order = ["run", "valid_time", "member", "level", "lead", "lat", "lon", "point", "area"]
    labels = {name: column(table, name) for name in order if name in table.column_names}
    if "lead_hours" in table.column_names:
        labels["lead"] = column(table, "lead_hours") * HOUR

    def plain(values):
        if values.dtype.kind in "Mm":
            return np.where(np.isnat(values), np.nan, values.astype(f"{values.dtype.kind}8[s]").astype(np.int64))
        return values

    indexes = {}
    for dim in array.dims:
        position = {label: n for n, label in enumerate(plain(array[dim].values).tolist())}
        distinct, inverse = np.unique(labels[dim], return_inverse=True)
        indexes[dim] = xr.Variable("row", np.array([position[label] for label in distinct.tolist()], int)[inverse])
    found = array.isel(indexes)
    assert list(array.data_vars) == outputs(table)
    for name, variable in array.data_vars.items():
        assert list(variable.dims) == [dim for dim in order if dim in variable.dims]
        values = column(table, name)
        present = ~np.isnan(values)
        actual = np.broadcast_to(found[name].values, values.shape)
        if set(variable.dims) == set(array.dims):
            np.testing.assert_array_equal(actual, values, name)
            assert name.endswith("_count") or variable.count() == present.sum(), f"{name} has values without rows"
        else:  # the table lacks the rows of members and levels that only repeat it
            np.testing.assert_array_equal(actual[present], values[present], name)
        assert variable.attrs.get("units", "") == (table.field(name).metadata or {}).get(b"units", b"").decode()
        if coordinate := variable.attrs.get("period_coordinate"):
            own = next(n for n in (f"{coordinate}_hours", "period_hours") if n in table.column_names)
            periods = np.broadcast_to(plain(found[coordinate].values), values.shape)
            np.testing.assert_array_equal(periods[present], column(table, own)[present] * HOUR, coordinate)
    for name in labels.keys() & found.coords.keys():
        np.testing.assert_array_equal(
            np.broadcast_to(plain(found[name].values), labels[name].shape), labels[name], name
        )


def assert_identical(table, other, what):
    assert table.schema.equals(other.schema), what
    assert table.num_rows == other.num_rows, what
    for name in table.column_names:
        ours, theirs = table[name].to_numpy(), other[name].to_numpy()
        if ours.dtype.kind == "f":
            ours, theirs = ours.view(f"u{ours.itemsize}"), theirs.view(f"u{ours.itemsize}")
        differ = np.flatnonzero(ours != theirs)
        assert not differ.size, (
            f"{what}: {differ.size} rows of {name} differ; row {differ[0]} has {other[name][differ[0]]}, "
            f"not {table[name][differ[0]]}"
        )


def read_endpoints(url, request):
    """Returns the table of each endpoint."""
    with flight.connect(url) as client:
        info = client.get_flight_info(flight.FlightDescriptor.for_command(json.dumps(request)))
        return [client.do_get(endpoint.ticket).read_all() for endpoint in info.endpoints]


def check_answer(table, archives, request):
    with quietly():
        if "verify" in request:
            return check_scores(table, archives, request)
        return check_table(table, Model(archives, request))


def quietly():
    """numpy warns of each statistic of nothing, and of each comparison with NaN."""
    return warnings.catch_warnings(action="ignore", category=RuntimeWarning)


def check(gateways, request):
    """Puts a request to every gateway, and its answer to the reference. Returns how much there was to compare."""
    table = gateways.main.read(**request).to_arrow()
    substance = check_answer(table, gateways.archives, request)
    check_array(gateways.main.read(**request).to_xarray(), table)
    for name, client, keys in gateways.others:
        assert_identical(table, client.read(**request, **keys).to_arrow(), name)
    parts = [gateways.main.read(**request, part={"index": index, "of": 3}).to_arrow() for index in range(3)]
    assert_identical(table, pa.concat_tables(parts), "three parts")
    return substance


def check_many(gateways, requests, least=0.75):
    """Checks random requests, most of which must have an answer that is not largely null."""
    substantial = 0
    for request in requests:
        try:
            substantial += _check_or_refusal(gateways, request) > 0.25
        except Exception as error:
            error.add_note(json.dumps(request))
            raise
    assert substantial >= least * len(requests)


def _check_or_refusal(gateways, request):
    try:
        return check(gateways, request)
    except isotach.NotFoundError:
        expected = expected_or_none(gateways.archives, request)
        if expected and all(any(np.nan_to_num(c.values).any() for c in cells.values()) for cells in expected.values()):
            raise
        return 0
    except isotach.InvalidError as error:
        if "depend on the step" not in str(error):
            raise
        with quietly():
            model = Model(
                gateways.archives, {key: value for key, value in request.items() if key != "verify"} | where(request)
            )
            model.cells()
        assert model.depends_on_step(), error
        return 1


def where(request):
    """Observations say where a request reads. Any place will do to learn its steps."""
    return {"points": [[0, 0]]} if "observations" in request.get("verify", {}) else {}


def expected_or_none(archives, request):
    with quietly(), contextlib.suppress(RefusedError):
        if "verify" in request:
            return scores(archives, request)
        model = Model(archives, request)
        cells = model.cells()
        return None if model.depends_on_step() else cells
    return None
