//! Checking the certificates of web servers and databases as curl and psql do.
//!
//! rustls follows the rules of the public web. Private servers often have certificates that those rules forbid, and
//! that the manuals of OpenSSL and PostgreSQL tell people to make: of X.509 version 1, marked as an authority's, or
//! with the host's name in the subject alone. Such a certificate is restated in the form that rustls takes, and rustls
//! then makes all its usual checks. OpenSSL also makes some that rustls does not, and those are added.

mod chain;
mod explain;
mod files;
mod limits;
mod names;
mod restate;
mod trust;
mod verifier;
mod x509;

pub use explain::explain;
pub use files::{read_certificates, trusted_certificates};
pub use names::NameRules;
pub use trust::StoredCertificate;
pub use verifier::{Check, Verifier};
