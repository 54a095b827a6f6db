# Rust with rustup and cargo. ~/.cargo/credentials.toml and ~/.cargo/config.toml stay closed.
version: 1
files:
  read:
    - ${RUSTUP_HOME:-~/.rustup}
    - ${CARGO_HOME:-~/.cargo}/bin
env:
  pass: [RUSTUP_TOOLCHAIN, RUSTFLAGS, RUSTDOCFLAGS, RUST_BACKTRACE, RUST_LOG, "CARGO_TERM_*", CARGO_INCREMENTAL]
  set:
    RUSTUP_HOME: ${RUSTUP_HOME:-~/.rustup}
    CARGO_HOME: ${cache}/cargo
