//! `service.*`, on systemd.

use natron_engine::Context;
use natron_model::{CallError, CallResult, Registry, Returned, arguments, glob};
use natron_value::{Map, Value};

use super::systemd::{self, ControlOptions, Unit, UnitVerb};

pub fn register(registry: &mut Registry<Context>) {
    register_controls(registry);
    registry.add(status).add(show);
    registry.add(|context, args: Available| Ok(Unit::named(&args.name)?.status(&context.host)?.available));
    registry.add(|context, args: Missing| Ok(!Unit::named(&args.name)?.status(&context.host)?.available));
    registry.add(|context, args: Enabled| Ok(Unit::named(&args.name)?.is_enabled(&context.host)?));
    registry.add(|context, args: Disabled| Ok(!Unit::named(&args.name)?.is_enabled(&context.host)?));
    registry.add(|context, args: Masked| Ok(Unit::named(&args.name)?.is_masked(&context.host, args.runtime)));
    registry.add(|context, Mask { name, runtime }| {
        control(context, &name, UnitVerb::Mask { runtime }, ControlOptions::default())
    });
    registry.add(|context, Unmask { name, runtime }| {
        control(context, &name, UnitVerb::Unmask { runtime }, ControlOptions::default())
    });
    registry.add(|context, _: GetAll| Ok(Value::from_iter(systemd::all(&context.host)?)));
    registry.add(|context, _: GetRunning| Ok(Value::from_iter(systemd::running(&context.host)?)));
    registry.add(|context, _: GetEnabled| Ok(Value::from_iter(systemd::with_file_state(&context.host, "enabled")?)));
    registry.add(|context, _: GetDisabled| Ok(Value::from_iter(systemd::with_file_state(&context.host, "disabled")?)));
    registry.add(|context, _: GetStatic| Ok(Value::from_iter(systemd::with_file_state(&context.host, "static")?)));
    registry.add(|context, _: DaemonReload| Ok(systemd::daemon_reload(&context.host).map(|()| true)?));
}

