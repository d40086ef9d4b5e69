"""What lies between us and a provider: TLS, proxies, encodings and connections that break."""

import gzip
import json
import select
import shutil
import socket
import ssl
import subprocess
import threading
from base64 import b64encode
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest
from standin.wires import ask, ask_all, make_request, make_wire

from rubricate.providers.base import Fault

LOGIN = "CAMPUS\\me:p@ss#/word"
REPLY = json.dumps({"choices": [{"message": {"content": "café"}}]}).encode()
WHOLE = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(REPLY), REPLY)


class Handler(BaseHTTPRequestHandler):
    """Sends the server's `replies` in turn, as they are. Anything but `WHOLE` ends the line."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append(self.path)
        self.wfile.write(reply := self.server.replies.pop(0))
        self.close_connection = reply != WHOLE

    def do_CONNECT(self):
        self.server.seen.append(self.path)
        self.close_connection = True
        if self.headers["Proxy-Authorization"] != f"Basic {b64encode(LOGIN.encode()).decode()}":
            self.wfile.write(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
            return
        port = int(self.path.rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port)) as far, suppress(OSError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@pytest.fixture
def serve():
    def start(*replies, certificate=None):
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.replies, server.seen = list(replies), []
        server.url = f"http{'s' * bool(certificate)}://127.0.0.1:{server.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


@pytest.fixture(scope="module", params=["CA:TRUE", "CA:FALSE"])
def certificate(request, tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("needs the openssl program")
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout own.key -out own.pem -subj /CN=own "
        f"-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints={request.param}"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "own.pem"


def call(url):
    return ask(make_wire("openai_compatible", url))


def test_only_a_trusted_server_gets_the_request(serve, certificate, monkeypatch):
    server = serve(WHOLE, certificate=certificate)
    unknown = call(server.url)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    misnamed = call(server.url.replace("127.0.0.1", "localhost"))
    for fault in (unknown, misnamed):
        assert (fault.kind, fault.may_have_run, server.seen) == ("setup", False, [])
        assert "SSL_CERT_FILE" in fault.message
    assert call(server.url).text == "café"


def test_https_goes_through_a_proxy_with_a_password(serve, certificate, monkeypatch):
    server, proxy = serve(WHOLE, WHOLE, certificate=certificate), serve()
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("no_proxy", "localhost")
    monkeypatch.setenv("https_proxy", proxy.url.replace("//", "//me:wrong-password@"))
    fault = call(server.url)
    assert (fault.kind, fault.may_have_run) == ("setup", False)
    assert "proxy" in fault.message
    assert "wrong-password" not in fault.message
    for login in (LOGIN, quote(LOGIN, safe=":")):
        monkeypatch.setenv("https_proxy", proxy.url.replace("//", f"//{login}@"))
        assert call(server.url).text == "café"
    assert proxy.seen == [server.url.removeprefix("https://")] * 3


@pytest.mark.parametrize(
    "form", ["socks://{}", "htp://{}", "http://{}/proxy.pac", "{}9999", "{} x"]
)
def test_a_proxy_that_cannot_be_used_is_not_gone_around(form, serve, monkeypatch):
    server, proxy = serve(WHOLE), serve()
    monkeypatch.setenv("no_proxy", "localhost")
    monkeypatch.setenv("http_proxy", form.format(proxy.url.removeprefix("http://")))
    with pytest.raises(Fault, match="HTTP_PROXY is not an address"):
        call(server.url)
    assert not server.seen


def test_https_to_a_plain_server_is_explained(server):
    fault = call(server.url.replace("http", "https"))
    assert fault.kind == "setup"
    assert "http://" in fault.message


def test_a_call_that_is_dropped_on_a_used_connection_is_not_sent_again(serve):
    server = serve(WHOLE, b"", WHOLE)
    first, second = ask_all(make_wire("openai_compatible", server.url), [make_request()] * 2)
    assert (first.text, second.may_have_run, len(server.seen)) == ("café", True, 2)


@pytest.mark.parametrize(
    "reply",
    [
        b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(REPLY),
        b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n%x\r\n%b\r\n0\r\nTook: 1\r\n\r\n"
        % (len(REPLY) - 1, REPLY[1:]),
    ],
    ids=["compressed", "in chunks"],
)
def test_a_reply_is_read_however_it_is_framed(reply, serve):
    assert call(serve(b"HTTP/1.1 200 OK\r\n" + reply).url).text == "café"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [(b"", "closed too early"), (WHOLE[:-5], "closed too early"), (b"hello\r\n\r\n", "not HTTP")],
)
def test_a_broken_reply_is_told_in_words_and_without_the_query(reply, cause, serve):
    server = serve(reply)
    fault = call(f"{server.url}/v 1?code=a%2Bb+secret")
    assert server.seen == ["/v%201/chat/completions?code=a%2Bb+secret"]
    assert (fault.kind, fault.may_have_run) == ("outage", True)
    assert "secret" not in fault.message
    assert fault.message.endswith(cause)


def test_a_closed_port_is_named_as_the_system_does():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert call(url).message == f"Cannot reach {url}: Connection refused"
