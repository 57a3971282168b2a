//! Translating Salt's arguments for a container into the API's fields.

use natron_model::{FromArgument, ParameterKind, did_you_mean};
use natron_value::{Map, Value, map};

use super::endpoint::{self, Endpoints};
use super::ports;
use crate::docker::client::Document;
use crate::docker::input::{
    self, Given, Parsed, Translation, flag, integer, invalid, labels, list, options, size, text,
};
use crate::docker::names::{Name, Reference};
use crate::docker::stamp::Stamp;

pub const CONFIG: &[Translation] = &[
    ("command", "Cmd", command),
    ("domainname", "Domainname", text),
    ("entrypoint", "Entrypoint", entrypoint),
    ("environment", "Env", environment),
    ("healthcheck", "Healthcheck", healthcheck),
    ("hostname", "Hostname", text),
    ("labels", "Labels", labels),
    ("mac_address", "MacAddress", text),
    ("network_disabled", "NetworkDisabled", flag),
    ("ports", "ExposedPorts", ports::exposed),
    ("stdin_open", "OpenStdin", flag),
    ("stop_signal", "StopSignal", text),
    ("stop_timeout", "StopTimeout", integer),
    ("tty", "Tty", flag),
    ("user", "User", user),
    ("volumes", "Volumes", volumes),
    ("working_dir", "WorkingDir", |path| absolute(path.to_string()).map(Value::from)),
];

pub const HOST_CONFIG: &[Translation] = &[
    ("auto_remove", "AutoRemove", flag),
    ("binds", "Binds", binds),
    ("blkio_weight", "BlkioWeight", integer),
    ("blkio_weight_device", "BlkioWeightDevice", |value| by_device(value, "Weight", integer)),
    ("cap_add", "CapAdd", list),
    ("cap_drop", "CapDrop", list),
    ("cgroup_parent", "CgroupParent", text),
    ("cgroupns", "CgroupnsMode", text),
    ("cpu_period", "CpuPeriod", integer),
    ("cpu_quota", "CpuQuota", integer),
    ("cpu_rt_period", "CpuRealtimePeriod", integer),
    ("cpu_rt_runtime", "CpuRealtimeRuntime", integer),
    ("cpu_shares", "CpuShares", integer),
    ("cpuset_cpus", "CpusetCpus", text),
    ("cpuset_mems", "CpusetMems", text),
    ("device_cgroup_rules", "DeviceCgroupRules", list),
    ("device_read_bps", "BlkioDeviceReadBps", |value| by_device(value, "Rate", size)),
    ("device_read_iops", "BlkioDeviceReadIOps", |value| by_device(value, "Rate", integer)),
    ("device_requests", "DeviceRequests", api_objects),
    ("device_write_bps", "BlkioDeviceWriteBps", |value| by_device(value, "Rate", size)),
    ("device_write_iops", "BlkioDeviceWriteIOps", |value| by_device(value, "Rate", integer)),
    ("devices", "Devices", devices),
    ("dns", "Dns", list),
    ("dns_opt", "DnsOptions", list),
    ("dns_search", "DnsSearch", list),
    ("extra_hosts", "ExtraHosts", extra_hosts),
    ("group_add", "GroupAdd", list),
    ("init", "Init", flag),
    ("ipc_mode", "IpcMode", text),
    ("isolation", "Isolation", text),
    ("links", "Links", |value| input::links(value).map(Value::from)),
    ("log_config", "LogConfig", log_config),
    ("mem_limit", "Memory", size),
    ("mem_reservation", "MemoryReservation", size),
    ("mem_swappiness", "MemorySwappiness", integer),
    ("memswap_limit", "MemorySwap", size),
    ("mounts", "Mounts", api_objects),
    ("nano_cpus", "NanoCpus", integer),
    ("network_mode", "NetworkMode", text),
    ("oom_kill_disable", "OomKillDisable", flag),
    ("oom_score_adj", "OomScoreAdj", integer),
    ("pid_mode", "PidMode", text),
    ("pids_limit", "PidsLimit", integer),
    ("port_bindings", "PortBindings", ports::bindings),
    ("privileged", "Privileged", flag),
    ("publish_all_ports", "PublishAllPorts", flag),
    ("read_only", "ReadonlyRootfs", flag),
    ("restart_policy", "RestartPolicy", restart_policy),
    ("runtime", "Runtime", text),
    ("security_opt", "SecurityOpt", list),
    ("shm_size", "ShmSize", size),
    ("storage_opt", "StorageOpt", options),
    ("sysctls", "Sysctls", options),
    ("tmpfs", "Tmpfs", |value| input::pairs(value, ':', Some("")).map(input::with_text_values)),
    ("ulimits", "Ulimits", ulimits),
    ("userns_mode", "UsernsMode", text),
    ("uts_mode", "UTSMode", text),
    ("volume_driver", "VolumeDriver", text),
    ("volumes_from", "VolumesFrom", list),
];

