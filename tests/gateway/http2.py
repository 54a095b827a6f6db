"""An HTTP/2 client and server for the tests, over the h2 library."""

import ssl
from collections import defaultdict
from dataclasses import dataclass, field

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection

from support import API, certificates


@dataclass
class Message:
    headers: dict = field(default_factory=dict)
    body: bytearray = field(default_factory=bytearray)
    trailers: dict = field(default_factory=dict)
    interim_count: int = 0
    has_ended: bool = False
    reset: int | None = None


class Peer:
    """Either end. It sends whatever headers it is given, valid or not."""

    def __init__(self, socket, is_client):
        unchecked = {"validate_outbound_headers": False, "normalize_outbound_headers": False}
        self.h2 = H2Connection(H2Configuration(is_client, "latin-1", **unchecked))
        self.socket, self.messages, self.stalled = socket, defaultdict(Message), set()
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(1 << 30)
        self.flush()

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def receive(self):
        self.flush()
        if not (data := self.socket.recv(65536)):
            raise ConnectionError("closed")
        found = self.h2.receive_data(data)
        for event in found:
            self.note(event)
        return found

    def note(self, event):
        if isinstance(event, (events.RequestReceived, events.ResponseReceived)):
            self.messages[event.stream_id].headers = dict(event.headers)
        elif isinstance(event, events.InformationalResponseReceived):
            self.messages[event.stream_id].interim_count += 1
        elif isinstance(event, events.TrailersReceived):
            self.messages[event.stream_id].trailers = dict(event.headers)
        elif isinstance(event, events.DataReceived):
            self.messages[event.stream_id].body += event.data
            if event.stream_id not in self.stalled:
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, events.StreamEnded):
            self.messages[event.stream_id].has_ended = True
        elif isinstance(event, events.StreamReset):
            self.messages[event.stream_id].reset = event.error_code

    def write(self, stream, data, ends=True):
        data = memoryview(data)
        while data:
            if room := min(self.h2.local_flow_control_window(stream), 16384):
                self.h2.send_data(stream, bytes(data[:room]))
                data = data[room:]
            else:
                self.receive()
        if ends:
            self.h2.end_stream(stream)
        self.flush()

    def begin(self, line, *headers, authority=API, ends=False):
        method, path = line.split(" ", 1)
        stream = self.h2.get_next_available_stream_id()
        start = [(":method", method), (":scheme", "https"), (":authority", authority), (":path", path)]
        self.h2.send_headers(stream, [*start, *headers], ends)
        return stream

    def wait(self, stream):
        message = self.messages[stream]
        while not message.has_ended and message.reset is None:
            self.receive()
        return message

    def ask(self, line, *headers, body=None, **more):
        stream = self.begin(line, *headers, ends=body is None, **more)
        if body is not None:
            self.write(stream, body)
        return self.wait(stream)


def server_context():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates.both)
    context.set_alpn_protocols(["h2"])
    return context
