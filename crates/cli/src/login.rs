//! Making a request as a user of `external_auth`.

use anyhow::Context;
use clap::Args;
use natron_bus::client::Credentials;

#[derive(Args)]
#[command(next_help_heading = "Logging in")]
pub struct LoginArguments {
    /// Act as a user of this back end of `external_auth`, which can only be `file`
    #[arg(short = 'a', long, visible_alias = "eauth", alias = "external-auth", value_name = "BACK_END")]
    auth: Option<String>,

    /// That user's name. It is asked for if it is not given
    #[arg(long, requires = "auth", value_name = "NAME")]
    username: Option<String>,

    /// Their password. It is asked for if it is not given, which keeps it from other users of this machine
    #[arg(long, requires = "auth")]
    password: Option<String>,
}

impl LoginArguments {
    pub fn credentials(&self) -> anyhow::Result<Option<Credentials>> {
        let Some(eauth) = self.auth.clone() else { return Ok(None) };
        let username = self.username.clone().map_or_else(ask_for_name, Ok).context("cannot read the user's name")?;
        let password = self.password.clone().map_or_else(|| rpassword::prompt_password("password: "), Ok);
        let password = password.context("cannot ask for the password on a terminal; give --password")?;
        Ok(Some(Credentials { eauth, username, password }))
    }
}

fn ask_for_name() -> std::io::Result<String> {
    eprint!("username: ");
    let mut line = String::new();
    std::io::stdin().read_line(&mut line)?;
    Ok(line.trim().to_owned())
}
