"""`rubricate ui`, started as a user starts it and asked as its pages ask."""

import re
import signal

import httpx
from studies import finish, wait_until


class App:
    def __init__(self, study, *arguments):
        self.process = study.start("ui", *(arguments or ["--no-browser"]), program="rubricate")
        first = self.process.stdout.readline()
        found = re.search(r"(http://127\.0\.0\.1:(\d+))/\?token=(\S+)", first)
        assert found, first + self.process.stdout.read()
        self.address, self.origin, self.port, self.token = found[0], *found.groups()
        self.client = httpx.Client(base_url=self.origin, timeout=120, trust_env=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
            finish(self.process, seconds=90)

    def request(self, path, body=None, headers=None, content=None, **query):
        method = "GET" if body is None and content is None else "POST"
        query = {"token": self.token} | query
        return self.client.request(
            method, path, params=query, json=body, content=content, headers=headers
        )

    def ask(self, path, body=None, **query):
        response = self.request(path, body, **query)
        assert response.status_code == 200, response.text
        return response.json()

    def refusal(self, path, body=None, **query):
        response = self.request(path, body, **query)
        assert response.status_code == 422, response.text
        return "\n".join(response.json()["problems"])

    def page(self, path, **query):
        response = self.request(path, headers={"Accept": "text/html"}, **query)
        assert response.status_code == 200, response.text
        return response.text

    def label(self, coder, record_id, note=None, **answers):
        body = {"coder": coder, "id": record_id, "answers": answers, "note": note}
        self.ask("/code/answer", body)

    def queue(self, coder, name="random", **query):
        return self.ask("/code/queue", coder=coder, set=name, **query)["rows"]

    def run_workflow(self):
        self.ask("/run/start", {})
        return self.workflow_ended()

    def workflow_ended(self):
        wait_until(lambda: self.ask("/run/workflow")["state"] != "running", 240, pause=0.2)
        return self.ask("/run/workflow")
