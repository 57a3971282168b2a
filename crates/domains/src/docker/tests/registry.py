"""A registry on loopback that gives one user the image in a folder, under any name."""

import base64
import http.server
import json
import pathlib
import socket
import sys

FOLDER = pathlib.Path(sys.argv[1])
LOGIN = "Basic " + base64.b64encode(sys.argv[2].encode()).decode()


class Registry(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.headers.get("Authorization") != LOGIN:
            self.answer(401, b"{}", "WWW-Authenticate", 'Basic realm="test"')
        elif "/manifests/" in self.path:
            manifest = (FOLDER / "manifest.json").read_bytes()
            kind = json.loads(manifest).get("mediaType", "application/vnd.oci.image.manifest.v1+json")
            self.answer(200, manifest, "Content-Type", kind)
        elif "/blobs/" in self.path:
            blob = FOLDER / self.path.rpartition(":")[2]
            self.answer(200, blob.read_bytes(), "Content-Type", "application/octet-stream")
        else:
            self.answer(200, b"{}", "Content-Type", "application/json")

    def answer(self, status: int, content: bytes, header: str, value: str) -> None:
        self.send_response(status)
        self.send_header(header, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


class Server(http.server.ThreadingHTTPServer):
    def finish_request(self, request: socket.socket, client_address: tuple[str, int]) -> None:
        # A client tries TLS first, and its greeting need not hold the line end that the handler would wait for.
        if request.recv(1, socket.MSG_PEEK) == b"G":
            super().finish_request(request, client_address)


Server(("127.0.0.1", 5000), Registry).serve_forever()
