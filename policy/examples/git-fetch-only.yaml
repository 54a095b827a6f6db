# Git over HTTPS for one owner's repositories: clone, fetch and pull work, and push is refused,
# since it needs POST .../git-receive-pack.
version: 1
network:
  allow:
    - host: git.example.com # your server's host
      requests:
        - GET /team/*/info/refs
        - POST /team/*/git-upload-pack
