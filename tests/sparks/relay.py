"""Stands between Spark and a gateway, to do something in the very middle of a stream."""

import contextlib
import socket
import socketserver
import threading


@contextlib.contextmanager
def relay(gateway, after_bytes, action):
    """Yields a URL for the gateway. The first stream to pass so many bytes, either way, waits while `action` runs."""
    host, _, port = gateway.url.partition("//")[2].partition(":")
    unspent = threading.Lock()

    def pump(source, sink):
        passed = 0
        with contextlib.suppress(OSError):
            while data := source.recv(16384):
                sink.sendall(data)
                if (passed := passed + len(data)) > after_bytes and unspent.acquire(blocking=False):
                    action()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError), socket.socket() as onward:
                # Otherwise the kernel might hold the whole answer of a gateway that is then killed.
                onward.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32768)
                onward.connect((host, int(port)))
                threading.Thread(target=pump, args=(self.request, onward), daemon=True).start()
                pump(onward, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"grpc://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
    assert unspent.locked(), "no stream was long enough"
