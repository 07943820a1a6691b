from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def authenticate(headers: dict):
    return {"identity": headers.get("x-user", "ada"), "github": {"grant": "SECRET-of-the-user"}}
