"""The settings file and the user's own rules, through `analyze` and `check`."""

import re
import struct

import pytest
from commands import run
from own_rule import OWN_RULE
from traffic import CLIENT, SERVER, pcap, scan, udp

SCAN = scan(range(1, 301))
RESOLVER = "10.0.0.53"


def lookup(name, address):
    question = b"".join(bytes([len(part)]) + part.encode() for part in name.split(".")) + b"\0\0\1\0\1"
    answer = struct.pack(">HHHIH", 0xC00C, 1, 1, 600, 4) + bytes(map(int, address.split(".")))
    return [
        (-10, udp(CLIENT, 50000, RESOLVER, 53, struct.pack(">HHHHI", 1, 0x0100, 1, 0, 0) + question)),
        (-9.99, udp(RESOLVER, 53, CLIENT, 50000, struct.pack(">HHHHI", 1, 0x8180, 1, 1, 0) + question + answer)),
    ]


@pytest.fixture
def config(tmp_path):
    return tmp_path / "settings.yaml"


@pytest.fixture
def analyzed(lab, config):
    def analyzed(settings, traffic=SCAN, *options):
        config.write_text(settings)
        lab.input.write_bytes(pcap(traffic))
        return run("analyze", lab.input, "--config", config, *options).output

    return analyzed


@pytest.mark.parametrize(
    ("covering", "missing"),
    [
        (f"src: {CLIENT}", "src: 10.0.0.2"),
        ("dst: 10.0.1.0/24", "dst: 10.0.2.0/24"),
        ("port: 1-1023", "port: 1024+"),
        ("domain: example.com", "domain: ample.com"),
        (f"behaviour: port-scan, src: {CLIENT}", f"behaviour: flood, src: {CLIENT}"),
        (f"src: {CLIENT}, until: 2023-11-14", f"src: {CLIENT}, until: 2023-11-13"),
    ],
)
def test_the_allowlist_hides_what_it_covers_and_counts_it(analyzed, covering, missing):
    traffic = lookup("files.example.com", SERVER) + SCAN
    summary = analyzed(f"allow: [{{{covering}, reason: inventory}}]", traffic)
    assert "Nothing found" in summary and re.search(r"Allowed  30[01] flows: inventory", summary)
    assert "ALERT  port-scan" in analyzed(f"allow: [{{{missing}, reason: inventory}}]", traffic)


def test_home_decides_the_direction(analyzed, lab):
    for home, direction in (("10.0.0.0/24", "outbound"), ("10.0.1.0/24", "inbound")):
        assert f"Home     {home}" in analyzed(f"home: {home}", SCAN, "--state", lab.out)
        assert f'"direction": "{direction}"' in run("incidents", "--json", "--state", lab.out).stdout


def test_a_role_raises_limits_for_its_hosts_alone(analyzed):
    small = scan(range(1, 61))
    assert "Nothing found" in analyzed(f"roles: {{scanner: {CLIENT}}}")
    assert "ALERT" in analyzed("roles: {scanner: 10.0.0.2}", small)
    assert "ALERT" not in analyzed(f"roles: {{proxy: {CLIENT}}}", small)
    assert "ALERT" in analyzed(f"roles: {{proxy: {CLIENT}}}", scan(range(1, 1001)))


def test_sensitivity_moves_the_alert_level(analyzed):
    faint, fair = scan(range(1, 17), pace=20), scan(range(1, 31), pace=20)
    alerts = {
        level: ["ALERT" in analyzed(f"sensitivity: {level}", traffic) for traffic in (faint, fair, SCAN)]
        for level in ("low", "normal", "high")
    }
    assert alerts == {"low": [False, False, True], "normal": [False, True, True], "high": [True, True, True]}


