"""A TCP relay on loopback that holds everything back for a while, as a long distance does."""

import contextlib
import queue
import socket
import threading
import time
from collections.abc import Iterator


@contextlib.contextmanager
def slow_link(port: int, round_trip: float) -> Iterator[int]:
    """Gives the port at which the relay to `port` listens."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=_accept, args=(server, port, round_trip / 2), daemon=True).start()
        yield server.getsockname()[1]


def _accept(server: socket.socket, port: int, delay: float) -> None:
    with contextlib.suppress(OSError):
        while True:
            near, _ = server.accept()
            try:
                far = socket.create_connection(("127.0.0.1", port))
            except ConnectionRefusedError:
                near.close()
                continue
            for source, sink in [(near, far), (far, near)]:
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                on_the_way: queue.Queue[tuple[float, bytes]] = queue.Queue()
                threading.Thread(target=_receive, args=(source, on_the_way, delay), daemon=True).start()
                threading.Thread(target=_deliver, args=(sink, on_the_way), daemon=True).start()


def _receive(source: socket.socket, on_the_way: queue.Queue[tuple[float, bytes]], delay: float) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 20):
            on_the_way.put((time.monotonic() + delay, data))
    on_the_way.put((0, b""))


def _deliver(sink: socket.socket, on_the_way: queue.Queue[tuple[float, bytes]]) -> None:
    with contextlib.suppress(OSError):
        for due, data in iter(on_the_way.get, (0, b"")):
            time.sleep(max(due - time.monotonic(), 0))
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
