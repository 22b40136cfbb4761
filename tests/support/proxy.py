"""A link between two ports on loopback, which can be cut or slowed."""

import asyncio
import threading
from contextlib import contextmanager, suppress

from tests.support.broker import free_port


class Proxy:
    def __init__(self):
        self.address, self.target = (f"127.0.0.1:{free_port()}" for _ in range(2))
        self._delay = 0
        self._is_up = asyncio.Event()
        self._is_up.set()
        self._ends = set()
        self._loop = asyncio.new_event_loop()
        serving = asyncio.start_server(self._serve, *self.address.split(":"))
        self._server = self._loop.run_until_complete(serving)
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    @contextmanager
    def cut(self, reset):
        """Nothing passes, and nobody is told. What was sent arrives afterwards, or is `reset`."""
        self._loop.call_soon_threadsafe(self._is_up.clear)
        yield
        self._loop.call_soon_threadsafe(self._mend, reset)

    @contextmanager
    def slowed(self, seconds):
        """Each read, of 16 KiB at most, is held this long."""
        self._delay = seconds
        yield
        self._delay = 0

    def _mend(self, reset):
        for end in list(self._ends) if reset else ():
            end.transport.abort()
        self._is_up.set()

    async def _serve(self, from_client, client):
        try:
            from_target, target = await asyncio.open_connection(*self.target.split(":"))
        except OSError:
            client.transport.abort()
        else:
            await asyncio.gather(self._carry(from_client, target), self._carry(from_target, client))

    async def _carry(self, reader, writer):
        self._ends.add(writer)
        with suppress(OSError):
            while data := await reader.read(16 << 10):
                await asyncio.sleep(self._delay)
                await self._is_up.wait()
                if writer.is_closing():
                    break
                writer.write(data)
                await writer.drain()
        await self._is_up.wait()
        self._ends.remove(writer)
        writer.close()
