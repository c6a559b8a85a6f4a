"""Follow the notebooks' links and drive the explorer in a real JupyterLab."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

ROOT = Path(__file__).parents[2]
PATIENCE = 180  # seconds


@pytest.fixture
def open_in_lab(tmp_path, page):
    """Serve a copy of the notebooks on a loopback port, and return a function that opens a path there."""
    for folder in ("notebooks", "results/notebooks"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    expect.set_options(timeout=PATIENCE * 1000)
    page.set_default_timeout(PATIENCE * 1000)
    folders = ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTERLAB_WORKSPACES_DIR", "JUPYTERLAB_SETTINGS_DIR")
    token = secrets.token_hex()
    environment = {name: str(tmp_path / f".{name}") for name in (*folders, "JUPYTER_DATA_DIR", "IPYTHONDIR")}
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        *("--LabApp.news_url=None", "--LabApp.extension_manager=readonly"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    log = tmp_path / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            command, cwd=tmp_path, env=os.environ | environment | {"JUPYTER_TOKEN": token}, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + PATIENCE
        while "is running at" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        (record,) = Path(environment["JUPYTER_RUNTIME_DIR"]).glob("jpserver-*.json")
        port = json.loads(record.read_text())["port"]
        yield lambda path: page.goto(f"http://127.0.0.1:{port}/lab/tree/{path}?token={token}")
    finally:
        server.terminate()
        server.wait(PATIENCE)


def test_the_readme_and_a_stored_copy_lead_to_the_sources(open_in_lab, page, tmp_path):
    open_in_lab("notebooks/README.md")
    page.locator(".jp-FileEditor .cm-content").click(button="right")
    page.get_by_text("Show Markdown Preview").click()
    page.get_by_role("link", name="01_sum2").click()
    expect(page).to_have_url(re.compile(r"/tree/notebooks/01_sum2\.ipynb"))

    open_in_lab("results/notebooks/03_losses.ipynb")
    link = page.get_by_role("link", name="its source")
    link.wait_for()
    page.screenshot(path=tmp_path / "copy.png")
    link.click()
    expect(page).to_have_url(re.compile(r"/tree/notebooks/03_losses\.ipynb"))


def test_the_controls_change_the_verdicts_and_bounds(open_in_lab, page, tmp_path):
    open_in_lab("notebooks/16_explorer.ipynb")
    page.get_by_text("| Idle").wait_for()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator('.lm-Menu [data-command="runmenu:run-all"]').click()

    explorer = page.locator(".mipll-explorer")
    picture, bounds = explorer.locator("img"), explorer.get_by_text("Bounds on the classes' risks")

    def slide(description, value):
        label = page.get_by_text(description, exact=True).and_(page.locator("label"))
        readout = explorer.locator(".widget-slider", has=label).locator(".widget-readout")
        readout.fill(str(value))
        readout.press("Enter")

    expect(explorer).to_contain_text("spread of 2, with 5 classes")
    explorer.get_by_role("button", name="max").click()
    expect(explorer).to_contain_text("max of 2, with 5 classes")
    expect(explorer).to_contain_text("σ is not 1-unambiguous")
    expect(picture).not_to_have_js_property("naturalWidth", 0)
    page.screenshot(path=tmp_path / "explorer.png")

    slide("classes", 2)
    # Only (0, 0) shows an error e on class 0 of a max, so R_P = r² (1 - (1 - e)²), and at r = 1/2, e = 0.0408.
    expect(bounds).to_contain_text("0.02: 0.041,")
    first_picture = picture.get_attribute("src")
    box = explorer.get_by_label("1", exact=True)
    box.fill("20")
    box.press("Enter")
    expect(bounds).to_contain_text("0.02: 0.293,")  # r = 1/5
    risk = explorer.get_by_label("partial risk")
    risk.fill("0.013")
    risk.press("Enter")
    expect(bounds).to_contain_text("0.013: 0.179,")
    expect(picture).not_to_have_attribute("src", first_picture)

    explorer.get_by_role("button", name="xor").click()
    expect(explorer).to_contain_text("σ is not M-unambiguous")
    expect(bounds).to_contain_text("1.000, 1.000")
    slide("M", 3)
    expect(explorer).to_contain_text("xor of 3, with 2 classes. σ is learnable")
    expect(page.locator('[data-mime-type="application/vnd.jupyter.stderr"]')).to_have_count(0)
