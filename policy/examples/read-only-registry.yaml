# Installs from a private package registry. Publishing is refused, and the token stays outside.
# The project's .npmrc names the registry, and the variable that holds the placeholder:
#
#   registry=https://packages.example.com/
#   //packages.example.com/:_authToken=${REGISTRY_TOKEN}
version: 1
extends: node
env:
  set: {npm_config_audit: "false"} # an audit is a POST
network:
  allow:
    - host: packages.example.com # your registry's host
      requests: ["GET /**", "HEAD /**"]
      credential: registry # for a public registry, remove this and `credentials`
credentials:
  registry: {env: REGISTRY_TOKEN, header: authorization, format: "Bearer {}"}
