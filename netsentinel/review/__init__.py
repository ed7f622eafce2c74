"""The review page: a small web server over a state folder, which a daemon may be writing meanwhile."""

from netsentinel.review.server import Server

__all__ = ["Server"]
