//! The things that a server holds. Each has a resource to read it, and an action to change it.

pub mod acl;
pub mod cluster;
pub mod database;
pub mod extension;
pub mod membership;
pub mod privileges;
pub mod role;
pub mod schema;
pub mod tablespace;
