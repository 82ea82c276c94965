"""What `--keep-going` and `--watch` store beside a conflict is the same in a store and through a gateway."""

import numpy as np
import pytest
from test_ingest import message
from test_watch import folder, target, watch  # noqa: F401

# ruff: noqa: F811 - the fixtures are imported


@pytest.fixture
def mixed(cli, target, folder, tmp_path):
    """A file whose second of three fields conflicts with a stored one."""
    (tmp_path / "first").write_bytes(message(6, np.full(496, 1.0)))
    cli("ingest", *target, tmp_path / "first")
    (folder / "mixed").write_bytes(b"".join(message(lead, np.full(496, 5.0)) for lead in (0, 6, 12)))


def stored(client, dataset):
    return client.read(dataset, "*").to_numpy()[:, 0, 0].tolist()


def test_keep_going_loses_only_the_field_that_conflicts(mixed, cli, target, folder, client, dataset):
    done = cli("ingest", *target, "--keep-going", folder, code=4)
    assert "read 2 fields" in done.stdout
    assert "mixed, message 2" in done.stderr
    assert "1 failure;" in done.stderr
    assert stored(client, dataset) == [5, 1, 5]


def test_a_watch_loses_only_the_field_that_conflicts(mixed, watch, client, dataset):
    with watch() as running:
        running.until_added(2)
        assert running.stop() == 4
    assert stored(client, dataset) == [5, 1, 5]


def test_keep_going_loses_only_the_file_that_conflicts(cli, target, folder, client, dataset):
    flags = [*target, "--files", "--path", "scan", "--timezone", "UTC"]
    (folder / "202701311200.bin").write_bytes(b"first")
    cli("ingest", *flags, folder)
    (folder / "202701311200.bin").write_bytes(bytes(3 << 20))
    (folder / "202701311206.bin").write_bytes(b"second")
    assert "202701311200.bin" in cli("ingest", *flags, "--keep-going", folder, code=4).stderr
    assert client.files(dataset)["bytes"].to_pylist() == [5, 6]


def test_keep_going_loses_only_the_reports_in_other_units(cli, target, folder, client, dataset):
    for name, units, hour in [("a", "degC", 0), ("b", "K", 1), ("c", "degC", 2)]:
        (folder / f"{name}.csv").write_text(f"id,lat,lon,time,t ({units})\nx,1,2,2027-01-31 0{hour}:00,{hour}\n")
    assert "b.csv" in cli("ingest", *target, "--keep-going", folder, code=4).stderr
    assert client.stations(dataset, time="all")["t"].to_pylist() == [0, 2]
