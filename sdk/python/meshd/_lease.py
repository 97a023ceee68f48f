"""Leases that renew themselves, and tell their holders before they can end."""

import asyncio
import contextlib
import os
import threading
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

import httpx

from . import api
from ._errors import LostError, MeshError, UnavailableError
from ._loop import now, spawn
from ._mesh import PATIENCE, Mesh
from ._wire import Request, millis

DEFAULT_TTL = 10.0


class Ending:
    """Something that ends once, which any thread may wait for."""

    def __init__(self) -> None:
        self.reason = ""
        self.normal_end = ""
        self.event = threading.Event()
        self._guard = threading.Lock()
        self._callbacks: list[Callable[[], object]] = []

    def end(self, reason: str) -> None:
        with self._guard:
            callbacks, self._callbacks, self.reason = self._callbacks, [], self.reason or reason
        self.event.set()
        for callback in callbacks:
            callback()

    def end_normally(self, how: str) -> None:
        """Wakes those that wait, but calls nobody back, since nothing has gone wrong."""
        self.normal_end = how
        self.event.set()

    def then(self, callback: Callable[[], object]) -> None:
        with self._guard:
            self._callbacks.append(callback)
        if self.reason:
            self.end(self.reason)


class Lease:
    """Making one does no I/O, so a caller that is interrupted at any point can still close it."""

    def __init__(self, mesh: Mesh, ttl: float) -> None:
        self.id, self.lost, self.closed = "", Ending(), False
        self.on_renewal: Callable[[api.RenewReply], None] | None = None
        self._mesh, self._ttl, self._sent, self._pid = mesh, ttl, 0.0, os.getpid()
        self._renewing: asyncio.Task[None] | None = None

    def is_inherited(self) -> bool:
        return os.getpid() != self._pid

    def _safe_for(self) -> float:
        """The last third of the TTL is left for the work to stop in."""
        return self._sent + self._ttl * 2 / 3 - now()

    def why_lost(self) -> str:
        """It looks at the clock too: after a freeze, the loop may not have run yet."""
        if self.is_inherited():
            return "it belongs to the process that this one was forked from"
        if self._safe_for() <= 0 and not self.closed:
            self.lost.end(f"lease {self.id} could not be renewed in time; work that must ride out an outage needs a longer TTL")
        return self.lost.reason

    def _renewal(self) -> Request:
        return Request("POST", f"/v1/leases/{self.id}/renew", key="")

    async def open(self, owner: str, parent: str | None, endless: bool = False) -> None:
        body = {"owner": owner, "ttl_ms": millis(self._ttl), "parent": parent}
        for _ in range(3):
            self._sent = now()
            self.id = (await self._mesh.call(api.LeaseReply, Request("POST", "/v1/leases", body, endless=endless)))["id"]
            with contextlib.suppress(LostError):
                if now() - self._sent > self._ttl / 4:  # a slow start must not use up the lease
                    self._sent = now()
                    await self._mesh.call(api.RenewReply, self._renewal())
                if now() - self._sent < self._ttl / 2:
                    self._renewing = spawn(self._keep_alive())
                    return
        raise UnavailableError(f"the mesh answers too slowly to keep a lease of {self._ttl} s; use a longer TTL")

    async def _keep_alive(self) -> None:
        try:
            while not self.closed and not self.why_lost():
                if (pause := self._sent + min(self._ttl / 4, 5) - now()) > 0:
                    await asyncio.sleep(min(pause, 0.5))  # the loop's timers stand still while the machine sleeps
                else:
                    await self._renew()
        except Exception as error:
            self.lost.end(f"lease {self.id} is no longer renewed: {error}")

    async def _renew(self) -> None:
        """Races a slow node against the next, since a short lease has no time to find out which is at fault."""
        racing: dict[asyncio.Task[httpx.Response], float] = {}
        try:
            while not self.why_lost():
                address = self._mesh.address
                racing[asyncio.create_task(self._mesh.ask(address, self._renewal()))] = now()
                done, _ = await asyncio.wait(racing, timeout=min(self._safe_for(), self._ttl / 10, 1), return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    sent = racing.pop(task)
                    with contextlib.suppress(UnavailableError):
                        reply = task.result().json()
                        if self.on_renewal:  # first, since the new deadline does not hold for the attempts that it stops
                            self.on_renewal(reply)
                        self._sent = self._sent if self.why_lost() else sent
                        return
                self._mesh.move_on(address)
                await asyncio.sleep(0.03 if done else 0)
        finally:
            for task in racing:
                if not task.cancel():
                    task.exception()

    async def close(self) -> None:
        """Frees its locks. If the mesh cannot be told, they expire."""
        was_lost, self.closed = self._renewing and self.why_lost(), True
        self.lost.end_normally("it has been released")
        if self._renewing:
            self._renewing.cancel()
        try:
            if self.id:
                ending = self._mesh.call(api.Empty, Request("DELETE", f"/v1/leases/{self.id}"))
                await asyncio.wait_for(ending, 1 if was_lost else min(self._ttl, PATIENCE))
        except LostError as error:  # it was broken by force, since the last renewal
            self.lost.end(str(error))
        except (MeshError, TimeoutError):
            pass


class Hold:
    """What a lock and an attempt have in common."""

    def __init__(self, lease: Lease, lost: Ending, fence: int) -> None:
        self._lease, self._lost = lease, lost
        self.fence = fence
        """Higher than any earlier holder's. Hand it to what you change, so that it can refuse a lower one."""

    def _why_lost(self) -> str:
        return self._lease.why_lost() or self._lost.reason or self._lost.normal_end or self._lease.lost.normal_end

    @property
    def lost(self) -> bool:
        """True before anybody else can have it. Work must stop then."""
        return bool(self._why_lost())

    def check(self) -> None:
        """Raises LostError if it is lost."""
        if reason := self._why_lost():
            raise LostError(reason)

    def wait(self, seconds: float | None = None) -> None:
        """Blocks like time.sleep, but raises LostError as soon as it is lost, released or over."""
        self.check()
        self._lost.event.wait(seconds)
        self.check()

    def on_lost(self, callback: Callable[[], object]) -> None:
        """Calls back, in a thread of its own, when it is lost. Use it to kill a subprocess."""
        self._lost.then(threading.Thread(target=callback, daemon=True).start)


class Lock(Hold):
    """A lock that is held."""


@dataclass(frozen=True)
class Scope:
    """The lock or the attempt that code runs under."""

    mesh: Mesh
    lease: str
    is_open: Callable[[], bool]
    traceparent: str
    outer: "Scope | None"


scope: ContextVar[Scope | None] = ContextVar("meshd", default=None)


class Interruption:
    """Cancels the current asyncio task when a hold is lost, as asyncio.timeout does, and raises LostError in its place."""

    def __init__(self, hold: Hold) -> None:
        self._hold, self._task, self._fired = hold, asyncio.current_task(), False

    def __enter__(self) -> None:
        loop = asyncio.get_running_loop()
        self._hold._lost.then(lambda: self._task and loop.call_soon_threadsafe(self._fire))

    def _fire(self) -> None:
        self._fired = self._task is not None and self._task.cancel()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        task, self._task = self._task, None
        if task and self._fired and task.uncancel() == 0 and kind is asyncio.CancelledError:
            self._hold.check()
