# Claude Code with an API key. The task gets a placeholder in ANTHROPIC_API_KEY.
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
      credential: claude
credentials:
  claude: {env: ANTHROPIC_API_KEY, header: x-api-key}
