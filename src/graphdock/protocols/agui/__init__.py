"""AG-UI, and the routes of Idun Engine. A chat is ordinary runs on an ordinary thread."""
