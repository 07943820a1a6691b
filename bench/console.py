"""The console's figures: the first view, a long thread, a long list, and the queries behind its views.

    python bench/console.py [embedded|postgres] [--scale 0.1]

"Frame" is the time between two animation frames; 17 ms is the best that a 60 Hz screen can show.
"""

import argparse
import sqlite3
import statistics
import time
from contextlib import closing

import httpx
from deployment import deploy
from playwright.sync_api import sync_playwright

from tests.console.driving import PROJECT
from tests.support import query, require
from tests.support.server import GRAPHDOCK

REPLY = "Order **{n}** has shipped.\n\n- Two mugs\n- A teapot\n\n```python\ntrack(order={n})\n```"
WATCH_FRAMES = """() => {
  const gaps = (window.gaps = []);
  let last = performance.now();
  const tick = (now) => { gaps.push(now - last); last = now; if (gaps === window.gaps) requestAnimationFrame(tick); };
  requestAnimationFrame(tick);
}"""
# Resolves with the page's own clock, so that the driver's polling is not measured.
WHEN_SHOWN = """(selector) => new Promise((done) => {
  const look = () => document.querySelector(selector) ? done(performance.now()) : requestAnimationFrame(look);
  look();
})"""


def fill(deployment, threads, runs):
    """Rows written straight to the tables: through the API, a million runs would take an hour."""
    now, step = time.time_ns() // 1000, 23 * 3600 * 10**6 // runs
    postgres = deployment.database_url is not None
    schema, cast = ("graphdock.", "::jsonb") if postgres else ("", "")
    numbers = (
        "WITH RECURSIVE n(i) AS (SELECT CAST(0 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i < {} - 1) "
    )
    ended = f"{now} - ({runs} - i) * {step} + i * 7919 % 1000"
    statements = [
        numbers.format(threads) + f"INSERT INTO {schema}threads (thread_id, owner, created_at, updated_at, "
        "state_updated_at, status, rest_status, active, epoch, logged, metadata) "
        f"SELECT 'thread-' || i, 'bench', {now} - i, {now} - i, {now} - i, 'idle', 'idle', 0, 0, 0, "
        f"""('{{"thread_name": "Order ' || i || ' is late"}}'){cast} FROM n""",
        numbers.format(runs) + f"INSERT INTO {schema}runs (run_id, thread_id, assistant_id, graph_id, owner, "
        "multitask_strategy, created_at, started_at, updated_at, status, attempt, crashes, not_before, metadata, spec) "
        f"SELECT 'run-' || (10000000 + i), 'thread-' || (i * {threads} / {runs}), 'analyst', 'analyst', 'bench', "
        f"'enqueue', {ended} - 4000000, {ended} - 300000 - i * 104729 % 3000000, {ended}, "
        "CASE WHEN i % 53 = 0 THEN 'error' ELSE 'success' END, 1, 0, 0, '{}', '' FROM n",
    ]
    if postgres:
        for statement in (*statements, "VACUUM ANALYZE"):
            query(deployment.database_url, statement)
        return
    with closing(sqlite3.connect(deployment.folder / ".graphdock/graphdock.db", timeout=60)) as database:
        with database:
            for statement in statements:
                database.execute(statement)
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def show(label, ms):
    print(f"{label:<58}{ms:>7.0f} ms", flush=True)


def opening(page, url, selector):
    page.goto(url, wait_until="commit")
    return page.evaluate(WHEN_SHOWN, selector)


def frames(label, page, act):
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.evaluate(WATCH_FRAMES)
    act()
    spent = {one["name"]: one["value"] for one in session.send("Performance.getMetrics")["metrics"]}
    session.detach()
    gaps = sorted(page.evaluate("() => { const gaps = window.gaps; window.gaps = null; return gaps; }"))
    show(f"{label}: page's CPU a frame", spent["TaskDuration"] * 1000 / len(gaps))
    show(f"{label}: frame, 95th percentile", gaps[int(len(gaps) * 0.95)])
    show(f"{label}: frame, longest", gaps[-1])


def first_view(browser, url):
    times = []
    for _ in range(5):
        with browser.new_context() as context:
            times.append(opening(context.new_page(), f"{url}/console", "[aria-label=Message]"))
    show("First view, empty cache, server just started", times[0])
    show("First view, empty cache, median of 5", statistics.median(times))


def long_thread(page, http, url, length):
    messages = [
        {"role": "assistant", "content": REPLY.format(n=n)}
        if n % 2
        else {"role": "user", "content": f"Order {n}?"}
        for n in range(length)
    ]
    steps = [{"updates": [{"values": {"messages": messages}, "as_node": "__start__"}]}]
    created = http.post("/threads", json={"metadata": {"graph_id": "analyst"}, "supersteps": steps})
    address = f"{url}/console/threads/{created.raise_for_status().json()['thread_id']}"
    show(f"{length:,} messages: open", opening(page, address, "[role=log] pre"))

    def stream():
        page.get_by_role("textbox", name="Message").fill("flood 10")
        page.keyboard.press("Enter")
        page.wait_for_selector("[role=log][aria-busy=true]")
        page.wait_for_selector("[role=log][aria-busy=false]")

    def scroll():
        page.mouse.move(600, 400)
        for _ in range(150):
            page.mouse.wheel(0, -200)

    frames(f"{length:,} messages, streaming", page, stream)
    frames(f"{length:,} messages, scrolling back", page, scroll)


def long_list(page, url, threads):
    show(f"{threads:,} threads: open the list", opening(page, f"{url}/console/threads", "tbody a"))
    last = f"{url}/console/threads?page={threads // 50}"
    show(f"{threads:,} threads: open its last page", opening(page, last, "tbody a"))
    search = f"{url}/console/threads?q=order {threads - 1} is"
    show(f"{threads:,} threads: open a search that matches the oldest", opening(page, search, "tbody a"))

    def turn():
        for number in range(1, 21):
            page.get_by_role("button", name="Next page").click()
            page.get_by_text(f"{50 * number + 1:,}–").wait_for()

    opening(page, f"{url}/console/threads", "tbody a")
    frames(f"{threads:,} threads, paging", page, turn)


def queries(http, runs):
    for label, path, body in [
        ("newest", "/runs/search", {"limit": 51}),
        ("errors, page 20", "/runs/search", {"limit": 51, "offset": 950, "status": "error"}),
        ("overview of 1 h", "/overview?window=1h", None),
        ("overview of them all", "/overview?window=24h", None),
    ]:
        replies = [
            http.request("POST" if body else "GET", path, json=body).raise_for_status() for _ in range(3)
        ]
        show(f"{runs:,} runs: {label}", statistics.median(r.elapsed.total_seconds() for r in replies) * 1000)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", nargs="?", default="embedded", choices=["embedded", "postgres"])
    parser.add_argument("--scale", type=float, default=1)
    options = parser.parse_args()
    length, threads, runs = (int(size * options.scale) for size in (2000, 100_000, 1_000_000))
    with (
        deploy(GRAPHDOCK, options.mode, PROJECT) as deployment,
        httpx.Client(base_url=deployment.url, timeout=120) as http,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=require("chromium"))
        first_view(browser, deployment.url)
        fill(deployment, threads, runs)
        page = browser.new_page(viewport={"width": 1280, "height": 800}, locale="en-US")
        long_thread(page, http, deployment.url, length)
        long_list(page, deployment.url, threads)
        browser.close()
        queries(http, runs)


if __name__ == "__main__":
    main()
