"""Servers for the config files in `project/`."""

import yaml

from tests.agui.kit import PROJECT


def start(serve, config, database, wait=True):
    """On PostgreSQL the file names the database as an Idun project would, in its `checkpointer`."""
    settings = yaml.safe_load((PROJECT / config).read_text())
    agent = settings["agent"]["config"]
    if database.url and agent.get("checkpointer", {}).get("type") == "sqlite":
        agent["checkpointer"] = {"type": "postgres", "db_url": database.url}
        return serve(PROJECT, files={config: yaml.safe_dump(settings)}, config=config, wait=wait)
    return serve(PROJECT, config=config, database=database, wait=wait)
