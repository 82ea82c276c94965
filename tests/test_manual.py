"""Runs the manual's examples on the demo. ISOTACH_REWRITE_MANUAL=1 writes their output and pictures into the pages."""

import ast
import contextlib
import io
import os
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import isotach

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
EXAMPLE = re.compile(r"```python\n(?P<code>.*?)```\n(?:\n```text\n(?P<output>.*?)```\n)?", re.DOTALL)
REWRITE = bool(os.environ.get("ISOTACH_REWRITE_MANUAL"))


@pytest.fixture(scope="module")
def folder(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    cli("demo", "--store", folder / "weather")
    plt.switch_backend("agg")
    return folder


@pytest.fixture
def names(folder):
    """What a page's code has defined so far."""
    names = {}
    with contextlib.chdir(folder):
        yield names
    names["client"].close()
    plt.close("all")


def run(page, names):
    """Returns the page with the output that its examples really give."""

    def with_output(example):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(example["code"], names)
        output = f"\n```text\n{printed.getvalue()}```\n" if printed.getvalue() else ""
        return f"```python\n{example['code']}```\n{output}"

    return EXAMPLE.sub(with_output, page.read_text())


def test_the_tutorial(names):
    page = DOCS / "tutorial.md"
    text, pictures = run(page, names), re.findall(r"!\[.*\]\((.*)\)", page.read_text())
    assert len(plt.get_fignums()) == len(pictures)
    if REWRITE:
        page.write_text(text)
        for number, name in zip(plt.get_fignums(), pictures, strict=True):
            plt.figure(number).savefig(DOCS / name, dpi=80)
    assert text == page.read_text()


def test_levels_and_space(names):
    page = DOCS / "space.md"
    text = run(page, names)
    if REWRITE:
        page.write_text(text)
    assert text == page.read_text()


def test_xarray_and_isotach_agree_in_every_row(names):
    rows = re.findall(r"^\| (.*?) \| `(.*)` \| `(.*)` \|$", run(DOCS / "from-xarray.md", names), re.MULTILINE)
    assert len(rows) > 15
    for task, theirs, ours in rows:
        want = eval(theirs, names).squeeze()
        (got,) = eval(f'client.read("ens", {ours})', names).to_xarray().squeeze().data_vars.values()
        np.testing.assert_allclose(got, want.transpose(*got.dims), rtol=1e-6, atol=1e-4, err_msg=task)


def test_composed_requests_and_scores(names):
    names["client"] = client = isotach.open("weather")
    for name, dataset in {"ifs": "demo", "gfs": "demo", "gefs": "demo", "era5": "demo_analysis"}.items():
        client.read(dataset, ["t2m", "tp"], run="all", box=(5, 45, 15, 55)).save(f"small_{name}")
    client.read("demo", ["t2m", "tp", "gh = 10 * t"], run="all", box=(5, 45, 15, 55)).save("small_ens")
    zones = {"north": "POLYGON((6 52, 14 52, 14 55, 6 55, 6 52))"}
    names |= {"zones": zones, "regions": zones, "sites": [(50, 10)], "tomorrow": "2026-03-22"}
    names["last_three"] = ["2026-03-20T00", "2026-03-20T12"]
    stand_ins = {'"my-reanalysis"': '"era5"', '"radar"': '"era5"', "gh[1000]": "gh[850]", "gfs.t2m": "small_gfs.t2m"}
    for page in ("composing.md", "verification.md"):
        for example in EXAMPLE.finditer((DOCS / page).read_text()):
            code = example["code"]
            for name, stand_in in stand_ins.items():
                code = code.replace(name, stand_in)
            for statement in ast.parse(re.sub(r'"(ens|ifs|gefs|era5)"', r'"small_\1"', code)).body:
                if isinstance(statement, ast.Assign):
                    exec(ast.unparse(statement), names)
                elif isinstance(result := eval(ast.unparse(statement), names), isotach.Selection):
                    assert np.isfinite(result.to_numpy()).any(), code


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
