# Codex with an API key. The task gets a placeholder in CODEX_API_KEY, and ~/.codex stays closed.
version: 1
home: kept
network:
  allow:
    - host: api.openai.com
      requests:
        - POST /v1/responses
        - POST /v1/responses/compact
        # The same operation over a WebSocket.
        - GET /v1/responses
        - GET /v1/models
      credential: codex
credentials:
  codex: {env: CODEX_API_KEY}
