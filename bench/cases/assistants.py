"""The SDK's `assistants`."""

from cases.kit import Table, document, new_id

table = Table("sdk.assistants", "SDK: assistants")


async def make(c, **fields):
    # Aegra refuses a second assistant with the same config.
    body = {"graph_id": "chat", "name": "Shop", "config": {"configurable": {"shop": new_id()}}, **fields}
    created = await c.call("POST", "/assistants", body)
    assert created["name"] == body["name"] and created["version"] == 1
    return f"/assistants/{created['assistant_id']}"


async def fill(c, count):
    await c.fill("assistants", count, lambda n: make(c, name=f"Shop {n}", metadata={"team": n % 5}))


@table.case("Search among {}", 50, work=1)
async def search(c, count):
    await fill(c, count)
    body = {"metadata": {"team": 1}, "limit": 10}
    return c.expect("POST", "/assistants/search", body, lambda found: len(found) == 10)


@table.case("Count among {}", 50)
async def count(c, count):
    await fill(c, count)
    return c.expect("POST", "/assistants/count", {"metadata": {"team": 1}}, lambda n: n == count // 5)


@table.case("Create and delete, with {} kB of metadata", 1)
async def create(c, kilobytes):
    metadata = {"notes": document(kilobytes)}

    async def job():
        await c.call("DELETE", await make(c, metadata=metadata))

    return job


@table.case("Get, with {} kB", 1)
async def get(c, kilobytes):
    metadata = {"notes": document(kilobytes)}
    path = await make(c, metadata=metadata)
    return c.expect("GET", path, None, lambda found: found["metadata"]["notes"] == metadata["notes"])


async def with_versions(c, count):
    path = await make(c)
    for n in range(count - 1):
        await c.call("PATCH", path, {"name": f"Shop, take {n}", "graph_id": "chat"})
    return path


@table.case("List {} versions", 5)
async def versions(c, count):
    path = await with_versions(c, count)
    return c.expect("POST", f"{path}/versions", {"limit": count}, lambda found: len(found) == count)


@table.case("Update, after {} versions", 5, work=1)
async def update(c, count):
    path = await with_versions(c, count)
    return c.expect(
        "PATCH", path, {"name": "New", "graph_id": "chat"}, lambda found: found["version"] > count
    )


@table.case("Go back to one of {} versions", 5, work=1)
async def set_latest(c, count):
    path = await with_versions(c, count)
    return c.expect("POST", f"{path}/latest", {"version": 2}, lambda found: found["version"] == 2)


async def chain(c, length):
    return await c.once(("chain", length), lambda: make(c, graph_id=f"chain_{length}"))


@table.case("Schemas, of a graph of {} subgraphs", 5, work=1)
async def schemas(c, length):
    path = f"{await chain(c, length)}/schemas"
    return c.expect("GET", path, None, lambda found: "messages" in found["input_schema"]["properties"])


@table.case("Its drawing, with `xray`: {}", 5)
async def graph(c, length):
    path = f"{await chain(c, length)}/graph?xray=true"
    return c.expect("GET", path, None, lambda found: len(found["nodes"]) >= length + 2)


@table.case("Its {} subgraphs", 5)
async def subgraphs(c, length):
    return c.expect("GET", f"{await chain(c, length)}/subgraphs", None, lambda found: len(found) == length)
