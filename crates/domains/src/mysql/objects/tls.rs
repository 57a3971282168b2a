//! What an account requires of a connection.

use std::fmt;

use natron_engine::{Action, Actor, Resources, Simulator};
use natron_host::{Host, View};
use natron_model::{CallResult, FromArgument, Undo};
use natron_value::Value;

use super::account::{Account, AccountState};
use crate::mysql::lookup::Lookup;
use crate::mysql::results::Row;
use crate::mysql::sql::literal;

/// It prints as what follows `REQUIRE`.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Requirement {
    #[default]
    None,
    Ssl,
    X509,
    /// A part that is empty may be anything.
    Specified {
        subject: String,
        issuer: String,
        cipher: String,
    },
}

impl Requirement {
    /// From a row of `mysql.user`.
    pub fn in_row(row: &Row) -> Requirement {
        match row.get("ssl_type") {
            "ANY" => Requirement::Ssl,
            "X509" => Requirement::X509,
            "SPECIFIED" => Requirement::Specified {
                subject: row.get("x509_subject").to_owned(),
                issuer: row.get("x509_issuer").to_owned(),
                cipher: row.get("ssl_cipher").to_owned(),
            },
            _ => Requirement::None,
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Requirement::None => formatter.write_str("NONE"),
            Requirement::Ssl => formatter.write_str("SSL"),
            Requirement::X509 => formatter.write_str("X509"),
            Requirement::Specified { subject, issuer, cipher } => {
                let parts = [("SUBJECT", subject), ("ISSUER", issuer), ("CIPHER", cipher)].into_iter();
                let given = parts.filter(|(_, value)| !value.is_empty());
                let clauses: Vec<_> = given.map(|(keyword, value)| format!("{keyword} {}", literal(value))).collect();
                formatter.write_str(&clauses.join(" AND "))
            }
        }
    }
}

/// Salt's `ssl_option`. SQL can only state the strictest of its entries, which implies the others.
impl FromArgument for Requirement {
    const EXPECTS: &'static str = "a list of mappings with SSL, X509, SUBJECT, ISSUER or CIPHER";

    fn from_value(value: Value) -> Result<Requirement, String> {
        let mut simple = Requirement::None;
        let [mut subject, mut issuer, mut cipher] = [String::new(), String::new(), String::new()];
        for entry in value.one_or_many().iter().filter(|entry| entry.is_truthy()) {
            let Some(entry) = entry.as_map() else { return Self::mismatch(entry) };
            for (key, setting) in entry {
                let is_set = bool::from_value(setting.clone())?;
                match key.to_string().trim().to_uppercase().as_str() {
                    "SSL" if is_set && simple == Requirement::None => simple = Requirement::Ssl,
                    "X509" if is_set => simple = Requirement::X509,
                    "SUBJECT" if is_set => subject = setting.to_string(),
                    "ISSUER" if is_set => issuer = setting.to_string(),
                    "CIPHER" if is_set => cipher = setting.to_string(),
                    "SSL" | "X509" | "SUBJECT" | "ISSUER" | "CIPHER" => {}
                    _ => return Err(format!("has the invalid SSL option '{key}'")),
                }
            }
        }
        match (subject.is_empty() && issuer.is_empty(), cipher.is_empty()) {
            (true, true) => Ok(simple),
            (true, false) if simple == Requirement::X509 => {
                Err("has X509 and CIPHER, which a server can only require together with SUBJECT or ISSUER".to_owned())
            }
            _ => Ok(Requirement::Specified { subject, issuer, cipher }),
        }
    }
}

pub struct Require {
    pub account: Account,
    pub requirement: Requirement,
}

impl Require {
    pub fn run(&self, host: &Host) -> CallResult<()> {
        let statement = format!("ALTER USER {} REQUIRE {};", self.account.quoted(), self.requirement);
        Ok(self.account.server.execute(host, &statement)?)
    }
}

impl Action for Require {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.account.clone())
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        if let Some(current) = Lookup::of(simulator, &self.account.server).current(&self.account)? {
            simulator.set(&self.account, AccountState { requirement: self.requirement.clone(), ..current });
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.run(actor.host)
    }
}
