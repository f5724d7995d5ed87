"""A relay to a server on the loopback that holds up each reply. The bytes stay in the kernel, so it is cheap."""

import contextlib
import fcntl
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator

PIPE_SIZE = 1 << 20


def pump(source: socket.socket, target: socket.socket, on_bytes: Callable[[], None]) -> None:
    read_end, write_end = os.pipe()
    fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, PIPE_SIZE)
    with contextlib.suppress(OSError):
        while count := os.splice(source.fileno(), write_end, PIPE_SIZE):
            on_bytes()
            while count:
                count -= os.splice(read_end, target.fileno(), count)
        target.shutdown(socket.SHUT_WR)
    os.close(read_end)
    os.close(write_end)


def relay(client: socket.socket, port: int, delay: float) -> None:
    has_asked = threading.Event()

    def hold_up_a_new_reply() -> None:
        if has_asked.is_set():
            has_asked.clear()
            time.sleep(delay)

    with client, socket.create_connection(("127.0.0.1", port)) as server:
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        requests = threading.Thread(target=pump, args=(client, server, has_asked.set), daemon=True)
        requests.start()
        pump(server, client, hold_up_a_new_reply)
        requests.join()


@contextlib.contextmanager
def slow_link(port: int, delay: float) -> Iterator[str]:
    """Gives the endpoint."""

    def accept(listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=relay, args=(listener.accept()[0], port, delay), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0), backlog=256) as listener:
        threading.Thread(target=accept, args=(listener,), daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
