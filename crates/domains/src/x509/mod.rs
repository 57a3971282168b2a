//! Private keys, certificates, signing requests and revocation lists.
//!
//! The `x509-cert` crate builds and reads the documents. All cryptography is left to the `openssl` program.
//! A state works out the whole new file while it plans, a new key or signature included, and then proposes the file
//! actions. So in a dry run later states see real keys and certificates, which never leave memory. Only a
//! certificate from another minion is asked for by an action, in `authority`.

mod authority;
pub mod certificate;
mod crl;
mod csr;
mod extensions;
mod functions;
mod general_name;
pub mod issuing;
pub mod key;
pub mod name;
pub mod openssl;
mod pem;
mod pkcs12;
mod policy;
mod properties;
pub mod reader;
pub mod signed;
mod states;
pub mod summary;
#[cfg(test)]
mod tests;
pub mod values;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
}
