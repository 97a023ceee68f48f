"""A worker's time under one lease. All of it runs on the SDK's own loop."""

import asyncio
import contextlib
import traceback
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from . import api
from ._attempt import BaseAttempt, EscalateError, FatalError, RateLimitError
from ._errors import DeniedError, LostError, MeshError, NotFoundError
from ._files import task_path
from ._lease import Lease, Scope, scope
from ._loop import spawn
from ._mesh import PATIENCE, Mesh, logger
from ._values import Data, encode
from ._wire import Request, millis

A = TypeVar("A", bound=BaseAttempt)

_RESULT_BYTES = 1 << 20
_SHORT_LOG = 4 << 10
_LOG_PIECE = 256 << 10


@dataclass(frozen=True)
class Terms:
    mesh: Mesh
    parent: str | None
    ttl: float
    registration: Mapping[str, object]


class Shift(Generic[A]):
    def __init__(self, terms: Terms, kind: type[A], handle: Callable[[A], Awaitable[Data | None]]) -> None:
        self._terms, self._mesh, self._kind, self._handle = terms, terms.mesh, kind, handle
        self._lease, self._news = Lease(terms.mesh, terms.ttl), asyncio.Event()
        self._attempts: dict[int, A] = {}  # until the mesh has heard of their end
        self._stopped: set[int] = set()  # those of them that it no longer renews
        self._unwanted: set[int] = set()  # stopped, though the open take may yet bring them
        self._interrupted = ""
        self.draining = False

    def drain(self) -> None:
        self.draining = True
        self._news.set()

    def interrupt(self, reason: str) -> None:
        self._interrupted = self._interrupted or reason
        for attempt in self._attempts.values():
            attempt._lost.end(reason)
        self._news.set()

    async def _until(self, holds: Callable[[], object]) -> None:
        while not holds():
            await self._news.wait()
            self._news.clear()

    async def _register(self) -> None:
        await self._mesh.call(
            api.Empty, Request("POST", "/v1/workers", {**self._terms.registration, "lease": self._lease.id, "drain": self.draining})
        )

    async def _start(self, endless: bool) -> None:
        await self._lease.open(str(self._terms.registration["name"]), self._terms.parent, endless)
        await self._register()

    async def run(self, endless: bool) -> None:
        """Returns when no handler runs and the lease is over."""
        loop = asyncio.get_running_loop()
        self._lease.on_renewal = self._renewed
        self._lease.lost.then(lambda: loop.call_soon_threadsafe(self.interrupt, self._lease.lost.reason))
        step = spawn(self._start(endless))
        step.add_done_callback(lambda _: self._news.set())
        try:
            await self._until(lambda: step.done() or self.draining)
            if not step.done():
                return
            step.result()
            step = spawn(self._keep_taking())
            await self._until(lambda: self._interrupted or self.draining)
            step.cancel()
            if not self._interrupted:
                with contextlib.suppress(MeshError):
                    await self._register()
                    await self._take(0)  # the take that was cut short may have taken something
                step = spawn(self._keep_taking())
            elif self._lease.lost.reason:
                logger.warning("the worker has lost its lease, and stops its attempts: %s", self._interrupted)
            await self._until(lambda: not self._attempts)
        finally:
            step.cancel()
            await self._lease.close()

    async def _keep_taking(self) -> None:
        """Has one take open, however many attempts run. The mesh counts the slots."""
        while not self._interrupted:
            try:
                await self._take(30)
            except (LostError, DeniedError) as error:
                self._lease.lost.end(str(error))
                return
            except MeshError:
                await asyncio.sleep(0.25)

    async def _take(self, wait: float) -> None:
        body = {"lease": self._lease.id, "holding": list(self._attempts.keys() - self._stopped)}
        reply = await self._mesh.call(api.TakeReply, Request("POST", "/v1/tasks/take", body, wait=wait, key=""))
        for given in reply["start"]:
            if given["fence"] not in self._attempts and given["fence"] not in self._unwanted and not self._interrupted:
                self._attempts[given["fence"]] = attempt = self._kind(self._mesh, self._lease, given)
                spawn(self._serve(attempt))
        self._unwanted.clear()
        for stop in reply["stop"]:
            self._stop(stop)

    def _stop(self, stop: api.Stop) -> bool:
        if attempt := self._attempts.get(stop["fence"]):
            self._stopped.add(attempt.fence)
            attempt._lost.end(stop["reason"])
        return attempt is not None

    def _renewed(self, reply: api.RenewReply) -> None:
        for stop in reply.get("stop", []):
            if not self._stop(stop) and stop["fence"] not in self._unwanted:
                self._unwanted.add(stop["fence"])
                spawn(self._decline(stop))
        if reply.get("drain"):
            self.drain()

    async def _decline(self, stop: api.Stop) -> None:
        with contextlib.suppress(MeshError):  # failing that, it expires
            await self._mesh.call(
                api.Empty, Request("POST", task_path(stop["id"]) + "/finish", {"fence": stop["fence"], "outcome": "retry"})
            )

    async def _serve(self, attempt: A) -> None:
        """Only when its handler has returned does the mesh hear of an attempt's end, which lets its task and locks pass on."""
        given, log = attempt._given, _LogSender(attempt)
        scope.set(Scope(self._mesh, given["lease"], lambda: True, given["traceparent"], None))
        alarm = asyncio.get_running_loop().call_later(given["timeout_ms"] / 1000, attempt._lost.end, "it ran past its timeout")
        try:
            report = await self._outcome(attempt)
            alarm.cancel()
            await self._finish(attempt, report | await log.close())
        finally:
            attempt._lost.end_normally("the attempt has ended")
            del self._attempts[attempt.fence]
            self._stopped.discard(attempt.fence)
            if not self._attempts:
                self._news.set()

    async def _outcome(self, attempt: A) -> dict[str, object]:
        try:
            attempt.check()
            result = await self._handle(attempt)
            if not isinstance(result, Data | None):
                raise FatalError(f"the handler must return str, bytes or None, and not {type(result).__name__}")
            if len(content := result.encode() if isinstance(result, str) else result or b"") > _RESULT_BYTES:
                return {"outcome": "fatal", "unsure": True, "error": "the result is past the limit of 1 MiB; attach it as a file"}
            return {"outcome": "done", **encode("result", content)}
        except (Exception, asyncio.CancelledError) as error:
            report: dict[str, object] = {"error": _line(error), "unsure": attempt.lost}
            if isinstance(error, RateLimitError):
                return report | {"outcome": "later", "retry_after_ms": millis(max(0, error.retry_after)) or None}
            if isinstance(error, FatalError | EscalateError):
                return report | {"outcome": "fatal" if isinstance(error, FatalError) else "escalate"}
            if self._interrupted or self._lease.why_lost():  # not the task's fault, so it uses no retry
                return {"outcome": "lost"}
            if not attempt.lost:
                logger.exception("attempt %d at %s has failed", attempt.number, attempt.id)
                attempt.log(stack := traceback.format_exc())
                report["stderr"] = stack[-_SHORT_LOG:].encode(errors="replace").decode()
            return report | {"outcome": "retry"}

    async def _finish(self, attempt: A, report: dict[str, object]) -> None:
        """Does not return while the attempt may be live under a lease that is renewed, for the next take would bring it again."""
        while True:
            lost = report["outcome"] == "lost"
            request = Request("DELETE", "/v1/leases/" + attempt._given["lease"]) if lost else attempt._request("finish", report)
            request.endless = True
            delivery = asyncio.ensure_future(self._mesh.call(api.Empty, request))
            while not delivery.done() and not self._interrupted:
                await asyncio.wait([delivery], timeout=0.25)
            try:
                await asyncio.wait_for(delivery, 1 if lost else PATIENCE)
                return
            except (LostError, NotFoundError, TimeoutError):
                return
            except MeshError as error:
                if self._interrupted:
                    return
                unaccepted = {"outcome": "retry", "unsure": True, "error": "the mesh did not accept the result: " + _line(error)}
                report = unaccepted if report["outcome"] == "done" else {"outcome": "lost"}
                await asyncio.sleep(0.25 * lost)


