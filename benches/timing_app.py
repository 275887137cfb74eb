"""Times calls and streams, straight to a provider and through the proxy. `apps.rs` runs it as an app."""

import json
import os
import statistics
import threading
import time
from http.client import HTTPConnection, HTTPResponse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

MESSAGES = [{"role": "system", "content": "Name the fare. " * 100}, {"role": "user", "content": "Which?"}]
BODY = json.dumps({"model": "m", "messages": MESSAGES}).encode()


class Streaming(BaseHTTPRequestHandler):
    """Sends 100 events, 10 ms apart, each with the time at which it was sent."""

    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for _ in range(100):
            time.sleep(0.01)
            event = {"sent": time.perf_counter(), "choices": [{"delta": {"content": "x"}, "finish_reason": "stop"}]}
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())


class Client:
    def __init__(self, variable: str) -> None:
        self.address = urlsplit(os.environ[variable])
        self.connection = HTTPConnection(self.address.netloc)

    def post(self) -> HTTPResponse:
        self.connection.request("POST", self.address.path + "/chat/completions", BODY)
        return self.connection.getresponse()

    def time_a_call(self) -> float:
        began = time.perf_counter()
        self.post().read()
        return time.perf_counter() - began

    def time_each_event(self) -> list[float]:
        lines = (line for line in self.post() if line.startswith(b"data:"))
        return [time.perf_counter() - json.loads(line.removeprefix(b"data:"))["sent"] for line in lines]


def answer(_case: object) -> dict[str, float]:
    server = ThreadingHTTPServer(("127.0.0.1", urlsplit(os.environ["STREAM_DIRECT"]).port or 0), Streaming)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    direct, proxied = Client("DIRECT"), Client("OPENAI_BASE_URL")
    pairs = [(direct.time_a_call(), proxied.time_a_call()) for _ in range(1000)]
    seconds = {
        "a call": [pair[0] for pair in pairs],
        "a call through the proxy": [pair[1] for pair in pairs],
        "an event's way": Client("STREAM_DIRECT").time_each_event(),
        "an event's way through the proxy": Client("STREAM_PROXY").time_each_event(),
    }
    return {name: round(statistics.median(times) * 1000, 3) for name, times in seconds.items()}
