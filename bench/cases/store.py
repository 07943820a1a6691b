"""The SDK's `store`."""

from cases.kit import Table, document, new_id, text

table = Table("sdk.store", "SDK: store")


async def save(c, namespace, key, value):
    await c.call("PUT", "/store/items", {"namespace": namespace, "key": key, "value": value})


async def fill(c, count):
    """Ten items to a namespace."""
    await c.fill(
        "items",
        count,
        lambda n: save(c, ["notes", f"user{n // 10}"], f"k{n}", {"kind": n % 10, "text": text(200)}),
    )


@table.case("Search one namespace, among {} items", 200, work=1)
async def search(c, count):
    await fill(c, count)
    body = {"namespace_prefix": ["notes", "user0"], "limit": 20}
    return c.expect("POST", "/store/items/search", body, lambda found: len(found["items"]) == 10)


@table.case("Search by a filter, among {}", 200)
async def filtered(c, count):
    await fill(c, count)
    body = {"namespace_prefix": ["notes"], "filter": {"kind": 3}, "limit": 10}
    return c.expect(
        "POST",
        "/store/items/search",
        body,
        lambda found: [i["value"]["kind"] for i in found["items"]] == [3] * 10,
    )


@table.case("List {} namespaces", 20)
async def namespaces(c, count):
    await fill(c, 10 * count)
    body = {"prefix": ["notes"], "limit": count}
    return c.expect("POST", "/store/namespaces", body, lambda found: len(found["namespaces"]) == count)


@table.case("Put {} kB", 1)
async def put(c, kilobytes):
    value = document(kilobytes)
    return lambda: save(c, ["files"], new_id(), value)


@table.case("Get {} kB", 1)
async def get(c, kilobytes):
    await save(c, ["files"], key := new_id(), value := document(kilobytes))
    return c.expect(
        "GET", f"/store/items?namespace=files&key={key}", None, lambda found: found["value"] == value
    )


@table.case("Delete {} kB, and search for it", 1, repeatable=False)
async def delete(c, kilobytes):
    await save(c, namespace := ["files", new_id()], "key", document(kilobytes))

    async def job():
        await c.call("DELETE", "/store/items", {"namespace": namespace, "key": "key"})
        assert not (await c.call("POST", "/store/items/search", {"namespace_prefix": namespace}))["items"]

    return job
