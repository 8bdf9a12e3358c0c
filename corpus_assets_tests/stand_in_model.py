"""A server of chat completions on loopback, which counts what it is asked and fails as told."""

import asyncio
import json
import threading
import time

from aiohttp import web

DROP = object()  # as a reply: the connection is closed


def completion(content, finish="stop", read=20, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}}
    usage = {"prompt_tokens": read, "completion_tokens": 7}
    return {"choices": [choice | {"finish_reason": finish}], "usage": usage}


def failure(status, message, **headers):
    return web.json_response({"error": {"message": message}}, status=status, headers=headers)


class StandInModel:
    """`reply` takes a prompt's last turn, and gives a text, a completion, a failure or DROP."""

    def __init__(self, reply, delay=0):
        self.reply, self.delay = reply, delay
        self.listed = [{"id": "any", "owned_by": "vllm"}]
        self.requests, self.keys, self.answered = [], set(), []
        self.in_flight = self.most_in_flight = 0
        self.stays = []  # when each request came, and when it went

    def options(self, **more):
        return {"url": self.url, "name": "stand-in", **more}

    async def _models(self, request):
        self.keys.add(request.headers.get("Authorization"))
        return web.json_response({"data": self.listed})

    async def _complete(self, request):
        body, came = json.loads(await request.read()), time.monotonic()
        self.requests.append(body)
        self.keys.add(request.headers.get("Authorization"))
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            await asyncio.sleep(self.delay)
            reply = self.reply(prompt := body["messages"][-1]["content"])
        finally:
            self.in_flight -= 1
            self.stays.append((came, time.monotonic()))
        if reply is DROP:
            request.transport.abort()
            return web.Response()
        if isinstance(reply, web.Response):
            return reply
        self.answered.append(prompt)
        return web.json_response(reply if isinstance(reply, dict) else completion(reply))

    async def _start(self):
        app = web.Application(client_max_size=1 << 26)
        app.add_routes(
            [web.get("/v1/models", self._models), web.post("/v1/chat/completions", self._complete)]
        )
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._loop.run_until_complete(self._start())
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
