"""What is kept of a client's words and figures: a bounded, finite part."""

from itertools import islice

from ..federation.invitation import ClockReport, Invitation
from ..proto import federation_pb2 as pb

_REPORTED_FIGURES = 64
_LARGEST_FIGURE = 1e15
_NAME_LENGTH = 64
_TEXT_LENGTH = 500


def take_report(invitation: Invitation, report: pb.Report) -> None:
    for name in islice(sorted(report.figures), _REPORTED_FIGURES):
        if abs(report.figures[name]) <= _LARGEST_FIGURE:
            invitation.self_reported[name[:_NAME_LENGTH]] = report.figures[name]
    for name in islice(sorted(report.labels), _REPORTED_FIGURES):
        invitation.self_reported[name[:_NAME_LENGTH]] = printable(report.labels[name])
    clock = report.clock
    times = (clock.elapsed_s, clock.compute_s, clock.aim_s)
    if report.HasField("clock") and all(0 <= time <= _LARGEST_FIGURE for time in times):
        cuts = islice(sorted(clock.cuts.items()), _REPORTED_FIGURES)
        invitation.clock = ClockReport(
            clock.elapsed_s,
            clock.compute_s,
            clock.saw_model,
            clock.aim_s or None,
            {share[:_NAME_LENGTH]: question for share, question in cuts},
        )


def printable(text: str) -> str:
    """A client's words, made safe for one line of a log."""
    return "".join(c if c.isprintable() else " " for c in text[:_TEXT_LENGTH])
