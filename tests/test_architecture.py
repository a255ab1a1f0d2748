"""Rules of the architecture page that no linter checks."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import discrim

SOURCE = Path(discrim.__file__).parent
MODULES = {
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}


def imports(path):
    """The project's modules that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module in MODULES:
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in MODULES else node.module


def test_there_is_no_import_circle():
    graph = {name: set(imports(path)) for name, path in MODULES.items()}
    order = list(TopologicalSorter(graph).static_order())  # raises on a circle, and names it
    assert order.index("discrim.core.arrays") < order.index("discrim.cli")


def test_nothing_swaps_the_warning_filters():
    assert not [name for name, path in MODULES.items() if b"catch_warnings" in path.read_bytes()]
