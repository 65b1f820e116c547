"""A Flower strategy that aggregates with a `Pipeline`. It needs `pip install fedsiege[flower]`."""

import logging
from collections import Counter
from collections.abc import Iterable
from typing import Any

try:
    from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
    from flwr.serverapp import Grid
    from flwr.serverapp.strategy import FedAvg
except ModuleNotFoundError as missing:
    raise ImportError("FlowerStrategy needs Flower: pip install 'fedsiege[flower]'") from missing

from ..core.errors import InputError
from .pipeline import ClientVerdict, Pipeline

_log = logging.getLogger(__name__)


class FlowerStrategy(FedAvg):  # type: ignore[misc, unused-ignore]
    """Flower's `FedAvg`, with a pipeline in place of the average. Other arguments are `FedAvg`'s.

    Attributes:
        verdicts: By round, and then by node id.
    """

    def __init__(self, pipeline: Pipeline, **options: Any) -> None:
        if not isinstance(pipeline, Pipeline):
            raise InputError(f"give a Pipeline, as in FlowerStrategy(Pipeline({pipeline!r:.60})).")
        super().__init__(**options)
        self.pipeline = pipeline
        self.verdicts: dict[int, dict[int, ClientVerdict]] = {}
        self._sent: dict[str, Any] | None = None

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        sampled = list(super().configure_train(server_round, arrays, config, grid))
        self._sent = None
        if not sampled:
            return []
        self._sent = self.pipeline.broadcast(arrays.to_torch_state_dict(), len(sampled))
        sent, banned = ArrayRecord(self._sent), self.pipeline.banned
        for message in sampled:
            message.content[self.arrayrecord_key] = sent
        return [message for message in sampled if message.metadata.dst_node_id not in banned]

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        if self._sent is None:
            return None, None
        # Flower's own validation would let one malformed reply end the run.
        answered, _ = self._check_and_log_replies(list(replies), is_train=True, validate=False)
        contents = {reply.metadata.src_node_id: reply.content for reply in answered}
        outcome = self.pipeline.step(
            self._sent,
            {node: _state(content) for node, content in contents.items()},
            num_examples={node: self._size(content) for node, content in contents.items()},
        )
        verdicts = self.verdicts[server_round] = outcome.verdicts
        metrics = self._metrics(
            [contents[n] for n, v in verdicts.items() if v.outcome == "accepted"]
        )
        counts = Counter(verdict.outcome for verdict in verdicts.values())
        for name in ("accepted", "filtered", "invalid"):
            metrics[f"fedsiege-{name}"] = counts[name]  # type: ignore[index, unused-ignore]
        return ArrayRecord(outcome.model), metrics

    def _size(self, content: RecordDict) -> Any:
        sizes = (record.get(self.weighted_by_key) for record in content.metric_records.values())
        return next(sizes, None)

    def _metrics(self, accepted: list[RecordDict]) -> MetricRecord:
        try:
            if accepted:
                return self.train_metrics_aggr_fn(accepted, self.weighted_by_key)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            _log.warning("the clients' metrics could not be combined: %r", error)
        return MetricRecord()


def _state(content: RecordDict) -> dict[str, Any]:
    """A reply's one ArrayRecord. Anything else comes to nothing, which the pipeline refuses."""
    try:
        (record,) = content.array_records.values()
        return {name: array.numpy() for name, array in record.items()}
    except (EOFError, TypeError, ValueError):
        return {}
