"""The offline demo judge: text heuristics with seeded noise. It does not measure quality."""

from judging.demo.judge import simulate_judge_response

__all__ = ["simulate_judge_response"]
