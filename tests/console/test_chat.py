import base64
import json
import re

import pytest
from playwright.sync_api import expect

from tests.console.driving import PROJECT, Gate, human

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def stored(console):
    return console.server.client.threads.get_state(console.thread_id)["values"]


def thread_with(server, messages):
    update = {"values": {"messages": messages}, "as_node": "__start__"}
    return server.client.threads.create(graph_id="analyst", supersteps=[{"updates": [update]}])["thread_id"]


def test_a_reply_shows_reasoning_tool_calls_markdown_and_code(console):
    page, log = console.page, console.log
    expect(page.get_by_role("combobox", name="Assistant").locator(":checked")).to_have_text("analyst")
    console.box.fill("How did Q3 go?")
    page.keyboard.press("Enter")
    console.shows("weekly_revenue")

    expect(log.locator(".markdown strong")).to_have_text("18%")
    expect(log.get_by_role("cell", name="$148,320")).to_be_visible()
    expect(log.locator("pre .t-keyword").first).to_have_text("def")
    log.get_by_text("Reasoning").click()
    expect(log).to_contain_text("The sales table has this. Grouping by plan shows what changed.")
    log.get_by_text("query_sales").click()
    expect(log.locator(".call .json")).to_have_text(
        ["quarterQ3group_byplan", "quarterQ3Team148320Starter91488"]
    )
    expect(page.get_by_role("navigation", name="Recent threads")).to_contain_text("How did Q3 go?")


def test_content_blocks_and_tool_arguments_are_put_together_while_they_stream(console, server):
    console.send(f"blocks {Gate(server).name}")
    expect(console.log.locator(".call")).to_contain_text("query_salesquarter: Q1, group_by: day")
    console.log.get_by_text("Reasoning").click()
    expect(console.log.locator(".markdown")).to_have_text(["First think.", "Then speak."])
    console.box.press("Escape")
    expect(console.page.get_by_text("Stopped.")).to_be_visible()


def test_an_attached_image_is_sent_and_shown(console):
    picture = {"name": "dot.png", "mimeType": "image/png", "buffer": base64.b64decode(PIXEL)}
    console.page.locator("input[type=file]").set_input_files(picture)
    expect(console.page.get_by_alt_text("Attached image")).to_be_visible()
    console.chat("look")

    expect(console.log.locator("img")).to_have_js_property("naturalWidth", 1)
    assert stored(console)["messages"][0]["content"][1]["image_url"]["url"].endswith(PIXEL)


def test_stop_cancels_the_run_and_keeps_what_had_streamed(console, server):
    gate = Gate(server)
    console.send(f"hold {gate.name}")
    expect(console.log).to_contain_text("Before the gate,")
    expect(console.node("model")).to_have_attribute("data-state", "running")
    console.button("Stop").click()

    expect(console.page.get_by_text("Stopped.")).to_be_visible()
    expect(console.log).to_contain_text("Before the gate,")
    assert [run["status"] for run in server.client.runs.list(console.thread_id)] == ["interrupted"]

    gate.open()
    console.button("Continue").click()
    console.shows("and after it.")
    expect(console.texts()).to_have_count(2)


def test_a_reload_rejoins_the_stream_without_loss_or_repeat(console, server):
    gate = Gate(server)
    console.send(f"hold {gate.name}")
    expect(console.log).to_contain_text("Before the gate,")
    console.page.reload()

    expect(console.texts()).to_have_text([f"hold {gate.name}", "Before the gate,"])
    expect(console.button("Stop")).to_be_visible()
    gate.open()
    expect(console.texts()).to_have_text([f"hold {gate.name}", "Before the gate, and after it."])
    expect(console.button("Send")).to_be_visible()


def test_a_run_from_another_client_appears_in_the_open_thread(console, server):
    console.chat("mine")
    server.client.runs.create(console.thread_id, "analyst", input=human("theirs"))
    console.shows("You said: theirs")


def test_a_failed_run_shows_its_error_also_after_a_reload(console):
    console.send("fail the model is away")
    expect(console.page.get_by_role("alert")).to_contain_text("RuntimeErrorthe model is away")
    console.page.reload()
    expect(console.page.get_by_role("alert")).to_contain_text("the model is away")
    expect(console.node("model")).to_have_attribute("data-state", "failed")


