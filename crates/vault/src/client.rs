//! Requests with a token, for the length of one function's call.

use natron_host::Host;
use natron_value::{Map, Value};

use crate::error::{VaultError, VaultResult};
use crate::issue::Grant;
use crate::login::{Login, Token, not_absent};
use crate::server::{Request, Server};
use crate::settings::Section;
use crate::{Caller, sdb};

pub struct Client<'a> {
    caller: &'a dyn Caller,
    host: Host,
    server: Server,
    /// `None` if the tokens come from the master.
    login: Option<Login>,
    /// The master's latest token. What is left of it is revoked in the end.
    issued: Option<Token>,
    /// Set once a lease hangs on that token, or the server is out of reach.
    skips_revocation: bool,
}

impl<'a> Client<'a> {
    pub fn connect(caller: &'a dyn Caller) -> VaultResult<Client<'a>> {
        let host = caller.machine();
        if caller.logs_in() {
            let opts = own_config(caller)?;
            let mut vault = Section::of(&opts)?;
            let server = Server::read(vault.section("server")?, vault.section("client")?, &opts)?;
            let login = Some(Login::read(vault.section("auth")?)?);
            return Ok(Client { caller, host, server, login, issued: None, skips_revocation: false });
        }
        let grant = caller.ask_master()?;
        let server = granted_server(&grant, &sdb::with_vault_resolved(&host, caller.config())?)?;
        let issued = Some(open(&host, &server, &grant)?);
        Ok(Client { caller, host, server, login: None, issued, skips_revocation: false })
    }

    pub fn send(&mut self, request: &Request) -> VaultResult<Value> {
        self.exchange(request, true)
    }

    /// For the few paths that Vault does not count among a token's uses.
    pub fn send_uncounted(&mut self, request: &Request) -> VaultResult<Value> {
        self.exchange(request, false)
    }

    /// Leaves the master's token valid, since Vault ends whatever a token has made along with it.
    pub fn keep_token(&mut self) {
        self.skips_revocation = true;
    }

    /// Logs in or renews if that is due, and gives the own token.
    pub fn own_token(&self) -> VaultResult<Option<Token>> {
        self.login.as_ref().map(|login| login.token(&self.host, &self.server, false)).transpose()
    }

    fn exchange(&mut self, request: &Request, counts: bool) -> VaultResult<Value> {
        let Client { host, server, .. } = &*self;
        if let Some(login) = &self.login {
            let token = login.token(host, server, counts)?;
            return match server.send(host, request, Some(&token.text)) {
                Err(VaultError::Denied { .. }) if login.drop_if_revoked(host, server, &token) => {
                    server.send(host, request, Some(&login.token(host, server, counts)?.text))
                }
                answer => answer,
            };
        }
        let mut token = match self.issued.clone().filter(|token| !token.is_spent()) {
            Some(token) => token,
            None => open(host, server, &self.caller.ask_master()?)?,
        };
        let answer = server.send(host, request, Some(&token.text));
        if counts {
            token.count_use();
        }
        self.issued = Some(token);
        self.skips_revocation |= match &answer {
            Ok(answer) => answer.get("lease_id").is_some_and(Value::is_truthy),
            Err(error) => matches!(error, VaultError::Unreachable { .. }),
        };
        answer
    }
}

impl Drop for Client<'_> {
    fn drop(&mut self) {
        let Some(token) = self.issued.take().filter(|token| !token.is_spent() && !self.skips_revocation) else {
            return;
        };
        let revoke = Request::post("auth/token/revoke-self", Map::new());
        if let Err(error) = revoke.and_then(|request| self.server.send(&self.host, &request, Some(&token.text))) {
            tracing::debug!("cannot revoke a token that is no longer needed: {error}");
        }
    }
}

/// The caller's config, with the `sdb://` addresses of its `vault` followed.
pub fn own_config(caller: &dyn Caller) -> VaultResult<Map> {
    let opts = caller.config();
    if !opts.get("vault").is_some_and(Value::is_truthy) {
        return Err("the config has no 'vault', which says where Vault is and how to log in".to_owned().into());
    }
    Ok(sdb::with_vault_resolved(&caller.machine(), opts)?)
}

/// The master's server. A minion's own config can choose among its URLs, and has the last word on `verify` and `client`.
fn granted_server(grant: &Grant, opts: &Map) -> Result<Server, String> {
    let mut vault = Section::of(opts)?;
    let mut own = vault.section("server")?;
    let mut server = grant.server.clone();
    if let Some(url) = own.take::<Value>("url")?.filter(|url| server.get("url") != Some(url)) {
        if server.get("url_alts").is_some_and(|others| others.one_or_many().contains(&url)) {
            server.insert("url", url);
        } else {
            tracing::warn!("{}", own.problem("url", "is not used, since the master's 'url_alts' lacks it"));
        }
    }
    if let Some(verify) = own.take::<Value>("verify")? {
        server.insert("verify", verify);
    }
    let mut client = grant.client.clone();
    client.update(vault.section("client")?.rest());
    Server::read(Section::new("vault:server", server), Section::new("vault:client", client), opts)
}

/// Takes the token out of its wrapping, which can be done only once.
fn open(host: &Host, server: &Server, grant: &Grant) -> VaultResult<Token> {
    let mut token = match grant.wrapping_token() {
        Some(wrapping) => {
            let answer = server.send(host, &Request::post("sys/wrapping/unwrap", Map::new())?, Some(wrapping));
            Token::from_answer(&answer.map_err(not_absent)?)?
        }
        None => Token::from_answer(&grant.answer)?,
    };
    // Older servers do not tell the number of uses.
    token.uses_left = token.uses_left.or(Some(grant.uses).filter(|uses| *uses > 0));
    Ok(token)
}
