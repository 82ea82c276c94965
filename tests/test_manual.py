"""Runs the manual's examples, page by page. ISOTACH_REWRITE_MANUAL=1 writes their output and pictures into the pages.

A page's python, sh and sql blocks run in order, in a folder of its own. That holds the files of manual_data.py, and a
store with the demo, called both `weather` and `data`. `client` has that store open. A text block right after an example
is what it prints, where `...` stands for any text.

Every page of docs/ must be in PAGES, PAGES_WITH_THEIR_OWN_TESTS or NOT_RUN, and so must every block that is not run.
"""

import ast
import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import manual_data
import matplotlib.pyplot as plt
import numpy as np
import pytest
from processes import environment

import isotach

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
BLOCK = re.compile(r"```(?P<language>\w*)\n(?P<code>.*?)```\n(?:\n```text\n(?P<output>.*?)```\n)?", re.DOTALL)
REWRITE = bool(os.environ.get("ISOTACH_REWRITE_MANUAL"))

PAGES = [
    "access",
    "archives",
    "child",
    "cli",
    "composing",
    "edr",
    "export",
    "expressions",
    "files",
    "flight",
    "format",
    "from-xarray",
    "glossary",
    "grib",
    "grids",
    "http",
    "ingest",
    "ingest-flags",
    "ingest-zarr",
    "meshes",
    "micaps",
    "netcdf",
    "operations",
    "performance",
    "places",
    "python",
    "quantities",
    "reliability",
    "requests",
    "retention",
    "sealing",
    "sizing",
    "space",
    "spark-protocol",
    "sql",
    "stations",
    "store",
    "time",
    "tutorial",
    "verification",
    "viewer",
    "watch",
    "zarr",
]
# test_recipes.py and test_training.py run the Python of these.
PAGES_WITH_THEIR_OWN_TESTS = ["recipes", "training"]
SLOW = {"ingest", "ingest-flags", "ingest-zarr", "meshes"}
DATA_LANGUAGES = {"json", "text", "yaml"}

# The datasets that a page reads without making them.
DATASETS = {
    "composing": ["gefs", "gfs", "ifs"],
    "flight": ["ens"],
    "python": ["ifs"],
    "requests": ["era5", "gfs", "hrrr"],
    "sql": ["synop"],
    "store": ["ens"],
    "time": ["era5"],
}

# Paths outside the page's folder, and what takes their place.
PATHS = {"/backup/data": "backup", "/mnt/micaps": "micaps"}

GO_FRAGMENT = "is a fragment of Go, not a program"
RECIPE = "needs the internet; test_ingest_recipes.py runs it against a local server"

