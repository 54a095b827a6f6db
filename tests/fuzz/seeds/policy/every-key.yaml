version: 1
extends: [node, team.yaml]
home: kept
files:
  read: [~/notes, /opt/sdk]
  write: [/srv/out]
  deny-write: [./deploy]
  deny:
    - "**/.env"
    - {path: "**/*.pem", except: "**/node_modules"}
  unprotect: [.vscode]
env:
  pass: [DEBUG, "NODE_*"]
  set: {NODE_ENV: test}
network:
  allow:
    - packages.example.com
    - http://mirror.example.com/
    - "*.cdn.example.com"
    - db.example.com:5432
    - 192.0.2.0/24:8000-8100
    - "[2001:db8::1]:443"
    - udp://192.0.2.7:123
    - localhost:5432
    - unix:/run/db/socket
    - unix:@db
    - host: api.example.com
      requests: ["POST /v1/messages", "GET /v1/models/**"]
      credential: api
  deny: [192.0.2.13, uploads.cdn.example.com]
  listen: [3000]
credentials:
  api: {env: API_KEY, header: x-api-key}
  git: {env: GIT_LOGIN, format: basic, file: ~/login}
limits: {timeout: 1h30m, memory: 2G, pids: 512, cpus: 0.5}
