# Rust with rustup and cargo. ~/.cargo/credentials.toml stays closed.
version: 1
files:
  read:
    - ${RUSTUP_HOME:-~/.rustup}
    - ${CARGO_HOME:-~/.cargo}/bin
    # Cargo looks for these in every directory above the project, and stops at one it cannot read.
    - ${home}/.cargo/config.toml
    - ${home}/.cargo/config
  # A host scope cannot point the tools at a private cache, so it gets the usual ones.
  write:
    - ${scope-home}/.cargo/registry
    - ${scope-home}/.cargo/git
    - ${scope-home}/.cargo/.package-cache
    - ${scope-home}/.cargo/.package-cache-mutate
    - ${scope-home}/.cargo/.global-cache
    - ${scope-home}/.cargo/.global-cache-journal
env:
  pass: [RUSTUP_TOOLCHAIN, RUSTFLAGS, RUSTDOCFLAGS, RUST_BACKTRACE, RUST_LOG, "CARGO_TERM_*", CARGO_INCREMENTAL]
  set:
    RUSTUP_HOME: ${RUSTUP_HOME:-~/.rustup}
    CARGO_HOME: ${cache}/cargo
