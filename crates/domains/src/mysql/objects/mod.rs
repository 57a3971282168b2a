//! The things that a server holds. Each has a resource to read it, and an action to change it.

pub mod account;
pub mod credentials;
pub mod database;
pub mod grants;
pub mod tls;
