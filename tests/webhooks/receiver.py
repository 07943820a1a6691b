"""A webhook receiver on loopback."""

import json
import queue
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.process import PATIENCE


class Post(NamedTuple):
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """`statuses[path]` lists the answers to give before 200. A request to `/hang` gets none."""

    request_queue_size = 128  # past it, a connection waits so long that its delivery could be repeated

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.posts, self.statuses = defaultdict(queue.Queue), defaultdict(list)
        self.closing, self.lock = threading.Event(), threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def at(self, path) -> queue.Queue:
        with self.lock:
            return self.posts[path]

    def next(self, path) -> Post:
        return self.at(path).get(timeout=PATIENCE)

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        super().__exit__(*exception)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        statuses = self.server.statuses[self.path]
        status = statuses.pop(0) if statuses else 200
        self.server.at(self.path).put(Post({k.lower(): v for k, v in self.headers.items()}, body))
        if self.path == "/hang":
            self.server.closing.wait()
            return
        self.send_response(status)
        self.send_header("location", "/elsewhere")
        self.end_headers()

    def log_message(self, *arguments):
        pass
