"""Runs seal only when they are whole, as a user meets that: through ingest, write, a watch, ls and the metrics."""

# ruff: noqa: F811 (tests take the imported fixtures as arguments)

import json

import numpy as np
import pytest
import xarray as xr
from guarded import get, guarded_fixture  # noqa: F401
from test_ingest import message
from test_watch import folder, target, watch  # noqa: F401

import isotach

FIRST, SECOND, THIRD = "2024-01-31T00:00", "2024-02-01T00:00", "2024-02-02T00:00"
LEADS = (0, 6, 12, 18)
T2M, U10 = 167, 165


def grib(run, leads=LEADS, params=(T2M, U10), members=(None,), size=5):
    date, time = run.replace("-", "").replace(":", "").split("T")
    found = []
    for member in members:
        keys = {"dataDate": int(date), "dataTime": int(time)}
        if member is not None:
            keys |= {"productDefinitionTemplateNumber": 1, "number": member, "numberOfForecastsInEnsemble": size}
        found += [message(lead, paramId=param, **keys) for lead in leads for param in params]
    return b"".join(found)


def ensemble(run, members):
    """Member n has the value 10 n."""
    coords = {"member": members, "lead": np.array([0, 6], "m8[h]").astype("m8[ns]"), "lat": [1.0, 0], "lon": [0.0, 1]}
    values = 10 * np.array(members, np.float32).reshape(-1, 1, 1, 1) + np.zeros((2, 2, 2), np.float32)
    data = xr.DataArray(values, coords, list(coords), "t2m", {"units": "K"})
    return data.assign_coords(run=np.datetime64(run, "ns"))


@pytest.fixture(name="ingest")
def ingest_fixture(cli, target):
    def run(data, *flags):
        return json.loads(cli("ingest", *target, "--json", *flags, "-", input=data, text=False).stdout)["runs"][-1]

    return run


def latest(client, dataset):
    return client.runs(dataset, run="latest")["run"][0].as_py().strftime("%Y-%m-%dT%H:%M")


def assert_waits(client, dataset, outcome, why, stays=FIRST):
    assert (outcome["sealed"], outcome["why"]) == (False, why)
    assert client.runs(dataset, run="newest").select(["state", "gaps"]).to_pylist() == [{"state": "open", "gaps": why}]
    assert latest(client, dataset) == stays


def test_a_variable_is_awaited_until_its_loss_is_accepted(ingest, cli, target, client, dataset):
    assert ingest(grib(FIRST))["sealed"]
    assert_waits(client, dataset, ingest(grib(SECOND, params=[T2M])), "u10_height: absent")
    listed = json.loads(cli("ls", "datasets", *target, "--json").stdout)[0]
    assert (listed["runs_waiting"], listed["waits_for"]) == (1, f"run {SECOND}:00Z: u10_height: absent")

    assert "name the run" in cli("seal", *target, "--accept", code=2).stderr
    cli("seal", *target, "--accept", "--run", SECOND)
    assert ingest(grib(THIRD, params=[T2M]))["sealed"]


def test_one_variable_short_of_members_at_one_lead(ingest, client, dataset):
    assert ingest(grib(FIRST, [0, 6], members=range(5)))["sealed"]
    most = grib(SECOND, [0], members=range(5)) + grib(SECOND, [6], [T2M], range(5)) + grib(SECOND, [6], [U10], range(2))
    assert_waits(client, dataset, ingest(most), "u10_height: no members 2..4 at lead 6h")
    assert ingest(grib(SECOND, [6], [U10], range(2, 5)))["sealed"]


def test_neither_a_new_hour_nor_one_short_run_lets_lead_0_pass(ingest, cli, target, client, dataset):
    ingest(grib(FIRST))
    assert_waits(client, dataset, ingest(grib("2024-01-31T12:00", [0])), "no leads 6h..18h")
    ingest(grib(SECOND, [0]))
    cli("seal", *target, "--run", SECOND)
    assert_waits(client, dataset, ingest(grib(THIRD, [0])), "no leads 6h..18h", stays=SECOND)


def test_two_of_the_usual_ten_written_members(client, dataset):
    client.write(dataset, ensemble(FIRST, list(range(10))))
    assert_waits(client, dataset, client.write(dataset, ensemble(SECOND, [0, 1]))["runs"][0], "no members 2..9")

    def mean(**keys):
        return client.read(dataset, "t2m", lead=0, points=[(0, 0)], ensemble="mean", **keys).to_numpy().item()

    assert mean() == 45
    with pytest.raises(isotach.InvalidError, match=r"2 of the usual 10 members.*min_members"):
        mean(run="newest")
    assert mean(run="newest", min_members=2) == 5
    client.seal(dataset, SECOND, accept=True)
    assert client.write(dataset, ensemble(THIRD, [0, 1]))["runs"][0]["sealed"]


