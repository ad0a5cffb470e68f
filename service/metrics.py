"""Prometheus metrics, labelled by route template and never by entity."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("kpserve_requests", "Requests.", ["method", "route", "status"], registry=registry)
        self.seconds = Histogram(
            "kpserve_request_seconds", "Time to reply.", ["method", "route"], buckets=_SECONDS, registry=registry
        )
        self.answers = Counter("kpserve_answers", "Questions, by outcome.", ["knowledge", "outcome"], registry=registry)
        self.stages = Histogram(
            "kpserve_stage_seconds",
            "Time in each stage of a question or a write.",
            ["stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.writes = Counter("kpserve_writes", "Changes applied.", registry=registry)
        self.batch_size = Histogram(
            "kpserve_batch_size", "Questions in a batch.", buckets=(1, 2, 4, 8, 16, 32, 64), registry=registry
        )

    def timing(self, stage: str) -> AbstractContextManager[object]:
        timer: AbstractContextManager[object] = self.stages.labels(stage).time()
        return timer

    def watch(self, name: str, description: str, read: Callable[[], float]) -> None:
        Gauge(f"kpserve_{name}", description, registry=self.registry).set_function(read)
