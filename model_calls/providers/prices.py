"""Model prices and cost estimates. An unknown price is None, never zero."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from evalcore.errors import InputError, Problem
from evalcore.schema import InputSchema
from evalcore.tabular.source import InputSource
from model_calls.providers.registry import ModelName
from model_calls.providers.schema_splitting import split_schema
from model_calls.providers.types import ModelRequest, TokenUsage
lazy from evalcore.tabular.documents import read_document

BATCH_DISCOUNT = 0.5
CHARACTERS_PER_TOKEN = 3.5
FRAMING_TOKENS = 500  # allowance for text that a provider adds, such as schema instructions

#: Returns the cost of a usage in USD, or None if it is unknown.
type CostFunction = Callable[[TokenUsage], float | None]


class LongPromptSurcharge(InputSchema):
    """The cost of a call is multiplied by `times` if its prompt has more than `above` tokens."""

    above: NonNegativeInt
    times: float = Field(ge=1)


class ModelPrice(InputSchema):
    """USD for a million tokens. Cache prices default to the usual multiples of the input price."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_write: NonNegativeFloat | None = None
    cache_read: NonNegativeFloat | None = None
    long_prompt: LongPromptSurcharge | None = None

    def compute_cost(self, usage: TokenUsage, use_batches: bool = False) -> float:
        """Return the cost of one call in USD."""
        cache_write_price = self.input * 1.25 if self.cache_write is None else self.cache_write
        cache_read_price = self.input * 0.1 if self.cache_read is None else self.cache_read
        total = usage.input * self.input + usage.output * self.output
        total += usage.cache_write * cache_write_price + usage.cache_read * cache_read_price
        if self.long_prompt and usage.total_input > self.long_prompt.above:
            total *= self.long_prompt.times
        return total / 1e6 * (BATCH_DISCOUNT if use_batches else 1)

    def compute_max_cost(self, request: ModelRequest, use_batches: bool = False) -> float:
        """Return an upper bound in USD: one input token for each byte, and `max_tokens` of output."""
        max_input_tokens = len(f"{request.system}{request.user}{request.schema}".encode()) + FRAMING_TOKENS
        worst_cases = (
            TokenUsage(max_input_tokens, request.max_tokens),
            TokenUsage(0, request.max_tokens, cache_write=max_input_tokens),
        )
        return max(self.compute_cost(usage, use_batches) for usage in worst_cases)


class PriceTable(InputSchema):
    as_of: str = ""
    models: dict[str, ModelPrice]


class CostForecast(NamedTuple):
    input_tokens: int
    output_tokens: int
    usd: float | None


def find_price(model: ModelName) -> ModelPrice | None:
    return load_price_table().models.get(str(model)) if model.is_metered else ModelPrice(input=0, output=0)


def require_price(model: ModelName) -> ModelPrice:
    """Return the price of `model`. Raise `InputError` if it is unknown, since a budget needs it."""
    if (price := find_price(model)) is None:
        message = f"no price is known for {model}, so a budget cannot be enforced. Add it in EVALSITE_PRICES"
        raise InputError(Problem(message, field="budget"))
    return price


def build_cost_function(model: ModelName, use_batches: bool = False) -> CostFunction:
    price = find_price(model)

    def compute_cost(usage: TokenUsage) -> float | None:
        # A metered response that reports no tokens has an unknown cost, not zero.
        is_known = any(usage) or not model.is_metered
        return price.compute_cost(usage, use_batches) if price and is_known else None

    return compute_cost


def load_price_table() -> PriceTable:
    """Return the bundled list prices, overridden by the file that EVALSITE_PRICES names."""
    bundled = _read_price_file(str(Path(__file__).with_name("prices.json")))
    if not (path := os.environ.get("EVALSITE_PRICES")):
        return bundled
    overrides = _read_price_file(path)
    return PriceTable(as_of=overrides.as_of or bundled.as_of, models=bundled.models | overrides.models)


def forecast_cost(
    model: ModelName,
    sample_requests: Sequence[ModelRequest],
    call_count: int,
    output_tokens_per_call: float,
    use_batches: bool = False,
) -> CostForecast:
    """Estimate `call_count` calls from the lengths of `sample_requests`, ignoring prefix caching."""
    lengths = (_count_sent_characters(model, request) for request in sample_requests)
    output_count = round(output_tokens_per_call)
    usages = [TokenUsage(math.ceil(length / CHARACTERS_PER_TOKEN), output_count) for length in lengths]
    scale, price = call_count / max(len(usages), 1), find_price(model)
    return CostForecast(
        round(scale * sum(usage.input for usage in usages)),
        round(call_count * output_tokens_per_call),
        None if price is None else scale * sum(price.compute_cost(usage, use_batches) for usage in usages),
    )


def _count_sent_characters(model: ModelName, request: ModelRequest) -> int:
    """A split schema sends the prompt once for each part."""
    part_count = len(split_schema(model, request.schema)) or 1
    return (len(request.system) + len(request.user)) * part_count + len(str(request.schema or ""))


def sum_costs(costs: Iterable[float | None]) -> float | None:
    cost_list = list(costs)
    return None if None in cost_list else round(sum(cost or 0 for cost in cost_list), 6)


@cache
def _read_price_file(path: str) -> PriceTable:
    return PriceTable.parse(read_document(InputSource.from_path(path)), path)