@pytest.mark.parametrize(
    ("early", "why"),
    [
        ({"members": [0]}, "no member 1; only 1 of 2 announced members"),
        ({"members": [0, 1], "leads": [18]}, "no leads 0h..12h"),
    ],
)
def test_a_watch_seals_no_run_that_has_gaps(ingest, watch, folder, client, dataset, early, why):
    ingest(grib(FIRST, members=[0, 1], size=2))
    (folder / "early").write_bytes(grib(SECOND, size=2, **early))
    with watch("--seal-lead", "18h", "--seal-after", "100ms") as running:
        running.until(lambda: len(running.commits()) == 2)  # the file, and the attempt after the quiet time
        assert_waits(client, dataset, running.commits()[-1]["runs"][0], why)
        (folder / "rest").write_bytes(grib(SECOND, members=[0, 1], size=2))
        running.until(running.sealed)
    assert latest(client, dataset) == SECOND


def test_a_declaration_covers_the_first_run(ingest, cli, target, client, dataset):
    cli("expect", *target, "--variables", "2t,u10", "--leads", "0..18h/6h")
    cli("expect", *target, "--add", "--hours", "6,18", "--leads", "0,6h")
    assert cli("expect", *target).stdout.splitlines() == [
        f"{dataset}: variables 2t,u10 leads 0..18h/6h",
        f"{dataset}: hours 6,18 leads 0,6h",
    ]
    assert ingest(grib(FIRST, [0], [T2M]))["why"] == "no leads 6h..18h; u10: absent"
    assert ingest(grib(FIRST))["sealed"]
    assert ingest(grib("2024-01-31T06:00", [0, 6]))["sealed"]

    assert not ingest(grib(SECOND, [0, 6], [T2M]))["sealed"]
    declared = client.expect(dataset, variables="t2m", leads=np.array([0, 6], "m8[h]"))
    assert [run["sealed"] for run in declared["runs"]] == [True]
    assert client.expect(dataset)["expected"] == [{"variables": ["t2m"], "leads": ["0s", "21600s"]}]
    assert "needs a step" in cli("expect", *target, "--leads", "0..18h", code=2).stderr
    assert client.expect(dataset, reset=True)["expected"] == []


def test_metrics_say_what_waits_and_name_only_what_may_be_read(guarded):
    admin = guarded.connect("admin")
    for name in ("show_ens", "secret_ens"):
        admin.write(name, ensemble(FIRST, [0, 1, 2]))
        admin.write(name, ensemble(SECOND, [0]))

    def scrape():
        lines = guarded.get("/metrics", "reader").text.splitlines()
        return {line.split()[0]: float(line.split()[1]) for line in lines if line.startswith("isotach_waiting")}

    seen = scrape()
    for name in ("show_ens", ""):
        assert seen.pop(f'isotach_waiting_runs{{dataset="{name}"}}') == 1
        assert seen.pop(f'isotach_waiting_run_gaps{{dataset="{name}",missing="members"}}') == 1
        assert seen.pop(f'isotach_waiting_run_age_seconds{{dataset="{name}"}}') > 0
    assert seen == {}
    with pytest.raises(isotach.ForbiddenError):
        guarded.connect("reader").expect("show_ens", members=0)
    for name in ("show_ens", "secret_ens"):
        admin.write(name, ensemble(SECOND, [1, 2]))
    assert set(scrape().values()) == {0}


def test_a_control_that_comes_as_a_plain_forecast_seals_its_ensemble(ingest, client, dataset):
    keys = {"productDefinitionTemplateNumber": 1, "numberOfForecastsInEnsemble": 51}
    perturbed = b"".join(message(24, np.full(496, 280.0), **keys, number=n) for n in range(1, 51))
    assert ingest(perturbed)["why"] == "only 50 of 51 announced members"
    assert ingest(message(24, np.full(496, 331.0)), "--member", "0")["sealed"]
    assert np.unique(client.read(dataset, "t2m", ensemble="mean").to_numpy()).tolist() == [281]


def test_fields_without_a_time_are_listed_and_removed(cli, target, gateway, client, dataset):
    data = ensemble(FIRST, [0, 1])
    client.write(dataset, data)
    client.write(dataset, data.isel(member=0, lead=0, drop=True).drop_vars("run").rename("people"))
    assert client.variables(dataset, run="static")["name"].to_pylist() == ["people"]
    described = get(f"{gateway.http}/v1/datasets/{dataset}/variables").json()
    assert [(v["name"], v["static"], v["timeless"]) for v in described] == [
        ("people", True, True),
        ("t2m", False, False),
    ]
    assert "never expire" in cli("unpin", *target, "--run", "static", code=2).stderr

    assert "1 static field" in cli("rm", *target, "--run", "static", "--yes").stdout
    assert client.variables(dataset)["name"].to_pylist() == ["t2m"]
    assert latest(client, dataset) == FIRST
