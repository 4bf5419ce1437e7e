# The action, used on its own examples: a good prompt must pass, and a regressed one must fail.
name: Prompts

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  good-passes-and-regressed-fails:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - name: The good prompt passes
        uses: ./
        with:
          config: docs/examples/good.yaml
          out: ${{ runner.temp }}/good.run.json
          comment: false

      - name: The regressed prompt is run against it
        id: regressed
        continue-on-error: true
        uses: ./
        with:
          config: docs/examples/regressed.yaml
          baseline: ${{ runner.temp }}/good.run.json
          regressions-only: true
          comment: false

      - name: It failed, and for the right reason
        env:
          RESULT: ${{ steps.regressed.outputs.result }}
        run: test "$RESULT" = failed

  gate:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - name: Push, judge and gate
        uses: ./
        with:
          cases: docs/examples/cases.jsonl
          outputs: docs/examples/outputs.jsonl
          judge: docs/examples/judge.yaml
          policy: docs/examples/policy.yaml
          baseline-branch: main
          allow-missing-baseline: true
