"""What a user gets from a wheel or a git URL: outside the checkout, and with the declared dependencies alone."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pandas as pd
import pytest
from packaging.requirements import Requirement
from sklearn.datasets import load_breast_cancer

import mipll

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]
CACHES = (".pyc", ".nbi", ".nbc")


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]
    return result.stdout


def needed_by(package, found):
    for requirement in map(Requirement, package.requires or ()):
        if requirement.name not in found and (not requirement.marker or requirement.marker.evaluate({"extra": ""})):
            found[requirement.name] = distribution(requirement.name)
            needed_by(found[requirement.name], found)
    return found


def link_dependencies(folder):
    """Bring in the installed packages that the one in this folder asks for, and no others."""
    (metadata,) = folder.glob("mipll-*.dist-info")
    site = Path(sysconfig.get_path("purelib"))
    names = {file.parts[0] for each in needed_by(Distribution.at(metadata), {}).values() for file in each.files or ()}
    for name in (names | {"nvidia"}) - {"..", "__pycache__"}:  # torch asks for CUDA's libraries through extras
        if (site / name).exists():
            (folder / name).symlink_to(site / name)


@pytest.fixture(params=["wheel", "git URL"])
def installed(request, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "lib", source / "lib", ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    if request.param == "wheel":
        run(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, source)
        (package,) = tmp_path.glob(f"mipll-{mipll.__version__}-*.whl")
    else:
        for step in ("init", "add .", "-c user.name=test -c user.email= -c commit.gpgsign=false commit -m test"):
            run("git", *step.split(), cwd=source)
        package = f"git+{source.as_uri()}"
    run(*PIP, "install", *OFFLINE, "--no-compile", "--target", site, package)
    shutil.rmtree(source)
    link_dependencies(site)
    return site


def test_the_readmes_examples_and_its_command_run(installed, tmp_path):
    def python(*arguments):
        return run(sys.executable, "-S", *arguments, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(installed)})

    shutil.copy(ROOT / "README.md", tmp_path)
    python("-m", "doctest", "README.md")
    shipped = {path.relative_to(installed) for path in installed.glob("mipll/**/*.*")}
    assert {
        path.relative_to(ROOT / "lib") for path in ROOT.glob("lib/mipll/**/*.*") if path.suffix not in CACHES
    } <= shipped

    features, labels = load_breast_cancer(return_X_y=True, as_frame=True)
    features, lots = features.iloc[:, -10:], features.index[:200] % 50
    features[:200].assign(lot=lots, faulty=labels[:200].groupby(lots).transform("sum")).to_csv(
        tmp_path / "lots.csv", index=False
    )
    features[200:].to_csv(tmp_path / "new.csv", index=False)
    command = re.search(r"`mipll (train .*?)`", (ROOT / "README.md").read_text(encoding="utf-8"))[1]
    python(installed / "bin/mipll", *shlex.split(command))
    python(installed / "bin/mipll", "predict", "model", "new.csv", "--output", "predicted.csv")
    python(installed / "bin/mipll", "evaluate", "model", "lots.csv")
    assert "The model is better than guessing." in (tmp_path / "evaluation.html").read_text(encoding="utf-8")
    assert (pd.read_csv(tmp_path / "predicted.csv")["label"] == labels[200:].to_numpy()).mean() > 0.85
