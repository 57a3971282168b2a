//! A user who is logged in. Each screen stands for a command, and needs the same rights as that would through the API.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use natron_jobs::ClearResult;
use natron_model::target::{Target, TargetKind};
use natron_model::{Call, MinionId};
use natron_secrets::Secrets;
use natron_value::Map;

use super::address::{Address, Fields};
use super::login;
use super::page::{Problem, Shown};
use crate::Master;
use crate::access::{MasterFunction, Refusal, Rights, Token, User};
use crate::api::{Api, ApiState, Body, token_in_cookie};
use crate::ledger::HeldReport;
use crate::runners::{self, Caller, REFUSED, UNAVAILABLE};

#[derive(Clone)]
pub struct Visitor {
    pub api: Arc<Api>,
    pub user: User,
    pub token: Token,
    /// The address that they have asked for.
    pub here: Address,
}

/// Lets a request through only if it has a user. Anybody else gets the form to log in, at the same address.
pub async fn admit(State(api): ApiState, mut request: Request, next: Next) -> Response {
    let here = Address::of_request(request.uri());
    let Some(token) = token_in_cookie(request.headers()) else { return login::ask(&api, &request, here) };
    let user = match token.user_in_console(&api.master).await {
        Ok(user) => user,
        Err(error) if error.is::<Refusal>() => return login::ask(&api, &request, here),
        Err(error) => return Problem::from(error).into_response(),
    };
    let visitor = Visitor { api, user, token, here };
    request.extensions_mut().insert(visitor.clone());
    let mut response = next.run(request).await;
    response.extensions_mut().insert(visitor);
    response
}

impl FromRequestParts<Arc<Api>> for Visitor {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, _: &Arc<Api>) -> Shown<Visitor> {
        head.extensions.remove().ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "Log in first."))
    }
}

/// The fields of a form that was posted.
impl FromRequest<Arc<Api>> for Fields {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Arc<Api>) -> Shown<Fields> {
        Ok(Fields::read(&Body::from_request(request, api).await?.bytes))
    }
}

impl Visitor {
    pub fn master(&self) -> &Arc<Master> {
        &self.api.master
    }

    /// Knows how to tell a secret, and has yet to learn any.
    pub fn secrets(&self) -> Secrets {
        Secrets::new(&self.master().config.common.secret_keys)
    }

    /// Without their secrets, by the master's rules and by the minion's own.
    pub fn masked_grains(&self, report: Option<&HeldReport>, grains: &Map) -> Map {
        let masters = &self.master().config.common.secret_keys;
        let keys = report.map_or_else(|| masters.clone(), |report| report.secret_keys(masters));
        natron_secrets::grains::redacted(&Secrets::new(&keys), grains).into_inner()
    }

    fn has_client(&self, client: &str) -> bool {
        let is_it = |enabled: &String| enabled.strip_suffix("_async").unwrap_or(enabled) == client;
        self.user.is_masters_own() || self.api.config.clients.iter().any(is_it)
    }

    /// What the API has turned off stays off here.
    pub fn require_client(&self, client: &str) -> Shown<()> {
        if self.has_client(client) {
            return Ok(());
        }
        let reason = format!("This needs the client '{client}' in the master's `netapi_enable_clients`.");
        Err(Problem::new(StatusCode::FORBIDDEN, reason))
    }

    /// Whether to offer a function of the master's.
    pub fn could_call(&self, kind: MasterFunction, function: &str) -> bool {
        self.has_client(kind.name()) && self.user.could_call(kind, &Call::new(function))
    }

    pub fn could_start_jobs(&self) -> bool {
        self.has_client("local")
    }

    /// For a page that shows what this runner gives. The rights then say for which minions.
    pub async fn rights_for(&self, runner: &Call) -> Shown<Rights> {
        self.require_client("runner")?;
        self.user.authorise_call(MasterFunction::Runner, runner)?;
        Ok(self.user.rights(self.master()).await?)
    }

    pub fn require_on(&self, rights: &Rights, minion: &MinionId, function: &str) -> Shown<()> {
        match rights.may_read(&Call::new(function), minion) {
            true => Ok(()),
            false => Err(self.user.refusal(format_args!("run {function} on {minion}")).into()),
        }
    }

    /// Runs a function of the master's to its end, which authorises it.
    pub async fn call(&self, kind: MasterFunction, call: Call) -> Shown<ClearResult> {
        self.require_client(kind.name())?;
        let caller = Caller::new(self.master(), self.user.clone(), None);
        succeeded(runners::start(self.master(), kind, call, caller, None)?.await.map_err(anyhow::Error::from)?)
    }
}

pub fn succeeded(result: ClearResult) -> Shown<ClearResult> {
    let status = match result.retcode {
        0 => return Ok(result),
        REFUSED => StatusCode::FORBIDDEN,
        UNAVAILABLE => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::CONFLICT,
    };
    Err(Problem::new(status, result.into_value()))
}

impl Fields {
    /// Without a `tgt_type` it is compound, which takes globs, grains and all the rest.
    pub fn target(&self) -> Shown<Option<Target>> {
        let Some(expression) = self.get("tgt").map(str::trim).filter(|text| !text.is_empty()) else { return Ok(None) };
        let kind = match self.get("tgt_type") {
            Some(name) => TargetKind::from_name(name)?,
            None if expression.contains([' ', '@']) => TargetKind::Compound,
            None => TargetKind::Glob,
        };
        Ok(Some(Target::new(kind, expression)))
    }
}