@pytest.mark.parametrize(
    ("choice", "label", "submit", "outcome"),
    [
        ("Accept", None, None, "Sent Q3 to finance@example.com"),
        ("Edit", "subject", "Accept with edits", "Sent typed to finance@example.com"),
        ("Reject", "Reason", "Reject", "with reason: typed"),
        ("Answer", "Answer", "Submit", "The tool said: typed"),
    ],
)
def test_each_decision_on_a_tool_call_reaches_the_agent(console, choice, label, submit, outcome):
    console.send("email Q3")
    expect(console.approval).to_contain_text("finance@example.com")
    console.button(choice, console.approval).click()
    if label:
        console.approval.get_by_label(label, exact=True).fill("typed")
        console.button(submit, console.approval).click()

    console.shows(outcome)
    expect(console.approval).to_have_count(0)


def test_several_tool_calls_resume_together_once_each_is_decided(console):
    console.send("twice Q3")
    second, first = console.approval.locator(".request").nth(1), console.approval.locator(".request").nth(0)
    console.button("Accept", second).click()
    console.button("Reject", first).click()
    console.button("Reject", first).click()
    console.shows("The tool said")

    results = {m["status"]: m["content"] for m in stored(console)["messages"] if m["type"] == "tool"}
    assert results["success"] == "Sent Q3 to b@example.com"
    assert "rejected" in results["error"]


def test_parallel_interrupts_are_answered_one_by_one_with_only_the_allowed_decisions(visit, server):
    console = visit(server, "/console?assistant=careful")
    console.send("twice Q3")
    expect(console.approval.get_by_role("button")).to_have_text(["Accept", "Reject"] * 2)
    for address, left in (("b@example.com", 1), ("a@example.com", 0)):
        console.button("Accept", console.approval.filter(has_text=address)).click()
        expect(console.log).to_have_attribute("aria-busy", "false")
        expect(console.approval).to_have_count(left)
    console.shows("The tool said")
    sent = [message["content"] for message in stored(console)["messages"] if message["type"] == "tool"]
    assert sorted(sent) == ["Sent Q3 to a@example.com", "Sent Q3 to b@example.com"]


def test_other_interrupts_are_answered_in_their_own_format(visit, server):
    inbox_format = {"action_request": {"action": "pay", "args": {"sum": 5}}, "config": {"allow_edit": True}}
    cases = [
        (
            [inbox_format],
            "Edit",
            "sum",
            "7",
            [{"type": "edit", "args": {"action": "pay", "args": {"sum": 7}}}],
        ),
        ({"draft": "old", "kept": None}, "Edit", "draft", "new", {"draft": "new", "kept": None}),
        ("How many?", "Answer with JSON", "Answer", "0", 0),
    ]
    console = visit(server)
    for payload, choice, label, typed, answer in cases:
        thread_id = server.client.threads.create()["thread_id"]
        server.client.runs.wait(thread_id, "asker", input={"payload": payload})
        console.page.goto(f"{server.url}/console/threads/{thread_id}")
        console.button(choice, console.approval).click()
        console.approval.get_by_label(label, exact=True).fill(typed)
        console.page.keyboard.press("Control+Enter")
        console.shows("answer")
        assert stored(console)["answer"] == answer


def test_editing_a_message_forks_and_both_branches_stay(console):
    console.chat("one")
    console.chat("two")
    console.chat("three")
    console.button("Edit", console.log.get_by_role("article", name="You").nth(1)).click()
    console.page.get_by_label("Edited text").fill("deux")
    console.button("Save and fork").click()

    expect(console.texts()).to_have_text(["one", "You said: one", "deux", "You said: deux"])
    expect(console.log).to_contain_text("Branch 2 of 2")
    console.button("Previous branch", console.log).click()
    expect(console.texts().last).to_have_text("You said: three")

    console.page.reload()
    expect(console.log).to_contain_text("Branch 1 of 2")
    console.chat("four")
    said = [message["content"] for message in stored(console)["messages"][::2]]
    assert said == ["one", "two", "three", "four"]


