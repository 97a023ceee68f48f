"""Calls that find a node, keep to one mesh, and take effect once."""

import asyncio
import contextlib
import logging
import math
import random
import secrets
from typing import TypeVar, cast

import httpx

from . import _loop
from ._credentials import find_token
from ._errors import DeniedError, MeshError, UnavailableError, error_for
from ._loop import now
from ._nodes import Sighting, judge, recall, remember
from ._wire import Request, UnreachableError, Wire

T = TypeVar("T")

PATIENCE = 10.0
"""How long a call looks for a node with a quorum."""
_NODE_TIME = 3.0
"""How long one node may take before the next is tried."""
_STARTUP_GRACE = 1.5
_SLOW_MESH = 60.0

logger = logging.getLogger("meshd")


def _sighting(reply: httpx.Response) -> Sighting:
    return Sighting(reply.headers["Meshd-Mesh"], sorted(filter(None, reply.headers.get("Meshd-Nodes", "").split(","))))


def _refusal(reply: httpx.Response) -> MeshError:
    with contextlib.suppress(ValueError, KeyError, TypeError, httpx.ResponseNotRead):
        return error_for(reply.json())
    return UnreachableError("what listens there is not a node of this mesh")


class Mesh:
    """Everything but `call` and `token` belongs to the SDK's own loop."""

    def __init__(self, addresses: list[str], token: str | None, secret: str | None) -> None:
        self._given, self._addresses, self.address = addresses, addresses, addresses[0]
        self._vouched = addresses if len(addresses) == 1 else []
        self._credentials, self._token = (token, secret), ""
        self._headers = {"Meshd-Patience-Ms": "2250", "Meshd-Lease-Key": secrets.token_hex(16)}
        self._id = ""
        self._strangers: set[str] = set()
        self._wires: dict[str, Wire] = {}
        self._wires_loop: asyncio.AbstractEventLoop | None = None
        self._complained = 0.0

    @property
    def token(self) -> str:
        self._token = self._token or find_token(*self._credentials)
        return self._token

    async def close(self) -> None:
        for address in list(self._wires):
            await self._wire(address).close()

    def _wire(self, address: str) -> Wire:
        if self._wires_loop is not (running := asyncio.get_running_loop()):  # after a fork
            if self._wires:
                _loop.inherited.append(self._wires)
            self._wires, self._wires_loop = {}, running
        if address not in self._wires:
            self._wires[address] = Wire(address)
        return self._wires[address]

    def move_on(self, failed: str) -> None:
        if self.address == failed:
            self.address = self._addresses[(self._addresses.index(failed) + 1) % len(self._addresses) if failed in self._addresses else 0]

    async def _exchange(self, address: str, request: Request) -> httpx.Response:
        token = self.token
        reply = await self._wire(address).exchange(request, token, self._headers)
        if reply.status_code == httpx.codes.UNAUTHORIZED and "Meshd-Mesh" in reply.headers:
            self._token = find_token(*self._credentials)
            if self._token != token:  # the secret has been rotated
                return await self._exchange(address, request)
        return reply

    def _learn(self, reply: httpx.Response) -> None:
        self._id = self._headers["Meshd-Mesh"] = reply.headers["Meshd-Mesh"]
        if tag := reply.headers.get("Meshd-Nodes-Tag"):
            seen, self._headers["Meshd-Nodes-Tag"] = _sighting(reply), tag
            self._addresses = list(dict.fromkeys(self._given + seen.nodes))
            for address in self._vouched:
                asyncio.get_running_loop().run_in_executor(None, remember, self.token, address, seen)

    async def ask(self, address: str, request: Request) -> httpx.Response:
        """Tries one node, once."""
        try:
            reply = await self._exchange(address, request)
            mesh = reply.headers.get("Meshd-Mesh")
        except DeniedError:
            if not self._id:
                raise
        else:
            if mesh and self._id in ("", mesh):
                self._strangers.discard(address)
                self._learn(reply)
                if reply.is_success:
                    return reply
            if isinstance(refusal := _refusal(reply), UnavailableError) or self._id in ("", mesh):
                raise refusal
        self._strangers.add(address)
        raise UnreachableError(f"{address} now belongs to another mesh")

    async def _is_alive(self, address: str) -> bool:
        if now() - self._wire(address).heard > _NODE_TIME / 2:
            with contextlib.suppress(MeshError, TimeoutError):
                # Any answer will do, and this one does not grow with the mesh.
                await asyncio.wait_for(self.ask(address, Request("GET", "/v1/whoami")), _NODE_TIME / 2)
        return now() - self._wire(address).heard < _NODE_TIME

    async def _ask_watchfully(self, address: str, request: Request, allowed: float) -> httpx.Response:
        """Gives up on a node that is out of time, or shows no sign of life."""
        asking, due = asyncio.ensure_future(self.ask(address, request)), now() + request.wait_left() + allowed
        moves_file = request.upload or request.download
        try:
            while not asking.done():
                done, _ = await asyncio.wait([asking], timeout=_NODE_TIME / 3)
                left_behind = self.address != address and request.wait_left() > 0
                if not done and (left_behind or (now() > due and not moves_file) or not await self._is_alive(address)):
                    raise UnreachableError("timed out")
            return asking.result()
        finally:
            if not asking.cancel() and not asking.cancelled():
                asking.exception()  # or asyncio would report it as never seen

    async def _call_the_roll(self) -> None:
        """Finds out which mesh the addresses mean. Otherwise two clients with one list could both hold a lock."""
        recalled = {address: seen for address in self._given if (seen := recall(self.token, address))}
        expected = {node: seen.mesh for seen in recalled.values() for node in seen.nodes if node not in self._given}
        replies: dict[str, httpx.Response] = {}
        answers: dict[str, Sighting | MeshError] = {}

        async def greet(address: str) -> None:
            try:
                reply = await self._exchange(address, Request("GET", "/v1/members"))
                if (mesh := reply.headers.get("Meshd-Mesh")) is None or expected.get(address, mesh) != mesh:
                    raise _refusal(reply)
                replies[address], answers[address] = reply, _sighting(reply)
            except MeshError as error:
                answers[address] = error

        def is_settled() -> bool:
            listed = [node for seen in answers.values() if isinstance(seen, Sighting) for node in seen.nodes]
            return bool(replies) and all(address in answers or address in listed for address in self._given)

        waiting, due = {asyncio.ensure_future(greet(address)) for address in [*self._given, *expected]}, now() + _NODE_TIME
        try:
            while waiting and now() < due and not is_settled():
                _, waiting = await asyncio.wait(waiting, timeout=due - now(), return_when=asyncio.FIRST_COMPLETED)
        finally:
            for greeting in waiting:
                greeting.cancel()
        if self._id:  # another call was quicker
            return
        at = next((address for address in [*self._given, *expected] if address in replies), None)
        if at is None:
            failures = [failure for address in self._given if isinstance(failure := answers.get(address), MeshError)]
            raise min(failures, key=lambda failure: isinstance(failure, UnavailableError), default=UnreachableError("timed out"))
        for address in replies.keys() & self._given:  # so that a mixed list stays refused while one of its nodes is down
            remember(self.token, address, _sighting(replies[address]))
        self._vouched = [address for address in self._given if judge(_sighting(replies[at]), at, address, answers, recalled)]
        self.address = at
        self._learn(replies[at])

    async def _retry(self, request: Request) -> httpx.Response:
        if request.private:
            if not self._id and len(self._given) > 1:
                await self._call_the_roll()
            return await self._ask_watchfully(self._given[0], request, math.inf)
        due, allowed, failures, troubled = request.began + request.wait + PATIENCE, _NODE_TIME, 0, 0.0
        while True:
            address, tried = self.address, now()
            try:
                if not self._id and (failures or len(self._given) > 1):
                    await self._call_the_roll()
                    address = self.address
                return await self._ask_watchfully(address, request, allowed)
            except UnavailableError as error:
                self.move_on(address)
                failures, troubled = failures + 1, troubled or now()
                if (now() - tried >= allowed and not request.wait) or (error.problem and error.problem.get("slow")):
                    # The work may be slow, and not the node.
                    allowed, due = 2 * allowed, max(due, min(now() + PATIENCE, request.began + _SLOW_MESH))
                if (request.upload or request.download) and failures < 3:
                    due += now() - tried
                self._give_up_if_hopeless(request, error, failures, troubled, overdue=now() > due)
                if failures >= len(self._addresses):
                    await asyncio.sleep(min(0.25, 0.02 * failures) * random.uniform(0.5, 1.5))

    def _give_up_if_hopeless(self, request: Request, error: UnavailableError, failures: int, troubled: float, overdue: bool) -> None:
        silent, elapsed = isinstance(error, UnreachableError), now() - request.began
        why = f"no node answers at {', '.join(self._addresses)} ({error})" if silent else str(error)
        if self._strangers.issuperset(self._addresses) or (self._strangers and silent and overdue):
            raise ReplacedError(
                f"mesh {self._id} has been replaced: another answers at {min(self._strangers)}; start again to use that one"
            )
        # On a busy machine the first try can time out on this program's own start.
        if not self._id and silent and failures > 1 and elapsed > _STARTUP_GRACE:
            raise UnavailableError(why + "; start one with `meshd run`, or name another in MESHD_ADDR") from None
        if overdue and not (request.endless and self._id):
            raise UnavailableError(why, error.problem) from None
        if now() - troubled > _NODE_TIME and now() - self._complained > _SLOW_MESH:
            self._complained = now()
            logger.warning("still trying to reach the mesh: %s", why)

    async def call(self, reply: type[T], request: Request) -> T:
        answer = await _loop.cross(self._retry(request))
        return cast(T, {} if request.download or answer.status_code == httpx.codes.NO_CONTENT else answer.json())


class ReplacedError(UnavailableError):
    """Another mesh has taken the addresses. Leases, tasks and cursors mean nothing there."""
