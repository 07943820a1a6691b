import re

from playwright.sync_api import expect

from tests.console.driving import PROJECT, Gate, human
from tests.support import eventually

# The usual handler of LangGraph projects, which also hides the default assistants from a search.
OWNERS_ONLY = """
from langgraph_sdk import Auth

auth = Auth()

@auth.authenticate
async def authenticate():
    raise Auth.exceptions.HTTPException(401, "Unknown key")

@auth.on
async def own(ctx, value):
    value.setdefault("metadata", {})["owner"] = ctx.user.identity
    return {"owner": ctx.user.identity}
"""


def run(server, text, name=None):
    thread_id = server.client.threads.create(metadata={"thread_name": name or text})["thread_id"]
    server.client.runs.wait(thread_id, "analyst", input=human(text), raise_error=False)
    return thread_id


def test_the_inbox_lists_what_waits_and_answers_it(visit, server):
    waiting = run(server, "email Budget")
    run(server, "no question")
    console = visit(server, "/console/inbox")
    expect(console.page.get_by_role("link", name="Inbox 1")).to_be_visible()
    expect(console.page.get_by_role("article")).to_contain_text(["email Budget"])
    console.button("Accept").click()

    expect(console.page.get_by_text("Nothing waits for you")).to_be_visible()
    eventually(lambda: server.client.threads.get(waiting)["status"] == "idle")
    assert "Sent Budget" in server.client.threads.get(waiting)["values"]["messages"][-1]["content"]


def test_threads_are_searched_paged_renamed_and_deleted(visit, server):
    for number in range(55):
        server.client.threads.create(metadata={"thread_name": f"Batch {number}", "number": number})
    console = visit(server, "/console/threads")
    search = console.page.get_by_role("searchbox")
    search.fill("batch")
    console.page.wait_for_url("**q=batch")
    console.button("Next page").click()
    expect(console.rows).to_have_count(5)
    console.page.reload()
    expect(console.rows.get_by_role("link")).to_have_text([f"Batch {n}" for n in (4, 3, 2, 1, 0)])

    search.fill("number=7")
    expect(console.rows).to_have_count(1)
    console.button("Rename").click()
    console.dialog.get_by_label("Name").fill("Seven")
    console.page.keyboard.press("Enter")
    expect(console.rows).to_contain_text("Seven")
    console.button("Delete").click()
    console.button("Delete", console.dialog).click()
    expect(console.page.get_by_text("Nothing matches")).to_be_visible()


def test_runs_show_their_errors_and_can_be_cancelled(visit, server):
    run(server, "fail out of stock")
    thread_id = server.client.threads.create()["thread_id"]
    held = server.client.runs.create(thread_id, "analyst", input=human(f"hold {Gate(server).name}"))
    console = visit(server, "/console/runs")
    console.button("Cancel").click()
    expect(console.rows.first).to_contain_text("interrupted")
    assert server.client.runs.get(thread_id, held["run_id"])["status"] == "interrupted"

    console.button("Error").click()
    expect(console.rows).to_have_count(1)
    console.rows.get_by_text("out of stock").click()
    console.page.reload()
    expect(console.dialog.get_by_role("alert")).to_contain_text("RuntimeErrorout of stock")

    console.page.keyboard.press("Escape")
    console.go("Overview")
    expect(console.page.get_by_role("link", name=re.compile("^Errors 1 "))).to_be_visible()
    expect(console.page.get_by_role("img", name=re.compile("^Errors, highest 1"))).to_be_visible()
    expect(console.rows).to_contain_text(["alive"])


def test_an_assistants_context_is_edited_from_its_schema_and_versions_switch(visit, server):
    console = visit(server, "/console/assistants")
    page = console.page
    page.get_by_role("link", name="writer", exact=True).click()
    page.get_by_label("Name").fill("Loud")
    page.get_by_label("Shout").select_option(label="true")
    console.button("Save as new assistant").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Loud")
    page.get_by_label("Signature").fill("Sales")
    console.button("Save as new version").click()
    expect(page.get_by_role("region", name="Versions")).to_contain_text("Version 2in use")
    [assistant] = server.client.assistants.search(name="Loud")
    assert assistant["context"] == {"shout": True, "signature": "Sales"}

    page.get_by_text("Version 1").click()
    console.button("Use this version").click()
    expect(page.get_by_label("Signature")).to_have_value("")
    page.get_by_role("link", name="Chat", exact=True).click()
    page.get_by_label("Topic").fill("tea")
    console.button("Run").click()
    console.shows("A PLAIN PIECE ON TEA, BY THE EDITORS")