def test_own_rules_add_replace_and_switch_off(analyzed, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "a.yml").write_text(OWN_RULE)
    both = analyzed("rules: mine")
    assert " tried 300 ports" in both and " probed 300 ports" in both
    assert "ALERT  probing" in analyzed("disable: port-scan", SCAN, "--rules", tmp_path / "mine")
    (tmp_path / "mine" / "a.yml").write_text(OWN_RULE.replace("behaviour: probing", "behaviour: port-scan"))
    replaced = analyzed("rules: mine")
    assert "ALERT  port-scan" in replaced and " tried " in replaced and " probed " not in replaced


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("\nsensitivty: low", ':2: unknown key "sensitivty"; did you mean sensitivity?'),
        ("sensitivity: loud", ':1: sensitivity: unknown value "loud"; the values are low, normal, high'),
        ("roles:\n  scaner: 10.0.0.1", ':2: roles.scaner: unknown key "scaner"; did you mean scanner?'),
        ("home:\n- 10.0.0.0/8\n- 10.0.0.1/8", ":3: home: 10.0.0.1/8 has host bits set: write the network's first"),
        ("home: 10.0.0.0/8\nhome: 10.0.0.0/9", ':2: "home" is already on line 1'),
        ("allow:\n- {port: 1, reason: a}\n- {port: 2}", ":3: allow: reason is missing"),
        ("allow:\n- reason: a\n  behaviour: beacons", ':3: allow.behaviour: unknown behaviour "beacons"; did you mean'),
        ("allow: [{behaviour: scan, reason: a}]", ":1: allow.behaviour: scan is a panel; did you mean its behaviour"),
        ("allow:\n- {port: 1, reason: a, until: 2030-02-30}", ':2: "2030-02-30" is not a valid date'),
        ("panels: {port-scan: {learned: midas}}", ":1: panels.port-scan: port-scan is a behaviour; name one of"),
        ("panels: {scna: {learned: midas}}", ':1: panels.scna: unknown panel "scna"; did you mean scan?'),
        ("detectors:\n  midas: {bukets: 5}", ':2: detectors.midas.bukets: unknown setting "bukets"; did you mean'),
        ("rules: nowhere", "nowhere is not a folder"),
        ("- home", ":1: write keys with their values"),
        pytest.param(BOMB, "values, counting each alias in full", id="bomb"),
        pytest.param("home: &a [*a]", "values, counting each alias in full", id="circle"),
        pytest.param("[" * 500_000, "this is nested too deeply", id="deep"),
        pytest.param("- " * 500_000, ":1: this is nested too deeply", id="deep-lists"),
    ],
)
def test_check_and_analyze_name_the_same_mistake(analyzed, config, settings, message):
    said, checked = analyzed(settings), run("check", "--config", config)
    assert checked.exit_code == 1 and checked.output == said
    assert said.startswith(str(config)) and message in said and "1 mistake in" in said


def test_mistakes_in_several_files_come_together(config, tmp_path):
    (tmp_path / "mine").mkdir()
    for name in "ab":
        (tmp_path / "mine" / f"{name}.yaml").write_text(OWN_RULE.replace("severity", "severty"))
    config.write_text("rules: mine\nhome: here\nsensitivity: 3")
    places = re.findall(r"\w+\.yaml:\d+", run("check", "--config", config).stderr)
    assert places == ["a.yaml:5", "b.yaml:5", "settings.yaml:2", "settings.yaml:3"]


def test_an_expired_entry_is_a_warning(analyzed, config):
    warning = f"Warning: {config}:3: allow.until: this entry expired on 2020-01-01"
    assert warning in analyzed("roles:\nallow:\n- {port: 22, reason: a move, until: 2020-01-01}")
    checked = run("check", "--config", config)
    assert checked.exit_code == 0 and warning in checked.stderr and "No mistakes" in checked.stdout


def test_the_manuals_example_is_valid(config, tmp_path, pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "tuning.md").read_text()
    config.write_text(manual.split("```yaml\n")[1].split("```")[0])
    (tmp_path / "my-rules").mkdir()
    (tmp_path / "my-rules" / "probing.yaml").write_text(OWN_RULE)
    assert "Yours    probing, from" in run("check", "--config", config).stdout
