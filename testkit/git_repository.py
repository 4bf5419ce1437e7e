"""A git repository with two prompts and the cases that review them."""

import json
import os
import subprocess

REFUND_RULE = "Always state the refund amount and the date on which the refund arrives."
TONE_RULE = "Apologise once, in plain and friendly words, without blaming the customer."


def build_criterion(key, question, best):
    return {"id": key, "question": question, "score_0": "Not at all.", "score_1": "In part.", "score_2": best}


CRITERIA = [
    build_criterion(
        "facts", "Does the reply state the refund amount and date?", "It states the refund amount and date."
    ),
    build_criterion("tone", "Does the reply apologise in friendly words?", "It apologises once, without blaming."),
]


class GitCheckout:
    def __init__(self, root):
        self.root = root
        self.manifest = root / "evals/manifest.json"
        root.mkdir()
        self.run_git("init", "-q", "-b", "main")
        self.write("evals/rubric.json", {"id": "support", "criteria": CRITERIA})
        self.write("evals/manifest.json", {"cases": ["reply/case.json", "triage/case.json"]})
        for suite in ("reply", "triage"):
            case = {"id": f"{suite}-1", "prompt": suite, "request_file": "request.md", "rubric_files": ["rubric.json"]}
            self.write(f"evals/{suite}/case.json", case)
            self.write(f"evals/{suite}/request.md", f"My kettle arrived broken. Please {suite}.")
            self.write(f"prompts/{suite}-tickets.md", f"You {suite} for a shop.\n{REFUND_RULE}\n{TONE_RULE}\n")
        self.commit()
        self.run_git("checkout", "-q", "-b", "change")

    def run_git(self, *arguments):
        environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        result = subprocess.run(
            ["git", *identity, *arguments], cwd=self.root, env=environment, check=True, capture_output=True
        )
        return result.stdout.decode().strip()

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))

    def update_json(self, name, **changes):
        self.write(name, json.loads((self.root / name).read_text()) | changes)

    def commit(self, files=None):
        for name, content in (files or {}).items():
            self.write(name, content)
        self.run_git("add", "-A")
        self.run_git("commit", "-q", "--allow-empty", "-m", "Change")

    def commit_weaker_reply_prompt(self):
        self.commit({"prompts/reply-tickets.md": f"You reply for a shop.\n{TONE_RULE}\n"})