def test_a_cron_is_created_paused_and_deleted_and_a_bad_schedule_is_explained(visit, server):
    console = visit(server, "/console/crons")
    console.button("New cron").click()
    console.dialog.get_by_label("Schedule").fill("every day")
    console.button("Create").click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("schedule")
    console.expect_errors("422")
    console.dialog.get_by_label("Schedule").fill("0 9 1 1 *")
    console.button("Create").click()

    console.button("0 9 1 1 *").click()
    console.dialog.get_by_label("Schedule").fill("0 8 1 1 *")
    console.button("Save").click()
    expect(console.rows).to_contain_text("0 8 1 1 *")
    console.button("Pause").click()
    expect(console.rows).to_contain_text("paused")
    assert [(cron["schedule"], cron["enabled"]) for cron in server.client.crons.search()] == [
        ("0 8 1 1 *", False)
    ]
    console.button("Delete").click()
    console.button("Delete", console.dialog).click()
    expect(console.page.get_by_text("No crons yet")).to_be_visible()


def test_the_store_is_browsed_searched_by_meaning_and_edited(visit, server):
    server.client.store.put_item(["memories", "a"], "drink", {"text": "Prefers tea"})
    server.client.store.put_item(["memories", "b"], "animal", {"text": "Has a cat"})
    console = visit(server, "/console/store")
    page = console.page
    for query, first in (("coffee", "drink"), ("dog", "animal")):
        page.get_by_role("searchbox").fill(query)
        expect(console.rows.first).to_contain_text(re.compile(rf"{first}.*1\.00"))

    page.get_by_role("link", name="memories").click()
    page.get_by_role("link", name="a", exact=True).click()
    expect(console.rows).to_have_count(1)
    console.button("drink").click()
    console.dialog.get_by_label("Value").fill('{"text": ')
    console.button("Save").click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("Value is not valid JSON")
    console.dialog.get_by_label("Value").fill('{"text": "Prefers water"}')
    console.button("Save").click()
    expect(console.rows).to_contain_text("Prefers water")
    assert server.client.store.get_item(["memories", "a"], "drink")["value"] == {"text": "Prefers water"}


def test_the_keyboard_reaches_a_thread_and_the_theme_is_remembered(visit, server):
    thread_id = run(server, "hello", name="Quarterly plan")
    console = visit(server, color_scheme="light")
    page = console.page
    expect(console.box).to_be_focused()
    page.keyboard.press("Control+k")
    page.keyboard.type("quarterly")
    expect(console.dialog.get_by_role("option")).to_have_text(["Quarterly plan"])
    page.keyboard.press("Enter")
    console.shows("You said: hello")
    assert console.thread_id == thread_id

    console.button("Theme: system").click()
    console.button("Theme: light").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_every_view_fits_a_phone(visit, server):
    thread_id = run(server, "How did Q3 go?")
    console = visit(server, f"/console/threads/{thread_id}", viewport={"width": 375, "height": 700})
    console.shows("weekly_revenue")
    expect(console.button("Send")).to_be_in_viewport(ratio=1)
    for section in ("Inbox", "Threads", "Runs", "Assistants", "Crons", "Store", "Overview"):
        console.button("Menu").click()
        console.go(section)
        expect(console.page.get_by_role("heading", level=1)).to_have_text(section)
        expect(console.page.get_by_role("status", name="Loading")).to_have_count(0)
        assert console.page.locator(".page-body").evaluate("body => body.scrollWidth") <= 375


def test_a_wrong_address_says_so(visit, server):
    console = visit(server, "/console/threads/no%2Fsuch%")
    expect(console.page.get_by_text("There is no such thread")).to_be_visible()
    console.page.goto(f"{server.url}/console/nowhere/")
    expect(console.page.get_by_text("There is no such page")).to_be_visible()


def test_signing_in_behind_a_prefix_shows_only_ones_own_and_keeps_the_key_out_of_urls(visit, serve):
    keys = {"FIRST_KEY": "first-" + "1" * 32, "SECOND_KEY": "second-" + "2" * 32}
    config = {
        "graphs": {"analyst": "./graphs.py:analyst"},
        "auth": {
            "path": "./auth.py:auth",
            "api_keys": [{"env": name, "identity": name.removesuffix("_KEY").lower()} for name in keys],
        },
        "http": {"mount_prefix": "/agents/v1", "disable_store": True},
    }
    server = serve(
        PROJECT, files={"aegra.json": config, "auth.py": OWNERS_ONLY}, env=keys, flags=["--host", "127.0.0.1"]
    )
    console = visit(server, "/agents/v1/console")
    page, urls = console.page, []
    page.on("request", lambda request: urls.append(request.url))

    def sign_in(key):
        page.get_by_label("Token or API key").fill(key)
        console.button("Sign in").click()

    sign_in("wrong")
    expect(page.get_by_role("alert")).to_have_text("Unknown key")
    sign_in(keys["FIRST_KEY"])
    console.chat("private")
    page.reload()
    console.shows("You said: private")
    expect(page.get_by_role("link", name="Store")).to_have_count(0)

    console.button("Sign out").click()
    assert keys["FIRST_KEY"] not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    sign_in(keys["SECOND_KEY"])
    expect(page.get_by_text("There is no such thread")).to_be_visible()
    console.go("Runs")
    expect(page.get_by_text("No runs yet")).to_be_visible()
    assert urls and not [url for url in urls for key in keys.values() if key in url]
