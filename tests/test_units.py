"""The files in systemd/."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from netsentinel.settings.configuration import configure

FOLDER = Path(__file__).parents[1] / "systemd"


def test_the_example_settings_each_name_a_source():
    assert configure(FOLDER / "tap.yaml").settings.sensor.interfaces == ("eth1",)
    assert configure(FOLDER / "follow.yaml").settings.sensor.follow == (Path("/opt/zeek/logs/current"),)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
@pytest.mark.parametrize(("name", "exposure"), [("netsentinel-tap.service", 20), ("netsentinel-follow.service", 16)])
def test_the_units_are_valid_and_hardened(tmp_path, name, exposure):
    text = (FOLDER / name).read_text().replace("/opt/netsentinel/bin/netsentinel", sys.executable)
    (unit := tmp_path / name).write_text(text)
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, name in verified.stderr) == (0, False), verified.stderr
    subprocess.run(["systemd-analyze", "security", "--offline=true", f"--threshold={exposure}", unit], check=True)
    assert ("CAP_NET_RAW" in text) == ("tap" in name)
