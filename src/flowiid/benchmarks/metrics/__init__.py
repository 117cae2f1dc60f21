"""A metric is one function, which states its formula, its direction and its options. Each module here adds some."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_type_hints

from pydantic import create_model

from flowiid.common.errors import FlowIIDError
from flowiid.common.registry import Registry
from flowiid.common.settings import Settings

Function = TypeVar("Function", bound=Callable[..., float])


# What a prediction is held against. A metric then takes a `Pair`, or the albedo as `Judged`, `Measured` or `Relit`.
Given = Literal["truth", "judgements", "patches", "lights"]


class MetricFacts(Settings):
    """What a reader of results must know of a metric. Results store it, so they open without the metric's code."""

    formula: str
    higher_is_better: bool
    scores_scale: bool


@dataclass(frozen=True)
class Metric:
    function: Callable[..., float]
    facts: MetricFacts
    given: Given
    why_absent: Callable[[], str | None]

    def checked_options(self, options: Mapping[str, Any], origin: object) -> dict[str, Any]:
        """Return the options that a protocol gives, as the types that the function's signature names."""
        if not options:
            return {}
        hints = get_type_hints(self.function, include_extras=True)
        fields: dict[str, Any] = {
            option.name: (hints.get(option.name, Any), ... if option.default is option.empty else option.default)
            for option in list(inspect.signature(self.function).parameters.values())[1:]
        }
        if stray := options.keys() - fields.keys():
            raise FlowIIDError(f"{origin}: {self.function.__name__} takes no {min(stray)}.")
        model = create_model("Options", __base__=Settings, **fields)
        return model.parse(options, origin).model_dump(exclude_unset=True)


METRICS: Registry[Any] = Registry("metric", __name__)


def metric(
    *,
    higher_is_better: bool,
    scores_scale: bool,
    given: Given = "truth",
    why_absent: Callable[[], str | None] = lambda: None,
) -> Callable[[Function], Function]:
    """Make a function of a `Pair` a metric of its own name. Its docstring is its formula, and its keywords are options.

    It `scores_scale` if a prediction twice as bright gets another figure. If it needs something that a machine may
    lack, `why_absent` says so, and the other metrics are scored without it.

    >>> @metric(higher_is_better=False, scores_scale=True)
    ... def worst_error(pair: Pair) -> float:
    ...     '''The largest |truth − prediction| inside the mask.'''
    ...     return abs(pair.truth - pair.prediction)[pair.mask].max()
    """

    def register(function: Function) -> Function:
        formula = " ".join((inspect.getdoc(function) or "").split())
        facts = MetricFacts(formula=formula, higher_is_better=higher_is_better, scores_scale=scores_scale)
        function.metric = Metric(function, facts, given, why_absent)  # type: ignore[attr-defined]
        add = METRICS.add_built_in if function.__module__.startswith(f"{__name__}.") else METRICS.add
        return add(function.__name__, function)

    return register


def get_metric(name: str) -> Metric:
    if not isinstance(found := getattr(METRICS[name], "metric", None), Metric):
        raise FlowIIDError(f"The entry point {name} is not a metric. Put @flowiid.metric(…) above its function.")
    return found