def _line(error: BaseException) -> str:
    return (str(error) or type(error).__name__).encode(errors="replace")[:900].decode(errors="ignore")


class _LogSender:
    """Sends what an attempt logs. A node that is new to the log says so, and gets it from the start."""

    def __init__(self, attempt: BaseAttempt) -> None:
        self._attempt, self._sent, self._kept = attempt, 0, "mesh_version" in attempt._given
        self._sending: asyncio.Task[None] | None = None
        self._timer = asyncio.get_running_loop().call_later(0.25, self._look)

    def _look(self) -> None:
        if self._kept and self._sent < len(self._attempt._log) and (self._sending is None or self._sending.done()):
            self._sending = spawn(self._flush())
        self._timer = asyncio.get_running_loop().call_later(0.25, self._look)

    async def _flush(self) -> None:
        attempt = self._attempt
        with contextlib.suppress(MeshError):
            while piece := bytes(attempt._log[self._sent : self._sent + _LOG_PIECE]):
                request = attempt._request("log", {"offset": self._sent, **encode("data", piece)})
                self._sent = (await attempt._mesh.call(api.LogReply, request))["size"]

    async def close(self) -> dict[str, str]:
        """Returns what goes with the finish: a short log, or the end of one that no node has taken."""
        self._timer.cancel()
        if self._sending:
            self._sending.cancel()
        log = self._attempt._log
        if self._kept and len(log) > _SHORT_LOG:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._flush(), 1 if self._attempt.lost else PATIENCE)
            if self._sent == len(log):
                return {}
        return encode("log", bytes(log[-_SHORT_LOG:]), "log_encoding") if log and self._kept else {}
