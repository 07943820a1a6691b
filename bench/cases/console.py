"""The routes that only the console calls. `console.py` measures the page itself, in a browser."""

from workloads import order

from cases.kit import Table, text

table = Table("console", "Console", peers=False)

REPLY = """## Step {}

Some *emphasis*, `code` and a [link](https://example.com/{}).

- first
- second

| a | b |
|---|---|
| 1 | 2 |

```python
def total(rows):
    return sum(row.price for row in rows)
```
"""


@table.case("The page and its session")
async def page(c, _):
    async def job():
        async with c.http.get("/console") as response:
            assert "<script" in await response.text()
        assert (await c.call("GET", "/console/api/session"))["graphs"]

    return job


@table.case("Markdown of {} replies", 10)
async def markdown(c, count):
    body = {"texts": [REPLY.format(n, text(20)) for n in range(count)]}
    return c.expect("POST", "/console/api/markdown", body, lambda found: sum(map(bool, found)) == count)


@table.case("Layout of {} nodes", 10)
async def layout(c, count):
    nodes = [f"node_{n}" for n in range(count)]
    pairs = [(n, n + 1) for n in range(count - 1)]
    pairs += [(n, n + 3) for n in range(0, count - 3, 2)] + [(n, n - 4) for n in range(4, count, 5)]
    body = {"nodes": nodes, "edges": [{"source": nodes[a], "target": nodes[b]} for a, b in pairs]}
    return c.expect("POST", "/console/api/layout", body, lambda found: len(found["nodes"]) == count)


async def fill(c, count):
    async def ten_runs(_):
        [thread] = await c.threads(1)
        runs = await c.call(
            "POST",
            "/runs/batch",
            [{"assistant_id": "chat", "input": order(words=1), "thread_id": thread}] * 10,
        )
        await c.call("GET", f"/threads/{thread}/runs/{runs[-1]['run_id']}/join")

    await c.fill("runs", count // 10, ten_runs)


@table.case("Overview, of at least {} runs", 50)
async def overview(c, count):
    await fill(c, count)
    return c.expect("GET", "/overview", None, lambda found: found["total"]["runs"] >= count)


@table.case("The newest 20 runs, of at least {}", 50, work=1)
async def runs(c, count):
    await fill(c, count)
    return c.expect("POST", "/runs/search", {"limit": 20}, lambda found: len(found) == 20)


@table.case("The tree of checkpoints, after {} turns", 5)
async def checkpoints(c, turns):
    path = f"/threads/{await c.thread_after(turns)}/checkpoints"
    return c.expect("GET", path, None, lambda found: len(found) == 3 * turns)
