import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FORBIDDEN = {
    "dedupe_core": {"labels", "dupelab", "streamlit", "altair"},
    "labels": {"dupelab", "streamlit", "altair"},
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("package", FORBIDDEN)
def test_imports_run_downward(package):
    modules = list((ROOT / package).rglob("*.py"))
    assert modules
    assert {path: upward for path in modules if (upward := FORBIDDEN[package] & set(imported(path)))} == {}


@pytest.mark.parametrize(
    ("code", "unloaded"),
    [
        ("from dupelab import *", {"streamlit", "altair"}),
        ("import dupelab.cli", {"numpy", "pyarrow", "pydantic"}),
    ],
)
def test_what_an_import_leaves_unloaded(code, unloaded):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert not unloaded & set(loaded.split())


def test_loading_compiled_kernels_leaves_scipy_unloaded():
    """One call of `np.diff` or `.max()` in a kernel would bring it in, and slow every start."""
    code = "import dupelab, sys; dupelab.deduplicate(['a b c d e f', 'A b c d e f'] * 2); print(*sys.modules)"
    _compiling, loading = (subprocess.check_output([sys.executable, "-c", code], text=True) for _ in range(2))
    assert "scipy.linalg" not in loading.split()
