"""Time the app's pages in Chromium beside a large table: python scripts/benchmark_app.py [ROWS]"""

import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

RUBRICATE = Path(sys.executable).with_name("rubricate")
EARLIER_LABELS = 2000
KEYS = 100
NEXT_TEXT = """() => new Promise((done) => {
    const start = performance.now();
    const shown = () => requestAnimationFrame(() => done(performance.now() - start));
    new MutationObserver((_, watcher) => { watcher.disconnect(); shown(); })
        .observe(document.querySelector("#text"), { childList: true });
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "1", bubbles: true }));
})"""


def make_study(folder: Path, rows: int) -> Path:
    with (folder / "table.csv").open("w") as file:
        file.write("id,text\n")
        words = "A bill to amend an act of the same name, and for other purposes"
        file.writelines(f'd{n},"{words}: number {n}."\n' for n in range(rows))
    command = [RUBRICATE, "init", "study", "--from", "table.csv", "--labels", "yes,no"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    labels = "".join(f"d{n},earlier,yes\n" for n in range(min(rows, EARLIER_LABELS)))
    (folder / "study/config/data/coded-in-app.csv").write_text(
        f"record_id,coded_by,label\n{labels}"
    )
    return folder / "study"


def open_page(page: Page, title: str, address: str, content: str = "main") -> None:
    start = time.perf_counter()
    page.goto(address)
    opened = time.perf_counter() - start
    page.wait_for_selector(content, timeout=600_000)
    print(f"{title}: open in {opened:.2f} s, filled in {time.perf_counter() - start:.2f} s")


def code(page: Page, title: str) -> None:
    times = []
    for _ in range(KEYS // 2):
        times.append(page.evaluate(NEXT_TEXT))
        time.sleep(0.1)
    high = statistics.quantiles(times, n=20)[-1]
    print(f"{title}: median {statistics.median(times):.0f} ms, 95th percentile {high:.0f} ms")


def measure(page: Page, address: str) -> None:
    def at(path: str) -> str:
        return address.replace("/?", f"/{path}?")

    desk = at("code") + "&coder=timed&set=random"
    open_page(page, "Set up, while the table is first read", at("setup"), "#row")
    open_page(page, "Code, first time", desk, "#text p")
    code(page, "Key to next text")
    open_page(page, "Code", desk, "#text p")
    open_page(page, "Set up", at("setup"), "#row")
    open_page(page, "Adjudicate", at("adjudicate"), "#end:not([hidden])")
    open_page(page, "Model errors", at("errors"))
    other = page.context.new_page()
    start = time.perf_counter()
    open_page(other, "Run", at("run"))
    page.bring_to_front()
    page.goto(desk)
    page.wait_for_selector("#text p")
    code(page, "Key to next text, while Run counts")
    for part in "#status table", "#review h2":
        other.wait_for_selector(part, timeout=600_000)
        print(f"Run, never planned: {part} after {time.perf_counter() - start:.0f} s")
    open_page(other, "Run, again", at("run"), "#review h2")


def main() -> None:
    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        study = make_study(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context().new_page()
        command = [RUBRICATE, "ui", "--no-browser"]
        with subprocess.Popen(command, cwd=study, stdout=subprocess.PIPE, text=True) as app:
            try:
                measure(page, re.search(r"http\S+", app.stdout.readline())[0])
            finally:
                app.send_signal(signal.SIGINT)


if __name__ == "__main__":
    main()
