"""The SDK's `crons`. They are switched off, so that none fires. `ticks.py` measures firing."""

from cases.kit import Table, conversation

table = Table("sdk.crons", "SDK: crons")


async def make(c, graph, messages=1):
    body = {"assistant_id": graph, "schedule": "0 3 * * *", "enabled": False}
    return await c.call("POST", "/runs/crons", body | {"input": {"messages": conversation(messages)}})


async def fill(c, count):
    """Aegra allows a user 100."""
    await c.fill("crons", count, lambda _: make(c, "agent"))


@table.case("Search among {}", 9, work=1)
async def search(c, count):
    await fill(c, count)
    return c.expect("POST", "/runs/crons/search", {"limit": 5}, lambda found: len(found) == 5)


@table.case("Count among {}", 9)
async def count(c, count):
    await fill(c, count)
    return c.expect("POST", "/runs/crons/count", {}, lambda found: found == count)


@table.case("Create, update and delete, with {} kB of input", 1)
async def create(c, kilobytes):
    async def job():
        path = f"/runs/crons/{(await make(c, 'chat', kilobytes))['cron_id']}"
        assert (await c.call("PATCH", path, {"schedule": "30 4 * * 1"}))["schedule"] == "30 4 * * 1"
        await c.call("DELETE", path)

    return job
