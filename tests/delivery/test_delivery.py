"""Delivery from the store, to receivers that misbehave in scripted ways."""

import base64
import json
import socket
import ssl
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
import trustme
from click.testing import CliRunner
from receivers import (
    ARRIVES_AS,
    HOSTILE,
    Web,
    free_port,
    ids,
    made_up,
    raise_alerts,
    settings_file,
    with_outputs,
)
from sensors import id_of, until
from traffic import scan

from netsentinel import NetSentinelError, analyze
from netsentinel.cli import main
from netsentinel.delivery import network, once, service, syslog
from netsentinel.delivery import web as delivery_web
from netsentinel.delivery.courier import MAX_PAUSE, MAX_SET_ASIDE, Courier
from netsentinel.delivery.once import trial_alert
from netsentinel.delivery.output import event
from netsentinel.delivery.service import Delivery
from netsentinel.settings.configuration import configure
from netsentinel.store import Store
from netsentinel.store.alerts import Raised
from netsentinel.store.outbox import Outbox

SECRET = "s3cr3t-Value"


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "state", create=True) as store:
        yield store


class Rounds:
    """A courier whose clock moves only when it is told to."""

    def __init__(self, store, **output):
        self.now = 0
        Outbox(store, "out").open()
        settings = with_outputs(store.folder.parent, out=output).outputs["out"]
        self.courier = Courier(store, "out", settings, lambda: self.now)

    def run(self, rounds=1, apart=MAX_PAUSE):
        for _ in range(rounds):
            self.now += apart
            while self.courier.step():
                pass
        return self.courier


def send_one(store, **output):
    rounds = Rounds(store, **output)
    raise_alerts(store, [1])
    return rounds.run()


def bulk_ids(request):
    return [json.loads(line)["create"]["_id"].removesuffix("-test") for line in request.body.splitlines()[::2]]


def bulk_answer(status_of):
    def answer(request):
        error = {"type": "some_exception", "reason": SECRET}
        items = [{"create": {"status": status_of(id), "error": error}} for id in bulk_ids(request)]
        return 200, json.dumps({"items": items}).encode(), {}

    return answer


def test_an_alert_is_sent_once_however_it_grows_and_a_new_output_gets_no_history(store):
    raise_alerts(store, [1])
    with Web() as web:
        rounds = Rounds(store, webhook=f"{web.url}/hook?a=b")
        for flows in (1, 2, 3):
            raise_alerts(store, [1, 2], flows=flows)
            store.incidents.save([made_up(3, alert=False)])
            rounds.run()
        Rounds(store, webhook=web.url).run()
    assert web.ids() == ids(2)
    assert (web.requests[0].path, web.requests[0].headers["Idempotency-Key"]) == ("/hook?a=b", f'"{ids(2)[0]}-test"')


def test_a_later_behaviour_of_an_incident_is_not_taken_for_a_repeat(store):
    with Web(bulk_answer(lambda id: 201)) as web:
        rounds = Rounds(store, opensearch=web.url)
        raise_alerts(store, [1])
        store.alerts.append(Raised(made_up(1, behaviour="flood"), 0, 0))
        rounds.run()
    assert len(set(bulk_ids(*web.requests))) == 2


def test_a_failing_receiver_is_left_in_peace_and_then_gets_everything_across_a_restart(store):
    with Web(lambda request: 429) as web:
        rounds = Rounds(store, webhook=web.url)
        raise_alerts(store, range(30))
        assert "answered 429" in rounds.run(600, apart=0.1).trouble
        assert 5 <= len(web.requests) <= 8
        web.answer = lambda request: 200
        courier = Rounds(store, webhook=web.url).run()
    assert sorted(web.ids()) == ids(*range(30)) and not courier.trouble and not Outbox(store, "out").after(0)


@pytest.mark.parametrize("failure", [400, 403, 413, 500, b""])
def test_a_poison_alert_holds_up_no_other_and_is_not_lost(store, failure):
    with Web(lambda request: failure if b"poison" in request.body else 200) as web:
        rounds = Rounds(store, webhook=web.url)
        raise_alerts(store, [1], sentence="poison")
        raise_alerts(store, [2, 3])
        rounds.run(20)
        raise_alerts(store, [4])
        assert rounds.run().trouble and web.ids() == ids(2, 3, 4)
        web.answer = lambda request: 200
        assert not rounds.run(apart=MAX_SET_ASIDE).trouble and web.ids() == ids(2, 3, 4, 1)


