//! End-to-end tests: real daemons and programs on loopback, in temporary folders. See [`harness`].

mod checking;
mod compiling;
mod crashes;
mod daemons;
mod encrypted;
mod events;
mod explain;
mod full_disk;
mod git_trees;
mod harness;
mod jobs;
mod keys;
mod lab;
mod mine;
mod orchestrate;
mod output;
mod python;
mod reactor;
mod rogues;
mod rollouts;
mod safety;
mod schedule;
mod sharing;
mod smoke;
mod strangers;
mod targeting;
