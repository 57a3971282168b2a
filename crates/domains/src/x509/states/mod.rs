//! The `x509` states. Each compares a file with what is asked for, and `file` does the rest.

mod certificate;
mod crl;
mod csr;
mod file;
mod pem;
mod private_key;

use natron_engine::Library;

use super::values::{Date, SECONDS_IN_A_DAY};

pub fn register(library: &mut Library) {
    library.add(private_key::managed).add(crl::managed).add(pem::managed);
    library.add_open(certificate::managed).add_open(csr::managed);
}

/// A document that expires before this time is renewed.
///
/// Salt's default margin would renew a short-lived document on every run. Such a one gets a third of its life.
fn renewal_limit(days_remaining: Option<f64>, default_days: f64, new_expiry: Date) -> Date {
    let life = (new_expiry.0.saturating_sub(Date::now().0) / SECONDS_IN_A_DAY) as f64;
    let default = if life > default_days { default_days } else { life / 3.0 };
    Date::in_days(days_remaining.unwrap_or(default))
}
