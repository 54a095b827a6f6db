# Closes the workspace's own secrets, and keeps its CI configuration from being changed.
version: 1
files:
  deny:
    - "**/.env"
    - path: "**/.env.*"
      except: ["**/.env.example", "**/.env.sample", "**/.env.template", "**/node_modules"]
    # Packages bring certificates and test keys of their own.
    - {path: "**/*.pem", except: ["**/node_modules", "**/site-packages", "**/vendor"]}
    - {path: "**/*.key", except: ["**/node_modules", "**/site-packages", "**/vendor"]}
    - "**/*.p12"
    - "**/*.pfx"
    - "**/id_rsa"
    - "**/id_ecdsa"
    - "**/id_ed25519"
  deny-write:
    - .github/workflows
    - .github/actions
    - .gitlab-ci.yml
    - .gitea/workflows
    - .forgejo/workflows
    - .circleci
    - .buildkite
    - .travis.yml
    - .drone.yml
    - azure-pipelines.yml
    - bitbucket-pipelines.yml
    - Jenkinsfile
