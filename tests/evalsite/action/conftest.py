"""A loopback stub of GitHub's comment API."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

BOT = {"login": "github-actions[bot]", "type": "Bot"}
USER = {"login": "someone", "type": "User"}
AUTHORS = {"Bearer workflow": BOT, "Bearer read-only": BOT, "Bearer busy": BOT, "Bearer personal": USER}
COMMENTS_PATH = "/repos/team/app/issues/7/comments"


class FakeGitHubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        if url.path == "/user" and self.author is USER:
            return self.send_json(200, USER)
        if url.path.startswith("/repos/team/renamed/"):
            return self.send_json(301, {}, Location=self.path.replace("renamed", "app"))
        if url.path == "/repos/team/app/pulls/7":
            return self.send_json(200, {"head": {"sha": self.server.head}})
        if url.path != COMMENTS_PATH:
            return self.send_json(403, {"message": "Resource not accessible by integration"})
        query = {"per_page": 30, "page": 1} | {name: int(value) for name, value in parse_qsl(url.query)}
        size = min(query["per_page"], 100)
        rest = self.server.comments[(query["page"] - 1) * size :]
        next_link = f'<{self.server.url}{COMMENTS_PATH}?per_page={size}&page={query["page"] + 1}>; rel="next"'
        return self.send_json(200, rest[:size], **({"Link": next_link} if len(rest) > size else {}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]
        comments = self.server.comments
        if self.path.startswith("/repos/team/renamed/"):
            return self.send_json(307, {}, Location=self.path.replace("renamed", "app"))
        if self.headers["Authorization"] == "Bearer busy":
            return self.send_json(403, {"message": "Rate limit exceeded"}, **{"Retry-After": "60"})
        if self.headers["Authorization"] == "Bearer read-only":
            return self.send_json(403, {"message": "Resource not accessible by integration"})
        if len(body) > 65_536:
            return self.send_json(422, {"message": "Body is too long"})
        if (self.command, self.path) == ("POST", COMMENTS_PATH):
            comments.append({"id": len(comments) + 1, "body": body, "user": self.author})
            return self.send_json(201, comments[-1])
        comment = comments[int(self.path.removeprefix("/repos/team/app/issues/comments/")) - 1]
        comment["body"] = body
        return self.send_json(200, comment)

    do_PATCH = do_POST

    @property
    def author(self):
        return AUTHORS[self.headers["Authorization"]]

    def send_json(self, status, content, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def github():
    server = HTTPServer(("127.0.0.1", 0), FakeGitHubHandler)
    server.comments, server.url = [], f"http://127.0.0.1:{server.server_port}"
    server.head = "a" * 40
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
