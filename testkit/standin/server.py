import asyncio
import json
import threading
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

from aiohttp import web

from testkit.standin.messages import (
    ERRORS,
    RecordedRequest,
    build_anthropic_message,
    build_chat_completion,
    build_error_body,
    build_faulty_text,
)
from testkit.standin.validation import find_batch_error, find_request_error

KEY = "sk-standin-0123456789"


class StandIn:
    """Serves on a thread of its own while it is entered. Its attributes may be changed at any time."""

    def __init__(self, latency=0.0, keep=True):
        self.latency = latency
        self.answer = RecordedRequest.build_verdict
        self.fault = lambda recorded: None
        #: Returns the status and JSON body to send for a request, or None for the usual response.
        self.respond = lambda recorded: None
        self.usage = {"input_tokens": 1000, "output_tokens": 100}
        self.reported_model = None
        self.retry_after = "0"
        self.error_headers = {}
        #: Calls past this many at once get a 429.
        self.capacity = None
        #: Whether a new batch has ended, and what goes wrong when one is next submitted.
        self.batches_end = True
        self.submit_fault = None

        #: Whether requests are kept and held to the APIs' rules. A benchmark spares itself both.
        self.keep = keep
        self.requests = []
        self.attempts = Counter()
        self.batches = []
        self.calls = self.in_flight = self.peak_in_flight = self.refused = 0
        self.first_at = None

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._runner = web.AppRunner(self._build_application(), access_log=None, shutdown_timeout=0.01)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._run_coroutine(self._runner.setup())
        self._run_coroutine(web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    def __exit__(self, *exception):
        self._run_coroutine(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def env(self):
        """The variables that point both providers here."""
        urls = {"ANTHROPIC_BASE_URL": self.url, "OPENAI_BASE_URL": f"{self.url}/v1"}
        return urls | {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY}

    def _run_coroutine(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _build_application(self):
        application = web.Application(client_max_size=2**28)
        batches = "/v1/messages/batches"
        application.add_routes(
            [
                web.post("/v1/messages", self._handle_message),
                web.post("/v1/chat/completions", self._handle_message),
                web.post(batches, self._submit_batch),
                web.get(batches, self._list_batches),
                web.get(batches + "/{id}", self._get_batch),
                web.post(batches + "/{id}/cancel", self._cancel_batch),
                web.get("/results/{id}", self._get_batch_results),
            ]
        )
        return application

    def _record_request(self, body):
        recorded = RecordedRequest(body)
        self.calls += 1
        self.first_at = self.first_at or time.time()
        self.attempts[hash(recorded.user)] += 1
        recorded.attempt = self.attempts[hash(recorded.user)]
        if self.keep:
            self.requests.append(recorded)
        return recorded

    def _build_reply(self, recorded, fault, form=build_anthropic_message):
        text = build_faulty_text(recorded, self.answer(recorded), fault)
        return form(text, fault, self.reported_model or recorded.body["model"], self.usage)

    def _build_error_response(self, fault):
        headers = {"retry-after": self.retry_after} if fault == "429" else {}
        return web.json_response(build_error_body(fault), status=ERRORS[fault][0], headers=headers | self.error_headers)

    def _build_bad_request_response(self, message):
        return web.json_response(build_error_body("400", message), status=400)

    async def _handle_message(self, request):
        body = await request.json()
        if self.keep and (error := find_request_error(body, request.path)):
            return self._build_bad_request_response(error)
        if self.capacity is not None and self.in_flight >= self.capacity:
            self.refused += 1
            return self._build_error_response("429")
        recorded = self._record_request(body)
        recorded.query, recorded.headers = request.query, request.headers
        fault = self.fault(recorded) if request.headers.get("Authorization") == f"Bearer {KEY}" else "401"
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            await asyncio.sleep(30 if fault == "hang" else self.latency)
        finally:
            self.in_flight -= 1
        if fault in ERRORS:
            return self._build_error_response(fault)
        if response := self.respond(recorded):
            return web.json_response(response[1], status=response[0])
        if fault == "reset":
            request.transport.abort()
        text = json.dumps(
            self._build_reply(
                recorded, fault, build_chat_completion if "chat" in request.path else build_anthropic_message
            )
        )
        return web.json_response(text=text[: len(text) // 2] if fault == "cut_body" else text)

    async def _submit_batch(self, request):
        fault, self.submit_fault = self.submit_fault, None
        if fault in ERRORS:
            return self._build_error_response(fault)
        requests = (await request.json())["requests"]
        if error := find_batch_error(requests):
            return self._build_bad_request_response(error)
        batch = self.add_batch({entry["custom_id"]: self._record_request(entry["params"]) for entry in requests})
        if fault == "reset":
            request.transport.abort()  # the batch was accepted, but the client never learns so
        return web.json_response(self._serialize_batch(batch))

    def add_batch(self, entries):
        created = datetime.now(UTC)
        batch = {"id": f"msgbatch_{len(self.batches)}", "entries": entries, "created": created, "cancelled": False}
        self.batches.append(batch)
        return batch

    def _find_batch(self, request):
        return next(batch for batch in self.batches if batch["id"] == request.match_info["id"])

    def _serialize_batch(self, batch):
        ended = self.batches_end or batch["cancelled"]
        counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
        return {
            "id": batch["id"],
            "type": "message_batch",
            "created_at": batch["created"].isoformat(),
            "expires_at": (batch["created"] + timedelta(days=1)).isoformat(),
            "archived_at": batch.get("archived_at"),
            "processing_status": "ended" if ended else "in_progress",
            "request_counts": counts | {"succeeded" if ended else "processing": len(batch["entries"])},
            "results_url": f"{self.url}/results/{batch['id']}" if ended else None,
        }

    async def _list_batches(self, request):
        ids, limit = [batch["id"] for batch in self.batches], int(request.query.get("limit", 20))
        older = self.batches[: ids.index(request.query["after_id"])] if "after_id" in request.query else self.batches
        page = [self._serialize_batch(batch) for batch in older[::-1][:limit]]
        ends = {"first_id": page[0]["id"], "last_id": page[-1]["id"]} if page else {}
        return web.json_response({"data": page, "has_more": len(older) > limit, **ends})

    async def _get_batch(self, request):
        return web.json_response(self._serialize_batch(self._find_batch(request)))

    async def _cancel_batch(self, request):
        self._find_batch(request)["cancelled"] = True
        return await self._get_batch(request)

    async def _get_batch_results(self, request):
        batch = self._find_batch(request)
        lines = (
            json.dumps({"custom_id": key, "result": self._build_batch_result(recorded, batch["cancelled"])})
            for key, recorded in reversed(batch["entries"].items())
        )
        return web.Response(text="\n".join(lines) + "\n", content_type="application/binary")

    def _build_batch_result(self, recorded, cancelled):
        fault = self.fault(recorded)
        if cancelled or fault == "hang":
            return {"type": "canceled" if cancelled else "expired"}
        if error := find_request_error(recorded.body, "/v1/messages"):
            return {"type": "errored", "error": build_error_body("400", error)}
        if fault in ERRORS:
            return {"type": "errored", "error": build_error_body(fault)}
        return {"type": "succeeded", "message": self._build_reply(recorded, fault)}
