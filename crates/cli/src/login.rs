//! Making a request as a user of `external_auth`.

use anyhow::Context;
use clap::Args;
use natron_bus::client::{ClientRequest, Credentials};
use natron_bus::query::MakeToken;
use natron_config::MasterConfig;
use natron_secrets::Sensitive;
use nix::unistd::{AccessFlags, Uid, access};

use crate::master_socket::send_as;
use crate::saved_token::SavedToken;

/// What proves to the master who is asking.
pub enum Login {
    Password(Credentials),
    Token(Sensitive<String>),
}

impl Login {
    pub fn to_request(&self) -> ClientRequest {
        match self {
            Login::Password(credentials) => ClientRequest::Login(credentials.clone()),
            Login::Token(token) => ClientRequest::LoginWithToken(token.clone()),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Logging in")]
pub struct LoginArguments {
    /// Act as a user of this back end of `external_auth`: `pam`, `ldap` or `file`
    #[arg(short = 'a', long, visible_alias = "eauth", alias = "external-auth", value_name = "BACK_END")]
    auth: Option<String>,

    /// That user's name. It is asked for if it is not given
    #[arg(long, requires = "auth", value_name = "NAME")]
    username: Option<String>,

    /// Their password. It is asked for if it is not given, which keeps it from other users of this machine
    #[arg(long, requires = "auth")]
    password: Option<String>,

    /// Save a token in ~/.natron_token, so that later commands need no password until it expires
    #[arg(short = 'T', long, requires = "auth")]
    make_token: bool,
}

impl LoginArguments {
    /// `None` leaves it to the kernel to say who is asking.
    pub fn log_in(&self, config: &MasterConfig) -> anyhow::Result<Option<Login>> {
        if let Some(saved) = SavedToken::find(config).filter(|saved| self.can_use(saved, config)) {
            return Ok(Some(Login::Token(saved.issued.token)));
        }
        let Some(eauth) = self.auth.clone() else { return Ok(None) };
        let username = self.username.clone().map_or_else(ask_for_name, Ok).context("cannot read the user's name")?;
        let password = self.password.clone().map_or_else(|| rpassword::prompt_password("password: "), Ok);
        let password = password.context("cannot ask for the password on a terminal; give --password")?;
        let login = Login::Password(Credentials { eauth: eauth.clone(), username: username.clone(), password });
        if !self.make_token {
            return Ok(Some(login));
        }
        let issued = send_as(config, Some(&login), MakeToken)?.expect()?;
        let saved = SavedToken { master: config.socket_path(), eauth, username, issued };
        saved.save()?;
        Ok(Some(Login::Token(saved.issued.token)))
    }

    fn can_use(&self, saved: &SavedToken, config: &MasterConfig) -> bool {
        let Some(eauth) = &self.auth else {
            // As in Salt, a token does not change what the master's own user does without `-a`.
            return !Uid::effective().is_root() && access(&config.socket_path(), AccessFlags::W_OK).is_err();
        };
        let is_same_user = *eauth == saved.eauth && self.username.as_ref().is_none_or(|name| *name == saved.username);
        is_same_user && self.password.is_none() && !self.make_token
    }
}

fn ask_for_name() -> std::io::Result<String> {
    eprint!("username: ");
    let mut line = String::new();
    std::io::stdin().read_line(&mut line)?;
    Ok(line.trim().to_owned())
}