def test_an_alert_that_fails_a_whole_bulk_is_singled_out(store):
    with Web(lambda request: 413 if b"poison" in request.body else bulk_answer(lambda id: 201)(request)) as web:
        rounds = Rounds(store, opensearch=web.url)
        raise_alerts(store, range(7))
        raise_alerts(store, [7], sentence="poison")
        raise_alerts(store, range(8, 20))
        assert rounds.run(10).waiting == 1
    assert sorted(id for request in web.accepted for id in bulk_ids(request)) == ids(*range(7), *range(8, 20))


def test_only_the_failed_items_of_a_bulk_are_sent_again(store):
    statuses = dict(zip(ids(*range(5)), [201, 429, 409, 400, 201], strict=True))
    with Web(bulk_answer(statuses.get)) as web:
        rounds = Rounds(store, opensearch=f"{web.url}/behind/?pipeline=geo", index="mine")
        raise_alerts(store, range(5), sentence=HOSTILE)
        trouble = rounds.run().trouble
        assert "429 Too Many Requests (some_exception)" in trouble and SECRET not in trouble
        statuses.update(dict.fromkeys(statuses, 201))
        assert not rounds.run(3).trouble
    first, second = web.requests
    assert first.path == "/behind/mine/_bulk?pipeline=geo" and first.body.count(b"\n") == 10 and first.body.isascii()
    assert sorted(bulk_ids(second)) == ids(1, 3)


def test_a_busy_cluster_is_not_offered_the_whole_backlog(store):
    with Web(bulk_answer(lambda id: 429)) as web:
        rounds = Rounds(store, opensearch=web.url)
        raise_alerts(store, range(250))
        assert rounds.run().waiting == 250 and len(web.requests) == 1


@pytest.mark.parametrize("body", [b"<html>Log in</html>", b"{}", b'{"items":[]}', b'{"items":[1]}', b"[" * 100_000])
def test_a_200_from_something_else_is_no_receipt(store, body):
    with Web(lambda request: (200, body, {})) as web:
        courier = send_one(store, opensearch=web.url)
    assert courier.waiting == 1 and "not that of _bulk" in courier.trouble


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_a_failure_and_neither_it_nor_a_proxy_is_used(store, status, monkeypatch):
    with Web() as elsewhere, Web(lambda request: (status, b"", {"Location": f"{elsewhere.url}/{SECRET}"})) as web:
        monkeypatch.setenv("http_proxy", elsewhere.url)
        courier = send_one(store, webhook=web.url)
    assert not elsewhere.requests and courier.waiting == 1
    assert "redirects are not followed" in courier.trouble and SECRET not in courier.trouble


@pytest.mark.parametrize("kind", ["webhook", "opensearch"])
@pytest.mark.parametrize("answer", [f"HTTP/1.1 401 {SECRET}\r\n\r\n{SECRET}", f"{SECRET}\r\n", ""])
def test_no_trouble_repeats_a_secret(store, monkeypatch, kind, answer):
    with Web(lambda request: answer.encode()) as web:
        monkeypatch.setenv("HOOK", f"{web.url}/{SECRET}?key={SECRET}")
        monkeypatch.setenv("TOKEN", SECRET)
        trouble = send_one(store, **{kind: {"env": "HOOK"}}, token={"env": "TOKEN"}).trouble
    assert web.requests[0].headers["Authorization"] == f"Bearer {SECRET}"
    assert trouble.startswith(web.url) and SECRET not in trouble


@pytest.mark.parametrize("text", ["", f"{SECRET}\r\nX-Other: 1", f"ftp://{SECRET}", f"http://127.0.0.1:{SECRET}/"])
def test_a_bad_secret_is_named_by_its_place(store, tmp_path, text):
    (tmp_path / "url").write_text(text)
    trouble = send_one(store, webhook={"file": "url"}).trouble
    assert SECRET not in trouble and (str(tmp_path / "url") in trouble or "write a URL" in trouble)


