"""An HTTP proxy between a client and a server on the loopback, which counts requests and can make any of them fail."""

import contextlib
import enum
import http.client
import socket
import struct
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass(frozen=True)
class Request:
    number: int  # from 1
    method: str
    path: str
    authorization: str

    @property
    def is_for_the_lease(self) -> bool:
        return ".cairn-lease" in self.path


@dataclass(frozen=True)
class Refusal:
    """An error that the proxy answers with, in the server's place."""

    status: int
    code: str
    headers: tuple[tuple[str, str], ...] = ()


class Fate(enum.Enum):
    PASS = enum.auto()
    RESET = enum.auto()  # halfway through the request's body, or else the reply's
    HANG = enum.auto()  # until the client gives up
    LOSE_REPLY = enum.auto()  # after the server has acted


Judge = Callable[[Request], Fate | Refusal]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Proxy"

    def serve(self) -> None:
        with self.server.lock:
            request = Request(len(self.server.requests) + 1, self.command, self.path, self.headers["Authorization"])
            self.server.requests.append(request)
            self.server.turns.setdefault(self.path, threading.Lock())
            self.server.in_flight += 1
        try:
            self.act(self.server.judge(request))
        except OSError:
            self.close_connection = True
        finally:
            with self.server.lock:
                self.server.in_flight -= 1
                self.server.lock.notify_all()

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = serve

    def act(self, fate: Fate | Refusal) -> None:
        length = int(self.headers.get("Content-Length", 0))
        if fate is Fate.RESET and length > 0:
            self.rfile.read(length // 2)
            return self.reset()
        body = self.rfile.read(length)
        if len(body) < length:
            return self.reset()
        if isinstance(fate, Refusal):
            text = f"<Error><Code>{fate.code}</Code><Message>injected</Message></Error>".encode()
            return self.reply(fate.status, [*fate.headers, ("Content-Length", str(len(text)))], text)
        if fate is Fate.HANG:
            self.rfile.read(1)
            return self.reset()
        # A client that has waited too long tries again. Its first try must not overtake that.
        with self.server.turns[self.path]:
            status, headers, contents = self.forward(body)
        if fate is Fate.PASS:
            return self.reply(status, headers, contents)
        if fate is Fate.RESET and contents:
            self.reply(status, headers, contents[: len(contents) // 2])
        return self.reset()

    def forward(self, body: bytes) -> tuple[int, list[tuple[str, str]], bytes]:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.target)) as upstream:
            upstream.putrequest(self.command, self.path, skip_host=True, skip_accept_encoding=True)
            for name, value in self.headers.items():
                upstream.putheader(name, value)
            # A server that refuses a request may answer and close before it has the body.
            with contextlib.suppress(ConnectionError):
                upstream.endheaders(body)
            response = upstream.getresponse()
            contents = response.read()
        dropped = {"connection", "transfer-encoding"} | (set() if self.command == "HEAD" else {"content-length"})
        headers = [(name, value) for name, value in response.getheaders() if name.lower() not in dropped]
        if self.command != "HEAD" and response.status != http.client.NO_CONTENT:
            headers.append(("Content-Length", str(len(contents))))
        return response.status, headers, contents

    def reply(self, status: int, headers: list[tuple[str, str]], contents: bytes) -> None:
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(contents)

    def reset(self) -> None:
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True


class Proxy(ThreadingHTTPServer):
    """Serves inside a `with` block. Leaving that waits until the server has answered all that was passed on."""

    request_queue_size = 128

    def __init__(self, target: int, judge: Judge = lambda _: Fate.PASS) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.target = target
        self.judge = judge
        self.requests: list[Request] = []
        self.turns: dict[str, threading.Lock] = {}  # by path
        self.in_flight = 0
        self.lock = threading.Condition()
        self.endpoint = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self) -> "Proxy":
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        with self.lock:
            self.lock.wait_for(lambda: self.in_flight == 0, timeout=120)
            self.judge = lambda _: Refusal(503, "ServiceUnavailable")
        self.server_close()

    def shutdown_request(self, request: Any) -> None:
        """Only closes, since shutting down first would turn a reset into an orderly end."""
        self.close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients are killed on purpose."""
