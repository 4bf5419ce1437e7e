#!/usr/bin/env bash
# Push, judge, wait and gate with curl and jq alone. Usage: gate.sh RUN [BASELINE]
# Set EVALSITE_URL and EVALSITE_TOKEN, and run it beside the files that it names.
set -euo pipefail
if [ -z "${1:-}" ] || [ -z "${EVALSITE_URL:-}" ] || [ -z "${EVALSITE_TOKEN:-}" ]; then
  echo "Give the run's name, and set EVALSITE_URL and EVALSITE_TOKEN." >&2
  exit 2
fi
ls cases.jsonl outputs.jsonl judge.yaml rubric.yaml policy.yaml >/dev/null || exit 2
run=$1 baseline=${2:-}
api=$EVALSITE_URL/api/v1/projects/${EVALSITE_PROJECT:-default}
reply=$(mktemp)
trap 'rm -f "$reply"' EXIT

# One key for a request and all its retries, so that nothing is stored or paid for twice.
call() {
  local status
  status=$(curl --silent --show-error --retry 6 --retry-all-errors --output "$reply" --write-out '%{http_code}' \
    --header "Authorization: Bearer $EVALSITE_TOKEN" --header "Idempotency-Key: $$-$RANDOM-$RANDOM-$RANDOM" "$@") || exit 4
  case $status in
    2*) ;;
    400 | 404 | 409 | 413) jq -r .error.message "$reply" >&2; exit 2 ;;
    *) echo "evalsite answered $status" >&2; exit 4 ;;
  esac
}
field() { jq -r "$1" "$reply"; }

call "$api/runs/" --form-string "name=$run" --form cases=@cases.jsonl --form outputs=@outputs.jsonl

call "$api/judges/" --form judge=@judge.yaml --form rubric=@rubric.yaml
call "$api/judge-runs/" --form-string "run=$run" --form-string "version_id=$(field .id)"
status_url=$(field .status_url)
# A run that is going nowhere, for want of a worker or a key, gives a reason.
while [ "$(field '.state + .reason')" = running ]; do
  sleep 1
  call "$EVALSITE_URL$status_url"
done
[ "$(field .state)" = "done" ] || { field .reason >&2; exit 4; }

call "$api/gates/" --form-string "run=$run" --form policy=@policy.yaml ${baseline:+--form-string "baseline=$baseline"}
code=$(field .exit_code)
call "$api/gates/$(field .id)/report/?format=text"
cat "$reply"
exit "$code"
