import json

import pytest

from evalcore.errors import InputError
from model_calls.providers.prices import find_price, forecast_cost
from model_calls.providers.registry import ModelName
from model_calls.providers.types import ModelRequest, TokenUsage
from tests.judging.support import CALL_USD, make_judge, run_judging


def test_cost_uses_cache_prices_for_cached_prefix(standin, project, make_run):
    standin.usage |= {"cache_creation_input_tokens": 2000, "cache_read_input_tokens": 10_000}
    progress = run_judging(make_judge(project), make_run(outputs=1))
    assert progress.cost_usd == pytest.approx(CALL_USD + 2000 * 2.5e-6 + 10_000 * 0.2e-6)
    assert progress.input_tokens == 13_000


def test_cost_is_unknown_until_price_is_configured(standin, project, make_run, monkeypatch, tmp_path):
    version = make_judge(project, model="openai:mine")
    assert run_judging(version, make_run()).cost_usd is None
    with pytest.raises(InputError, match="no price is known"):
        run_judging(version, make_run("other", 9), budget_usd=1)

    prices = tmp_path / "prices.json"
    prices.write_text(json.dumps({"models": {"openai:mine": {"input": 1, "output": 10}}}))
    monkeypatch.setenv("EVALSITE_PRICES", str(prices))
    assert run_judging(version, make_run("more", 6)).cost_usd == pytest.approx(0.002)


def test_cost_is_unknown_when_response_has_no_usage(standin, project, make_run):
    standin.usage = {}
    assert run_judging(make_judge(project), make_run(outputs=1)).cost_usd is None


def test_long_prompt_surcharge_applies_per_call():
    model = ModelName("anthropic", "claude-haiku-5-5")
    price = find_price(model)
    assert price.compute_cost(TokenUsage(100_000, 1000)) == pytest.approx(0.0105)
    assert price.compute_cost(TokenUsage(100_000, 1000, cache_read=1)) == pytest.approx(0.0525, rel=1e-4)
    assert forecast_cost(model, [ModelRequest("x" * 3500)], 1000, 0).usd == pytest.approx(0.1)
