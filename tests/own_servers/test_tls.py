"""A server whose certificate a private CA has signed."""

import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from memfold_client import Memory, TlsError
from tests.harness import MEMFOLD, environment, run_to_end


def certificate(name, key, signer, extension):
    subject, issuer = (x509.Name.from_rfc4514_string(f"CN={one}") for one in (name, "Private CA"))
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
    )
    builder = builder.add_extension(extension, critical=True)
    return builder.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


@pytest.fixture
def secured(server, api, tmp_path, monkeypatch):
    """The URL of a proxy that puts TLS before the shared server, a key, and the CA's file."""
    authority, own = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    ca_file, chain = tmp_path / "ca.pem", tmp_path / "server.pem"
    ca_file.write_bytes(certificate("Private CA", authority, authority, x509.BasicConstraints(True, None)))
    chain.write_bytes(
        certificate("localhost", own, authority, x509.SubjectAlternativeName([x509.DNSName("localhost")]))
        + own.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            reply = httpx.post(server.url + self.path, content=body, headers=self.headers.items(), trust_env=False)
            self.send_response_only(reply.status_code)
            self.end_headers()
            self.wfile.write(reply.content)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(chain)
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.serve_forever, args=(0.05,)).start()
        yield f"https://localhost:{proxy.server_port}", api.headers["Authorization"].removeprefix("Bearer "), ca_file
        proxy.shutdown()


def test_the_client_trusts_the_ca_in_ssl_cert_file_and_names_a_fault(secured, server, monkeypatch):
    url, key, ca_file = secured

    def search(at=url):
        with Memory("ann", url=at, api_key=key) as memory:
            return memory.search("tea").hits

    with pytest.raises(TlsError, match=r"certificate verify failed.*SSL_CERT_FILE"):
        search()
    with pytest.raises(TlsError, match="speaks HTTPS"):
        search(server.url.replace("http:", "https:"))
    monkeypatch.setenv("SSL_CERT_FILE", f"{ca_file}.missing")
    with pytest.raises(TlsError, match="cannot be read"):
        search()
    assert search(server.url) == []
    monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
    assert search() == []


def test_so_does_the_command(secured):
    url, key, ca_file = secured
    command, settings = [*MEMFOLD, "search", "tea"], environment(url=url, api_key=key)
    refused = run_to_end(command, settings)
    assert refused.returncode == 1 and "TLS with" in refused.stderr and "No server" not in refused.stderr
    trusted = run_to_end(command, settings | {"SSL_CERT_FILE": str(ca_file)})
    assert trusted.returncode == 0, trusted.stderr
