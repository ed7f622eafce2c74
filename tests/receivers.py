"""Receivers of alerts, each started by a test on loopback: a scripted web server, rsyslog and OpenSearch."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import urllib.request
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import yaml
from sensors import id_of, until

from netsentinel.delivery.once import trial_alert
from netsentinel.scoring.labels import Finding
from netsentinel.settings.configuration import configure

PLUGINS = Path(__file__).parents[1] / "plugins"
NOBODY = 65534
HOSTILE = 'x"}\n{"delete":{"_id":"1"}}\r\n<0>1 - - - - - - 12 \x00\x1b[2J\x7f\t\\x41\u2028\u00e9\ud800'
ARRIVES_AS = HOSTILE.replace("\ud800", "?")


def program(name):
    """A user's tests skip without it, but not CI's."""
    if not (path := shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")):
        (pytest.fail if os.environ.get("NETSENTINEL_ALL_PROGRAMS") else pytest.skip)(f"needs {name}")
    return Path(path)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def settings_file(folder, **settings):
    (folder / "settings.yaml").write_text(yaml.safe_dump(json.loads(json.dumps(settings, default=str))))
    return folder / "settings.yaml"


def with_outputs(folder, **outputs):
    return configure(settings_file(folder, outputs=outputs)).settings


def ids(*numbers):
    return [f"{number:012x}" for number in numbers]


def made_up(number, **changes):
    finding = Finding("scan", ("src",), np.zeros(1, np.int64), {}, {})
    return replace(trial_alert(), id=ids(number)[0], findings=(finding,), panel="scan", **changes)


def raise_alerts(store, numbers, **changes):
    """As a sensor does."""
    with store.database.transaction():
        for alert in (made_up(number, **changes) for number in numbers):
            store.incidents.save([alert])
            store.alerts.add(alert, alert.start)


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes


class Web:
    """`answer` gives a request's status, or its status, body and headers, or the raw bytes of an answer."""

    def __init__(self, answer=lambda request: 200, tls=None):
        self.answer, self.requests, self.accepted = answer, [], []
        web = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = Request(self.path, dict(self.headers), self.rfile.read(int(self.headers["Content-Length"])))
                web.requests.append(request)
                if isinstance(answer := web.answer(request), bytes):
                    self.wfile.write(answer)
                    return
                status, body, headers = answer if isinstance(answer, tuple) else (answer, b"", {})
                web.accepted += [request] * (status == 200)
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def ids(self):
        return [id_of(json.loads(request.body)) for request in self.accepted]


class Server:
    def __init__(self, folder, command):
        self.folder, self.command, self.environment, self.account = folder, command, {}, {}

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with (self.folder / "console").open("ab") as console:
            place = {"env": os.environ | self.environment, "cwd": self.folder, **self.account}
            self._process = subprocess.Popen(self.command, stdout=console, stderr=console, **place)
        until(lambda: self._process.poll() is not None or self._is_up(), patience=300)
        assert self._process.poll() is None, (self.folder / "console").read_text()

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _is_up(self):
        try:
            return self.probe()
        except OSError:
            return False


class Rsyslog(Server):
    """With `authority`, it speaks TLS and wants a client's certificate too."""

    FIELDS = ("pri-text", "protocol-version", "timereported:::date-rfc3339", "hostname", "app-name", "msgid", "msg")

    def __init__(self, folder, authority=None):
        super().__init__(folder, [program("rsyslogd"), "-n", "-f", folder / "rsyslog.conf", "-i", "NONE"])
        self.port = free_port()
        files = tls = ""
        if authority:
            own = authority.issue_cert("127.0.0.1")
            pems = {"CAFile": authority.cert_pem, "CertFile": own.cert_chain_pems[0], "KeyFile": own.private_key_pem}
            for name, pem in pems.items():
                pem.write_to_path(folder / name)
                files += f' defaultNetstreamDriver{name}="{folder / name}"'
            tls = 'StreamDriver.Name="ossl" StreamDriver.Mode="1" StreamDriver.AuthMode="x509/certvalid"'
        (folder / "rsyslog.conf").write_text(rf"""
            global(workDirectory="{folder}"{files})
            module(load="imudp")
            module(load="imtcp" {tls})
            template(name="fields" type="string" string="{" ".join(f"%{name}%" for name in self.FIELDS)}\n")
            ruleset(name="all") {{ action(type="omfile" file="{folder}/received" template="fields") }}
            input(type="imudp" address="127.0.0.1" port="{self.port}" ruleset="all")
            input(type="imtcp" address="127.0.0.1" port="{self.port}" ruleset="all")
            *.* stop
        """)

    def probe(self):
        with socket.create_connection(("127.0.0.1", self.port)):
            return True

    def messages(self):
        """Each as rsyslog parsed it: the fields of its header, and then its event."""
        path = self.folder / "received"
        rows = [line.split(" ", 6) for line in (path.read_text() if path.exists() else "").split("\n")[:-1]]
        return [(*row[:6], json.loads(row[6])) for row in rows]

    def ids(self):
        return [id_of(message[-1]) for message in self.messages()]


class OpenSearch(Server):
    """It will not run as root, so root runs it as nobody, in a folder that nobody can reach."""

    def __init__(self):
        script, port = program("opensearch"), free_port()
        self._scratch = tempfile.TemporaryDirectory(prefix="netsentinel-opensearch-")
        folder = Path(self._scratch.name)
        home = script.resolve().parents[1]
        super().__init__(folder, [script])
        self.url = f"http://127.0.0.1:{port}"
        shutil.copytree(home / "config", folder / "config")
        options = "-Xms256m -Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Djava.security.manager=allow"
        (folder / "config/jvm.options").write_text("\n".join([*options.split(), f"-Djava.io.tmpdir={folder}"]))
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": free_port(),
            "path.data": str(folder / "data"),
            "path.logs": str(folder / "logs"),
            "cluster.routing.allocation.disk.threshold_enabled": False,
        }
        (folder / "config/opensearch.yml").write_text(yaml.safe_dump(settings))
        self.environment = {"OPENSEARCH_PATH_CONF": str(folder / "config"), "OPENSEARCH_TMPDIR": str(folder)}
        if (java := script.parents[1] / "lib/jvm").exists():  # conda's
            self.environment["OPENSEARCH_JAVA_HOME"] = str(java)
        if os.geteuid() == 0:
            self.account = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            for path in (folder, *folder.rglob("*")):
                os.chown(path, NOBODY, NOBODY)

    def __exit__(self, *_):
        self.kill()
        self._scratch.cleanup()

    def probe(self):
        return self.ask("GET", "/_cluster/health")["status"] != "red"

    def ask(self, method, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"Content-Type": "application/json"}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as answer:
            return json.load(answer)
