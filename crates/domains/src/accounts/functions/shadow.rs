//! `shadow.*`.

use natron_engine::Context;
use natron_model::{CallError, CallResult, Registry, Secrecy, arguments};
use natron_value::{Map, map};

use crate::accounts::client::crypt::{CryptScheme, hash_password};
use crate::accounts::client::shadow::{Ageing, Shadow, ShadowChange, change_shadow, read_shadow};

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(info)
        .add(gen_password)
        .add(|context, args: SetPassword| change(context, &args.name, ShadowChange::Hash(args.password)))
        .add(|context, args: DelPassword| change(context, &args.name, ShadowChange::Empty))
        .add(|context, args: LockPassword| set_locked(context, &args.name, true))
        .add(|context, args: UnlockPassword| set_locked(context, &args.name, false))
        .add(|context, args: SetDate| set_days(context, &args.name, Ageing::LastChange, args.date))
        .add(|context, args: SetMindays| set_days(context, &args.name, Ageing::Minimum, args.mindays))
        .add(|context, args: SetMaxdays| set_days(context, &args.name, Ageing::Maximum, args.maxdays))
        .add(|context, args: SetWarndays| set_days(context, &args.name, Ageing::Warning, args.warndays))
        .add(|context, args: SetInactdays| set_days(context, &args.name, Ageing::Inactive, args.inactdays))
        .add(|context, args: SetExpire| set_days(context, &args.name, Ageing::Expiry, args.expire));
}

arguments! {
    /// Returns a user's password hash and its ageing. For an unknown user every field is empty.
    #[unsupported(root)]
    #[nature(read_only, varies, returns_secret(Secrecy::Possible))]
    struct Info for "shadow.info" {
        /// The user.
        name: String,
    }

    /// Hashes a password for `shadow.set_password` or `user.present`.
    #[secret(password)]
    #[nature(read_only, varies, returns_secret(Secrecy::Possible))]
    struct GenPassword for "shadow.gen_password" {
        /// The password.
        password: String,
        /// The salt. By default a random one.
        crypt_salt: Option<String>,
        /// `sha512` or `sha256`.
        algorithm: String = "sha512",
    }

    /// Sets a user's password hash.
    #[unsupported(root)]
    #[secret(password)]
    #[nature(varies, returns_secret(Secrecy::Possible))]
    struct SetPassword for "shadow.set_password" {
        /// The user.
        name: String,
        /// The hash.
        password: String,
        /// Has no effect: a hash is never put on a command line.
        _use_usermod: bool = false,
    }

    /// Empties a user's password.
    #[unsupported(root)]
    #[nature(varies, returns_secret(Secrecy::Possible))]
    struct DelPassword for "shadow.del_password" {
        /// The user.
        name: String,
    }

    /// Locks a user's password.
    #[unsupported(root)]
    #[nature(varies, returns_secret(Secrecy::Possible))]
    struct LockPassword for "shadow.lock_password" {
        /// The user.
        name: String,
    }

    /// Unlocks a user's password.
    #[unsupported(root)]
    #[nature(varies, returns_secret(Secrecy::Possible))]
    struct UnlockPassword for "shadow.unlock_password" {
        /// The user.
        name: String,
    }

    /// Sets the day of the password's last change.
    #[unsupported(root)]
    #[nature(varies, returns_secret(Secrecy::Possible))]
    struct SetDate for "shadow.set_date" {
        /// The user.
        name: String,
        /// Days since 1970.
        date: i64,
    }

    /// Sets how long a password must be kept.
    #[unsupported(root)]
    #[nature(varies, returns_secret(Secrecy::Possible))]
    struct SetMindays for "shadow.set_mindays" {
        /// The user.
        name: String,
        /// The number of days.
        mindays: i64,
    }

    /// Sets how long a password may be kept.
    #[unsupported(root)]
    #[nature(varies, returns_secret(Secrecy::Possible))]
    struct SetMaxdays for "shadow.set_maxdays" {
        /// The user.
        name: String,
        /// The number of days.
        maxdays: i64,
    }

    /// Sets how long before a password expires its user is warned.
    #[unsupported(root)]
    #[nature(varies, returns_secret(Secrecy::Possible))]
    struct SetWarndays for "shadow.set_warndays" {
        /// The user.
        name: String,
        /// The number of days.
        warndays: i64,
    }

    /// Sets how long an expired password still works.
    #[unsupported(root)]
    #[nature(varies, returns_secret(Secrecy::Possible))]
    struct SetInactdays for "shadow.set_inactdays" {
        /// The user.
        name: String,
        /// The number of days.
        inactdays: i64,
    }

    /// Sets the day on which an account expires.
    #[unsupported(root)]
    #[nature(varies, returns_secret(Secrecy::Possible))]
    struct SetExpire for "shadow.set_expire" {
        /// The user.
        name: String,
        /// Days since 1970, or -1 for never.
        expire: i64,
    }
}

/// What `shadow.info` returns. Without an entry every field is empty.
pub fn shadow_info(name: &str, shadow: Option<&Shadow>) -> Map {
    let mut info = match shadow {
        Some(shadow) => map! { "name" => name, "passwd" => &shadow.hash },
        None => map! { "name" => "", "passwd" => "" },
    };
    for (key, field) in Ageing::NAMED {
        match shadow {
            Some(shadow) => info.insert(key, shadow.days(field)),
            None => info.insert(key, ""),
        };
    }
    info
}

fn info(context: &Context, args: Info) -> CallResult<Map> {
    let shadow = read_shadow(&context.host, &args.name)?;
    Ok(shadow_info(&args.name, shadow.as_ref()))
}

fn gen_password(_: &Context, args: GenPassword) -> CallResult<String> {
    let scheme = match args.algorithm.as_str() {
        "sha512" => CryptScheme::Sha512,
        "sha256" => CryptScheme::Sha256,
        other => return Err(CallError::arguments(format!("Natron does not support the password hash '{other}'"))),
    };
    Ok(hash_password(&args.password, scheme, args.crypt_salt.as_deref())?)
}

/// `usermod` succeeds without unlocking an account that would be left with no password.
fn set_locked(context: &Context, name: &str, locked: bool) -> CallResult<bool> {
    change(context, name, ShadowChange::Locked(locked))?;
    Ok(read_shadow(&context.host, name)?.is_some_and(|shadow| shadow.is_locked() == locked))
}

fn set_days(context: &Context, name: &str, field: Ageing, days: i64) -> CallResult<bool> {
    change(context, name, ShadowChange::Days(field, days))
}

fn change(context: &Context, name: &str, change: ShadowChange) -> CallResult<bool> {
    change_shadow(&context.host, name, &change)?;
    Ok(true)
}
