"""A real corpus that needs no download: the docstrings of the installed libraries."""

import ast
import json
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from dedupe_core.errors import DupelabError
from dedupe_core.execution import ownership, storage
from dedupe_core.execution.runner import Progress, no_progress
from dupelab.api.runs import make_plan
from labels.study import Study

PACKAGES = ("pandas", "numpy", "pyarrow", "streamlit")
MIN_WORDS = 30


def prepare_demo(study: Study, progress: Progress = no_progress) -> Path:
    """Write the corpus beside the study and scan it, unless that was done before."""
    corpus = study.path.parent / "dupelab-demo" / "docstrings.jsonl"
    if study.scanned and study.pool().plan.inputs != (str(corpus),):
        raise DupelabError(
            f"{study.path} is a study of another corpus. Give the demo its own: --study demo.duckdb"
        )
    if not (study.scanned and corpus.exists()):
        content = "".join(json.dumps(document) + "\n" for document in docstrings(progress)).encode()
        if not (corpus.is_file() and corpus.read_bytes() == content):
            ownership.save(storage.locate(corpus), content, "corpus", overwrite=True)
        study.scan(make_plan(corpus), progress=progress)
    return corpus


def docstrings(progress: Progress = no_progress) -> Iterator[dict[str, str]]:
    modules = [(package, root, path) for package in PACKAGES for root, path in _modules(package)]
    for done, (package, root, path) in enumerate(modules, 1):
        with warnings.catch_warnings(action="ignore"):  # about other people's escape sequences
            tree = ast.parse(path.read_bytes())
        module = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        for name, line, text in _documented(tree, module):
            if len(text.split()) >= MIN_WORDS:
                yield {"id": f"{name}:{line}", "text": text, "source": package}
        progress("Collecting docstrings", done, len(modules))


def _modules(package: str) -> list[tuple[Path, Path]]:
    spec = find_spec(package)
    root = Path(spec.origin).parent if spec and spec.origin else None
    paths = sorted(root.rglob("*.py")) if root else []
    return [(root, path) for path in paths if root and "tests" not in path.relative_to(root).parts]


def _documented(
    node: ast.Module | ast.ClassDef | ast.FunctionDef, name: str
) -> Iterator[tuple[str, int, str]]:
    if text := ast.get_docstring(node):
        yield name, getattr(node, "lineno", 1), text
    for child in node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef):
            yield from _documented(child, f"{name}.{child.name}")
