# Claude Code with a long-lived OAuth token. The task gets a placeholder in CLAUDE_CODE_OAUTH_TOKEN.
version: 1
extends: claude-base
network:
  allow:
    - host: api.anthropic.com
      requests:
        - POST /v1/messages
        - POST /v1/messages/count_tokens
        - GET /api/hello
        # What an organisation has set for its members.
        - GET /api/claude_code/settings
        - GET /api/claude_code/policy_limits
      credential: claude-oauth
credentials:
  claude-oauth: {env: CLAUDE_CODE_OAUTH_TOKEN}