def test_the_first_message_can_be_edited_and_a_reply_retried_or_rewritten(console):
    console.chat("one")
    console.button("Edit", console.log.get_by_role("article", name="You")).click()
    console.page.get_by_label("Edited text").fill("uno")
    console.button("Save and fork").click()
    console.shows("You said: uno")
    first_try = stored(console)["messages"][1]["id"]

    console.button("Retry").click()
    expect(console.log.get_by_role("group", name="Branches")).to_have_count(2)
    assert stored(console)["messages"][1]["id"] != first_try

    console.button("Edit", console.log.get_by_role("article", name="Assistant")).click()
    console.page.get_by_label("Edited text").fill("Better")
    console.button("Save and fork").click()
    expect(console.texts()).to_have_text(["uno", "Better"])


def test_a_structured_graph_gets_a_form_and_lights_the_node_inside_its_subgraph(console, server):
    page, gate = console.page, Gate(server)
    page.get_by_role("combobox", name="Assistant").select_option(label="writer")
    console.node("research").click()
    page.get_by_label("Topic").fill(f"hold {gate.name}")
    page.get_by_label("Sources").fill("2")
    page.get_by_label("Style").select_option(label="short")
    page.get_by_label("Ask First").select_option(label="true")
    console.button("Run").click()

    expect(console.node("research:search")).to_have_attribute("data-state", "running")
    gate.open()
    expect(console.approval).to_contain_text("May I write this?")
    console.button("Reject").click()
    console.shows("A short piece on hold")
    assert stored(console).items() >= {"sources": 2, "notes": ["note 0", "note 1"], "verdict": False}.items()


def test_a_breakpoint_pauses_and_an_edited_state_forks(visit, server):
    console = visit(server, "/console/chat?assistant=writer")
    page = console.page
    console.node("write").click()
    page.get_by_label("Topic").fill("tea")
    console.button("Run").click()
    expect(page.get_by_text("Paused before write.")).to_be_visible()
    console.button("Continue").click()
    console.shows("A plain piece on tea")

    console.button("Timeline").click()
    steps = page.get_by_role("list", name="Checkpoints").get_by_role("listitem")
    expect(steps.first).to_contain_text(re.compile(r"write\d+ ms.*text.*A plain piece on tea"))
    steps.nth(1).get_by_text("research").click()
    console.button("Edit state", steps.nth(1)).click()
    console.dialog.get_by_label("State", exact=True).fill('{"topic": "coffee", "notes": ["note 0"]}')
    console.button("Save and fork").click()
    expect(steps.first).to_contain_text("Edited")
    console.button("Continue").click()
    console.shows("A plain piece on coffee")

    console.button("Previous branch", console.log).click()
    console.shows("A plain piece on tea")


def test_messages_are_changed_and_removed_by_editing_the_state(visit, server):
    console = visit(server, "/console?panel=state")
    console.chat("one")
    console.chat("two")
    console.button("Edit state").click()
    editor = console.dialog.get_by_label("State", exact=True)
    first, second, *_ = json.loads(editor.input_value())["messages"]
    editor.fill(json.dumps({"messages": [first, second | {"content": "Rewritten"}]}))
    console.button("Save and fork").click()

    expect(console.texts()).to_have_text(["one", "Rewritten"])
    assert [message["content"] for message in stored(console)["messages"]] == ["one", "Rewritten"]


def test_the_timeline_counts_tokens_and_shows_an_earlier_checkpoint(visit, server):
    console = visit(server, "/console?panel=timeline")
    console.chat("one")
    console.chat("two")
    models = console.page.get_by_role("listitem").filter(has_text="103 tokens")
    expect(models).to_have_count(2)
    models.last.get_by_text("model").click()
    console.button("View", models.last).click()

    expect(console.texts()).to_have_text(["one", "You said: one"])
    console.button("Go to latest").click()
    expect(console.texts()).to_have_count(4)


