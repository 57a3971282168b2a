//! `tls.valid_certificate`.

use natron_engine::{Observer, Outcome, Planned, Proposal};
use natron_model::arguments;

use crate::file::plan_path;
use crate::x509::certificate::Certificate;
use crate::x509::reader::{Reader, Source};
use crate::x509::values::{Date, SECONDS_IN_A_DAY};

arguments! {
    /// Fails unless a certificate is valid now, and for some time to come.
    #[nature(strict_arguments)]
    pub struct ValidCertificate for "tls.valid_certificate" {
        /// The certificate's path.
        name: String,
        /// The weeks of that time.
        weeks: f64 = 0,
        /// Its days.
        days: f64 = 0,
        /// Its hours.
        hours: f64 = 0,
        /// Its minutes.
        minutes: f64 = 0,
        /// Its seconds.
        seconds: f64 = 0,
    }
}

pub fn valid_certificate(state: Observer<'_>, args: ValidCertificate) -> Planned<'_> {
    let hours = (args.weeks * 7.0 + args.days) * 24.0 + args.hours;
    let least = ((hours * 60.0 + args.minutes) * 60.0 + args.seconds) as i64;
    plan_path(state, &args.name, |disk, name| {
        let certificate = Certificate::load(&Reader::of_disk(disk), &Source::Text(name.to_owned()))?;
        let now = Date::now();
        let left = certificate.not_after().0 - now.0;
        Ok(Proposal::report(if now < Date::of(certificate.body.validity.not_before) {
            Outcome::failed("Certificate is not yet valid")
        } else if left < 0 {
            Outcome::failed("Certificate is expired")
        } else if left < least {
            Outcome::failed(format!("Certificate will expire in {}, which is less than {}", span(left), span(least)))
        } else {
            Outcome::unchanged(format!("Certificate is valid for {}", span(left)))
        }))
    })
}

/// As Python prints a `timedelta`.
fn span(seconds: i64) -> String {
    let clock = format!("{}:{:02}:{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    match seconds / SECONDS_IN_A_DAY {
        0 => clock,
        1 => format!("1 day, {clock}"),
        days => format!("{days} days, {clock}"),
    }
}
