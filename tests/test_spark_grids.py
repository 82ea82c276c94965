"""Spark on a projected grid."""

import numpy as np
import pytest
from pyspark.sql import functions as f
from reference import grids
from sparks.samples import assert_same_rows

import isotach
import isotach.spark

pytest_plugins = ["sparks.fixtures"]
pytestmark = pytest.mark.slow


@pytest.mark.usefixtures("pushdown")
def test_a_projected_grid_is_filtered_exactly_and_written_once_regridded(spark, gateway, client, dataset):
    grid = grids.Projected("+proj=lcc +lat_1=30 +lat_2=60 +lat_0=45 +lon_0=10", 40, 50, 50e3)
    client.write(dataset, grids.forecast(grid, ["t"], members=2, leads=1))
    frame, rows = isotach.spark.read(spark, dataset, "t", url=gateway.url), client.read(dataset, "t").to_arrow()
    lat, lon = rows["lat"].to_numpy(), rows["lon"].to_numpy()
    wanted = rows.filter((lat >= 44) & (lat <= 49) & (lon > 12))
    assert 0 < len(wanted) < len(rows) / 4
    assert_same_rows(frame.where(f.col("lat").between(44.0, 49.0) & (f.col("lon") > 12.0)).toArrow(), wanted)

    with pytest.raises(isotach.InvalidError, match="read them with the option grid"):
        isotach.spark.write(frame, f"{dataset}_copy", url=gateway.url)
    regular = isotach.spark.read(spark, dataset, "t", url=gateway.url, grid=1)
    isotach.spark.write(regular, f"{dataset}_copy", url=gateway.url)
    want = client.read(dataset, "t", grid=1).to_numpy()
    np.testing.assert_array_equal(client.read(f"{dataset}_copy", "t").to_numpy(), want)
