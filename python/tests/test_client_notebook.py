"""What a person meets in a notebook: keywords, printed tables, and selections that other tools take."""

import html.parser
import pickle
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from IPython.core.completer import provisionalcompleter
from IPython.core.interactiveshell import InteractiveShell
from samples import forecast

import isotach
from isotach.keys import FileKeys, Keys, StationKeys
from isotach.request import encode

HOSTILE = '<img src=x onerror="alert(1)">&amp;$x$\x1b[2J'
NOWHERE = isotach.connect("127.0.0.1:1")


class Page(html.parser.HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize(
    ("call", "typo", "meant"),
    [
        (lambda: NOWHERE.read("ens", "t2m", leads="6h"), "leads", "lead"),
        (lambda: NOWHERE.read("ens", "t2m").then(neighborhood="9km:max"), "neighborhood", "neighbourhood"),
        (lambda: NOWHERE.read("ens", "t2m", then={"ensemle": "mean"}), "ensemle", "ensemble"),
        (lambda: NOWHERE.read("ens", "a.t2m", inputs={"a": {"Run": "previous"}}), "Run", "run"),
        (lambda: NOWHERE.stations("synop", ids="01009"), "ids", "id"),
        (lambda: NOWHERE.read_file("radar", "mosaic", befor="2027-01-01"), "befor", "before"),
    ],
)
def test_a_typo_is_caught_before_any_call(call, typo, meant):
    with pytest.raises(isotach.InvalidError, match=f"did you mean {meant}\\?") as caught:
        call()
    assert caught.value.key == typo


@pytest.mark.parametrize(
    ("keys", "positional"),
    [
        (Keys, ["dataset", "variables", "shape"]),
        (StationKeys, ["stations", "elements"]),
        (FileKeys, ["files", "path", "content"]),
    ],
)
def test_the_keywords_are_the_keys_that_the_engine_takes(client, keys, positional):
    with pytest.raises(isotach.InvalidError) as refusal:
        client._connection.table(encode({positional[0]: "sample", "no_such_key": 1}))
    known = str(refusal.value).partition("the keys are ")[2].split(", ")
    assert sorted([*keys.__annotations__, *positional]) == known


def test_keywords_complete_in_a_notebook():
    shell = InteractiveShell(user_ns={"client": NOWHERE, "daily": NOWHERE.read("ens", "t2m")})
    for typed, wanted in ('client.read("ens", "t2m", ense', "ensemble="), ("daily.then(time", "timezone="):
        with provisionalcompleter():
            assert wanted in [found.text for found in shell.Completer.completions(typed, len(typed))]


def test_the_version_is_the_package_s():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    assert isotach.__version__ == project["version"]


def test_the_catalogue_prints_as_a_table_and_works_as_one(client, sample):
    runs = client.runs("sample")
    title, head, first, _ = str(runs).splitlines()
    assert title == "2 runs of sample"
    assert head.split()[:5] == ["run", "state", "variables", "members", "leads"]
    assert re.match(r"  2027-01-01 00:00  sealed +2 +3 +5 +24 +60 +[\d.]+ kB", first)
    assert first.index("sealed") == head.index("state")
    assert {"2027-01-01 12:00", "sealed", "members"} <= set(Page(runs).texts)
    assert len(runs) == runs.num_rows == len(runs.to_pandas()) == 2
    assert runs["members"].to_pylist() == [3, 3]
    assert runs == pickle.loads(pickle.dumps(runs)) == pa.table(runs)
    assert duckdb.sql("SELECT sum(fields) FROM runs").fetchone() == (120,)
    fields = str(client.fields("sample")).splitlines()
    assert fields[0] == "120 fields of sample" and len(fields) == 23


def test_a_receipt_is_a_dict_that_prints_as_a_summary(client, dataset):
    receipt = client.write(dataset, forecast()[["t2m"]].isel(run=[0]), seal="none")
    assert re.match(rf"{dataset}: added 15 fields \([\d.]+ kB\); snapshot {receipt['commit']}\n", repr(receipt))
    assert "open       2027-01-01 00:00" in repr(receipt)
    assert Page(client.seal(dataset)).texts[-2:] == ["sealed", "2027-01-01 00:00"]
    assert repr(pickle.loads(pickle.dumps(receipt))) == repr(receipt)


def test_a_selection_shows_its_result_or_why_it_has_none(client, sample):
    texts = Page(client.read("sample", "t2m", units="degC").then(ensemble="mean")).texts
    assert {"then ensemble", "t2m_mean", "degC", "lead, lat, lon", "24h", "sample: 53.3 kB"} <= set(texts)
    assert "NotFoundError" in Page(client.read("sample", "t3m")).texts


def test_text_stays_text(client, dataset):
    data = forecast()[["t2m"]].isel(run=[0], member=[0], lead=[0])
    data.t2m.attrs["long_name"] = data.attrs["title"] = HOSTILE
    receipt = client.write(dataset, data)
    receipt["variables"] = [HOSTILE]
    selections = client.read(dataset, "t2m", points={HOSTILE: (0, 0)}), client.read(dataset, HOSTILE)
    for shown in client.variables(dataset), client.datasets(), receipt, *selections:
        assert Page(shown).tags <= {"div", "p", "b", "table", "thead", "tbody", "tr", "th", "td"}
        assert "\x1b" not in repr(shown)
    for shown in client.variables(dataset), receipt, selections[0]:
        assert HOSTILE.replace("\x1b", r"\x1b") in Page(shown).texts
    client.remove(dataset)


def test_duckdb_and_polars_take_a_selection(client, sample):
    selection = client.read("sample", "t2m", lead="6h")
    want = sample.t2m.isel(run=-1, lead=1)
    for _ in range(2):
        got = duckdb.sql("SELECT count(t2m), max(t2m) FROM selection").fetchone()
        assert got == (int(want.count()), float(want.max()))
    assert len(duckdb.sql("FROM selection LIMIT 3").fetchall()) == 3
    assert pl.DataFrame(selection).equals(selection.to_polars())
    assert pa.table(selection).equals(selection.to_arrow(), check_metadata=True)
    with pytest.raises(isotach.NotFoundError):
        pa.table(client.read("sample", "t3m"))


def test_python_ends_while_a_stream_is_half_read(client, sample):
    script = """if True:
        import pickle, sys, duckdb, pyarrow
        selection = pickle.load(sys.stdin.buffer).read("sample", "t", run="all")
        reader = pyarrow.RecordBatchReader.from_stream(selection)
        reader.read_next_batch()
        print(len(duckdb.sql("FROM selection LIMIT 2").fetchall()))
    """
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(client), capture_output=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"2\n", b"")


