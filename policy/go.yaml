# Go. ~/.netrc and ~/.config/go/env stay closed.
version: 1
files:
  read:
    - ${GOROOT}
    - ${home}/sdk
    - ${GOPATH:-~/go}/bin
    - ${GOENV_ROOT:-~/.goenv}
    - ${ASDF_DATA_DIR:-~/.asdf}/installs/golang
    - ${MISE_DATA_DIR:-~/.local/share/mise}/installs/go
    - ${home}/.tool-versions
  # A host scope cannot point the tools at a private cache, so it gets the usual ones.
  write:
    - ${scope-home}/go/pkg
    - ${scope-home}/.cache/go-build
    - ${scope-home}/.config/go/telemetry
env:
  pass: [GOROOT, GOFLAGS, GOOS, GOARCH, GOTOOLCHAIN, GOPRIVATE, GONOSUMDB, GOENV_ROOT, CGO_ENABLED]
  set:
    GOPATH: ${cache}/go
    GOCACHE: ${cache}/go-build
