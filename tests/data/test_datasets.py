import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from arcuate import InputError, datasets, fetch, read_brain
from arcuate.cli import main
from arcuate.data.datasets import DATASETS, Remote, locate

CONTENT = b"1\tword\n" * 1000
CHECKSUM = "sha256:" + hashlib.sha256(CONTENT).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(404 if "absent" in self.path else 200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.send_header("Content-Type", "text/html" if "page" in self.path else "application/octet-stream")
        self.end_headers()
        self.wfile.write(CONTENT[:100] if "cut" in self.path else CONTENT)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("ARCUATE_DATA", str(tmp_path))
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


@pytest.fixture
def serve_as(server, monkeypatch):
    def serve_as(name, file, checksum=CHECKSUM):
        splits = {"train": Remote(f"{server.url}/{file}", checksum)}
        monkeypatch.setitem(DATASETS, name, replace(DATASETS[name], splits=splits))

    return serve_as


def test_a_second_call_finds_the_file(server, serve_as):
    serve_as("ewt", "trees.conllu")
    assert not datasets().fetched["ewt"]

    assert fetch("ewt")["train"].read_bytes() == CONTENT
    assert locate("ewt") == fetch("ewt")["train"]
    assert server.requests == ["/trees.conllu"]
    assert datasets().fetched["ewt"]


@pytest.mark.parametrize(
    ("file", "checksum", "message"),
    [
        ("cut.conllu", None, "was cut off"),
        ("trees.conllu", "sha1:" + "0" * 40, "does not have the checksum"),
        ("absent.conllu", CHECKSUM, "status 404"),
        ("page.conllu", None, "web page"),
    ],
)
def test_a_bad_download_is_refused_and_leaves_nothing(tmp_path, serve_as, file, checksum, message):
    serve_as("ewt", file, checksum)

    with pytest.raises(InputError, match=message):
        fetch("ewt")
    assert not list((tmp_path / "ewt").iterdir())


def test_offline_the_message_says_which_file_to_put_where(tmp_path, server, serve_as):
    serve_as("pereira2018-384", "brain.nc")
    server.shutdown()
    server.server_close()
    place = tmp_path / "pereira2018" / "brain.nc"

    with pytest.raises(InputError, match=f"Cannot reach {server.url}/brain.nc.*save it as {place}"):
        read_brain("pereira2018-384")
    place.write_bytes(CONTENT[:-1])
    with pytest.raises(InputError, match="does not have the checksum"):
        locate("pereira2018-384")
    place.write_bytes(CONTENT)
    assert locate("pereira2018-384") == place


def test_a_split_comes_from_its_pinned_revision(server):
    locate("mnli", "dev")

    assert server.requests == [
        "/datasets/nyu-mll/glue/resolve/bcdcba79d07bc864c1c254ccfcedcce55bcc9a8c"
        "/mnli/validation_matched-00000-of-00001.parquet"
    ]


def test_the_users_own_file_outranks_a_name(tmp_path, monkeypatch, server):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "books").mkdir()

    assert locate("books").resolve() == tmp_path / "books"
    assert not server.requests


def test_the_treebanks_checksums_are_those_of_the_real_files(real_data):
    for split in ("train", "dev"):
        digest = hashlib.sha256((real_data / f"text/ud/en_ewt-ud-{split}.conllu").read_bytes()).hexdigest()
        assert DATASETS["ewt"].splits[split].checksum == f"sha256:{digest}"


def test_the_commands_list_and_fetch(capsys, tmp_path):
    assert main(["fetch", "sst2"]) == 0
    assert str(tmp_path / "sst2" / "train-00000-of-00001.parquet") in capsys.readouterr().out
    assert main(["datasets"]) == 0
    assert "(3 MB, fetched)" in capsys.readouterr().out
    assert main(["fetch", "sst"]) == 2
    assert 'Did you mean "sst2"' in capsys.readouterr().err