const ALIASES: &[(&str, &str)] = &[
    ("cmd", "command"),
    ("cpuset", "cpuset_cpus"),
    ("dns_option", "dns_opt"),
    ("env", "environment"),
    ("expose", "ports"),
    ("interactive", "stdin_open"),
    ("ipc", "ipc_mode"),
    ("label", "labels"),
    ("memory", "mem_limit"),
    ("memory_swap", "memswap_limit"),
    ("publish", "port_bindings"),
    ("publish_all", "publish_all_ports"),
    ("restart", "restart_policy"),
    ("rm", "auto_remove"),
    ("security_opts", "security_opt"),
    ("sysctl", "sysctls"),
    ("ulimit", "ulimits"),
    ("user_ns_mode", "userns_mode"),
    ("volume", "volumes"),
    ("workdir", "working_dir"),
];

/// Salt passes these on to the engine, or refuses them.
const LACKING: &[&str] = &[
    "cpu_count",
    "cpu_group",
    "cpu_percent",
    "follow",
    "init_path",
    "kernel_memory",
    "lxc_conf",
    "networking_config",
    "platform",
    "use_config_proxy",
];

/// What a container is to be created with. A field that asks for nothing is left out.
#[derive(Clone)]
pub struct Settings {
    pub config: Map,
    pub host_config: Map,
    /// `None` leaves them to the engine and to other states.
    pub networks: Option<Endpoints>,
    detaches: bool,
    /// One for each keyword that means nothing to Salt either.
    pub warnings: Vec<String>,
}

impl FromArgument for Settings {
    const EXPECTS: &'static str = "any value";
    const KIND: ParameterKind = ParameterKind::Keywords;
    const OPTIONAL: bool = true;

    fn from_value(keywords: Value) -> Parsed<Settings> {
        let mut given = Given::new(keywords, ALIASES)?;
        let mut config = translate(&mut given, CONFIG)?;
        let mut host_config = translate(&mut given, HOST_CONFIG)?;
        let log_driver = given.take("log_driver", text)?;
        let log_options = given.take("log_opt", options)?;
        if !host_config.contains_key("LogConfig") && (log_driver.is_some() || log_options.is_some()) {
            let driver = log_driver.unwrap_or("none".into());
            host_config
                .insert("LogConfig", map! { "Type" => driver, "Config" => log_options.unwrap_or(Map::new().into()) });
        }
        host_config.update(&given.take("host_config", input::mapping)?.unwrap_or_default());

        let mut exposed = config.section("ExposedPorts");
        for port in host_config.section("PortBindings").keys() {
            exposed.insert(port, Map::new());
        }
        config.insert("ExposedPorts", exposed);
        for fields in [&mut config, &mut host_config] {
            fields.retain(|field, value| asks_for_something(&field.to_string(), value));
        }

        let networks = given.take("networks", |networks| Ok(networks.clone()))?;
        let networks = networks.map(|networks| endpoint::parse_networks(&networks, &given));
        let settings = Settings {
            config,
            host_config,
            networks: networks.transpose().map_err(|reason| invalid("networks", &reason))?,
            detaches: given.take("detach", flag)?.is_some_and(|detach| detach.is_truthy()),
            warnings: given.rest().iter().map(|name| warn_of(name)).collect::<Parsed<_>>()?,
        };
        settings.check(&given)?;
        Ok(settings)
    }
}

fn translate(given: &mut Given, translations: &[Translation]) -> Parsed<Map> {
    let mut fields = Map::new();
    for (argument, field, convert) in translations {
        if let Some(value) = given.take(argument, convert)? {
            fields.insert(*field, value);
        }
    }
    Ok(fields)
}