def test_a_long_thread_builds_only_what_the_reader_has_reached(visit, server):
    messages = [{"role": ("user", "assistant")[n % 2], "content": f"Message {n}"} for n in range(100)]
    console = visit(server, f"/console/threads/{thread_with(server, messages)}")
    expect(console.texts().last).to_be_in_viewport()
    expect(console.texts()).to_have_count(30)

    # A scroll is reported with the next frame, and the page must have seen its own before the reader's.
    for _ in range(2):
        console.page.evaluate("new Promise(requestAnimationFrame)")
    console.page.get_by_role("region", name="Thread").evaluate("scroller => scroller.scrollTo(0, 0)")
    expect(console.texts()).to_have_count(60)
    expect(console.log.get_by_text("Message 70", exact=True)).to_be_in_viewport()


MARKUP = "<img src=x onerror=window.ran=1><script>window.ran=1</script><b>bold</b>"


def test_hostile_text_stays_text_in_every_view(visit, server):
    links = "[a](javascript:window.ran=1) [b](JaVa&#x53;cript:x) [c](data:text/html,x) [d](/threads) [e](https://docs.example/)"
    thread_id = thread_with(
        server,
        [
            {"role": "user", "content": MARKUP},
            {"role": "assistant", "content": f"{MARKUP}\n\n{links}\n\n```<b>x</b>\n{MARKUP}\n```"},
            {
                "role": "assistant",
                "content": "",
                "tool_calls": [{"id": "1", "name": MARKUP, "args": {MARKUP: MARKUP}}],
            },
            {"role": "tool", "tool_call_id": "1", "content": MARKUP},
        ],
    )
    server.client.assistants.create("analyst", name=MARKUP, description=MARKUP)
    server.client.store.put_item(["hostile"], MARKUP, {MARKUP: MARKUP})
    server.client.runs.wait(
        server.client.threads.create()["thread_id"], "analyst", input=human(f"email {MARKUP}")
    )
    console = visit(server, f"/console/threads/{thread_id}?panel=state")
    page = console.page
    console.log.locator(".call summary").click()
    expect(console.log.locator(".call .json").last).to_have_text(MARKUP)
    expect(console.log.locator("a")).to_have_text(["e"])
    expect(console.log.locator("a")).to_have_attribute("rel", "noopener noreferrer")
    console.send(f"fail {MARKUP}")
    expect(page.get_by_role("alert")).to_contain_text(MARKUP)

    for section, shown in [
        (None, None),
        ("Inbox", "send_email"),
        ("Threads", ""),
        ("Runs", "RuntimeError"),
        ("Assistants", ""),
        ("Store", ""),
    ]:
        if section:
            console.go(section)
            expect(page.get_by_role("heading", level=1)).to_have_text(section)
            expect(page.locator(".page-body .card").first.locator("..")).to_contain_text(shown)
        expect(page.get_by_role("main")).to_contain_text("<img src=x onerror")
        expect(page.locator("body :is(script, b, img:not(.logo))")).to_have_count(0)
    assert page.evaluate("window.ran") is None


def test_a_remote_image_loads_only_on_a_click(console):
    address, asked = "https://pictures.example/dot.png?secret=1", []

    def answer(route):
        asked.append(route.request.headers.get("referer"))
        route.fulfill(body=base64.b64decode(PIXEL), content_type="image/png")

    console.page.route(address, answer)
    console.send(f"repeat [![chart]({address})](https://docs.example/)")
    gate = console.button("Load image from pictures.example")
    expect(gate).to_be_visible()
    console.shows("Load image")
    assert asked == []

    gate.click()
    expect(console.log.locator("img")).to_have_js_property("naturalWidth", 1)
    assert asked == [None]
    assert console.foreign_requests.pop() == address
    assert len(console.page.context.pages) == 1


def test_a_lost_connection_shows_and_the_reply_goes_on_by_itself(visit, serve):
    server = serve(PROJECT)
    console, gate = visit(server), Gate(server)
    console.send(f"hold {gate.name}")
    expect(console.log).to_contain_text("Before the gate,")
    server.kill()
    expect(console.page.get_by_text("Connection lost")).to_be_visible()

    gate.open()
    server.restart()
    console.shows("and after it.")
    expect(console.texts()).to_have_text([f"hold {gate.name}", "Before the gate, and after it."])
    expect(console.page.get_by_text("Connection lost")).to_be_hidden()
    console.expect_errors("net::ERR_", "503")
