# An agent fetches a team's repositories and pushes only its own branches of one. It never has the
# token, which is your GIT_TOKEN, and git needs no setting.
version: 1
network:
  allow:
    - host: git.example.com # your server's host
      git:
        fetch: ["team/**"]
        push: [team/app]
        refs: ["refs/heads/agent/**"]
      credential: forge
credentials:
  forge: {env: GIT_TOKEN, format: basic}
