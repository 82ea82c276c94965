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


@pytest.fixture
def contradicting(cli, target, folder, tmp_path):
    """Reports that contradict a stored one, an earlier file and their own file, among sound ones."""

    def write(path, *rows):
        lines = [f"{station},1,2,2027-01-31 0{hour}:00,{t},{wind}\n" for station, hour, t, wind in rows]
        path.write_text("id,lat,lon,time,t,wind\n" + "".join(lines))

    write(tmp_path / "first.csv", ("a", 0, 1, ""), ("a", 1, 1, ""))
    cli("ingest", *target, tmp_path / "first.csv")
    write(folder / "one.csv", ("a", 0, 9, 9), ("a", 1, 9, 9), ("b", 0, 2, 2))
    write(folder / "three.csv", ("a", 0, 1, 1), ("c", 0, 3, 3), ("c", 0, 9, 9))
    write(folder / "two.csv", ("b", 0, 2, 9), ("d", 0, 4, 4))


def reports(client, dataset):
    table = client.stations(dataset, time="all").select(["id", "t", "wind"])
    return [tuple(row.values()) for row in table.to_pylist()]


SOUND = [("a", 1, 1), ("b", 2, 2), ("c", 3, 3), ("d", 4, 4), ("a", 1, None)]


def test_keep_going_loses_only_the_reports_that_conflict(contradicting, cli, target, folder, client, dataset):
    cli("ingest", *target, folder / "one.csv", code=4)
    assert len(reports(client, dataset)) == 2
    done = cli("ingest", *target, "--keep-going", folder, code=4)
    assert "added 4 reports" in done.stdout
    assert '2 reports conflict; in the first, the t of station "a" at 2027-01-31' in done.stderr
    assert all(name in done.stderr for name in ("one.csv", "two.csv", "three.csv", "3 failures;"))
    assert reports(client, dataset) == SOUND


def test_a_watch_loses_only_the_reports_that_conflict(contradicting, watch, client, dataset):
    with watch() as running:
        running.until_added(4)
        assert running.stop() == 4
    assert reports(client, dataset) == SOUND


def test_check_and_copy_count_reports_and_files_as_such(cli, tmp_path):
    store, source = tmp_path / "store", tmp_path / "202701311200.csv"
    source.write_text("id,lat,lon,time,t\na,1,2,2027-01-31,1\nb,1,2,2027-01-31,2\n")
    cli("ingest", "--store", store, "--dataset", "synop", source)
    cli("ingest", "--store", store, "--dataset", "raw", "--files", "--path", "p", "--timezone", "UTC", source)
    checked = cli("check", "--store", store).stdout
    assert "synop: checked 2 reports in" in checked
    assert "raw: checked 1 file in" in checked
    copied = cli("copy", "--from", store, "--to", tmp_path / "backup").stdout
    assert "synop: copied 2 reports (" in copied
    assert "raw: copied 1 file (" in copied
