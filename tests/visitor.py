"""A visitor to the review pages, who needs no socket."""

import re

from werkzeug.test import Client

from netsentinel.review.guard import Guard
from netsentinel.review.server import LOOPBACK, application
from netsentinel.store import Store


class Visitor:
    def __init__(self, state):
        self.state, self.client = state, Client(Guard(application(state), "secret", LOOPBACK))

    def get(self, path="", status=200, **arguments):
        response = self.client.get(f"/secret/{path}", query_string=arguments)
        assert response.status_code == status, response.text
        return response.text

    def post(self, path, status=303, **form):
        response = self.client.post(f"/secret/{path}", data=form)
        assert response.status_code == status, response.text
        return response

    def listed(self, path="", **filters):
        return re.findall(r'data-id="(\w+)"', self.get(path, **filters))

    def labels(self):
        with Store(self.state) as store:
            return store.labels.given()

    def undo(self, label, status=303):
        self.post("undo", status, about=label.about, time=label.time)
