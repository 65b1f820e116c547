"""Checks an upload as it comes, and writes it into its row."""

import numpy as np
from numpy.typing import NDArray

from ..federation.intake import NOT_FINITE, Invalid
from ..federation.invitation import Invitation
from ..proto import federation_pb2 as pb


class Short(Invalid):
    """The upload ended early."""


def check_header(header: pb.UploadHeader, invitation: Invitation) -> None:
    if header.round != invitation.round:
        raise Invalid(f"the update is for round {header.round}, not {invitation.round}")
    if header.client != invitation.client:
        raise Invalid(f"the update is from client {header.client}, not {invitation.client}")


class RowWriter:
    """Writes an upload into its row of the matrix, checking each piece while it is in cache."""

    def __init__(self, row: NDArray[np.float32]) -> None:
        self._values = row
        self._bytes = row.view(np.uint8).data
        self._received = 0

    def write(self, piece: memoryview) -> None:
        start = self._received
        self.skip(piece)
        self._bytes[start : self._received] = piece
        if not np.isfinite(self._values[start // 4 : self._received // 4]).all():
            raise Invalid(NOT_FINITE)

    def skip(self, piece: memoryview) -> None:
        """Count a piece without storing it, once the row has been revoked."""
        self._received += len(piece)
        if not piece:
            raise Invalid("the upload holds an empty chunk")
        if self._received > len(self._bytes):
            raise Invalid(f"wrong size: more than the model's {len(self._bytes)} bytes")

    def finish(self) -> None:
        if self._received != len(self._bytes):
            raise Short(f"wrong size: {self._received} bytes of the model's {len(self._bytes)}")
