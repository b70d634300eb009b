"""Within each crate, modules depend on each other one way only."""

import graphlib
import re

import pytest
from support import ROOT


def dependencies(crate):
    """For each top-level module, the others that it names."""
    source = ROOT / "crates" / crate / "src"
    exports = re.findall(r"^pub use (\w+)::([^;]+);", (source / "lib.rs").read_text(), re.M)
    owners = {name: module for module, names in exports for name in re.findall(r"\w+", names)}
    files = {
        path: path.relative_to(source).parts[0].removesuffix(".rs") for path in source.rglob("*.rs")
    }
    graph = {module: set() for module in files.values() if module not in ("lib", "main")}
    for path, module in files.items():
        code = re.sub(r"//.*", "", path.read_text())
        for named in re.findall(r"crate::(\{[^}]*\}|\w+)", code) if module in graph else []:
            used = {owners.get(name, name) for name in re.findall(r"\w+", named)}
            graph[module] |= (used & set(graph)) - {module}
    return graph


@pytest.mark.parametrize("crate", sorted(path.name for path in (ROOT / "crates").iterdir()))
def test_no_modules_form_a_cycle(crate):
    graph = dependencies(crate)
    assert any(graph.values())
    graphlib.TopologicalSorter(graph).prepare()


def test_the_engine_is_layered_as_its_page_says():
    table = (ROOT / "docs/architecture.md").read_text().split("## Inside the engine")[1]
    cells = re.findall(r"^\| (`.*?) \|", table.split("\n## ")[0], re.M)
    order, graph = re.findall(r"`(\w+)`", " ".join(cells)), dependencies("ambizarr")
    assert sorted(order) == sorted(graph)
    for at, module in enumerate(order):
        assert graph[module] <= set(order[:at]), module


def test_the_python_modules_form_no_cycle():
    package, graph = ROOT / "python/ambizarr", {}
    for path in package.rglob("*.py"):
        imports = re.findall(r"^ *from (\.+)([\w.]+) import", path.read_text(), re.M)
        targets = (path.parents[len(dots) - 1] / name.replace(".", "/") for dots, name in imports)
        graph[path.with_suffix("")] = set(targets)
    assert any(graph.values())
    graphlib.TopologicalSorter(graph).prepare()


def test_each_stage_of_ingest_uses_only_those_before_it():
    ingest = ROOT / "crates/ambizarr-ome/src/ingest"
    stages = re.findall(r"^//! \| \[`(\w+)`\]", (ingest / "mod.rs").read_text(), re.M)
    assert (stages[0], stages[-1]) == ("discover", "commit")
    for at, stage in enumerate(stages):
        code = "".join(path.read_text() for path in (ingest / stage).rglob("*.rs"))
        paths = " ".join(re.findall(r"(?:ingest|super)::(\{[^}]*\}|\w+)", code))
        later = {*stages[at + 1 :], "dry_run", "run", "watch"}
        assert not later & set(re.findall(r"\w+", paths)), stage
