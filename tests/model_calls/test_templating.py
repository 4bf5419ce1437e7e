from model_calls.templating import PromptSpec


def test_prompt_digest_is_stable_across_releases():
    assert PromptSpec.from_template("p", "{{input}}").digest[:16] == "963e6fc5a2cbb7e5"
