//! Tests on real Debian hosts with systemd, apt and dnf, booted from the images that `.ci/build-test-host` makes.
//!
//! They need root: `cargo test --test systemd -- --ignored`.
#![allow(clippy::disallowed_methods, reason = "tests may write what they like")]

mod apt;
mod apt_sources;
mod beacons;
mod day_two;
mod dnf;
mod fleet;
mod host;
mod login;
mod packages;
mod pam;
mod salt_python;
mod services;
mod site;
mod ssh;
mod states;
mod static_agent;
mod tutorial;
