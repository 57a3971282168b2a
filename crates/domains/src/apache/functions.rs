//! `apache.a2enmod` and its kin.

use natron_engine::Context;
use natron_model::{CallResult, Registry, Returned, arguments};
use natron_value::map;

use super::item::{Item, Kind};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(check_mod_enabled).add(a2enmod).add(a2dismod);
    registry.add(check_site_enabled).add(a2ensite).add(a2dissite);
    registry.add(check_conf_enabled).add(a2enconf).add(a2disconf);
}

// The argument `mod` is a keyword of Rust's, so its field has an underscore although it is read.
arguments! {
    /// Tells whether a module is enabled.
    #[nature(read_only, needs_program("a2enmod"))]
    struct CheckModule for "apache.check_mod_enabled" {
        /// Its name.
        _mod: String,
    }

    /// Enables a module.
    #[nature(needs_program("a2enmod"))]
    struct EnableModule for "apache.a2enmod" {
        /// Its name.
        _mod: String,
    }

    /// Disables a module.
    #[nature(needs_program("a2enmod"))]
    struct DisableModule for "apache.a2dismod" {
        /// Its name.
        _mod: String,
    }

    /// Tells whether a site is enabled.
    #[nature(read_only, needs_program("a2ensite"))]
    struct CheckSite for "apache.check_site_enabled" {
        /// Its name.
        site: String,
    }

    /// Enables a site.
    #[nature(needs_program("a2ensite"))]
    struct EnableSite for "apache.a2ensite" {
        /// Its name.
        site: String,
    }

    /// Disables a site.
    #[nature(needs_program("a2ensite"))]
    struct DisableSite for "apache.a2dissite" {
        /// Its name.
        site: String,
    }

    /// Tells whether a configuration file is enabled.
    #[nature(read_only, needs_program("a2enconf"))]
    struct CheckConf for "apache.check_conf_enabled" {
        /// Its name.
        conf: String,
    }

    /// Enables a configuration file.
    #[nature(needs_program("a2enconf"))]
    struct EnableConf for "apache.a2enconf" {
        /// Its name.
        conf: String,
    }

    /// Disables a configuration file.
    #[nature(needs_program("a2enconf"))]
    struct DisableConf for "apache.a2disconf" {
        /// Its name.
        conf: String,
    }
}

fn is_enabled(context: &Context, kind: Kind, name: &str) -> CallResult<bool> {
    let item = Item::new(kind, name)?.or_alias(|path| Ok(context.host.exists(path)))?;
    Ok(context.host.is_symlink(item.link()))
}

fn switch(context: &Context, kind: Kind, name: &str, enables: bool) -> CallResult {
    let item = Item::new(kind, name)?.or_alias(|path| Ok(context.host.exists(path)))?;
    let noun = match kind {
        Kind::Module => "Mod",
        Kind::Site => "Site",
        Kind::Conf => "Conf",
    };
    let [verb, result] = if enables { ["Enable", "enabled"] } else { ["Disable", "disabled"] };
    let is_found = context.host.exists(item.file()) || context.host.is_symlink(item.link());
    if is_found {
        item.switch(&context.host, enables)?;
    }
    let status = format!("{noun} {name} {}", if is_found { result } else { "Not found" });
    let value = map! { "Name" => format!("Apache2 {verb} {noun}"), noun => name, "Status" => status };
    Ok(Returned { value: value.into(), retcode: i32::from(!is_found) })
}

fn check_mod_enabled(context: &Context, args: CheckModule) -> CallResult<bool> {
    is_enabled(context, Kind::Module, &args._mod)
}

fn a2enmod(context: &Context, args: EnableModule) -> CallResult<Returned> {
    switch(context, Kind::Module, &args._mod, true)
}

fn a2dismod(context: &Context, args: DisableModule) -> CallResult<Returned> {
    switch(context, Kind::Module, &args._mod, false)
}

fn check_site_enabled(context: &Context, args: CheckSite) -> CallResult<bool> {
    is_enabled(context, Kind::Site, &args.site)
}

fn a2ensite(context: &Context, args: EnableSite) -> CallResult<Returned> {
    switch(context, Kind::Site, &args.site, true)
}

fn a2dissite(context: &Context, args: DisableSite) -> CallResult<Returned> {
    switch(context, Kind::Site, &args.site, false)
}

fn check_conf_enabled(context: &Context, args: CheckConf) -> CallResult<bool> {
    is_enabled(context, Kind::Conf, &args.conf)
}

fn a2enconf(context: &Context, args: EnableConf) -> CallResult<Returned> {
    switch(context, Kind::Conf, &args.conf, true)
}

fn a2disconf(context: &Context, args: DisableConf) -> CallResult<Returned> {
    switch(context, Kind::Conf, &args.conf, false)
}
