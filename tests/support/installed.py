"""Install dupelab into a clean environment outside the checkout, and use it there as a newcomer would.

python -m tests.support.installed wheel|git FOLDER [PYTHON]
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.browser import free_port

ROOT = Path(__file__).parents[2]


def install(source, folder, python):
    subprocess.run([python, "-m", "venv", folder / "venv"], check=True)
    pip = [folder / "venv/bin/python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
        [package] = folder.glob("dupelab-*.whl")
    subprocess.run([*pip, "install", "--constraint", ROOT / "constraints.txt", package], check=True)
    return folder / "venv/bin/dupelab"


def open_demo(dupelab, folder):
    port = free_port()
    command = [dupelab, "demo", "--no-browser", "--port", str(port)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as demo:
        try:
            assert any(str(port) in line for line in demo.stdout), "the demo ended without an address"
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                page.goto(f"http://127.0.0.1:{port}/label?reviewer=newcomer")
                page.get_by_role("button", name="Duplicate").wait_for(timeout=120_000)
        finally:
            demo.terminate()


def main(source, folder, python=sys.executable):
    folder = Path(folder).resolve()
    dupelab = install(source, folder, python)
    open_demo(dupelab, folder)

    def run(*arguments):
        return subprocess.run([dupelab, *arguments], cwd=folder, capture_output=True, text=True)

    corpus = "dupelab-demo/docstrings.jsonl"
    for arguments in (("run", corpus, "--preset", "fineweb", "--out", "out"), ("report", "out")):
        ended = run(*arguments)
        assert ended.returncode == 0, ended.stderr
    counts = json.loads((folder / "out/run.json").read_text())["counts"]
    assert 0 < counts["kept"] == len((folder / "out/kept/docstrings.jsonl").read_text().splitlines())
    assert '".[cluster]"' in run("run", corpus, "--out", "no", "--scheduler", "tcp://127.0.0.1:1").stderr
    assert '".[semantic]"' in run("run", corpus, "--out", "no", "--preset", "semdedup").stderr
    print(f"Installed from the {source}: the demo, the app, a run and a report work.")


if __name__ == "__main__":
    main(*sys.argv[1:])
