def test_ci_default_run_name_matches_the_first_release(cli, tmp_path, monkeypatch):
    """Under another name, a rerun after an upgrade would take its own earlier run as the baseline."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.jsonl").write_text(
        '{"id": "a", "input": "Greet.", "assertions": [{"type": "contains", "value": "Hi"}]}'
    )
    (tmp_path / "o.jsonl").write_text('{"case_id": "a", "output": "Hi"}')
    (tmp_path / "p.yaml").write_text("hard: {min_pass_rate: 1}")
    files = ("--cases", "c.jsonl", "--outputs", "o.jsonl", "--policy", "p.yaml")

    result = cli("ci", *files, "--branch", "main", "--commit", "abc")

    assert "Stored run abc-dd1def50," in result.stderr