fn asks_for_something(field: &str, value: &Value) -> bool {
    match field {
        "MemorySwappiness" | "StopTimeout" => true,
        "NetworkMode" => !matches!(value.as_str(), Some("" | "default" | "bridge")),
        "RestartPolicy" => !matches!(value.text("Name").as_str(), "" | "no"),
        _ => value.is_truthy(),
    }
}

fn warn_of(keyword: &str) -> Parsed<String> {
    if LACKING.contains(&keyword) {
        return Err(format!("has '{keyword}', which Natron does not support"));
    }
    let known = CONFIG.iter().chain(HOST_CONFIG).map(|(argument, ..)| *argument);
    Ok(format!("'{keyword}' is not a setting of a container, and has no effect.{}", did_you_mean(keyword, known)))
}

impl Settings {
    fn check(&self, given: &Given) -> Parsed<()> {
        let host = &self.host_config;
        if host.flag("PortBindings") && host.flag("PublishAllPorts") {
            return Err(invalid("port_bindings", "Cannot be used when publish_all_ports=True"));
        }
        if self.config.flag("Hostname") && host.text("NetworkMode") == "host" {
            return Err(invalid("hostname", "Cannot be used when network_mode is host"));
        }
        for address in host.texts("Dns") {
            given.check_address("dns", &address)?;
        }
        for entry in host.texts("ExtraHosts") {
            match entry.split_once(':') {
                Some((_, "host-gateway")) | None => {}
                Some((_, address)) => given.check_address("extra_hosts", address)?,
            }
        }
        for binding in host.section("PortBindings").values().flat_map(Value::one_or_many) {
            if binding.flag("HostIp") {
                given.check_address("port_bindings", &binding.text("HostIp"))?;
            }
        }
        Ok(())
    }

    /// `Config` with the stamp among its labels.
    pub fn stamped_config(&self) -> Map {
        let stamp = Stamp::of(self.config.iter().chain(&self.host_config));
        let mut config = self.config.clone();
        config.insert("Labels", stamp.added_to(self.config.section("Labels")));
        config
    }

    /// The content of `POST /containers/create`.
    pub fn request(&self, image: &Reference) -> Map {
        let mut request = self.stamped_config();
        let attaches_input = !self.detaches && self.config.flag("OpenStdin");
        request.update(&map! {
            "Image" => if image.is_id() { image.to_string() } else { image.full() },
            "AttachStdin" => attaches_input,
            "StdinOnce" => attaches_input,
            "AttachStdout" => !self.detaches,
            "AttachStderr" => !self.detaches,
            "HostConfig" => self.host_config.clone(),
        });
        if let Some(network) = self.first_network()
            && let Some(endpoint) = self.networks.as_ref().and_then(|networks| networks.get(&network))
        {
            request.insert(
                "NetworkingConfig",
                map! { "EndpointsConfig" => map! { network.as_str() => endpoint.request() } },
            );
        }
        request
    }

    /// The network that the engine connects a new container to, if any.
    pub fn first_network(&self) -> Option<Name> {
        match self.host_config.text("NetworkMode").as_str() {
            "" => Some(Name::default_network()),
            // podman's own modes.
            "private" | "slirp4netns" | "pasta" => None,
            mode => Name::parse(mode).ok().filter(|network| !network.is_network_mode()),
        }
    }

    /// The argument `networks`, by the names that [`ContainerState`](super::ContainerState) has for them.
    pub fn endpoints(&self, is_podman: bool) -> Option<Endpoints> {
        let networks = self.networks.clone()?.into_iter().filter(|(network, _)| !network.is_network_mode());
        Some(networks.map(|(network, endpoint)| (endpoint::usual_name(network, is_podman), endpoint)).collect())
    }

    /// The engine creates those that are missing.
    pub fn named_volumes(&self) -> Vec<Name> {
        let binds = self.host_config.texts("Binds");
        let bound = binds.iter().filter_map(|bind| Some(bind.split_once(':')?.0.to_owned()));
        let mounted = self.host_config.items("Mounts").into_iter().map(|mount| mount.text("Source"));
        let sources = bound.chain(mounted).filter(|source| !source.starts_with('/'));
        sources.filter_map(|source| Name::parse(&source).ok()).collect()
    }

