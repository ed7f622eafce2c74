"""Detectors and outputs from other packages."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from receivers import PLUGINS, ids, made_up, raise_alerts, settings_file, with_outputs
from sensors import id_of, until

from netsentinel import NetSentinelError, analyze
from netsentinel.cli import main
from netsentinel.delivery import courier, once, patience
from netsentinel.delivery.service import Delivery
from netsentinel.detectors.on_flows import BUILT_IN, LEARNED
from netsentinel.inputs import Inputs
from netsentinel.pipeline import checkpoint
from netsentinel.pipeline.stages import Pipeline
from netsentinel.settings.configuration import configure
from netsentinel.store import Store
from netsentinel.store.outbox import Outbox
from netsentinel.support import plugins

FAULTY = """
import numpy as np

class Detector:
    def __init__(self, fault):
        self.fault, self.calls = fault, 0
        assert fault != "start"

    def score(self, flows):
        self.calls += 1
        flows["dst_port"][:] = 0
        return eval(self.fault) if self.calls > 3 else np.ones(len(flows))

    def state(self):
        return {"not numbers": {}}

class Output:
    sent, is_down = [], False

    def __init__(self, password):
        self.password = password

    def send(self, event):
        if self.is_down or "poison" in str(event):
            raise (ConnectionError if self.is_down else KeyError)(self.password)
        self.sent.append(event)

class Async:
    async def send(self, event):
        pass

class Odd:
    def __init__(self, fault):
        self.fault = fault

    def send(self, event):
        exec(self.fault)
        return self.fault != "False"
"""
ENTRY_POINTS = """
[netsentinel.detectors]
faulty = faulty:Detector
unimportable = no_such_module:Detector
[netsentinel.outputs]
faulty = faulty:Output
async = faulty:Async
odd = faulty:Odd
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-build-isolation", "--target", folder]
    subprocess.run([*pip, PLUGINS / "example"], check=True, capture_output=True)
    (folder / "faulty.py").write_text(FAULTY)
    (folder / "faulty-1.dist-info").mkdir()
    (folder / "faulty-1.dist-info/METADATA").write_text("Name: faulty\nVersion: 1\n")
    (folder / "faulty-1.dist-info/entry_points.txt").write_text(ENTRY_POINTS)
    return folder


