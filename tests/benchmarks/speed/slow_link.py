"""A relay to a server on the loopback that holds up each reply, or limits the rate. The bytes stay in the kernel, so
it is cheap."""

import contextlib
import fcntl
import math
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator

PIPE_SIZE = 1 << 20


class Throttle:
    """One rate in bytes a second, for all connections and both directions together."""

    CREDIT = 0.005  # seconds of an idle link that may be made up for, since every sleep is a little too long

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self.lock = threading.Lock()
        self.free_at = 0.0

    def admit(self, count: int) -> None:
        with self.lock:
            now = time.monotonic()
            self.free_at = max(self.free_at, now - self.CREDIT) + count / self.rate
            wait = self.free_at - now
        if wait > 0:
            time.sleep(wait)


def pump(source: socket.socket, target: socket.socket, throttle: Throttle, on_bytes: Callable[[], None]) -> None:
    read_end, write_end = os.pipe()
    fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, PIPE_SIZE)
    with contextlib.suppress(OSError):
        while count := os.splice(source.fileno(), write_end, PIPE_SIZE):
            on_bytes()
            throttle.admit(count)
            while count:
                count -= os.splice(read_end, target.fileno(), count)
        target.shutdown(socket.SHUT_WR)
    os.close(read_end)
    os.close(write_end)


def relay(client: socket.socket, port: int, delay: float, throttle: Throttle) -> None:
    has_asked = threading.Event()

    def hold_up_a_new_reply() -> None:
        if has_asked.is_set():
            has_asked.clear()
            time.sleep(delay)

    with client, socket.create_connection(("127.0.0.1", port)) as server:
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        requests = threading.Thread(target=pump, args=(client, server, throttle, has_asked.set), daemon=True)
        requests.start()
        pump(server, client, throttle, hold_up_a_new_reply)
        requests.join()


@contextlib.contextmanager
def slow_link(port: int, delay: float = 0, rate: float = math.inf) -> Iterator[str]:
    """Gives the endpoint."""
    throttle = Throttle(rate)

    def accept(listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                arguments = (listener.accept()[0], port, delay, throttle)
                threading.Thread(target=relay, args=arguments, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0), backlog=256) as listener:
        threading.Thread(target=accept, args=(listener,), daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
