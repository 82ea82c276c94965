"""Seeded random requests agree with the reference, and are the same to the bit in every layout and kernel.

ISOTACH_QUERY_SCALE=20 makes twenty times as many. A failure prints its request.
"""

import numpy as np
import pyarrow.compute as pc
import pytest
from reference import compare
from reference.compare import SCALE
from reference.draws import Draw
from reference.model import Model

pytest_plugins = ["reference.fixtures"]


def draws(archive, batch, size=25):
    return [Draw(archive, seed) for seed in range(batch * size, (batch + 1) * size)]


@pytest.mark.parametrize(
    ("name", "batch"),
    [(name, batch) for name, batches in {"ens": 4, "era": 2, "globe": 1}.items() for batch in range(batches * SCALE)],
)
def test_values(gateways, name, batch):
    compare.check_many(gateways, [draw.request() for draw in draws(gateways.archives[name], batch)], least=0.6)


@pytest.mark.parametrize("batch", range(2 * SCALE))
def test_scores(gateways, batch):
    requests = [draw.verification("era") for draw in draws(gateways.archives["ens"], batch)]
    compare.check_many(gateways, requests, least=0.6)


@pytest.mark.parametrize("seed", range(8 * SCALE))
def test_several_datasets_come_in_the_units_of_the_first(gateways, seed):
    draw = Draw(gateways.archives["coarse"], seed)
    names = draw.sample(["ens", "coarse", "globe", "era"], draw.randint(2, 4))
    request = {"variables": {"t2m": "t2m", "tp": "tp", "square": "(t2m - 3) ** 2"}}
    request["time"] = {"from": "2026-03-27T00:00", "to": "2026-03-28T12:00"}
    request |= draw.choice([{"period": "6h"}, {"over": "12h:mean", "period": "6h"}])
    request |= draw.choice(
        [{"points": [[50.3, 1.2], [44, 351.9]]}, {"areas": {"a": "POLYGON((-3 48,4 47,1 53,-3 48))"}}]
    )
    table = gateways.main.read(names, **request).to_arrow()
    array = gateways.main.read(names, **request).to_xarray()

    assert pc.unique(table["dataset"]).to_pylist() == names == array.dataset.values.tolist()
    units = {name: gateways.archives[names[0]].variables[name].units for name in ("t2m", "tp")}
    for name in names:
        own = table.filter(pc.equal(table["dataset"], name))
        own = own.drop_columns([column for column in ["member"] if column in own.column_names and name != "ens"])
        assert compare.check_answer(own, gateways.archives, request | {"dataset": name, "units": units}) > 0.5
        alone = array.sel(dataset=name)
        for column in request["variables"]:
            assert float(alone[column].mean()) == pytest.approx(pc.mean(own[column]).as_py(), rel=1e-5), (
                f"{column} of {name}"
            )
    for what, client, keys in gateways.others:
        compare.assert_identical(table, client.read(names, **request, **keys).to_arrow(), what)


@pytest.mark.parametrize("name", ["ens", "era", "globe"])
@pytest.mark.parametrize("seed", range(4 * SCALE))
def test_a_saved_product_holds_what_the_request_gives(gateways, dataset, name, seed):
    draw = Draw(gateways.archives[name], f"save {seed}")
    request = draw.request()
    while not has_maps_with_values(gateways.archives, request):
        request = draw.request()
    gateways.main.read(**request).save(dataset)

    with compare.quietly():
        model = Model(gateways.archives, request)
        expected = model.cells()
    for column, cells in expected.items():
        saved = gateways.main.read(dataset, column, run="all").to_arrow()
        rows = compare.rows_by_key(saved, model.reader.places.labels)
        for (run, member, level, valid), cell in cells.items():
            if np.nan_to_num(cell.values).any():
                member, level = (
                    (member if "member" in saved.column_names else None),
                    (level if "level" in saved.column_names else None),
                )
                row = rows[valid if model.archive.analysis else run, member, level, valid]
                compare.check_cell(compare.column(saved, column)[row], cell, f"{column} of {request}")
                if cell.period:
                    assert saved["period_hours"][row.start].as_py() * 3600 == cell.period


def has_maps_with_values(archives, request):
    if {"points", "areas"} & request.keys():
        return False
    columns = compare.expected_or_none(archives, request) or {}
    return bool(columns) and all(
        any(np.nan_to_num(c.values).any() for c in cells.values()) for cells in columns.values()
    )