    /// The other containers that the engine needs for creating this one.
    pub fn needed_containers(&self) -> Vec<Name> {
        let entries = ["VolumesFrom", "Links"].into_iter().flat_map(|field| self.host_config.texts(field));
        entries.filter_map(|entry| Name::parse(entry.split(':').next()?).ok()).collect()
    }
}

fn command(value: &Value) -> Parsed {
    match value {
        Value::List(words) => Ok(words.iter().map(Value::to_string).collect()),
        line => split_command(&line.to_string()).map(Value::from),
    }
}

/// As a shell would, except that `#` starts no comment.
pub fn split_command(line: &str) -> Parsed<Vec<String>> {
    // No command can hold a NUL, so one can stand in for the character that shlex treats specially.
    let words = (!line.contains('\0')).then(|| shlex::split(&line.replace('#', "\0"))).flatten();
    let words = words.ok_or("it has an open quotation or a NUL")?;
    Ok(words.iter().map(|word| word.replace('\0', "#")).collect())
}

/// One empty word tells the engine to drop the image's.
fn entrypoint(value: &Value) -> Parsed {
    command(value).map(|words| if words.is_truthy() { words } else { vec![""].into() })
}

fn environment(value: &Value) -> Parsed {
    let mut entries = Vec::new();
    for (name, value) in input::pairs(value, '=', None)? {
        if !name.is_truthy() || name.to_string().contains('=') {
            return Err("a variable's name is empty or has '='".to_owned());
        }
        entries.push(if value.is_null() { name.to_string() } else { format!("{name}={value}") });
    }
    entries.sort();
    Ok(entries.into())
}

/// Times are in nanoseconds.
fn healthcheck(value: &Value) -> Parsed {
    let mut check = Map::new();
    for (key, value) in input::mapping(value)? {
        let fields = ["Test", "Interval", "Timeout", "Retries", "StartPeriod", "StartInterval"];
        let spelling = key.to_string().replace('_', "");
        let field = fields.into_iter().find(|field| field.eq_ignore_ascii_case(&spelling));
        match (field, &value) {
            (None, _) => return Err(format!("'{key}' is not a setting of a health check")),
            (_, Value::Null) => None,
            (Some("Test"), Value::List(_)) => check.insert("Test", command(&value)?),
            (Some("Test"), line) => check.insert("Test", vec!["CMD-SHELL".to_owned(), line.to_string()]),
            (Some(field), _) => check.insert(field, integer(&value)?),
        };
    }
    Ok(check.into())
}

fn user(value: &Value) -> Parsed {
    match value {
        Value::Int(uid) if *uid < 0 => Err(format!("'{uid}' is an invalid uid")),
        Value::Int(_) | Value::Str(_) => text(value),
        _ => Err("Value must be a username or uid".to_owned()),
    }
}

fn absolute(path: String) -> Parsed<String> {
    if path.starts_with('/') { Ok(path) } else { Err(format!("'{path}' is not an absolute path")) }
}

fn volumes(value: &Value) -> Parsed {
    let paths = input::words(value)?.into_iter().map(|path| Ok((absolute(path)?, Map::new())));
    paths.collect::<Parsed<Map>>().map(Value::from)
}

fn binds(value: &Value) -> Parsed {
    let mut binds = Vec::new();
    for item in input::items(value) {
        match item.as_map() {
            Some(targets) => {
                for (source, target) in targets {
                    binds.push(format!("{source}:{}", bind_target(target)?));
                }
            }
            None => binds.push(item.to_string()),
        }
    }
    Ok(binds.into())
}

fn bind_target(target: &Value) -> Parsed<String> {
    if !target.is_collection() {
        return Ok(format!("{target}:rw"));
    }
    let target = input::mapping(target)?;
    let path = target.get("bind").ok_or("a mapping needs the key 'bind'")?;
    let mode = match (target.get("mode"), target.get("ro")) {
        (Some(_), Some(_)) => return Err("'mode' and 'ro' cannot both be used".to_owned()),
        (Some(mode), None) => mode.to_string(),
        (None, Some(read_only)) if flag(read_only)?.is_truthy() => "ro".to_owned(),
        _ => "rw".to_owned(),
    };
    Ok(match target.get("propagation") {
        Some(propagation) => format!("{path}:{mode},{propagation}"),
        None => format!("{path}:{mode}"),
    })
}

