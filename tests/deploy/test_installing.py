"""The package as others install it. The whole loop takes minutes, so it runs only with LITHOTRACE_TEST_INSTALLING=1."""

import ast
import json
import os
import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

import pytest
import requests
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mlcore.synthetic import write_dataset
from tests.deploy.test_topology import free_port, until

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]


def declared():
    """The distributions that installing Lithotrace brings, without its test tools."""
    waiting, seen = list(map(Requirement, PROJECT["project"]["dependencies"])), set()
    waiting = [each for each in waiting if not each.marker or each.marker.evaluate()]
    for wanted in waiting:
        for extra in {"", *wanted.extras}:
            if (key := (canonicalize_name(wanted.name), extra)) not in seen:
                seen.add(key)
                more = map(Requirement, metadata.requires(wanted.name) or ())
                waiting += [each for each in more if not each.marker or each.marker.evaluate({"extra": extra})]
    return {name for name, _ in seen}


def test_every_import_is_a_declared_dependency():
    imported = set()
    # Benchmarks say so when they need the test tools.
    for path in (path for package in set(PACKAGES) - {"benchmarks"} for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
                imported |= {name.partition(".")[0] for name in names}
    wanted, providers = declared(), metadata.packages_distributions()
    outside = imported - {*PACKAGES, *sys.stdlib_module_names}
    assert {name for name in outside if wanted.isdisjoint(map(canonicalize_name, providers.get(name, ())))} == set()


def clean_environment(folder):
    """It sees the declared dependencies, through links, which spares downloading 5 GB. It sees nothing else."""
    venv.create(folder, with_pip=True, symlinks=True)
    (links := folder / "dependencies").mkdir()
    for name in {path.parts[0] for each in declared() - {"setuptools"} for path in metadata.files(each)} - {".."}:
        (links / name).symlink_to(Path(sysconfig.get_path("purelib"), name))
    (next(folder.glob("lib/*/site-packages")) / "dependencies.pth").write_text(str(links))
    return folder / "bin"


@pytest.mark.skipif("LITHOTRACE_TEST_INSTALLING" not in os.environ, reason="it takes minutes")
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_install_of_the_last_commit_runs_the_whole_loop(route, installation, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    programs, source = clean_environment(tmp_path / "venv"), f"git+{ROOT.as_uri()}"
    if route == "wheel":
        subprocess.run(["git", "clone", "--quiet", ROOT, "clone"], check=True)
        subprocess.run([programs / "pip", "wheel", "--quiet", "--no-deps", "./clone"], check=True)
        [source] = tmp_path.glob("*.whl")
    subprocess.run([programs / "pip", "install", "--quiet", source], check=True)
    assert subprocess.run([programs / "python", "-c", "import pytest"], capture_output=True).returncode

    installed = installation(program=[programs / "lithotrace"])
    data = write_dataset(tmp_path / "data", patients=3, frames=1)
    assert installed.run("import", data, "--study", "s", "--label", "stone", "--approve")["frames"] == 3
    installed.run("train", "--study", "s", "--recipe", "fast", "--set", "steps=20")
    installed.run("predict", data / "images", "--study", "s", "--out", "predicted")
    installed.run("export", "exported", "--study", "s", "--format", "coco")
    assert len(list(Path("predicted/masks").iterdir())) == 3
    assert len(json.loads(Path("exported/annotations.json").read_text())["annotations"]) >= 3

    up = [*installed.program, "up", "--json", f"--port={free_port()}"]
    with subprocess.Popen(up, env=installed.environment, stdout=subprocess.PIPE) as process:
        try:
            started, session = json.loads(process.stdout.readline()), requests.Session()
            form = {"username": "admin", "password1": "x7" * 8, "password2": "x7" * 8}
            form["csrfmiddlewaretoken"] = session.get(started["first_admin_link"]).cookies["csrftoken"]
            session.post(started["first_admin_link"], form).raise_for_status()
            assets = re.findall(r'"(/static/[^"]+)"', session.get(f"{started['address']}/studies/s/trace/").text)
            assert "/static/built/editor.js" in assets
            assert {session.get(started["address"] + asset).status_code for asset in assets} == {200}
            until(lambda: session.get(f"{started['address']}/health/ready/").ok)
            assert all(check["ok"] for check in installed.run("doctor")["checks"])
        finally:
            process.terminate()
