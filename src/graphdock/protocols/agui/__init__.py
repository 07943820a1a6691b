"""AG-UI, and the routes of Idun Engine. A chat is ordinary runs on an ordinary thread."""

from graphdock.protocols.agui import chats, descriptions, sessions

routes = [*chats.routes, *descriptions.routes, *sessions.routes]
