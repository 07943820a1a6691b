"""PgBouncer in transaction mode, with so few server connections that clients keep swapping them."""

from tests.support.postgres import Postgres
from tests.support.process import Service, is_listening
from tests.support.programs import require

CONFIG = """\
[databases]
* = host=127.0.0.1 port={upstream} user=postgres

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
max_client_conn = 200
"""


class PgBouncer(Service):
    def __init__(self, postgres: Postgres):
        self._program = require("pgbouncer")
        super().__init__()
        self._upstream = postgres.port

    def url(self, direct_url: str) -> str:
        return direct_url.replace(f":{self._upstream}/", f":{self.port}/")

    def start(self) -> None:
        config = self.write("pgbouncer.ini", CONFIG.format(upstream=self._upstream, port=self.port))
        self.spawn([self._program, config], **self.account)
        self.wait_until(lambda: is_listening(self.port))
