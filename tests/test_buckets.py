"""The commands, with the real gcsfs, Orbax and TensorStore, against a small emulator of Cloud Storage's JSON API."""

import itertools
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from helpers import SIMPLEST_FLAGS, SYNTHETIC

pytestmark = pytest.mark.skipif(
    [name for _, name in socket.if_nameindex()] != ["lo"],
    reason="the emulator needs a network of its own: "
    "unshare -rn sh -c 'ip link set lo up && .venv/bin/pytest tests/test_buckets.py'",
)
REFUSALS = {"private": 403, "anonymous": 401}
SLOTJAX = ["-m", "slotjax.main"]
TRAIN = [*SLOTJAX, "--config=demo", "--data=gs://bucket/data", *SIMPLEST_FLAGS]
TRAIN += ["--config.train.epochs=3", "--config.train.learning_rate=0.05"]


class Emulator(ThreadingHTTPServer):
    """`gs://bucket` can be written, `gs://readonly` only read, and those in REFUSALS neither."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.objects, self.uploads, self.generations, self.lock = {}, {}, itertools.count(1), threading.Lock()
        # A run stands still at its first epoch's report until it is released.
        self.held, self.released = threading.Event(), threading.Event()

    def handle_error(self, request, address):
        """gcsfs asks two things at once, and hangs up on the slower."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)

    def put(self, name, content):
        self.objects[name] = content, str(next(self.generations))
        return self.describe(name)

    def json(self, name):
        return json.loads(self.objects[name][0])

    def describe(self, name):
        content, generation = self.objects[name]
        return {"bucket": "bucket", "name": name, "size": str(len(content)), "generation": generation}

    def listing(self, prefix="", delimiter="", startOffset="", endOffset="\U0010ffff", **_):
        names = sorted(name for name in self.objects if name.startswith(prefix) and startOffset <= name < endOffset)
        nested = {name: name[: at + 1] for name in names if delimiter and (at := name.find("/", len(prefix))) >= 0}
        items = [self.describe(name) for name in names if name not in nested]
        return {"kind": "storage#objects", "items": items, "prefixes": sorted(set(nested.values()))}

    def answer(self, method, path, query, headers, body):
        bucket, name, target = re.search("/b/([^/]+)(?:/o/?([^/]*)(?:/moveTo/o/(.+))?)?", path).groups("")
        name = unquote(name) or query.get("name", "")
        if bucket in REFUSALS or (bucket == "readonly" and method != "GET"):
            return REFUSALS.get(bucket, 403), {"error": {"message": "The caller does not have access."}}, {}
        if bucket not in ("bucket", "readonly"):
            return 404, {"error": {"message": "The specified bucket does not exist."}}, {}
        if not name and method == "GET":
            return 200, self.listing(**query) if path.rstrip("/").endswith("/o") else {"name": bucket}, {}
        content, generation = self.objects.get(name, (None, "0"))
        if query.get("ifGenerationMatch", generation) != generation:
            return 412, b"", {}
        if path.startswith("/upload"):
            return self.upload(f"{path}?name={name}", name, query, headers, body)
        if content is None or query.get("generation", generation) != generation:
            return 404, {"error": {"message": "No such object."}}, {}
        if query.get("ifGenerationNotMatch") == generation:
            return 304, b"", {}
        if method != "GET":
            del self.objects[name]
            return (200, self.put(unquote(target), content), {}) if target else (204, b"", {})
        if query.get("alt") != "media":
            return 200, self.describe(name), {}
        if "Range" not in headers:
            return 200, content, {"x-goog-generation": generation}
        first, last = headers["Range"].removeprefix("bytes=").split("-")
        part = range(len(content))[
            slice(int(first), int(last) + 1 if last else None) if first else slice(-int(last), None)
        ]
        extent = {
            "Content-Range": f"bytes {part.start}-{part.stop - 1}/{len(content)}",
            "x-goog-generation": generation,
        }
        return (206, content[part.start : part.stop], extent) if part else (416, b"", {})

    def upload(self, location, name, query, headers, body):
        if query.get("uploadType") == "resumable":
            self.uploads[name] = b""
            return 200, b"", {"Location": self.url + location}
        content = self.uploads.pop(name, b"") + body
        if headers.get("Content-Range", "").endswith("/*"):
            self.uploads[name] = content
            return 308, b"", {"Range": f"bytes=0-{len(content) - 1}"}
        return 200, self.put(name, content), {}


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command == "POST" and "tfevents" in self.path:
            self.server.held.set()
            self.server.released.wait()
        with self.server.lock:
            query = dict(parse_qsl(url.query))
            status, reply, headers = self.server.answer(self.command, url.path, query, self.headers, body)
        reply = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(reply)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass


