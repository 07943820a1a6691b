"""The commands that end by themselves and need no Docker. `bench.py` measures the start of `serve`."""

import asyncio

from deployment import NO_TELEMETRY

from cases import store
from cases.kit import Table, checked, new_id
from tests.importing.multiply import sqlite_saver_with
from tests.support import clean_environment, query

table = Table("cli", "Command line", setup="commands")


def is_aegra(c):
    return c.server.cli.name == "aegra"


def own_database(c):
    return {"DATABASE_URL": url} if (url := c.deployment.database_url) else {}


def new_database(c):
    name = f"d{new_id()[:8]}"
    if not (url := c.deployment.database_url):
        return {"GRAPHDOCK_DATA_DIR": name}
    query(url, f"CREATE DATABASE {name}")
    return {"DATABASE_URL": f"{url.rpartition('/')[0]}/{name}"}


def command(c, *words, prints, env=None):
    async def output():
        process = await asyncio.create_subprocess_exec(
            c.server.cli,
            *map(str, words),
            cwd=c.deployment.folder,
            env=clean_environment(NO_TELEMETRY | (env or own_database(c))),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        said = (await process.communicate())[0].decode()
        assert process.returncode == 0, said[-250:]
        return said

    return checked(output, lambda said: prints.lower() in said.lower())


@table.case("`version`")
async def version(c, _):
    return command(c, "version", prints=c.server.cli.name)


@table.case("`--help`")
async def usage(c, _):
    return command(c, "--help", prints="serve")


@table.case("`init`", repeatable=False)
async def init(c, _):
    return command(c, "init", f"p{new_id()[:8]}", "-t", 2, "-n", "shop", prints=" dev")


@table.case("`check`", peers=False)
async def check(c, _):
    return command(c, "check", prints="agent")


@table.case("`dockerfile`", peers=False)
async def dockerfile(c, _):
    return command(c, "dockerfile", "--force", prints="Dockerfile")


@table.case("`db upgrade`, of an empty database", repeatable=False)
async def upgrade(c, _):
    return command(c, "db", "upgrade", prints="", env=new_database(c))


@table.case("`db current`")
async def current(c, _):
    await command(c, "db", "upgrade", prints="", env=(env := new_database(c)))()
    return command(c, "db", "current", prints="head", env=env)


@table.case("`db history`")
async def history(c, _):
    return command(c, "db", "history", prints="head" if is_aegra(c) else "Crons")


@table.case("`db backup`, of {} store items", 200, peers=False, modes=("embedded",))
async def backup(c, count):
    await store.fill(c, count)
    return command(c, "db", "backup", "--force", "backup.db", prints="backup.db")


@table.case("`store reindex --all`, of {} items", 200, peers=False)
async def reindex(c, count):
    await store.fill(c, count)
    env = None
    if not c.deployment.database_url:  # the server holds its own file
        env = new_database(c)
        (folder := c.deployment.folder / env["GRAPHDOCK_DATA_DIR"]).mkdir()
        await command(c, "db", "backup", folder / "graphdock.db", prints="graphdock.db")()
    return command(
        c, "store", "reindex", "--all", "-c", "indexed.json", prints=f"Indexed {count:,} items", env=env
    )


@table.case("`import`, of {} threads of three turns", 50, peers=False, repeatable=False)
async def importing(c, count):
    saver = sqlite_saver_with(c.deployment.folder / f"{new_id()}.db", count, turns=3)
    words = ("import", saver, "--graph", "chat", "--owner", "ada")
    return command(c, *words, prints=f"threads: {count:,} of {count:,}", env=new_database(c))
