"""The metrics port. prometheus_client's own server keeps a thread for each caller, for ever."""

import asyncio
from contextlib import suppress

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from ..proto.address import Address

MAX_SCRAPES = 32
_SCRAPE_S = 10.0
_REQUEST_BYTES = 16 << 10


async def serve_metrics(registry: CollectorRegistry, address: Address) -> asyncio.Server:
    """Answers every request with the metrics. A new caller takes the place of the oldest."""
    callers: list[asyncio.StreamWriter] = []
    encode, content_type = choose_encoder("text/plain")

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        callers.append(writer)
        if len(callers) > MAX_SCRAPES:
            callers[-MAX_SCRAPES - 1].transport.abort()
        with suppress(OSError, EOFError, asyncio.LimitOverrunError, asyncio.CancelledError):
            async with asyncio.timeout(_SCRAPE_S):
                await reader.readuntil(b"\r\n\r\n")
                body = encode(registry)
                head = f"Content-Type: {content_type}\r\nContent-Length: {len(body)}"
                writer.write(f"HTTP/1.0 200 OK\r\n{head}\r\n\r\n".encode() + body)
                writer.close()
                await writer.wait_closed()
        writer.transport.abort()
        callers.remove(writer)

    return await asyncio.start_server(answer, *address, limit=_REQUEST_BYTES, backlog=MAX_SCRAPES)
