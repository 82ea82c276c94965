"""The notebooks run on the demo data, and are committed with pictures and with nothing of the machine they ran on."""

import json
import re
from pathlib import Path

import nbclient
import nbformat
import pytest

pytest_plugins = ["sparks.fixtures"]

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@pytest.fixture(scope="module")
def demo(cli, serve, tmp_path_factory):
    store = tmp_path_factory.mktemp("notebooks") / "data"
    cli("demo", "--store", store)
    with serve(store) as running:
        yield running


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


def test_all_are_listed():
    listed = re.findall(r"\]\(([^)/]+\.ipynb)\)", (NOTEBOOKS[0].parent / "README.md").read_text())
    assert listed == [path.name for path in NOTEBOOKS]


@each_notebook
def test_committed_form(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1)), "it was not run from top to bottom"
    assert pictures(notebook) > 0
    assert path.stat().st_size < 400_000
    for output in outputs(notebook):
        assert output.output_type != "error" and output.get("name") != "stderr"
        text = json.dumps([output.get("text"), output.get("data", {}).get("text/plain")])
        assert not re.search(r"/(home|root|tmp|usr|work|Users)/|://", text)


@pytest.mark.slow
@each_notebook
def test_it_runs(path, binary, demo, tmp_path, monkeypatch, request):
    if "pyspark" in path.read_text():
        request.getfixturevalue("jar")
    monkeypatch.setenv("ISOTACH_SERVER", demo.url)
    monkeypatch.setenv("ISOTACH_STORE", str(demo.store))
    (tmp_path / "isotach").symlink_to(binary)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    committed = pictures(notebook)
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)
    assert pictures(notebook) == committed
