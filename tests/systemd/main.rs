//! Tests on real Debian hosts with systemd, apt and dnf, booted from the images that `.ci/build-test-host` makes.
//!
//! They need root: `cargo test --test systemd -- --ignored`.

mod apt;
mod apt_sources;
mod dnf;
mod fleet;
mod host;
mod login;
mod packages;
mod services;
mod states;