def test_a_replaced_password_is_read_without_a_restart(store, tmp_path):
    right = "Basic " + base64.b64encode("sensor:n\u00e9w".encode()).decode()
    (tmp_path / "password").write_text("old\n")
    with Web(lambda request: 200 if request.headers["Authorization"] == right else 401) as web:
        rounds = Rounds(store, webhook=web.url, user="sensor", password={"file": "password"})
        raise_alerts(store, [1])
        assert "401" in rounds.run().trouble
        (tmp_path / "password").write_bytes("n\u00e9w\r\n".encode("utf-8-sig"))
        assert not rounds.run().trouble and web.ids() == ids(1)


@pytest.mark.parametrize(
    ("output", "complaint"),
    [
        ({"webhook": f"https://me:{SECRET}@example.com/"}, "take the password out"),
        ({"webhook": f"https://example.com/a {SECRET}"}, "write a URL"),
        ({"webhook": f"https://[{SECRET}]/"}, "write a URL"),
        ({"syslog": f"https://example.com/{SECRET}"}, "udp:// or tcp:// or tls://"),
        ({"syslog": "ssl://example.com:6514"}, "udp:// or tcp:// or tls://"),
        ({"webhook": f"htps://example.com:8443/{SECRET}"}, "https:// or http://"),
        ({"webhook": "https://example.com/", "token": SECRET}, "does not belong in this file"),
        ({"webhook": {"env": f"https://example.com/{SECRET}"}}, "does not belong in this file"),
        ({"webhook": "http://example.com/", "token": {"env": "X"}}, "in the clear"),
        ({"syslog": "tcp://example.com", "ca": "ca.pem"}, "certificates need"),
        ({"syslog": "tcp://example.com", "index": "x"}, "syslog does not take index"),
        ({"opensearch": "https://example.com", "index": "a/../b"}, "an index's name"),
        ({"opensearch": "https://example.com", "user": "me"}, "user and password together"),
        ({"syslog": "tcp://example.com", "file": "x"}, "give one of"),
        ({"sislog": "tcp://example.com"}, "did you mean syslog"),
        ({"plugin": "absent"}, "plugin"),
    ],
)
def test_mistakes_in_the_settings_are_explained_without_their_values(tmp_path, output, complaint):
    with pytest.raises(NetSentinelError, match=complaint) as failure:
        with_outputs(tmp_path, out=output)
    assert SECRET not in str(failure.value) and "settings.yaml:" in str(failure.value)


@pytest.mark.parametrize(
    ("slip", "complaint"),
    [
        ("out: {webhook: 'https://example.com', token:%s}", "unknown key"),
        ("out: {webhook: 'https://example.com', token: a,%s}", "unknown key"),
        ("out: {https://example.com/%s}", "unknown key"),
        ("https://example.com/%s: {file: alerts}", "is not a name"),
        ("out: {syslog: 'udp://example.com', facility: %s}", "unknown value"),
        ("out: {plugin: %s}", "plugin"),
        ("out: {webhook: 'https://example.com', token: !%s }", "begins with ! in quotes"),
        ("out: {webhook: 'https://example.com', token: *%s }", "undefined alias"),
        ("out: {syslog: 'tls://example.com', certificate: a, key: '-----BEGIN %s'}", "not its text"),
        ("out: {webhook: 'https://example.com', token: {env: %s}}", "given for token is not set"),
        ("out: {webhook: {file: 'https://example.com/%s'}}", "given for webhook does not exist"),
    ],
)
def test_a_secret_in_the_wrong_place_is_not_repeated(tmp_path, slip, complaint):
    (path := tmp_path / "settings.yaml").write_text("outputs:\n  " + slip % "hunter2")
    with pytest.raises(NetSentinelError, match=complaint) as failure:
        once.insist(*once.try_outputs(configure(path).settings, send=False))
    assert "hunter2" not in str(failure.value)


def test_printing_the_settings_shows_no_path_of_a_url(tmp_path):
    assert SECRET not in repr(with_outputs(tmp_path, out={"webhook": f"https://example.com/{SECRET}"}))


