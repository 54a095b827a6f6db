# A coding agent that may call one model API. The real key stays outside: the agent sees a
# placeholder in MODEL_API_KEY, and a request with any other key is refused.
#
#   MODEL_API_KEY=... bpfsbx exec -p coding-agent.yaml -- your-agent
version: 1
extends: [node, strict]
home: kept # its settings and history last from run to run, for this workspace only
network:
  allow:
    - host: api.example.com # your provider's host
      requests:
        - POST /v1/messages
        - POST /v1/messages/count_tokens
        - GET /v1/models/**
      credential: model
credentials:
  # For "Authorization: Bearer KEY", leave the header out.
  model: {env: MODEL_API_KEY, header: x-api-key}
limits: {memory: 8G, pids: 2048}
