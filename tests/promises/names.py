"""The names that the last release's user docs showed, one fact to a line, are in names.txt.

Running this file, at a release, writes that list afresh.
"""

import html
import importlib
import importlib.metadata
import inspect
import json
import os
import re
from pathlib import Path

from support import ROOT, cli, info, running

SNAPSHOT = Path(__file__).with_name("names.txt")
RUSTDOC = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"), "doc")
PROTOCOLS = {"__array__", "__enter__", "__getitem__", "__iter__", "__len__", "__setitem__"}


def python_items():
    """Each public function, class and member, by its path."""
    for module in map(
        importlib.import_module, ["ambizarr", "ambizarr.mdio", "ambizarr.zarr_plugin"]
    ):
        for name in module.__all__:
            path, item = f"{module.__name__}.{name}", getattr(module, name)
            yield path, item
            for base in reversed(getattr(item, "__mro__", [])):
                if base.__module__.startswith("ambizarr"):
                    for member in [*inspect.get_annotations(base), *vars(base)]:
                        if member in PROTOCOLS or not member.startswith("_"):
                            yield f"{path}.{member}", getattr(item, member, None)


def python():
    for path, item in python_items():
        if not inspect.isfunction(item) or path.endswith("__"):
            yield path
            continue
        given = [p for p in inspect.signature(item).parameters.values() if p.name != "self"]
        needed = [p.name for p in given if p.default is p.empty and p.kind != p.VAR_KEYWORD]
        yield f"{path}({', '.join(needed)})"
        for at, parameter in enumerate(given):
            if parameter.name not in needed:
                place = at if parameter.kind < parameter.KEYWORD_ONLY else "keyword"
                yield f"{path} {place}: {parameter.replace(annotation=parameter.empty)}"
    package = importlib.metadata.distribution("ambizarr")
    yield from (f"entry point {point.group} {point.name}" for point in package.entry_points)
    yield from (f"extra {extra}" for extra in package.metadata.get_all("Provides-Extra"))


def helps(*path):
    """Each command, and its --help."""
    text = cli(*path, "--help").stdout
    yield " ".join(["ambizarr", *path]), text
    listed = text.partition("Commands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  (\w+)", listed, re.M):
        if name != "help":
            yield from helps(*path, name)


def command():
    for name, text in helps():
        yield re.search(r"Usage: (.*)", text)[1].replace(" [OPTIONS]", "")
        for flag in re.findall(r"^(?:  -\w, | {6})(--[\w-]+(?: <[^>]+>)?)", text, re.M):
            yield f"{name} {flag}"


def output():
    """The members of what --json prints."""
    stores = Path(__file__).with_name("0.1.0")
    for kind in ["plain", "volume", "swaths"]:
        facts = info(stores / kind, "--usage")
        yield from (f"info {facts['kind']}: {name}" for name in facts)
    scan = json.loads(cli("segy", "scan", stores / "inline20.sgy", "--json").stdout)
    yield from (f"segy scan: {name}" for name in scan)
    with running("serve", stores / "plain", "--json") as server:
        yield from (f"serve: {name}" for name in json.loads(server.stdout.readline()))


def rust():
    """What rustdoc shows, without the names of parameters, on which no caller depends."""

    def plain(markup):
        text = " ".join(html.unescape(re.sub(r"<div.*?>", " ", markup)).split())
        return re.sub(r"(?<=\()\s|,\s(?=\))", "", text)

    def words(markup):
        text = plain(re.sub(r"<(?!div)[^>]*>|ⓘ", "", markup)).removeprefix("pub ").rstrip(",")
        return re.sub(r"(?<=[( ])(mut )?[a-z_]+: ", "", text)

    for crate in ["ambizarr", "ambizarr_image", "ambizarr_mdio", "ambizarr_ome", "ambizarr_tree"]:
        index = (RUSTDOC / crate / "all.html").read_text()
        for link, name in re.findall(r'<li><a href="([^"#]+)">([^<]+)</a>', index):
            path, page = f"{crate}::{name}", (RUSTDOC / crate / link).read_text()
            kind = Path(link).name.partition(".")[0]
            declaration = re.search(r'class="rust item-decl"><code>(.*?)</code>', page, re.S)[1]
            yield f"{path}: {words(declaration) if kind in ('fn', 'type') else kind}"
            if kind == "enum" and "non_exhaustive" not in declaration.partition("pub enum")[0]:
                yield f"{path}: can be matched without a wildcard"
            if kind == "type":
                continue
            own, _, traits = page.partition('id="trait-implementations"')
            members = r'id="(?:method|variant|associatedconstant|structfield)\.[\w.]+".*?'
            members += r'(?:class="code-header">|<code>)(.*?)</(?:h3|h4|code)>'
            yield from (f"{path}: {words(found)}" for found in re.findall(members, own, re.S))
            traits = (traits or own).partition('id="blanket-implementations"')[0]
            for found in map(
                words, re.findall(r'class="code-header">(impl.*?)</h3>', traits, re.S)
            ):
                if " for " in found and not re.search("Freeze|Unpin|UnwindSafe|Structural", found):
                    yield f"{path}: {found}"


def current():
    kinds = [command, output, python, rust]
    return {f"{kind.__name__} {line}" for kind in kinds for line in kind()}


def promised():
    return set(SNAPSHOT.read_text().splitlines())


def identifiers(line):
    """The words by which a page or the changelog would name this fact, the most specific last."""
    kind, _, fact = line.partition(" ")
    if kind == "rust":
        owner, member = re.match(r"[\w:]+::(\w+): (?:(?:const )?fn (\w+))?", fact).groups()
        variant = re.fullmatch(r"\S+ ([A-Z]\w*|[a-z_]+(?=: )).*", fact)
        return [owner, *filter(None, [member or (variant and variant[1])])]
    if kind == "python":
        return [re.findall(r"[\w-]+", re.split(r"\(| (?:\d+|keyword): ", fact)[0])[-1]]
    return re.findall(r"[a-z][\w-]*", fact)[-1:]


def words_in_code(*pages):
    text = "\n".join(page.read_text() for page in pages)
    return set(re.findall(r"\w[\w-]*", " ".join(re.findall(r"```.*?```|`.*?`", text, re.S))))


def shown(lines):
    """Those that the user docs show. They take in all of --help and --json by reference."""
    pages = {ROOT / "README.md", *ROOT.glob("docs/**/*.md")} - {ROOT / "docs/architecture.md"}
    words = words_in_code(*pages)
    return {
        line
        for line in lines
        if line.startswith(("command", "output")) or words.issuperset(identifiers(line))
    }


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(shown(current()))))
