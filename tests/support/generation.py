"""Generations on the demo model, or on a Python script as `exec`."""

import shlex
import sys

from model_calls.jobs.execution import run_job_to_completion
from prompts.generation.finalization import finish_generation
from prompts.generation.plans import GenerationRequest, build_generation_plan
from prompts.generation.services import start_generation

SHORT = {"id": "short", "prompt": "Be friendly and concise.\n{{input}}"}
LONG = {"id": "long", "prompt": "Be friendly.\n{{input}}"}


def build_support_cases(count=3, **more):
    checks = [{"type": "max_words", "value": 30}]
    return [{"id": f"c{n}", "input": f"Please refund order {n}.", "assertions": checks, **more} for n in range(count)]


def build_notification_cases(count=3):
    return [
        {
            "id": f"n{n}",
            "brief": {"event": f"Train R{n} now leaves from Platform 4", "action": "Open your ticket"},
            "constraints": {
                "max_title_chars": 36,
                "max_body_chars": 100,
                "required_phrases": [f"R{n}", "Platform 4"],
                "forbidden_phrases": ["hurry", "last chance"],
                "allowed_numbers": [n, 4],
                "require_action": True,
            },
        }
        for n in range(count)
    ]


def start_demo_generation(access, variants=(SHORT, LONG), **plan):
    cases = {} if "dataset" in plan and "cases" not in plan else {"cases": build_support_cases(), "dataset": "support"}
    parsed = GenerationRequest.parse({"model": "demo", "variants": list(variants), **cases, **plan})
    return start_generation(access, build_generation_plan(access, parsed, is_local=True))


def complete_generation(generation, exec_cmd=None):
    for _ in ("writing", "answering"):
        run_job_to_completion(generation.current_job, exec_cmd)
        finish_generation(generation.id)
        generation.refresh_from_db()
    return generation


def run_demo_generation(access, variants=(SHORT, LONG), **plan):
    return complete_generation(start_demo_generation(access, variants, **plan))


def build_script_command(source):
    """A command whose Python source sees the request as `system` and `prompt`."""
    preamble = "import json, sys; asked = json.load(sys.stdin); system, prompt = asked['system'], asked['prompt']\n"
    return shlex.join([sys.executable, "-SE", "-c", preamble + source])
