"""The columns of a table of points reach the gateway, whichever library holds the table."""

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest

import isotach

FARMS = {"lat": [50.0, 55.0], "lon": [10.0, 5.0], "owner": ["a", "b"], "capacity_mw": [2, 5]}


def as_geojson(columns):
    features = [
        {"type": "Feature", "geometry": {"type": "Point", "coordinates": [lon, lat]}, "properties": {"capacity_mw": mw}}
        for lat, lon, _, mw in zip(*columns.values(), strict=True)
    ]
    return {"type": "FeatureCollection", "features": features}


def as_records(columns):
    return pd.DataFrame(columns).to_records(index=False)


@pytest.mark.parametrize("table", [dict, pd.DataFrame, polars.DataFrame, pa.table, as_records, as_geojson])
def test_a_sum_over_points_must_say_its_weights(client, sample, table):
    def read(**keys):
        return client.read("sample", "t2m", points=table(FARMS), lead=0, member=0, **keys).to_numpy()

    with pytest.raises(isotach.InvalidError, match="capacity_mw"):
        read(reduce="sum")
    np.testing.assert_allclose(read(reduce="sum", weight="capacity_mw"), read() @ [2, 5], rtol=1e-6)
    np.testing.assert_allclose(read(reduce="sum", weight=1), read().sum(), rtol=1e-6)
