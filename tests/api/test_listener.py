import os
import socket

from graphdock.web.listener import multiplied


def test_a_worker_that_starts_never_makes_the_shared_port_block_the_others():
    with socket.create_server(("127.0.0.1", 0)) as shared:
        shared.setblocking(False)
        copies = multiplied([socket.socket(fileno=os.dup(shared.fileno()))])

        assert len(copies) > 1
        assert not os.get_blocking(shared.fileno())
        for copy in copies:
            copy.close()
