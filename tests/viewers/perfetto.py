"""Runs Perfetto's trace processor. scripts/setup fetches its WebAssembly build, which needs a
browser to run in."""

import functools
import http.server
import json
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from protobuf import decode, encode

from chromium import PROGRAM, Chromium

FETCHED = Path(__file__).resolve().parents[2] / ".deps/perfetto"
TRACE_PROCESSOR = PROGRAM and next(FETCHED.rglob("trace_processor.wasm"), None)

# From trace_processor.proto: the methods, and the fields of TraceProcessorRpc and of its parts.
APPEND, FINALIZE, QUERY = 1, 2, 3
METHOD, TRACE_DATA, QUERY_ARGS, APPEND_RESULT, QUERY_RESULT = 2, 101, 103, 201, 203
ERROR, BATCH, STRING_CELLS = 2, 3, 5

START = """
    var channel = new MessageChannel();
    var replies = new ReadableStream({
        start(stream) { channel.port1.onmessage = (event) => stream.enqueue([...event.data]); },
    }).getReader();
    new Worker("engine_bundle.js").postMessage(channel.port2, [channel.port2]);
"""


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


def call(browser, method, arguments=b""):
    request = encode(1, encode(METHOD, method) + arguments)
    browser.evaluate(f"channel.port1.postMessage(new Uint8Array({list(request)}))")
    reply = b""
    while True:  # it comes in pieces
        reply += bytes(browser.evaluate("replies.read().then((piece) => piece.value)"))
        with suppress(EOFError):
            return decode(decode(reply)[1][0])


def query(browser, columns, rest):
    sql = f"select json_group_array(json_array({columns})) from {rest}"
    reply = call(browser, QUERY, encode(QUERY_ARGS, encode(1, sql.encode())))
    result = decode(reply[QUERY_RESULT][0])
    assert not result[ERROR], result[ERROR]
    return json.loads(decode(result[BATCH][0])[STRING_CELLS][0].rstrip(b"\0"))


@contextmanager
def trace_processor(trace):
    """Loads a trace, and gives a function that returns the rows of `select COLUMNS from REST`."""
    handler = functools.partial(QuietHandler, directory=TRACE_PROCESSOR.parent)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        with closing(Chromium()) as browser:
            # A worker starts only from a document of the same server. Any will do.
            browser.visit(f"http://127.0.0.1:{server.server_port}/manifest.json")
            browser.evaluate(START)
            reply = call(browser, APPEND, encode(TRACE_DATA, trace))
            refusal = decode(reply[APPEND_RESULT][0])[ERROR]
            assert not refusal, refusal
            call(browser, FINALIZE)
            yield functools.partial(query, browser)
    finally:
        server.shutdown()
        server.server_close()
