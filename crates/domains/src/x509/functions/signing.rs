//! The authority's side: its policies, and signing for somebody else.

use natron_engine::{Context, fail};
use natron_host::View;
use natron_model::{Call, CallResult, FromArgument, Keywords, Nature, Registry, arguments};
use natron_value::{Map, Value, map};

use super::create::issue;
use crate::x509::authority::Authority;
use crate::x509::certificate::Certificate;
use crate::x509::issuing::{CertificateOptions, Draft};
use crate::x509::policy::{NOT_PERMITTED, Policy};
use crate::x509::reader::{Reader, Source};

/// They reach for the authority's own files, so only its policy may set them.
const FOR_POLICY_ONLY: [&str; 5] =
    ["signing_private_key", "signing_private_key_passphrase", "signing_cert", "copypath", "prepend_cn"];

pub fn register(registry: &mut Registry<Context>) {
    registry.add(get_signing_policy).add(sign_remote_certificate);
}

arguments! {
    /// Returns a signing policy, without its passphrases and without keys that are written out.
    #[nature(read_only)]
    struct GetSigningPolicy for "x509.get_signing_policy" {
        /// Its name in `x509_signing_policies`.
        signing_policy: Option<String>,
        /// The minion that has it, by default this one.
        ca_server: Option<String>,
    }

    /// Signs a request under a policy. Returns the certificate as DER in `data`, or else a list in `errors`.
    #[nature(varies, learns_peer)]
    struct SignRemoteCertificate for "x509.sign_remote_certificate" {
        /// The policy's name. One with `minions` works only for a call through `peer`.
        signing_policy: String,
        /// What goes into the certificate, as for `x509.create_certificate`.
        kwargs: Map,
        /// Whether to return the policy instead.
        get_signing_policy_only: bool = false,
        /// The master adds the id of the minion that asks.
        more_kwargs: Keywords,
    }
}

fn get_signing_policy(context: &Context, args: GetSigningPolicy) -> CallResult<Map> {
    let minion = context.minion_view();
    let name = args.signing_policy.as_deref();
    if args.ca_server.is_none() {
        let Some(policy) = Policy::find(minion, name.unwrap_or_default())? else { return Ok(Map::new()) };
        let mut shown = without_secrets(&context.host, policy.arguments);
        shown.update(&Map::from_iter(policy.minions.map(|target| ("minions", target))));
        return Ok(shown);
    }
    if let Some(authority) = Authority::named(minion, args.ca_server.as_deref(), name)? {
        return authority.fetch_policy(&|call| context.minion.call(call));
    }
    let policy = Policy::requested(minion, name, args.ca_server.as_deref())?;
    for_requester(&context.host, policy, |certificate| certificate.pem().into())
}

fn is_path(view: &View, value: &Value) -> bool {
    Source::from_value(value.clone()).is_ok_and(|source| source.path(view).is_some())
}

fn without_secrets(view: &View, mut arguments: Map) -> Map {
    arguments.retain(|key, value| match key.as_str().unwrap_or_default() {
        "signing_private_key" | "private_key" => is_path(view, value),
        key => !key.ends_with("passphrase"),
    });
    arguments
}

/// What a requester may know of a policy. The authority's certificate stands in place of its path.
fn for_requester(view: &View, policy: Policy, encode: fn(Certificate) -> Value) -> CallResult<Map> {
    let signing_cert = CertificateOptions::of(&policy.arguments)?.signing_cert;
    let mut shown = without_secrets(view, policy.arguments);
    shown.remove("signing_private_key");
    if let Some(source) = signing_cert {
        shown.insert("signing_cert", encode(Certificate::load(&Reader::of_host(view), &source)?));
    }
    Ok(shown)
}

fn sign_remote_certificate(context: &Context, args: SignRemoteCertificate) -> CallResult<Map> {
    Ok(match answer(context, args) {
        Ok(data) => map! { "data" => data, "errors" => Value::List(Vec::new()) },
        Err(error) => map! { "data" => Value::Null, "errors" => vec![error.to_string()] },
    })
}

fn answer(context: &Context, mut args: SignRemoteCertificate) -> CallResult<Value> {
    let host = &context.host;
    let Some(policy) = Policy::find(context.minion_view(), &args.signing_policy)? else {
        return fail("signing_policy must be specified and defined on signing minion");
    };
    if policy.minions.is_some() {
        let Some(peer) = args.more_kwargs.0.get_str(Nature::PEER_KEYWORD) else {
            return fail("minion sending this request could not be identified");
        };
        if !policy.permits(peer, |target| matches_on_master(context, target, peer))? {
            return fail(NOT_PERMITTED);
        }
    }
    let as_der = |certificate: Certificate| Value::Bytes(certificate.signed.der);
    if args.get_signing_policy_only {
        return Ok(for_requester(host, policy, as_der)?.into());
    }
    args.kwargs.retain(|key, _| !FOR_POLICY_ONLY.contains(&key.as_str().unwrap_or_default()));
    for key in ["public_key", "private_key", "csr"] {
        if args.kwargs.get(key).is_some_and(|value| is_path(host, value)) {
            return fail(format!("{key} must be given itself, since a request cannot name a file of the ca_server"));
        }
    }
    let options = CertificateOptions::of(&policy.apply_to(&args.kwargs))?;
    let (draft, signer) = Draft::with_signer(&Reader::of_host(host), &options)?;
    issue(host, &draft, &signer, &options).map(as_der)
}

fn matches_on_master(context: &Context, target: &str, peer: &str) -> CallResult<bool> {
    let arguments = map! { "expr" => target, "minion_id" => peer, "__kwarg__" => true };
    let call = Call::new("publish.runner").arg("match.compound_matches").arg(vec![Value::from(arguments)]);
    let unchecked = |reason: String| fail(format!("Could not check minion match for compound expression: {reason}"));
    match context.minion.call(&call) {
        Ok(returned) if returned.retcode == 0 => Ok(returned.value.get("res").and_then(Value::as_str) == Some(peer)),
        Ok(returned) => unchecked(returned.value.to_string()),
        Err(error) => unchecked(error.to_string()),
    }
}
