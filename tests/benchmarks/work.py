"""The work that is compared with DBOS, done by us through REST, websockets and real sandboxes."""

import asyncio
import time
from contextlib import AsyncExitStack

from tests.benchmarks.load import Poster, Viewer

FLOOD = "for n in range({}): say('token ')"
PACED = "import time\nfor n in range({}): say(repr(time.time())); time.sleep(0.01)"


class Work:
    def __init__(self, stack, user):
        self.port, self.user = stack.port, user
        self.shells = [user.run("true")["thread_id"] for _ in range(16)]
        self.puppets = [user.run("pass", engine=user.add_puppet())["thread_id"] for _ in range(16)]

    def poster(self):
        return Poster(self.port, self.user.key)

    async def first_output(self, times):
        waits = []
        async with self.poster() as poster, Viewer(self.user, self.shells[0]) as viewer:
            for _ in range(times):
                began = time.perf_counter()
                await poster.post(prompt="echo ok", thread_id=self.shells[0])
                await viewer.until("tool.output")
                waits.append((time.perf_counter() - began) * 1000)
                await viewer.until("run.finished")
        return waits

    async def _side_by_side(self, threads, prompt, times):
        """Seconds until a viewer of each thread has seen all its runs end."""

        async def drive(thread_id, poster, viewer):
            for _ in range(times):
                await poster.post(prompt=prompt, thread_id=thread_id)
            for _ in range(times):
                assert (await viewer.until("run.finished"))["data"]["status"] == "completed"

        async with AsyncExitStack() as held:
            enter = held.enter_async_context
            lanes = [(each, await enter(self.poster()), await enter(Viewer(self.user, each))) for each in threads]
            began = time.perf_counter()
            await asyncio.gather(*(drive(*lane) for lane in lanes))
            return time.perf_counter() - began

    async def runs_per_second(self, each):
        return 16 * each / await self._side_by_side(self.shells, "echo ok", each)

    async def events_per_second(self, runs, each):
        return runs * each / await self._side_by_side(self.puppets[:runs], FLOOD.format(each), 1)

    async def delivery(self, count):
        async with self.poster() as poster, Viewer(self.user, self.puppets[1]) as viewer:
            await poster.post(prompt=PACED.format(count), thread_id=self.puppets[1])
            return await delays(viewer, count)

    async def replay_per_second(self, count):
        async with Viewer(self.user, self.puppets[2]) as viewer:
            start = viewer.cursor
        await self._side_by_side(self.puppets[2:3], FLOOD.format(count), 1)
        await asyncio.sleep(1)
        began = time.perf_counter()
        async with Viewer(self.user, self.puppets[2], start) as viewer:
            await viewer.until("run.finished")
        return count / (time.perf_counter() - began)


async def delays(viewer, count):
    found = []
    for _ in range(count):
        event = await viewer.until("message.delta")
        found.append((time.time() - float(event["data"]["text"])) * 1000)
    return found