# Each of these texts is in one block of its page, which is not run.
NOT_RUN = {
    "access": {"isotach serve": "never returns, and listens beyond loopback; test_access.py serves with these flags"},
    "architecture": {"take the q90": "is a query's plan, not code"},
    "arrays": {"client.ReadArray": f"{GO_FRAGMENT}; example_test.go calls ReadArray"},
    "buckets": {
        "isotach copy": "needs a cloud; test_buckets.py uses a local S3 server",
        "azurite-blob": "needs the internet, and runs Go's tests",
    },
    "cassandra": {
        "deploy/cassandra.sh start": "needs Cassandra, and never returns",
        "isotach copy": "needs Cassandra, and never returns",
        "ISOTACH_TEST_CASSANDRA": "needs Cassandra, and runs the tests",
        "make bench": "needs Cassandra",
    },
    "cli": {"isotach serve": "never returns", "cassandra://": "needs Cassandra"},
    "codec": {"go generate": "rewrites sources, and runs Go's tests and benchmarks"},
    "deploy": {
        "git+URL": "needs the internet; test_packages.py installs in both ways",
        "tar xf": "needs root and the internet; test_packages.py installs the archive",
        "systemctl": "needs root; test_deploy.py serves with this configuration",
        "docker build": "needs Docker; test_deploy.py checks the image's flags",
        "docker compose": "needs Docker; test_deploy.py checks the flags and ports",
        "kubectl": "needs Kubernetes; test_deploy.py serves with this configuration",
    },
    "development": {"go test": "runs the tests", "make bench": "takes minutes; test_bench.py tests the benchmark"},
    "export": {"spark.read": "needs Spark", "isotach serve": "never returns"},
    "flight": {"flight.Dial": GO_FRAGMENT},
    "go": {"isotach.Open": "is an excerpt of example_test.go, which `go test` runs"},
    "http": {"L.tileLayer": "is a fragment of a web page"},
    "ingest-zarr": {"pip install": "needs the internet"},
    "micaps": {"micaps import": "needs Cassandra, and never returns; test_micaps_cassandra.py has these commands"},
    "python": {"pip install": "needs the internet", "client.subscribe": "never returns"},
    "reliability": {"make soak": "takes ten minutes; the test of bench/soak runs three seconds of it"},
    "sealing": {"store.Expectation": GO_FRAGMENT},
    "sources": {f"--dataset {name} ": RECIPE for name in ("gfs", "gefs", "hrrr", "ens", "icon_eu", "icon")},
    "spark": {
        "isotach.spark.register": "needs Spark; see test_spark.py",
        '.option("url", url)': "is Scala, and needs Spark; test_spark.py has a job in Java",
        "spark-sql": "needs Spark; test_spark.py tests the catalog",
        "FROM weather.ens.surface": "needs Spark; test_spark.py tests the catalog",
        "isotach.spark.read": "needs Spark; see test_spark.py",
        "isotach.spark.write": "needs Spark; see test_spark_write.py",
        "frame.write": "needs Spark; see test_spark_write.py",
        "isotach.spark.ingest": "needs Spark, the internet and a cloud; see test_spark_ingest.py",
        "jdbc:arrow-flight-sql": "needs Spark; see test_spark_jdbc.py",
    },
    "store": {"local.Open": GO_FRAGMENT},
    "watch": {"--seal-lead 384h": "never returns", "incoming/synop": "never returns"},
}


