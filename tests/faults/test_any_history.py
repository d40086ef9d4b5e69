"""Under any sequence of provider faults, kills, edits and reruns, the promises hold."""

import json
import random
import shutil
from collections import Counter

import pytest
from faults.direct import (
    CRASHED,
    KILLED,
    PRICES,
    Direct,
    dollars_billed,
    ending,
    kill_at,
    posix,
    texts_in,
)
from standin import Error, default_answer
from studies import LABELS, provider, texts

pytestmark = posix

IN_FLIGHT = 3
RUNS = ("pilot", "full")


def label_of(text):
    return random.Random(text).choice(LABELS)


class History:
    def __init__(self, folder, server, seed):
        self.rng = rng = random.Random(seed)
        self.server, self.rows, self.made = server, texts(16), 16
        self.kind = ("openai", "anthropic")[seed % 2]
        self.approved = 0.0
        self.answered = Counter()
        """How often each text was billed in a reply that answered it."""
        self.may_repeat = set()
        """The texts of live calls that a kill may have cut off."""
        self.spoil = 0
        # Replies that fill the output limit cost nearly their worst case, so that caps bind.
        server.answer = lambda call: json.dumps(self.answer(call)).ljust(3900)
        server.done_on_cancel = 2
        limits = {"max_requests_per_batch": rng.choice([3, 100]), "max_concurrency": IN_FLIGHT}
        self.study = Direct(
            folder,
            self.rows,
            providers={"own": provider(server, self.kind, poll_seconds=0.01, **PRICES, **limits)},
            task={"rows_per_request": rng.choice([1, 1, 3])},
        )
        self.switch_mode()

    def answer(self, call):
        if self.spoil:
            self.spoil -= 1
            return "Gladly!"
        labels = [{"label": label_of(text)} for text in texts_in(call)]
        self.answered.update(texts_in(call))
        if "results" not in default_answer(call):
            return labels[0]
        aliases = ({"record_id": record["record_id"]} for record in call.records)
        return {"results": [alias | label for alias, label in zip(aliases, labels, strict=True)]}

    def approve(self):
        usd = self.rng.choice([0.008, 0.015, 0.04])
        if "Approved" in self.study.approve("--max-usd", usd):
            self.approved += usd

    def rerun(self):
        self.study.build(wait=not self.server.hold and self.rng.random() < 0.7)

    def kill(self):
        before = len(self.server.bill)
        status = ending(self.study.build_apart(kill_at(self.rng.randrange(70)), wait=False))
        assert status != CRASHED
        self.server.finish("none")  # Returns once the server has dealt with what had arrived.
        if status == KILLED:
            live = [call for call in self.server.bill[before:] if call.mode == "live"]
            self.may_repeat.update(text for call in live[-IN_FLIGHT:] for text in texts_in(call))

    def plant_fault(self):
        server, rng = self.server, self.rng
        endpoint = rng.choice(["live", "upload", "create", "list", "look", "download", "delete"])
        timing = {"skip": rng.randrange(3), "times": rng.choice([1, 2, 6])}
        if endpoint != "live" and rng.random() < 0.5:
            server.drop(endpoint, when="after", **timing)
        else:
            error = rng.choice([Error(503), Error(529), Error(401), Error(402)])
            server.fail(endpoint, error, **timing)

    def spoil_a_reply(self):
        self.spoil += 1

    def hold_or_expire(self):
        self.server.finish(done=self.rng.randrange(4))
        self.server.hold = not self.server.hold

    def set_credit(self):
        self.server.credit = self.rng.choice([None, None, 4])

    def edit_table(self):
        new = self.rng.randrange(4)
        self.rows = self.rng.sample(self.rows, len(self.rows) - 1) + texts(new, self.made)
        self.rows[0] = self.rows[0] | {"id": self.rows[0]["id"] + "x"}
        self.made += new
        self.study.write_rows(self.rows)

    def switch_mode(self):
        modes = [{"execution": self.rng.choice(["sync", "batch"])} for _ in RUNS]
        self.study.configure(runs={"pilot": {"sample_size": 5} | modes[0], "full": modes[1]})

    def delete_results(self):
        shutil.rmtree(self.study.folder / "results", ignore_errors=True)

    def move(self):
        folder = self.study.folder
        self.study.folder = folder.rename(folder.with_name(folder.name + "é"))

    def command(self):
        act = self.rng.choice(["status", "cancel", "retry"])
        self.study.rubricate(act, self.rng.choice(RUNS), status=None)

    def play(self, steps):
        acts = [self.approve, self.rerun, self.kill, self.plant_fault] * 3
        acts += [self.edit_table, self.hold_or_expire] * 2
        acts += [self.spoil_a_reply, self.set_credit, self.switch_mode, self.delete_results]
        for act in self.rng.choices([*acts, self.move, self.command], k=steps):
            print(act.__name__)
            act()
            assert dollars_billed(self.server) <= self.approved

    def end(self):
        self.server.hold, self.server.credit, self.spoil = False, None, 0
        self.server._hooks.clear()
        self.study.approve()
        self.study.finish()


SEEDS = [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 24))]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_promises_hold(tmp_path, server, monkeypatch, seed):
    history = History(tmp_path / "study", server, seed)
    history.play(steps=30)
    history.end()
    study = history.study

    assert {text for text, times in history.answered.items() if times > 1} <= history.may_repeat
    assert [(row["record_id"], row["label"], row["status"]) for row in study.merged("full")] == [
        (row["id"], label_of(row["text"]), "ok") for row in history.rows
    ]
    assert study.rubricate("verify").startswith("The store is intact")
    money = json.loads(study.rubricate("status", "--json"))["money"]
    assert money["spent_usd"] + money["reserved_usd"] >= dollars_billed(server) - 1e-9

    tables, requests, stored = study.csv_bytes(), len(server.seen), study.stored("")
    study.delete_results()
    monkeypatch.delenv(f"{history.kind.upper()}_API_KEY")
    study.finish(offline=True)
    assert (study.csv_bytes(), len(server.seen), study.stored("")) == (tables, requests, stored)
