"""The built package, away from the checkout."""

import os
import subprocess
import sys
import zipfile

from hatchling.builders.wheel import WheelBuilder


def test_a_wheel_has_its_rules_compiles_once_and_writes_nothing_into_itself(sample, tmp_path):
    site = tmp_path / "site"
    zipfile.ZipFile(
        next(WheelBuilder(str(sample.parents[1])).build(directory=str(tmp_path), versions=["standard"]))
    ).extractall(site)
    (site / "torch.py").write_text("raise SystemExit('torch was imported')")
    installed = set(site.rglob("*"))
    settings = {"PYTHONPATH": str(site), "NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def run(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=os.environ | settings, capture_output=True, text=True, check=True
        )

    assert str(site) in run("-c", "from netsentinel.rules.loader import BUILTIN; print(BUILTIN)").stdout
    first, second = (run("-m", "netsentinel", "analyze", sample, "-o", "results") for _ in range(2))
    assert "3 alerts" in first.stdout and first.stdout == second.stdout
    assert first.stderr.startswith("Compiling") and second.stderr == ""
    assert set(site.rglob("*")) == installed