@pytest.mark.parametrize("scheme", ["https", "tls"])
@pytest.mark.parametrize(("name", "trusted"), [("127.0.0.1", False), ("other.example", True)])
def test_a_stranger_or_another_name_gets_nothing(store, tmp_path, scheme, name, trusted):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Web(tls=context) as web:
        output = {"webhook" if scheme == "https" else "syslog": web.url.replace("https", scheme)}
        courier = send_one(store, **output, **{"ca": "ca.pem"} if trusted else {})
    assert "certificate is not trusted" in courier.trouble and not web.requests


def test_https_with_a_certificate_on_each_side(store, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("KEY", SECRET)
    with Web(tls=context) as web:
        rounds = Rounds(store, webhook=web.url, ca="ca.pem", certificate="own.pem", api_key={"env": "KEY"})
        raise_alerts(store, [1])
        assert "own.pem: no such file" in rounds.run().trouble
        (tmp_path / "own.pem").write_text("nonsense")
        assert "own.pem: expected a certificate" in rounds.run().trouble
        authority.issue_cert("sensor").private_key_and_cert_chain_pem.write_to_path(tmp_path / "own.pem")
        assert not rounds.run().trouble
    assert web.ids() == ids(1) and web.requests[0].headers["Authorization"] == f"ApiKey {SECRET}"


@pytest.mark.parametrize("scheme", ["tcp", "tls"])
@pytest.mark.parametrize("manner", ["reads all", "closes at once", "closes unread", "never reads"])
def test_syslog_counts_as_sent_only_once_it_has_been_read(store, tmp_path, monkeypatch, scheme, manner):
    monkeypatch.setattr(network, "TIMEOUT", 1 if manner == "never reads" else 60)
    authority, context, over = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), threading.Event()
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")

    def serve():
        link = server.accept()[0]
        with context.wrap_socket(link, server_side=True) if scheme == "tls" else link as link:
            while manner == "reads all" and link.recv(65536):
                pass
            over.wait({"closes unread": 0.5, "never reads": 60}.get(manner, 0))

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        pool.submit(serve)
        trust = {"ca": "ca.pem"} if scheme == "tls" else {}
        courier = send_one(store, syslog=f"{scheme}://127.0.0.1:{server.getsockname()[1]}", **trust)
        over.set()
    assert (courier.sent, courier.waiting) == ((1, 0) if manner == "reads all" else (0, 1)), courier.trouble


@pytest.mark.parametrize(("kind", "sent"), [("opensearch", 0), ("webhook", 1)])
def test_an_answer_without_end_does_not_hold_an_output(store, monkeypatch, kind, sent):
    monkeypatch.setattr(delivery_web, "MAX_TIME", 1)

    def serve():
        with server.accept()[0] as link:
            link.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while link.send(b" "):
                time.sleep(0.05)

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        pool.submit(serve)
        assert send_one(store, **{kind: f"http://127.0.0.1:{server.getsockname()[1]}"}).sent == sent


def test_a_syslog_message_is_printable_and_fits_a_receiver():
    alert = made_up(1, sentence=HOSTILE, names={str(number): "\u00e9" * 253 for number in range(10)})
    message = syslog.message(alert, "auth").decode("ascii")
    assert message.isprintable() and len(message) <= syslog.MAX_MESSAGE and message.startswith("<37>1 ")
    assert json.loads(message.split(" ", 7)[7])["alert"]["metadata"]["netsentinel_summary"] == [ARRIVES_AS]


def test_a_file_gets_whole_lines_and_may_be_rotated(store, tmp_path):
    path, rounds = tmp_path / "alerts.json", Rounds(store, file="alerts.json")
    raise_alerts(store, [1], sentence=HOSTILE)
    rounds.run()
    path.write_bytes(path.read_bytes() + b'{"half')
    raise_alerts(store, [2])
    rounds.run()
    first, _, second = path.rename(tmp_path / "old").read_text().splitlines()
    raise_alerts(store, [3])
    rounds.run()
    assert [id_of(json.loads(line)) for line in (first, second, path.read_text())] == ids(1, 2, 3)
    assert not path.stat().st_mode & stat.S_IRWXO


def test_another_programs_file_is_left_alone(store, tmp_path):
    (tmp_path / "notice.log").write_text('{"note":"SSL::Invalid_Server_Cert"}\n')
    assert "holds something else" in send_one(store, file="notice.log", format="notice-json").trouble
    assert (tmp_path / "notice.log").read_text().count("\n") == 1


