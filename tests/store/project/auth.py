from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def authenticate(authorization):
    identity, _, org = authorization.partition("@")
    return {"identity": identity, "org_id": org or None}