/// Declares the functions that each run one verb of `systemctl` on a service.
macro_rules! controls {
    ($($(#[doc = $doc:literal])* $verb:ident for $function:literal;)*) => {
        arguments! {$(
            $(#[doc = $doc])*
            #[unsupported(root)]
            struct $verb for $function {
                /// A service, or another unit with its suffix.
                name: String,
                /// Returns without waiting for systemd to finish.
                no_block: bool = false,
                /// Removes a lasting mask first.
                unmask: bool = false,
                /// Removes a runtime mask first.
                unmask_runtime: bool = false,
            }
        )*}

        fn register_controls(registry: &mut Registry<Context>) {
            $(registry.add(|context, $verb { name, no_block, unmask, unmask_runtime }| {
                control(context, &name, UnitVerb::$verb, ControlOptions { no_block, unmask, unmask_runtime })
            });)*
        }
    };
}

controls! {
    /// Starts a service.
    Start for "service.start";
    /// Stops a service.
    Stop for "service.stop";
    /// Restarts a service, or starts it.
    Restart for "service.restart";
    /// Makes a service read its configuration again.
    Reload for "service.reload";
    /// Reloads a service, or restarts one that cannot reload.
    ForceReload for "service.force_reload";
    /// Makes a service start at boot.
    Enable for "service.enable";
    /// Keeps a service from starting at boot.
    Disable for "service.disable";
}

arguments! {
    /// Whether a service is running. For a pattern it returns a mapping.
    #[nature(read_only)]
    struct Status for "service.status" {
        /// A service or a pattern.
        name: String,
        /// Has no effect: systemd knows a service's processes.
        _sig: Option<String>,
    }

    /// The properties that systemd has of a service.
    #[unsupported(root)]
    #[nature(read_only)]
    struct Show for "service.show" {
        /// A service.
        name: String,
    }

    /// Whether a service exists.
    #[nature(read_only)]
    struct Available for "service.available" {
        /// A service.
        name: String,
    }

    /// Whether a service does not exist.
    #[nature(read_only)]
    struct Missing for "service.missing" {
        /// A service.
        name: String,
    }

    /// Whether a service starts at boot.
    #[unsupported(root)]
    #[nature(read_only)]
    struct Enabled for "service.enabled" {
        /// A service.
        name: String,
    }

    /// Whether a service does not start at boot.
    #[unsupported(root)]
    #[nature(read_only)]
    struct Disabled for "service.disabled" {
        /// A service.
        name: String,
    }

    /// Whether a service is masked.
    #[unsupported(root)]
    #[nature(read_only)]
    struct Masked for "service.masked" {
        /// A service.
        name: String,
        /// Asks about the mask that lasts until the next boot.
        runtime: bool = false,
    }

    /// Keeps a service from being started at all.
    #[unsupported(root)]
    struct Mask for "service.mask" {
        /// A service.
        name: String,
        /// Masks it only until the next boot.
        runtime: bool = false,
    }

    /// Removes a service's mask.
    #[unsupported(root)]
    struct Unmask for "service.unmask" {
        /// A service.
        name: String,
        /// Removes the mask that lasts until the next boot.
        runtime: bool = false,
    }

    /// Every unit and init script.
    #[unsupported(root)]
    #[nature(read_only)]
    struct GetAll for "service.get_all" {}

    /// The units that are running.
    #[nature(read_only)]
    struct GetRunning for "service.get_running" {}

    /// The units that start at boot.
    #[unsupported(root)]
    #[nature(read_only)]
    struct GetEnabled for "service.get_enabled" {}

    /// The units that could start at boot and do not.
    #[unsupported(root)]
    #[nature(read_only)]
    struct GetDisabled for "service.get_disabled" {}

    /// The units that can be neither enabled nor disabled.
    #[unsupported(root)]
    #[nature(read_only)]
    struct GetStatic for "service.get_static" {}

    /// Makes systemd read its unit files again.
    struct DaemonReload for "service.systemctl_reload" {}
}

fn control(context: &Context, name: &str, verb: UnitVerb, options: ControlOptions) -> CallResult<bool> {
    let host = &context.host;
    let unit = Unit::named(name)?;
    unit.control(host, verb, options)?;
    let should_run = matches!(verb, UnitVerb::Start | UnitVerb::Restart | UnitVerb::Reload | UnitVerb::ForceReload);
    if should_run
        && !options.no_block
        && let Some(ending) = unit.early_exit(host)?
        && !unit.status(host)?.has_finished()
    {
        return Err(CallError::failed(format!("Service {name} failed: {ending}")));
    }
    Ok(true)
}

fn status(Context { host, .. }: &Context, Status { name, .. }: Status) -> CallResult<Returned> {
    let is_active = |name: &str| CallResult::Ok(Unit::named(name)?.status(host)?.is_active());
    if !glob::is_pattern(&name) {
        return Ok(is_active(&name)?.into());
    }
    let mut known = systemd::all(host)?;
    known.extend(systemd::active_instances(host)?);
    let matching = known.into_iter().filter(|known| glob::matches(&name, known));
    let statuses = matching.map(|known| Ok((known.clone(), is_active(&known)?)));
    Ok(statuses.collect::<CallResult<Map>>()?.into())
}

fn show(context: &Context, Show { name }: Show) -> CallResult<Map> {
    let structured = |(key, text): (String, String)| {
        let value = match text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
            Some(fields) => Map::from_iter(fields.trim().split(" ; ").filter_map(|field| field.split_once('='))).into(),
            None if matches!(key.as_str(), "Before" | "After" | "Wants") => text.split_whitespace().collect(),
            None => Value::from(text),
        };
        (key, value)
    };
    Ok(Unit::named(&name)?.properties(&context.host)?.into_iter().map(structured).collect())
}
