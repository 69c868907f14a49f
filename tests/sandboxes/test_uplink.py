import asyncio

from websockets.asyncio.server import serve

from apps.sandboxes.keeper import wire
from apps.sandboxes.keeper.config import Config
from apps.sandboxes.keeper.uplink import Uplink


def test_a_keeper_hears_a_refusal_that_comes_with_the_close_before_it_has_said_hello(tmp_path):
    (tmp_path / "journal").mkdir()

    async def refuse(socket):
        await socket.send(*wire.split({"type": "refused"}))
        await socket.close()

    async def dial():
        heard = asyncio.Queue()
        async with serve(refuse, "127.0.0.1", 0) as server:
            config = Config(url=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", token="old", folder=tmp_path)
            dialling = asyncio.create_task(Uplink(config, heard.put_nowait).serve())
            try:
                return await asyncio.wait_for(heard.get(), 30)
            finally:
                dialling.cancel()

    assert asyncio.run(dial()) == {"type": "refused"}
