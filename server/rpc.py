"""What every gRPC handler needs."""

import functools
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

import grpc
from google.protobuf.message import DecodeError, Message

Call = grpc.aio.ServicerContext[Any, Any]
M = TypeVar("M", bound=Message)

MAX_REQUEST_BYTES = 1 << 16
"""For every message but an upload. Parsing runs on the event loop, beside the round's clock."""


class Refused(Exception):
    """A call that the server will not serve."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


def refusing(
    handler: Callable[[Any, Call], Awaitable[Any]], kind: type[Message] | None = None
) -> Any:
    """Turn a handler's `Refused` into the call's status. A request is first parsed as `kind`."""

    @functools.wraps(handler)
    async def guarded(request: Any, call: Call) -> Any:
        try:
            return await handler(parse(kind, request) if kind else request, call)
        except Refused as refusal:
            code, message = refusal.code, str(refusal)
        await call.abort(code, message)

    return guarded


def metadata(call: Call, key: str) -> Any:
    return next((value for name, value in call.invocation_metadata() or () if name == key), "")


def header(call: Call, kind: type[M]) -> M:
    """The message that a streaming upload carries in its metadata."""
    return parse(kind, metadata(call, "header-bin") or b"")


def parse(kind: type[M], data: bytes | None, is_upload: bool = False) -> M:
    if data is not None and (is_upload or len(data) <= MAX_REQUEST_BYTES):
        with suppress(DecodeError):
            return kind.FromString(data)
    problem = f"expected a {kind.__name__} of at most {MAX_REQUEST_BYTES >> 10} KiB."
    raise Refused(grpc.StatusCode.INVALID_ARGUMENT, problem)
