//! Where a tree comes from: folders, and git remotes.
//!
//! A [`Source`] gives snapshots of the state tree or of pillar. `repository` fetches a remote with the `git` program,
//! `layout` decides which commits make up each environment, `blobs` unpacks their files, and `listing` turns a commit
//! into a manifest. Nothing is checked out, so the file system never follows a repository's links.

mod blobs;
mod git;
mod layout;
mod listing;
mod repository;
mod source;

pub use layout::Revision;
pub use repository::Repository;
pub use source::{Edition, Proposed, Source};
