//! Where a tree comes from: folders, and git remotes.
//!
//! A [`Source`] gives snapshots of the state tree or of pillar. `repository` fetches a remote with the `git` program,
//! `layout` decides which commits make up each environment, `blobs` unpacks their files, and `listing` turns a commit
//! into a manifest. No remote is checked out, so the file system never follows its links. `checkout` previews another
//! ref of a folder that is a working tree itself.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod blobs;
mod checkout;
mod git;
mod layout;
mod listing;
mod release;
mod repository;
mod source;

pub use checkout::Checkout;
pub use layout::Revision;
pub use release::{Release, TreeKind};
pub use repository::Repository;
pub use source::{Edition, Proposed, Source};
