version: 1
files:
  read: [/usr /var, none]
  write: ..
  deny:
    - .env, secrets
    - a
      - b
    - "**/.env"
    - {path: "*.pem *.key", except: "/home/$USER:/x"}
env:
  pass: [all, "!A"]
  set: {PATH: "${PATH}:~/bin", A: null}
network:
  allow: [true, "unix:/run/a", "unix:@a", 0.0.0.0, {host: a.example, requests: "ANY /{id}"}]
  deny: all
  listen: 80
