"""What Prometheus scrapes. No label ever holds text from a user or a client."""

from collections.abc import Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from ..federation.buffer import FullBuffer
from ..federation.invitation import OUTCOMES
from ..federation.round import Round

_SECONDS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 100, 300, 1000)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        ours: dict[str, Any] = {"namespace": "fedsiege", "registry": self.registry}
        timed: dict[str, Any] = {**ours, "buckets": _SECONDS}

        self.connected = Gauge("clients_connected", "Client processes connected.", **ours)
        self.expected = Gauge("clients_expected", "Client processes in the federation.", **ours)
        self.round = Gauge("round", "The last round finished.", **ours)
        self.planned = Gauge("rounds_planned", "The run's last round.", **ours)
        self.progressed = Gauge(
            "last_round_timestamp_seconds", "When a round last ended, or the server began.", **ours
        )
        self.progressed.set_to_current_time()
        moved = Counter("bytes", "Bytes in downloads and uploads.", ["direction"], **ours)
        self.bytes_sent, self.bytes_received = moved.labels("sent"), moved.labels("received")
        self._outcomes = Counter("invitations", "Invitations by outcome.", ["outcome"], **ours)
        for outcome in OUTCOMES:
            self._outcomes.labels(outcome)
        self._latency = Histogram("update_latency_seconds", "Dispatch to last byte.", **timed)
        self._defense = Histogram("defense_seconds", "The defense pipeline in a round.", **timed)
        self._duration = Histogram("round_duration_seconds", "First dispatch to close.", **timed)
        self._model = Gauge("model_metric", "The model's latest metrics.", ["metric"], **ours)

    def observe(
        self, round: Round | FullBuffer, defense_s: float, model: Mapping[str, Any]
    ) -> None:
        self.round.set(round.number)
        self.progressed.set_to_current_time()
        self._defense.observe(defense_s)
        self._duration.observe(round.duration_s)
        for invitation in round.invitations:
            self._outcomes.labels(invitation.outcome).inc()
            if invitation.latency_s is not None:
                self._latency.observe(invitation.latency_s)
        for name, value in model.items():
            self._model.labels(name).set(float("nan") if value is None else value)