class Reader:
    """Follows a page in the current folder, as its reader would."""

    def __init__(self, client, stand_ins, env):
        self.names, self.stand_ins, self.env = {"client": client}, stand_ins, env

    def run(self, language, code):
        """Returns what the code prints."""
        for written, real in self.stand_ins.items():
            code = re.sub(written, real, code)
        if language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                for statement in ast.parse(code).body:
                    self.python(statement)
            return printed.getvalue()
        command = {
            "sh": ["bash", "-eo", "pipefail", "-c"],
            "sql": ["isotach", "sql", "--store", "data", "--format", "table"],
        }[language]
        done = subprocess.run(
            [*command, code], stdin=subprocess.DEVNULL, capture_output=True, text=True, env=self.env, timeout=120
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"
        return done.stdout

    def python(self, statement):
        code = ast.unparse(statement)
        if not isinstance(statement, ast.Expr):
            exec(code, self.names)
        elif isinstance(result := eval(code, self.names), isotach.Selection):  # which has read nothing yet
            assert any(batch.columns[-1].null_count < len(batch) for batch in result.batches()), code

    def close(self):
        self.names["client"].close()
        plt.close("all")


@pytest.fixture(scope="module")
def template(cli, binary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    cli("demo", "--store", folder / "weather")
    (folder / "data").symlink_to("weather")
    manual_data.write_files(folder)
    (folder / "bin").mkdir()
    (folder / "bin/isotach").symlink_to(binary)
    (folder / ".curlrc").write_text('fail\nnoproxy = "*"\n')
    plt.switch_backend("agg")
    return folder


def copy_or_link(source, target):
    """Files of tiles are large, and never change."""
    (os.link if source.endswith(".tiles") else shutil.copy)(source, target)


@pytest.fixture
def reader(page, template, serve, tmp_path):
    shutil.copytree(template, tmp_path, symlinks=True, copy_function=copy_or_link, dirs_exist_ok=True)
    if page in manual_data.FOR_ONE_PAGE:
        manual_data.FOR_ONE_PAGE[page](tmp_path)
    path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
    env = environment({"PATH": path, "ISOTACH_PYTHON": sys.executable, "CURL_HOME": tmp_path, "LC_ALL": "C"})
    with contextlib.chdir(tmp_path), isotach.open("weather") as client, contextlib.ExitStack() as stack:
        for name in DATASETS.get(page, []):
            manual_data.write_dataset(client, name)
        stand_ins = dict(PATHS)
        if re.search(r":(8815|8080)", text_of(page)):
            (exports := tmp_path / "exports").mkdir()
            gateway = stack.enter_context(serve(tmp_path / "weather", "--export-to", exports))
            stand_ins |= {r"grpc://[\w.]+:8815": gateway.url, r"http://[\w.]+:8080": gateway.http}
            stand_ins["/srv/exports"] = str(exports)
        yield stack.enter_context(contextlib.closing(Reader(client, stand_ins, env)))


def text_of(page):
    return (DOCS / f"{page}.md").read_text()


def shows(shown, printed):
    return re.fullmatch(".*".join(map(re.escape, shown.split("..."))), printed, re.DOTALL)


def examples(page):
    """The blocks that must run. One in an unknown language is among them, and so fails a test."""
    blocks = [block for block in BLOCK.finditer(text_of(page)) if block["language"] not in DATA_LANGUAGES]
    return [block for block in blocks if not any(mark in block["code"] for mark in NOT_RUN.get(page, {}))]


def test_every_page_is_run_or_listed():
    assert {page.stem for page in DOCS.glob("*.md")} == {*PAGES, *PAGES_WITH_THEIR_OWN_TESTS, *NOT_RUN}


@pytest.mark.parametrize("page", sorted(page.stem for page in DOCS.glob("*.md")))
def test_every_block_is_run_or_listed(page):
    runnable = {"python", "sh", "sql"} if page in PAGES else {"python"} if page in PAGES_WITH_THEIR_OWN_TESTS else set()
    assert not [block[0] for block in examples(page) if block["language"] not in runnable]
    for mark, reason in NOT_RUN.get(page, {}).items():
        assert sum(mark in block["code"] for block in BLOCK.finditer(text_of(page))) == 1, mark
        assert all((ROOT / "tests" / name).exists() for name in re.findall(r"test_\w+\.py", reason)), reason


def test_the_go_example_is_an_excerpt_of_one_that_go_runs():
    (block,) = BLOCK.finditer(text_of("go"))
    example = re.search(r"^func ExampleOpen\(.*?^}", (ROOT / "example_test.go").read_text(), re.DOTALL | re.MULTILINE)
    remaining = (line.strip().removeprefix("// ") for line in example[0].splitlines())
    for line in filter(None, (block["code"] + block["output"]).splitlines()):
        assert line.strip() in remaining, line


@pytest.mark.parametrize(
    "page", [pytest.param(page, marks=[pytest.mark.slow] * (page in SLOW)) for page in PAGES if examples(page)]
)
def test_the_examples_run_and_print_what_the_page_shows(page, reader):
    text = text_of(page)
    for block in examples(page):
        printed = reader.run(block["language"], block["code"])
        if block["output"] is None or shows(block["output"], printed):
            continue
        assert REWRITE, f"{block[0]}\nreally prints:\n{printed}"
        text = text.replace(block[0], f"{block.string[block.start() : block.start('output')]}{printed}```\n")
        (DOCS / f"{page}.md").write_text(text)
    if pictures := re.findall(r"!\[.*\]\((.*)\)", text):
        for number, name in zip(plt.get_fignums(), pictures, strict=True):
            if REWRITE:
                plt.figure(number).savefig(DOCS / name, dpi=80)


@pytest.mark.parametrize("page", ["from-xarray"])
def test_xarray_and_isotach_agree_in_every_row(page, reader):
    for block in examples(page):
        reader.run(block["language"], block["code"])
    rows = re.findall(r"^\| (.*?) \| `(.*)` \| `(.*)` \|$", text_of(page), re.MULTILINE)
    assert len(rows) > 15
    for task, theirs, ours in rows:
        want = eval(theirs, reader.names).squeeze()
        (got,) = eval(f'client.read("ens", {ours})', reader.names).to_xarray().squeeze().data_vars.values()
        np.testing.assert_allclose(got, want.transpose(*got.dims), rtol=1e-6, atol=1e-4, err_msg=task)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_every_page_is_listed():
    broken = []
    for page in [*DOCS.glob("*.md"), ROOT / "README.md", ROOT / "CHANGELOG.md"]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
    contents = (ROOT / "README.md").read_text()
    assert not [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in contents]
