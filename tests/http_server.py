"""An HTTP server on loopback, which serves ranges of a folder's files and can drop connections."""

import base64
import re
import socket
import struct
import threading
from contextlib import contextmanager, suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

_PASSWORD = f"Basic {base64.b64encode(b'ann:pw123').decode()}"


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        name, _, query = self.path[1:].partition("?")
        has_secret = query == "sig=pw123" or self.headers["Authorization"] == _PASSWORD
        if self.server.needs_secret and not has_secret:
            return self.send_error(403)
        if (file := self.server.folder / unquote(name)).is_dir():
            self.directory = self.server.folder
            return super().do_GET() if self.command == "GET" else super().do_HEAD()
        if not file.exists():
            return self.send_error(404)
        data, fault = file.read_bytes(), self.server.fault
        first, last = map(int, re.findall(r"\d+", self.headers["Range"] or f"0-{len(data)}"))
        is_dropped = {
            "also for the size": True,
            "at once": self.command == "GET",
            "after the first range": first > 0,
        }
        if is_dropped.get(fault):
            return self._reset()
        body = data[first : last + 1]
        self.send_response(206 if self.headers["Range"] else 200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        if self.command == "GET":
            with suppress(ConnectionError):
                self.wfile.write(body[: len(body) // 2] if fault == "half way" else body)
        return self._reset() if fault == "half way" and self.command == "GET" else None

    def do_HEAD(self):
        self.do_GET()

    def _reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()

    def log_message(self, *_):
        """The log would show the secrets."""


@contextmanager
def http_server(folder):
    """Gives the server. A test may set its ``fault``, and whether it ``needs_secret``."""
    pytest.importorskip("aiohttp")
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.folder, server.fault, server.needs_secret = folder, None, False
        server.host = f"127.0.0.1:{server.server_port}"
        (thread := threading.Thread(target=server.serve_forever, args=[0.01])).start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
