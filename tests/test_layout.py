import ast
import tomllib
from fnmatch import fnmatch

from support import ROOT

import evalkit

# Data flows down this list, and imports point up it.
LAYERS = [
    "errors _support options",
    "geometry",
    "schema",
    "storage",
    "adapters",
    "pairing",
    "diagnosis",
    "evaluation",
    "analysis",
    "checks",
    "conversion",
    "reporting",
    "coco",
    "cli __main__ __init__",
]
LAYER_OF = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}
SOURCES = sorted((ROOT / "evalkit").rglob("*.py"))


def part_of(path):
    return path.relative_to(ROOT / "evalkit").parts[0].removesuffix(".py")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_up_the_layers():
    wrong = [
        (path.name, name)
        for path in SOURCES
        for name in imports(path)
        if name.startswith("evalkit.")
        and name != "evalkit.__version__"
        and LAYER_OF.get(name.split(".")[1], len(LAYERS) - 1) > LAYER_OF[part_of(path)]
    ]
    assert wrong == []


def test_only_the_command_line_talks_to_a_terminal():
    assert {
        part_of(path)
        for path in SOURCES
        for name in imports(path)
        if name.startswith(("click", "rich"))
    } == {"cli"}


def test_the_public_names_exist_and_are_the_typed_ones():
    typed = {
        name.rpartition(".")[2]
        for name in imports(ROOT / "evalkit/__init__.py")
        if name.startswith("evalkit")
    }
    assert typed == set(evalkit.__all__)
    assert all(getattr(evalkit, name) for name in evalkit.__all__)


def test_every_package_and_template_is_listed_for_the_wheel():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    packages = {".".join(path.parent.relative_to(ROOT).parts) for path in SOURCES}
    assert packages | {"evalkit_templates"} == set(settings["packages"])
    patterns = [*settings["package-data"]["evalkit_templates"], "__*"]
    files = (path.relative_to(ROOT / "templates") for path in (ROOT / "templates").rglob("*.*"))
    assert all(any(fnmatch(path.as_posix(), p) for p in patterns) for path in files)


def test_the_tests_mirror_the_packages():
    def folders(root):
        return {path.parent.name for path in root.glob("*/*.py")}

    assert folders(ROOT / "tests") == folders(ROOT / "evalkit")


def test_the_registry_knows_each_formats_suffixes():
    from evalkit.adapters.registry import BUILT_IN

    stated = {f.name: set(f.suffixes) for f in evalkit.formats() if f.name in BUILT_IN}
    assert {name: set(suffixes.split()) for name, (_, suffixes) in BUILT_IN.items()} == stated
