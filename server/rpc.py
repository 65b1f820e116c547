"""What every gRPC handler needs."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import grpc
from google.protobuf.message import DecodeError, Message

Call = grpc.aio.ServicerContext[Any, Any]
M = TypeVar("M", bound=Message)


class Refused(Exception):
    """A call that the server will not serve."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


def refusing(handler: Callable[[Any, Call], Awaitable[Any]]) -> Any:
    """Turn a handler's `Refused` into the call's status."""

    @functools.wraps(handler)
    async def guarded(request: Any, call: Call) -> Any:
        try:
            return await handler(request, call)
        except Refused as refusal:
            code, message = refusal.code, str(refusal)
        await call.abort(code, message)

    return guarded


def metadata(call: Call, key: str) -> Any:
    return next((value for name, value in call.invocation_metadata() or () if name == key), "")


def header(call: Call, kind: type[M]) -> M:
    """The message that a streaming upload carries in its metadata."""
    try:
        return kind.FromString(metadata(call, "header-bin") or b"")
    except DecodeError:
        raise Refused(grpc.StatusCode.INVALID_ARGUMENT, "header-bin cannot be read.") from None
