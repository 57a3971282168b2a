//! The requester's side of `ca_server`: asking another minion, through the master's `peer`, for a certificate.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use natron_engine::{Action, Actor, Resources, Simulator, fail};
use natron_host::View;
use natron_model::{Call, CallError, CallResult, MinionView, Undo};
use natron_value::{Map, Value};
use parking_lot::Mutex;

use super::certificate::{Certificate, Packaging};
use super::issuing::{Applicant, CertificateOptions};
use super::policy::Policy;
use super::reader::Reader;

const PATIENCE_SECONDS: i64 = 60;

/// The arguments that name or hold a key. The authority gets only the public parts.
const KEY_ARGUMENTS: [&str; 6] = [
    "private_key",
    "private_key_passphrase",
    "public_key",
    "csr",
    "signing_private_key",
    "signing_private_key_passphrase",
];

/// The policies that this job has been told, so that each costs one job on the authority. A job is a process.
static KNOWN_POLICIES: Mutex<BTreeMap<Authority, Map>> = Mutex::new(BTreeMap::new());

/// Makes a call on this minion.
type Caller<'a> = &'a dyn Fn(&Call) -> CallResult;

/// Another minion that signs, and the policy under which it does.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Authority {
    server: String,
    policy: String,
}

impl Authority {
    /// `None` if this minion signs by itself.
    pub fn named(
        minion: MinionView<'_>,
        ca_server: Option<&str>,
        policy: Option<&str>,
    ) -> CallResult<Option<Authority>> {
        let opts = minion.opts();
        let Some(server) = ca_server.filter(|server| !server.is_empty()) else { return Ok(None) };
        let Some(policy) = policy.filter(|policy| !policy.is_empty()) else {
            return fail("signing_policy must be specified to request a certificate from a remote ca_server");
        };
        let is_other = opts.get_str("id") != Some(server);
        Ok(is_other.then(|| Authority { server: server.to_owned(), policy: policy.to_owned() }))
    }

    /// The policy's arguments, with the authority's certificate as PEM.
    pub fn fetch_policy(&self, call: Caller<'_>) -> CallResult<Map> {
        if let Some(known) = KNOWN_POLICIES.lock().get(self) {
            return Ok(known.clone());
        }
        let Value::Map(mut policy) = self.ask(call, Map::new(), true)? else { return Err(invalid_return()) };
        if let Some(encoded) = policy.remove("signing_cert") {
            policy.insert("signing_cert", certificate_in(encoded)?.pem());
        }
        KNOWN_POLICIES.lock().insert(self.clone(), policy.clone());
        Ok(policy)
    }

    /// Likewise for a state, which can only query.
    pub fn query_policy(&self, minion: MinionView<'_>) -> CallResult<Policy> {
        let call = Call::new("x509.get_signing_policy").arg(self.policy.as_str()).arg(self.server.as_str());
        let arguments = minion.query(&call)?.as_map().cloned().ok_or_else(invalid_return)?;
        Ok(Policy { arguments, minions: None })
    }

    fn ask(&self, call: Caller<'_>, request: Map, wants_policy: bool) -> CallResult<Value> {
        let arguments = [Value::from(self.policy.as_str()), request.into(), wants_policy.into()];
        let publish = Call::new("publish.publish").arg(self.server.as_str()).arg("x509.sign_remote_certificate");
        let returns = call(&publish.arg(arguments.to_vec()).kwarg("timeout", PATIENCE_SECONDS));
        let returns =
            returns.or_else(|error| fail(format!("The ca_server {} could not be asked: {error}", self.server)))?;
        let Some((_, answer)) = returns.value.as_map().and_then(Map::first) else {
            return fail(format!(
                "ca_server did not respond. {} must be a connected minion of this master",
                self.server
            ));
        };
        let errors = answer.get("errors").map_or_else(|| std::slice::from_ref(answer), Value::one_or_many);
        if !errors.is_empty() {
            let lines: Vec<_> = errors.iter().map(Value::to_string).collect();
            return fail(format!("ca_server reported errors:\n{}", lines.join("\n")));
        }
        answer.get("data").cloned().ok_or_else(invalid_return)
    }
}

fn invalid_return() -> CallError {
    CallError::failed("Received invalid return value from ca_server.")
}

fn certificate_in(value: Value) -> CallResult<Certificate> {
    let Value::Bytes(der) = value else { return Err(invalid_return()) };
    Certificate::from_der(der).ok_or_else(invalid_return)
}

/// All that is needed to get a certificate from an authority, and to encode it.
pub struct SigningRequest {
    authority: Authority,
    arguments: Map,
    applicant: Applicant,
    packaging: Packaging,
}

impl SigningRequest {
    /// `arguments` are the requester's own. The authority lays its policy over them.
    pub fn new(
        reader: &Reader<'_>,
        authority: &Authority,
        arguments: &Map,
        packaging: Packaging,
    ) -> CallResult<SigningRequest> {
        let applicant = Applicant::load(reader, &CertificateOptions::of(arguments)?, None)?;
        let mut arguments = arguments.clone();
        arguments.retain(|key, _| !KEY_ARGUMENTS.contains(&key.as_str().unwrap_or_default()));
        arguments.insert("public_key", applicant.public_key.pem()?);
        if let Some(csr) = &applicant.csr {
            arguments.insert("csr", Value::Bytes(csr.signed.der.clone()));
        }
        Ok(SigningRequest { authority: authority.clone(), arguments, applicant, packaging })
    }

    /// Gives the content of the certificate's file.
    pub fn send(self, view: &View, call: Caller<'_>) -> CallResult<Vec<u8>> {
        let certificate = certificate_in(self.authority.ask(call, self.arguments, false)?)?;
        if certificate.public_key() != self.applicant.public_key {
            return fail("ca_server returned a certificate for another key");
        }
        self.packaging.encode(view, &certificate, self.applicant.private_key.as_ref())
    }
}

/// Has the authority sign, and leaves the result where the file actions after it take their content from.
pub struct RequestCertificate {
    pub request: SigningRequest,
    /// Until then it holds an unsigned stand-in, which is all that a dry run sees.
    pub spool: Arc<File>,
}

impl Action for RequestCertificate {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::NotNeeded
    }

    fn simulate(&self, _: &Simulator<'_>) -> CallResult<()> {
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let content = self.request.send(actor.host, &|call| actor.call(call))?;
        self.spool.set_len(0)?;
        Ok(self.spool.write_all_at(&content, 0)?)
    }
}
