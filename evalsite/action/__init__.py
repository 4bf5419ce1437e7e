"""The script that `action.yml` runs: run a command, then write the job summary and the pull request comment."""