def test_an_alert_that_was_pruned_unsent_is_told_of(store, caplog):
    with Web(lambda request: 503) as web:
        rounds = Rounds(store, webhook=web.url)
        raise_alerts(store, [1])
        rounds.run()
        store.incidents.prune(2**62)
        store.alerts.prune()
        assert not rounds.run().waiting and "1 alert left the store unsent" in caplog.text


def test_nothing_is_repeated_while_the_store_cannot_be_written(store):
    with Web() as web:
        rounds = Rounds(store, webhook=web.url)
        raise_alerts(store, [1, 2])
        store.database.run("PRAGMA query_only = ON")
        for _ in range(3):
            with pytest.raises(NetSentinelError):
                rounds.run()
        store.database.run("PRAGMA query_only = OFF")
        rounds.run()
    assert web.ids() == ids(1, 2) and not Outbox(store, "out").after(0)


def test_a_hung_receiver_holds_up_no_other_output_and_no_reload(store, tmp_path):
    released = threading.Event()
    with Web(lambda request: released.wait(60) and 200) as hung, Web() as well, Web() as added:
        outputs = {"hung": {"webhook": hung.url}, "well": {"webhook": well.url}}
        with Delivery(store.folder, with_outputs(tmp_path, **outputs)) as delivery:
            raise_alerts(store, [1])
            until(lambda: hung.requests and well.ids())
            delivery.reload(with_outputs(tmp_path, **outputs, added={"webhook": added.url}))
            raise_alerts(store, [2])
            until(lambda: added.ids() and len(well.ids()) == 2)
            assert len(hung.requests) == 1 and not hung.accepted
            released.set()
            until(lambda: len(hung.ids()) == 2)
    assert (hung.ids(), well.ids(), added.ids()) == (ids(1, 2), ids(1, 2), ids(2))


def test_a_mended_address_gets_the_backlog_and_a_stop_sends_the_last_alert(store, tmp_path, monkeypatch):
    with Web() as web:
        wrong = with_outputs(tmp_path, out={"webhook": f"http://127.0.0.1:{free_port()}/{SECRET}"})
        with Delivery(store.folder, wrong) as delivery:
            raise_alerts(store, [1])
            trouble = until(lambda: delivery.troubles)["output out"]
            assert "connection refused" in trouble and SECRET not in trouble
            monkeypatch.setattr(service, "POLL", 600)
            monkeypatch.setattr(service, "PARTING", 60)
            delivery.reload(with_outputs(tmp_path, out={"webhook": web.url}))
            until(lambda: not delivery.troubles)
            raise_alerts(store, [2])
    assert web.ids() == ids(1, 2)


def test_alerts_that_are_left_behind_are_told_of(store, tmp_path, caplog):
    with Web(lambda request: 503) as web:
        with Delivery(store.folder, with_outputs(tmp_path, old={"webhook": web.url})) as delivery:
            raise_alerts(store, [1, 2])
            delivery.reload(with_outputs(tmp_path, new={"webhook": web.url}))
            raise_alerts(store, [3])
        assert caplog.messages == [
            "Warning: output old lacks 2 alerts, and it has left the settings",
            "Warning: output new lacks 1 alert, and the sensor has stopped",
        ]


def test_every_event_fits_both_schemas_and_the_signature_ids_can_be_moved(shared, sample, tmp_path):
    config = settings_file(tmp_path, sid_base=1_500_000)
    alerts = [*analyze(sample, config=config).alerts, trial_alert(configure(config).settings.sid_base)]
    events = [event(alert) for alert in alerts]
    assert sorted(each["alert"]["signature_id"] for each in events) == [1_500_000, 1_500_001, 1_500_002, 1_500_003]
    for name in ("eve-schema.json", "eve-schema-7.json"):
        validator = jsonschema.Draft7Validator(json.loads((shared / "conformance" / name).read_text()))
        for each in events:
            validator.validate(each)
            assert each["community_id"].startswith("1:")


