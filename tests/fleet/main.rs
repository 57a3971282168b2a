//! End-to-end tests: real daemons and programs on loopback, in temporary folders. See [`harness`].

mod harness;
mod smoke;
