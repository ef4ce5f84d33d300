"""Putting one self-contained script together from the modules in `script`."""

import ast
import shlex
import sys
import textwrap
from importlib.resources import files
from typing import Any

from dupelab.exports import script
from dupelab.exports.tools import Tool

_SHARED = ("tokens", "files", "job", "keeping", "command")
_WIDTH = 110
_LEAVE_FOLDER = """
# Saved under the name of its tool, this file would otherwise hide the tool's package.
sys.path = [folder for folder in sys.path if Path(folder).resolve() != Path(__file__).resolve().parent]
"""


def file_name(tool: Tool) -> str:
    return f"dedupe_{_driver(tool)}.py"


def assemble(tool: Tool, options: dict[str, Any], setting: dict[str, Any], notes: list[str]) -> str:
    """Return the script. The user's text enters only in `options` and `setting`, as Python literals."""
    parts = [_split(name) for name in (*_SHARED, _driver(tool))]
    imports = _merged([node for nodes, _ in parts for node in nodes])
    standard = [line for line in imports if line.split()[1].split(".")[0] in sys.stdlib_module_names]
    imports = [*standard, _LEAVE_FOLDER, *(line for line in imports if line not in standard)]
    heading = [
        f"# Removes near-duplicates with {tool.name}. Written by dupelab, for Python {tool.python} or later.",
        "#",
        f"#     pip install {shlex.join(tool.packages)}",
        f"#     python {file_name(tool)} INPUT... --out DIR",
        *("#\n" + textwrap.fill(note, _WIDTH, initial_indent="# ", subsequent_indent="# ") for note in notes),
    ]
    blocks = [
        "\n".join([*heading, "", *imports, "", _table("OPTIONS", options), _table("SETTING", setting)]),
        *(body for _, body in parts),
        'if __name__ == "__main__":\n    main(find_removals, OPTIONS, Setting(**SETTING))\n',
    ]
    return "\n\n\n".join(blocks)


def _driver(tool: Tool) -> str:
    return f"with_{tool.name.replace('-', '_')}"


def _split(module: str) -> tuple[list[ast.Import | ast.ImportFrom], str]:
    """A module's imports of other packages, and the code after them under its docstring as a heading."""
    source = files(script).joinpath(f"{module}.py").read_text(encoding="utf-8")
    tree = ast.parse(source)
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    foreign = [node for node in imports if script.__name__ not in ast.unparse(node)]
    body = "\n".join(source.splitlines()[imports[-1].end_lineno :]).strip()
    return foreign, f"# --- {ast.get_docstring(tree)}\n\n{body}"


def _merged(imports: list[ast.Import | ast.ImportFrom]) -> list[str]:
    names: dict[str, set[str]] = {}
    for node in imports:
        if isinstance(node, ast.ImportFrom):
            names.setdefault(str(node.module), set()).update(map(ast.unparse, node.names))
    plain = sorted({ast.unparse(node) for node in imports if isinstance(node, ast.Import)})
    return plain + [f"from {module} import {', '.join(sorted(names[module]))}" for module in sorted(names)]


def _table(name: str, values: dict[str, Any]) -> str:
    return "\n".join([f"{name} = dict(", *(f"    {key}={value!a}," for key, value in values.items()), ")"])
