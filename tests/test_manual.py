"""Runs the manual's examples, page by page. ISOTACH_REWRITE_MANUAL=1 writes their output and pictures into the pages.

A page's python, sh and sql blocks run in order, in a folder of its own. That holds the files of manual_data.py, and a
store with the demo, called both `weather` and `data`. `client` has that store open. A text block right after an example
is what it prints, where `...` stands for any text.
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
    "cli",
    "composing",
    "edr",
    "export",
    "expressions",
    "files",
    "flight",
    "from-xarray",
    "glossary",
    "http",
    "ingest",
    "ingest-flags",
    "ingest-zarr",
    "meshes",
    "places",
    "python",
    "quantities",
    "requests",
    "retention",
    "sealing",
    "space",
    "sql",
    "stations",
    "time",
    "tutorial",
    "verification",
    "watch",
    "zarr",
]
# test_recipes.py and test_training.py run the Python of these.
PAGES_WITH_THEIR_OWN_TESTS = ["recipes", "training"]
SLOW = {"ingest", "ingest-flags", "ingest-zarr", "meshes"}
OTHER_LANGUAGES = {"go", "js", "json", "text"}

# The datasets that a page reads without making them.
DATASETS = {
    "composing": ["gefs", "gfs", "ifs"],
    "flight": ["ens"],
    "python": ["ifs"],
    "requests": ["era5", "gfs", "hrrr"],
    "sql": ["synop"],
    "time": ["era5"],
}

# Each of these texts is in one block of its page, which is not run.
NOT_RUN = {
    "cli": {"isotach serve": "never returns", "cassandra://": "needs Cassandra"},
    "export": {"spark.read": "needs Spark", "isotach serve": "never returns"},
    "ingest-zarr": {"pip install": "needs the internet"},
    "python": {"pip install": "needs the internet", "client.subscribe": "never returns"},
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
    path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
    env = environment({"PATH": path, "ISOTACH_PYTHON": sys.executable, "CURL_HOME": tmp_path, "LC_ALL": "C"})
    with contextlib.chdir(tmp_path), isotach.open("weather") as client, contextlib.ExitStack() as stack:
        for name in DATASETS.get(page, []):
            manual_data.write_dataset(client, name)
        stand_ins = {}
        if re.search(r":(8815|8080)", text_of(page)):
            (exports := tmp_path / "exports").mkdir()
            gateway = stack.enter_context(serve(tmp_path / "weather", "--export-to", exports))
            stand_ins = {r"grpc://[\w.]+:8815": gateway.url, r"http://[\w.]+:8080": gateway.http}
            stand_ins["/srv/exports"] = str(exports)
        yield stack.enter_context(contextlib.closing(Reader(client, stand_ins, env)))


def text_of(page):
    return (DOCS / f"{page}.md").read_text()


def shows(shown, printed):
    return re.fullmatch(".*".join(map(re.escape, shown.split("..."))), printed, re.DOTALL)


def examples(page):
    """The blocks that must run. One in an unknown language is among them, and so fails a test."""
    blocks = [block for block in BLOCK.finditer(text_of(page)) if block["language"] not in OTHER_LANGUAGES]
    return [block for block in blocks if not any(mark in block["code"] for mark in NOT_RUN.get(page, {}))]


@pytest.mark.parametrize("page", PAGES + PAGES_WITH_THEIR_OWN_TESTS)
def test_every_block_is_run_or_listed(page):
    runnable = {"python", "sh", "sql"} if page in PAGES else {"python"}
    assert {block["language"] for block in examples(page)} <= runnable
    for mark in NOT_RUN.get(page, {}):
        assert sum(mark in block["code"] for block in BLOCK.finditer(text_of(page))) == 1, mark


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
