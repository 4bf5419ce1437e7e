name: evalsite
description: Gate a pull request on hard checks and a trusted judge, run prompt variants, or review a prompt change.
branding:
  icon: check-circle
  color: blue

inputs:
  policy:
    description: The gate policy file. Giving it runs the gate.
  run:
    description: The run to gate. With `outputs`, its name defaults to the commit and a hash of the files.
  outputs:
    description: An outputs file to push, judge and gate in one step.
  cases:
    description: The cases file for `outputs`.
  dataset:
    description: The dataset that the cases belong to. Defaults to the cases file's name.
  branch:
    description: The branch that made `outputs`. Defaults to the pull request's, or else the one that was pushed.
  judge:
    description: Judge files, one to a line. They are run on `outputs`, and say which versions the policy is about.
  baseline:
    description: For the gate, the name of the run to compare with. For `config`, an earlier `out` file.
  baseline-branch:
    description: Compare with the latest run on this branch.
  allow-missing-baseline:
    description: Set to true to skip the comparisons while `baseline-branch` has no run yet.
  config:
    description: A run configuration of variants and cases. Giving it runs `evalsite run`.
  out:
    description: Where `config` writes its result.
  regressions-only:
    description: Set to true to let `config` fail on regressions alone.
  exec-cmd:
    description: The command behind the model `exec`.
  model:
    description: For `config` and `manifest`, one of anthropic:ID, openai:ID, demo and exec.
  manifest:
    description: A manifest of review cases. Giving it runs the advisory review.
  base:
    description: The review's base commit. Defaults to the pull request's.
  head:
    description: The review's head commit. Defaults to the pull request's.
  prompt:
    description: SUITE=PATH for each prompt that the review cannot find by name, one to a line.
  budget:
    description: The most that this review may cost, in USD.
  daily-budget:
    description: The most that the project's reviews may cost in a day, in USD.
  project:
    description: The project's slug.
  url:
    description: The evalsite server. Without it, everything runs inside the job.
  token:
    description: An API token for `url`.
  anthropic-api-key:
    description: Needed only when there is no server.
  openai-api-key:
    description: Needed only when there is no server.
  comment:
    description: Keep one comment on the pull request up to date.
    default: "true"
  comment-key:
    description: Steps with different keys keep separate comments. Defaults to the command's name.
  github-token:
    description: The token that writes the comment.
    default: ${{ github.token }}

outputs:
  exit-code:
    description: 0 passed, 1 failed, 2 bad input, 3 inconclusive, 4 could not run.
    value: ${{ steps.evalsite.outputs.exit-code }}
  result:
    description: The exit code as a word, one of passed, failed, bad-input, inconclusive and could-not-run.
    value: ${{ steps.evalsite.outputs.result }}
  report:
    description: The path of the Markdown report.
    value: ${{ steps.evalsite.outputs.report }}

runs:
  using: composite
  steps:
    # uv downloads the Python that `.python-version` names, unless the runner has it.
    - name: Install evalsite
      shell: bash
      run: |
        venv="$RUNNER_TEMP/evalsite-venv"
        if [ ! -x "$venv/bin/evalsite" ]; then
          python3 -I -m venv "$RUNNER_TEMP/evalsite-uv"
          "$RUNNER_TEMP/evalsite-uv/bin/pip" install --quiet uv
          UV_PROJECT_ENVIRONMENT="$venv" "$RUNNER_TEMP/evalsite-uv/bin/uv" sync --quiet --frozen \
            --no-dev --no-editable --project "$GITHUB_ACTION_PATH"
        fi

    # With no server, only the data directory stores the daily spend and the cached responses.
    - if: inputs.manifest != '' && inputs.url == ''
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/evalsite-review-home
        key: evalsite-review-
        restore-keys: evalsite-review-

    # Isolated mode keeps the pull request's own files off the import path.
    - name: Run evalsite
      id: evalsite
      shell: bash
      run: |
        "$RUNNER_TEMP/evalsite-venv/bin/python" -I -m evalsite.action
      env:
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_RUN: ${{ inputs.run }}
        INPUT_OUTPUTS: ${{ inputs.outputs }}
        INPUT_CASES: ${{ inputs.cases }}
        INPUT_DATASET: ${{ inputs.dataset }}
        INPUT_BRANCH: ${{ inputs.branch }}
        INPUT_JUDGE: ${{ inputs.judge }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_BASELINE_BRANCH: ${{ inputs.baseline-branch }}
        INPUT_ALLOW_MISSING_BASELINE: ${{ inputs.allow-missing-baseline }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_OUT: ${{ inputs.out }}
        INPUT_REGRESSIONS_ONLY: ${{ inputs.regressions-only }}
        INPUT_EXEC_CMD: ${{ inputs.exec-cmd }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_MANIFEST: ${{ inputs.manifest }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_HEAD: ${{ inputs.head }}
        INPUT_PROMPT: ${{ inputs.prompt }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_DAILY_BUDGET: ${{ inputs.daily-budget }}
        INPUT_PROJECT: ${{ inputs.project }}
        INPUT_URL: ${{ inputs.url }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key }}
        INPUT_OPENAI_API_KEY: ${{ inputs.openai-api-key }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_COMMENT_KEY: ${{ inputs.comment-key }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}

    # actions/cache itself saves only when the whole job succeeds. A key is written once, and each report's path is new.
    - if: always() && inputs.manifest != '' && inputs.url == '' && steps.evalsite.outputs.report != ''
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/evalsite-review-home
        key: evalsite-review-${{ steps.evalsite.outputs.report }}
