# An MCP server over HTTP, of whose tools only two can be called.
version: 1
network:
  allow:
    - host: mcp.example.com
      requests:
        - GET /mcp # the server's stream of events
        - DELETE /mcp # ends a session
        - request: POST /mcp
          json: {/method: [initialize, ping, tools/list, "notifications/*"]}
        - request: POST /mcp
          json: {/method: tools/call, /params/name: [search, get_page]}
