from langgraph_sdk import get_sync_client

client = get_sync_client(url="http://127.0.0.1:2026")
thread_id = client.threads.create()["thread_id"]


def run(**request):
    for part in client.runs.stream(thread_id, "agent", stream_mode="messages-tuple", **request):
        if part.event == "messages" and part.data[0]["type"] != "tool":
            content = part.data[0]["content"]
            text = content if isinstance(content, str) else "".join(b.get("text", "") for b in content)
            print(text, end="", flush=True)
        elif part.event == "error":
            raise SystemExit(part.data)
    print()


run(input={"messages": [{"role": "user", "content": "Refund order 1001"}]})
for pause in client.threads.get_state(thread_id)["interrupts"]:
    action = pause["value"]["action_requests"][0]
    print("Approving", action["name"], action["args"])
    run(command={"resume": {"decisions": [{"type": "approve"}]}})