/// Converts each item that is text. A mapping is already in the API's form.
fn objects(value: &Value, convert: impl Fn(&str) -> Parsed<Map>) -> Parsed {
    let object = |item: Value| if let Value::Map(object) = item { Ok(object) } else { convert(&item.to_string()) };
    input::items(value).into_iter().map(object).collect()
}

fn api_objects(value: &Value) -> Parsed {
    objects(value, |_| Err("each item must be a mapping with the Engine API's fields".to_owned()))
}

fn by_device(value: &Value, field: &str, convert: fn(&Value) -> Parsed) -> Parsed {
    objects(value, |item| {
        let (path, amount) =
            item.split_once(':').ok_or_else(|| format!("'{item}' contains 1 value(s) (expected 2)"))?;
        Ok(map! { "Path" => absolute(path.to_owned())?, field => convert(&amount.into())? })
    })
}

fn devices(value: &Value) -> Parsed {
    objects(value, |item| {
        let mut parts = item.splitn(3, ':');
        let outer = parts.next().unwrap_or_default();
        let inner = parts.next().unwrap_or(outer);
        Ok(
            map! { "PathOnHost" => outer, "PathInContainer" => inner, "CgroupPermissions" => parts.next().unwrap_or("rwm") },
        )
    })
}

fn ulimits(value: &Value) -> Parsed {
    let limits = objects(value, |item| {
        let malformed = || format!("Ulimit definition '{item}' is not in the format type=soft_limit[:hard_limit]");
        let (name, limits) = item.split_once('=').ok_or_else(malformed)?;
        let (soft, hard) = limits.split_once(':').unwrap_or((limits, limits));
        Ok(map! { "name" => name.trim(), "soft" => soft, "hard" => hard })
    })?;
    let limit = |limit: &Value| -> Parsed<Map> {
        let name = either_case(limit, "Name");
        if !name.is_truthy() {
            return Err("a mapping needs the keys 'Name', 'Soft' and 'Hard'".to_owned());
        }
        let soft = integer(&either_case(limit, "Soft"))?;
        let hard = integer(&either_case(limit, "Hard"))?;
        Ok(map! { "Name" => name, "Soft" => soft, "Hard" => hard })
    };
    limits.one_or_many().iter().map(limit).collect()
}

fn either_case(object: &Value, field: &str) -> Value {
    object.get(field).or(object.get(&field.to_lowercase())).cloned().unwrap_or_default()
}

/// One name may have several addresses.
fn extra_hosts(value: &Value) -> Parsed {
    let mut entries = Vec::new();
    for item in input::items(value) {
        entries.extend(input::pairs(&item, ':', None)?.iter().map(|(name, address)| format!("{name}:{address}")));
    }
    entries.sort();
    Ok(entries.into())
}

fn log_config(value: &Value) -> Parsed {
    let given = Value::from(input::mapping(value)?);
    let settings = either_case(&given, "Config");
    let settings = if settings.is_null() { Map::new().into() } else { options(&settings)? };
    Ok(map! { "Type" => either_case(&given, "Type"), "Config" => settings }.into())
}

fn restart_policy(value: &Value) -> Parsed {
    let (name, retries) = match (value, &input::items(value)[..]) {
        // YAML reads a bare `no` as a boolean.
        (Value::Bool(false), _) | (_, []) => ("no".to_owned(), Value::Int(0)),
        _ if input::is_mapping(value) => {
            let policy = input::mapping(value)?;
            (policy.text("Name"), policy.get("MaximumRetryCount").cloned().unwrap_or(Value::Int(0)))
        }
        (_, [policy]) => {
            let policy = policy.to_string();
            let (name, retries) = policy.split_once(':').unwrap_or((&policy, "0"));
            (name.to_owned(), retries.into())
        }
        _ => return Err("Only one policy is permitted".to_owned()),
    };
    if !["no", "always", "unless-stopped", "on-failure"].contains(&name.as_str()) {
        return Err(format!("'{name}' is not one of no, always, unless-stopped and on-failure"));
    }
    let retries = input::number(&retries).map_err(|_| format!("Retry count '{retries}' is non-numeric"))?;
    Ok(map! { "Name" => name, "MaximumRetryCount" => retries }.into())
}
