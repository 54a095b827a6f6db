"""An agent's shell tool. Try it with: python3 shell_tool.py 'cat ~/.ssh/id_ed25519'"""

import sys

from bpfsbx import Sandbox

TRUSTED = {"docs.example.com:443"}


def shell(box: Sandbox, script: str) -> str:
    """Gives the text for the model, which learns from it what was refused and why."""
    result = box.run(["bash", "-c", script], timeout=600, max_output=30_000)
    lines = [result.stdout + result.stderr + f"[{result.reason}, status {result.status}]"]
    for denial in result.denials:
        lines.append(f"[the sandbox denied {denial.op} {denial.target}; to allow: {denial.remedy or 'nothing'}]")
    return "\n".join(lines)


if __name__ == "__main__":
    with Sandbox(".", on_ask=lambda question: question.target in TRUSTED) as sandbox:
        for argument in sys.argv[1:]:
            print(shell(sandbox, argument))
