"""The fault run's own HTTP client, whose silence the checker reads as the server's."""

import asyncio
import random

from bench.faults.transport import Balancer, Endpoint, Request


def test_a_connection_that_the_server_closed_while_idle_is_not_used_again():
    async def ask_twice():
        closed = asyncio.Queue()

        async def answer_once(reader, writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}")
            writer.close()
            await writer.wait_closed()
            closed.put_nowait(True)

        async with await asyncio.start_server(answer_once, "127.0.0.1", 0) as server:
            endpoint, balancer, replies = Endpoint(*server.sockets[0].getsockname()), Balancer(), []
            balancer.endpoints.append(endpoint)
            for _ in range(2):
                replies.append(await balancer.send(Request("GET", "/").encoded("key"), random.Random(0)))
                await asyncio.gather(closed.get(), *(reader.read() for reader, _ in endpoint._idle))
            endpoint.close()
            return replies

    assert [reply and reply.status for reply in asyncio.run(asyncio.wait_for(ask_twice(), 20))] == [200, 200]