def test_check_sends_a_test_alert_only_when_asked(tmp_path):
    with Web() as web:
        command = ["check", "--config", str(settings_file(tmp_path, outputs={"hook": {"webhook": web.url}}))]
        assert CliRunner().invoke(main, command).exit_code == 0 and not web.requests
        assert "hook took a test alert" in CliRunner().invoke(main, [*command, "--send"]).output
    assert json.loads(web.requests[0].body)["alert"]["signature"] == "NetSentinel test"
    failed = CliRunner().invoke(main, [*command, "--send"])
    assert failed.exit_code == 1 and "connection refused" in failed.output


def sending(*words):
    return CliRunner().invoke(main, ["analyze", *map(str, words)])


def test_analyze_sends_only_when_asked_and_only_what_is_new(sample, tmp_path, monkeypatch):
    monkeypatch.setattr(once, "TRIES", 1)
    with Web() as first, Web(lambda request: 503) as second:
        outputs = {"first": {"webhook": first.url}}
        words = sample, "-o", tmp_path / "out", "--config", settings_file(tmp_path, outputs=outputs)
        assert sending(*words).exit_code == 0 and not first.requests
        assert "3 alerts to first" in sending(*words, "--send").output
        settings_file(tmp_path, outputs=outputs | {"second": {"webhook": second.url}})
        failed = sending(*words, "--send")
        assert failed.exit_code == 1 and "ALERT" in failed.output and "0 alerts to second, and 3 not" in failed.output
        second.answer = lambda request: 200
        assert sending(*words, "--send").exit_code == 0
    written = [id_of(json.loads(line)) for line in (tmp_path / "out/eve.json").read_text().splitlines()]
    assert first.ids() == written and sorted(second.ids()) == sorted(written)


def test_analyze_needs_an_output_to_send_to_but_no_state(sample, tmp_path, monkeypatch):
    assert "nowhere to send to" in sending(sample, "--send").output
    with Web() as web:
        config = settings_file(tmp_path, outputs={"hook": {"webhook": web.url}})
        assert sending(sample, "--send", "--config", config).exit_code == 0
    assert len(web.ids()) == 3
    monkeypatch.setattr(once, "TRIES", 1)
    with pytest.raises(NetSentinelError, match="0 alerts to hook, and 3 not"):
        analyze(sample, config=config, send=True)


def test_an_analysis_of_more_traffic_does_not_send_the_same_attack_again(lab, tmp_path):
    attack, earlier = scan(range(1, 300), time=100), scan(range(300, 400))
    with Web() as web:
        config = settings_file(tmp_path, outputs={"hook": {"webhook": web.url}})
        runs = [lab.analyze(each, config=config, send=True) for each in (attack, earlier + attack, earlier + attack)]
    assert runs[0].alerts[0].id != runs[1].alerts[0].id
    assert web.ids() == [runs[0].alerts[0].id]


def test_resumed_analyses_send_a_scan_once_and_mend_an_outage(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(once, "TRIES", 1)
    with Web(lambda request: 503) as web:
        config, receipts = settings_file(tmp_path, outputs={"hook": {"webhook": web.url}}), []
        for traffic in (scan(range(1, 300)), *[scan(range(300, 400), time=20)] * 2):
            lab.analyze(traffic, config=config, send=True, resume=True, on_sent=receipts.append)
            web.answer = lambda request: 200
    assert [(each.sent, each.waiting) for each in receipts] == [(0, 1), (1, 0), (0, 0)] and len(web.ids()) == 1


def test_an_analysis_sends_an_incident_again_as_a_behaviour_that_began_since(store, tmp_path):
    first = made_up(1, start=0, end=10)
    renamed, later = made_up(1, behaviour="beacon", start=5), made_up(1, behaviour="flood", start=11)
    with Web() as web:
        settings = with_outputs(tmp_path, out={"webhook": web.url})
        for alert in (first, renamed, later, later):
            once.queue(store, [alert], settings.outputs)
        list(once.send(store.folder, [], settings))
    assert [each.headers["Idempotency-Key"] for each in web.requests] == [f'"{first.id}-test"', f'"{first.id}-flood"']


def test_a_plain_analysis_imports_no_delivery(sample):
    script = "import sys, netsentinel; netsentinel.analyze(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script, sample], capture_output=True, text=True, check=True).stdout
    assert "netsentinel.delivery" not in loaded and "http.client" not in loaded
