# A GraphQL API that can be queried. A mutation or a subscription is refused.
version: 1
network:
  allow:
    - host: api.example.com
      requests:
        - {request: POST /graphql, graphql: [query]}
