version: 1
network:
  allow:
    - host: api.example.test
      requests: [POST /v1/messages]
      credential: model
credentials:
  model: {env: MODEL_API_KEY, header: x-api-key}
