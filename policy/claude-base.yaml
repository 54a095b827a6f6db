# What Claude Code needs, but for its API. The real ~/.claude and ~/.claude.json stay closed.
version: 1
home: kept
files:
  read:
    - ${home}/.local/share/claude/versions
network:
  allow:
    # Its first interactive start gives up unless this answers.
    - {host: platform.claude.com, requests: GET /v1/oauth/hello}
env:
  pass: [ANTHROPIC_MODEL]
  set:
    # Updates, telemetry and error reports would only be denied.
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