def environment(url, home):
    """Each client has its own way to Google's hosts and the metadata server, and each is closed here."""
    return {name: value for name, value in os.environ.items() if name.startswith(("JAX_", "XLA_", "PYTHON"))} | {
        "HOME": str(home),
        "STORAGE_EMULATOR_HOST": url,
        "FSSPEC_GS_TOKEN": "anon",
        "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
        "GCSFS_NO_TELEMETRY": "1",
        "NO_GCE_CHECK": "true",
        "TENSORSTORE_GCS_BACKEND": "gcs",
        "TENSORSTORE_GCS_HTTP_URL": url,
        "GOOGLE_AUTH_TOKEN_FOR_TESTING": "none",
        # Without credentials, Orbax does not ask Google what kind of bucket it is.
        "GOOGLE_APPLICATION_CREDENTIALS": str(home / "missing.json"),
    }


@pytest.fixture
def emulator():
    with Emulator() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for split, examples in SYNTHETIC.splits().items():
            lines = (json.dumps(example.record()) + "\n" for example in examples[:40])
            server.put(f"data/{split}.jsonl", "".join(lines).encode())
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def start(emulator, tmp_path):
    started = []

    def start(*words):
        options = {"env": environment(emulator.url, tmp_path), "cwd": tmp_path, "text": True}
        started.append(subprocess.Popen([sys.executable, *words], stdout=-1, stderr=subprocess.STDOUT, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()


def finish(process, code=0):
    output = process.communicate(timeout=300)[0]
    assert (process.returncode, "Traceback" in output) == (code, False), output
    return output


def test_a_run_in_a_bucket_is_guarded_stopped_resumed_used_and_replaced(emulator, start):
    train = [*TRAIN, "--workdir=gs://bucket/run"]
    first = start(*train)
    assert emulator.held.wait(300), finish(first)
    assert "Another run is using" in finish(start(*train), 1)
    first.terminate()
    emulator.released.set()
    assert "The same command continues the run" in finish(first, 128 + signal.SIGTERM)
    assert "Continuing in epoch" in finish(start(*train))
    metrics, model = (emulator.json(name) for name in ("run/metrics.json", "run/model/manifest.json"))

    scores = finish(start(*SLOTJAX, "evaluate", "--model=gs://bucket/run", "--data=gs://bucket/data", "--json"))
    assert json.loads(scores[scores.index("{") :])["intent_accuracy"] == metrics["test"]["intent_accuracy"] > 0
    assert '"tokens": ["play", "blue"]' in finish(start(*SLOTJAX, "predict", "--model=gs://bucket/run", "play blue"))

    assert "Continuing" not in finish(start(*train, "--overwrite"))
    assert emulator.json("run/model/manifest.json")["checksum"] == model["checksum"]
    assert not [name for name in emulator.objects if re.search("run/checkpoint|lock|partial", name)]


def test_other_writers_are_seen_and_bad_buckets_get_a_message(emulator, start):
    script = """
import fsspec, numpy as np, pytest
from etils import epath
from slotjax import SlotjaxError, load, store, workdir

folder = epath.Path("gs://bucket/model")
store.write(folder, {}, {"weights": np.zeros(2)})
list(folder.iterdir())
fsspec.filesystem("gs", skip_instance_cache=True).rm(str(folder), recursive=True)
assert not store.exists(folder)

for bucket in ("missing", "private", "anonymous", "readonly"):
    message = "There is no bucket" if bucket == "missing" else "refused access"
    with pytest.raises(SlotjaxError, match=message), workdir.claim(epath.Path(f"gs://{bucket}/run"), {}, {}):
        pass
    with pytest.raises(SlotjaxError, match="no saved model" if bucket == "readonly" else message):
        load(f"gs://{bucket}/run")
print("Checked")
"""
    assert "Checked" in finish(start("-c", script))