def test_many_small_requests_share_a_call(client, sample, monkeypatch):
    small = [client.read("sample", "t2m", points=[(30, 5 * i)], member=i % 3) for i in range(60)]
    others = [client.read("sample", "t", run="all"), client.read(["sample"], "t2m", lead=0)]
    alone, to_numpy = [], isotach.Selection.to_numpy
    monkeypatch.setattr(isotach.Selection, "to_numpy", lambda one: alone.append(one) or to_numpy(one))
    large, *series, listed = client.read_many(iter([others[0], *small, others[1]]))
    assert alone == others
    for i, values in enumerate(series):
        np.testing.assert_array_equal(values[:, 0], sample.t2m.isel(run=-1, member=i % 3).sel(lat=30, lon=5 * i))
    np.testing.assert_array_equal(large, sample.t)
    assert listed.shape == (1, 3, 37, 72) and client.read_many([]) == []
    with pytest.raises(isotach.NotFoundError, match="t3m"):
        client.read_many([*small, client.read("sample", "t3m")])
    with pytest.raises(isotach.InvalidError, match="entry 1 is not a selection from"):
        client.read_many([small[0], NOWHERE.read("sample", "t2m")])


def test_a_selection_knows_its_axes(client, sample):
    selection = client.read("sample", "t", member=0, box=(0, 0, 10, 5))
    assert selection.sizes == {"level": 3, "lead": 5, "lat": 2, "lon": 3}
    assert selection.coords["lon"].tolist() == [0, 5, 10]
