//! The settings that master and minion both have.

use std::path::{Path, PathBuf};

use natron_model::{Diagnostic, Diagnostics, FromArgument, OneOrMany, glob};
use natron_value::{Map, Value, map};

use crate::layers::{self, Layer, Layers};
use crate::reader::Reader;
use crate::{Role, declared, keys};

/// Folders by environment, in the configured order.
pub type Roots = Vec<(String, Vec<PathBuf>)>;

#[derive(Clone, Debug, Default)]
pub struct Common {
    /// The config folder.
    pub dir: PathBuf,
    /// This daemon's own folder, under `root_dir`.
    pub data_dir: PathBuf,
    /// The account that the daemon is to run as.
    pub user: Option<String>,
    pub file_roots: Roots,
    pub pillar_roots: Roots,
    pub git: crate::GitConfig,
    pub file_ignore_globs: Vec<String>,
    pub file_ignore_regexes: Vec<String>,
    pub nodegroups: Map,
    pub secret_keys: Vec<String>,
    pub log_level: String,
    /// The defaults of `--out`, `--state-output` and `--state-verbose`.
    pub output: Option<String>,
    pub state_output: String,
    pub state_verbose: bool,
    /// All keys, users' own included, with defaults filled in: what templates see as `opts`.
    pub opts: Map,
    /// The files that were read, weakest first.
    pub layers: Vec<Layer>,
    /// To be logged once, when a daemon starts.
    pub warnings: Vec<String>,
    /// What keeps a minion with this config from reading the trees itself, as `natron-call --local` does.
    pub local_problems: Vec<Diagnostic>,
}

/// Loads a role's files. The keys of `overrides` replace theirs. `read_own` reads the settings that only this role has.
pub(crate) fn load<T>(
    dir: &Path,
    role: Role,
    overrides: &Map,
    read_own: impl FnOnce(&mut Reader) -> T,
) -> Result<(Common, T), Diagnostics> {
    let dir = std::path::absolute(dir).map_err(|error| Diagnostic::new(format!("{}: {error}", dir.display())))?;
    if !dir.is_dir() && dir != Path::new(crate::DEFAULT_DIR) {
        return Err(Diagnostic::new(format!("there is no config folder {}", dir.display())).into());
    }
    let mut layers = Layers::load(&dir, role)?;
    layers.merged.update(overrides);
    let mut reader = Reader::new(layers.merged.clone());
    // Who reads the config decides which of its `sdb://` addresses can be followed.
    reader.opts.insert("__role", role.name());
    let mut common = read_common(&mut reader, dir, role);
    declared::for_both(&mut reader, role);
    crate::python::read_salt_python(&mut reader, &common.dir, &common.data_dir);
    crate::ext_pillar::read(&mut reader, &common.file_roots);
    if role == Role::Master {
        crate::ext_pillar::check_vault(&mut reader);
    }
    crate::ext_pillar::read_decryption(&mut reader, &common.dir);
    (common.git, common.warnings) = crate::git::read(&mut reader);
    let own = read_own(&mut reader);
    let review = keys::review(&layers.merged, role, &mut reader);
    common.warnings.extend(review.warnings);
    common.local_problems = review.local_problems;
    common.layers = layers.files;
    common.opts = reader.finish()?;
    // As in Salt, trees read this to learn whom they run as.
    common.opts.get_or_insert_with("user", || running_user().into());
    Ok((common, own))
}

/// Root needs no look-up, which would slow every start.
fn running_user() -> String {
    let uid = nix::unistd::geteuid();
    if uid.is_root() {
        return "root".to_owned();
    }
    natron_nss::name_or_number(uid)
}

fn read_common(reader: &mut Reader, dir: PathBuf, role: Role) -> Common {
    let root_dir = dir.join(reader.or("root_dir", PathBuf::from("/")));
    let data_dir = root_dir.join("var/lib/natron").join(role.name());
    reader.used.extend(["include", "default_include"]);
    reader.provide("config_dir", dir.as_path());
    reader.provide("conf_file", dir.join(role.name()));
    reader.provide("cachedir", data_dir.join("cache"));
    // Only for templates that build paths from them.
    for (key, path) in [
        ("pki_dir", dir.join("pki").join(role.name())),
        ("log_file", root_dir.join("var/log/salt").join(role.name())),
        ("sock_dir", root_dir.join("var/run/salt").join(role.name())),
    ] {
        reader.opts.get_or_insert_with(key, || path.into());
    }
    // This is Salt's older name for `saltenv`, which wins over it.
    let environment = reader.optional::<Value>("environment");
    if let Some(name) = environment.filter(|_| reader.opts.get("saltenv").is_none_or(Value::is_null)) {
        reader.opts.insert("saltenv", name);
    }
    keys::only(reader, "fileserver_followsymlinks", &["True"]);
    reader.provide("secret_keys", Vec::<String>::new());
    let mut texts = |key| reader.optional::<OneOrMany<String>>(key).map(|list| list.0);
    Common {
        file_ignore_globs: texts("file_ignore_glob").unwrap_or_default(),
        file_ignore_regexes: texts("file_ignore_regex").unwrap_or_default(),
        secret_keys: texts("secret_keys").unwrap_or_default(),
        file_roots: read_roots(reader, "file_roots", "/srv/salt", &dir),
        pillar_roots: read_roots(reader, "pillar_roots", "/srv/pillar", &dir),
        user: reader.optional::<String>("user").filter(|name| !name.is_empty()),
        nodegroups: reader.or("nodegroups", Map::new()),
        log_level: reader.or("log_level", "warning".to_owned()),
        output: reader.optional("output"),
        state_output: reader.or("state_output", "full".to_owned()),
        state_verbose: reader.switch("state_verbose", true),
        dir,
        data_dir,
        ..Common::default()
    }
}

fn read_roots(reader: &mut Reader, key: &'static str, default: &str, dir: &Path) -> Roots {
    reader.provide(key, map! { "base" => vec![default] });
    let parse = |value| {
        let mut roots = Roots::new();
        for (environment, folders) in Map::from_value(value)? {
            if environment.as_str() == Some("__env__") {
                return Err("has the dynamic environment '__env__', which Natron does not support".to_owned());
            }
            let mut paths = Vec::new();
            for folder in OneOrMany::<String>::from_value(folders)?.0 {
                let path = dir.join(&folder);
                if glob::is_pattern(&folder) {
                    paths.extend(layers::expand(&path.to_string_lossy())?);
                } else {
                    paths.push(path);
                }
            }
            roots.push((environment.to_string(), paths));
        }
        Ok(roots)
    };
    reader.parsed(key, parse).unwrap_or_default()
}