@pytest.fixture(autouse=True)
def installed(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    yield
    for name in LEARNED.keys() - BUILT_IN.keys():
        del LEARNED[name]


def seating(folder, name, **settings):
    return settings_file(folder, panels={"scan": {"learned": ["midas-r", name]}}, detectors={name: settings})


def test_the_example_is_short_and_votes(sample, tmp_path):
    example = (PLUGINS / "example" / name for name in ("pyproject.toml", "netsentinel_example.py"))
    assert sum(path.read_text().count("\n") for path in example) < 50
    result = analyze(sample, tmp_path / "out", config=seating(tmp_path, "rare-port"), scores=True)
    (scan,) = (alert for alert in result.alerts if alert.behaviour == "port-scan")
    assert "rare-port" in [vote.member for vote in scan.votes]
    assert pl.read_parquet(tmp_path / "out/scores.parquet")["detector.rare-port"].max() == 1


def test_a_plugins_state_is_in_the_checkpoint(sample, tmp_path):
    settings, behaviours, *_ = configure(seating(tmp_path, "rare-port"))
    first, second = (Pipeline(behaviours, settings) for _ in range(2))
    with Inputs(sample, 1000) as source:
        *earlier, last = (batch for batch in source if len(batch.events))
    for batch in earlier:
        first.feed(batch)
    checkpoint.save(tmp_path, first, {})
    checkpoint.restore(tmp_path, second)
    np.testing.assert_array_equal(*(each.feed(last).learned["rare-port"] for each in (first, second)))


@pytest.mark.parametrize(
    "fault", ["start", "1 / 0", "__import__('sys').exit()", "[1.0]", "np.full(len(flows), np.nan)", "unimportable"]
)
def test_a_detector_that_fails_is_named_once_and_the_rest_go_on(sample, tmp_path, caplog, fault):
    name = "unimportable" if fault == "unimportable" else "faulty"
    result = analyze(sample, config=seating(tmp_path, name, fault=fault), batch_size=500)
    assert {alert.behaviour for alert in result.alerts} == {"flood", "port-scan", "host-sweep"}
    assert caplog.text.count(f"the plugin {name} is disabled") == 1 and result.voting_from


def test_a_state_that_cannot_be_saved_spoils_no_checkpoint(tmp_path, caplog):
    settings, behaviours, *_ = configure(seating(tmp_path, "faulty", fault=""))
    checkpoint.save(tmp_path, Pipeline(behaviours, settings), {"at": 1})
    assert checkpoint.restore(tmp_path, Pipeline(behaviours, settings)) == {"at": 1}
    assert "state must return arrays" in caplog.text


def test_check_fails_on_a_broken_plugin(tmp_path, caplog):
    result = CliRunner().invoke(main, ["check", "--config", str(seating(tmp_path, "unimportable"))])
    assert result.exit_code == 1 and caplog.text.count("no_such_module") == 1


def test_a_name_that_nobody_offers_is_a_mistake(tmp_path):
    with pytest.raises(NetSentinelError, match="the learned detectors are"):
        configure(seating(tmp_path, "absent"))
    with pytest.raises(NetSentinelError, match="did you mean folder"):
        with_outputs(tmp_path, out={"plugin": "fodler"})


def test_a_run_that_names_no_plugin_looks_for_none(sample, monkeypatch):
    monkeypatch.delattr(plugins, "entry_points")
    assert analyze(sample).alerts


def test_an_output_that_raises_is_disabled_and_loses_nothing(tmp_path, monkeypatch):
    from faulty import Output

    monkeypatch.setattr(courier, "MAX_PAUSE", 0.1)
    (tmp_path / "alerts").mkdir()
    settings = with_outputs(
        tmp_path,
        example={"plugin": "folder", "options": {"path": tmp_path / "alerts"}},
        theirs={"plugin": "faulty", "options": {"password": "hunter2"}},
    )
    with Store(tmp_path, create=True) as store, Delivery(store.folder, settings) as delivery:
        Output.is_down = True
        raise_alerts(store, [1])
        assert "ConnectionError" in until(lambda: delivery.troubles)["output theirs"]
        Output.is_down = False
        until(lambda: not delivery.troubles)
        raise_alerts(store, [2], sentence="poison")
        raise_alerts(store, [3])
        trouble = until(lambda: delivery.troubles)["output theirs"]
        assert "the plugin faulty raised KeyError" in trouble and "disabled" in trouble and "hunter2" not in trouble
        assert len(Output.sent) == 1
        delivery.reload(settings)
        until(lambda: len(Outbox(store, "theirs").after(0)) == 1)
    assert [id_of(event) for event in Output.sent] == ids(1, 3)
    assert sorted(id_of(json.loads(path.read_text())) for path in (tmp_path / "alerts").iterdir()) == ids(1, 2, 3)


@pytest.mark.parametrize(
    ("output", "complaint"),
    [
        ({"plugin": "async"}, "its send is async"),
        ({"plugin": "odd", "options": {"fault": "False"}}, "returned False"),
        ({"plugin": "odd", "options": {"fault": "raise __import__('asyncio').CancelledError"}}, "CancelledError"),
        ({"plugin": "odd", "options": {"fault": "__import__('threading').Event().wait()"}}, "stuck"),
    ],
)
def test_an_output_that_sends_nothing_is_named_and_can_be_replaced(tmp_path, monkeypatch, output, complaint):
    monkeypatch.setattr(patience, "STUCK", 1 if complaint == "stuck" else 600)
    with Store(tmp_path, create=True) as store, Delivery(store.folder, with_outputs(tmp_path, out=output)) as delivery:
        raise_alerts(store, [1])
        assert complaint in until(lambda: delivery.troubles)["output out"]
        delivery.reload(with_outputs(tmp_path, out={"file": "alerts"}))
        until(lambda: not Outbox(store, "out").after(0))
    assert id_of(json.loads((tmp_path / "alerts").read_text())) == ids(1)[0]


def test_a_command_gives_up_on_an_output_that_hangs(tmp_path, monkeypatch):
    monkeypatch.setattr(patience, "STUCK", 3)
    hung = {"plugin": "odd", "options": {"fault": "__import__('threading').Event().wait()"}}
    settings = with_outputs(tmp_path, hung=hung, working={"file": "alerts"})
    assert list(map(str, once.send(None, [made_up(1)], settings))) == [
        "0 alerts to hung, and 1 not: it gave no answer in 3 s",
        "1 alert to working",
    ]
    assert [each.trouble for each in once.try_outputs(settings, send=True)] == ["it gave no answer in 3 s", None]
