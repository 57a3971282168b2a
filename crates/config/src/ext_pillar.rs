//! Checking `ext_pillar` and `decrypt_pillar`, which the compiler reads from `opts`.

use std::path::{Path, PathBuf};

use natron_model::salt_modules::{ModuleKind, explain_missing, provider};
use natron_model::{FromArgument, OneOrMany};
use natron_value::{Map, Value};

use crate::common::Roots;
use crate::reader::Reader;

const BUILT_IN: [&str; 8] = ["cmd_json", "cmd_yaml", "file_tree", "git", "gpg", "nodegroups", "stack", "vault"];

pub(crate) fn read(reader: &mut Reader, file_roots: &Roots) {
    reader.switch("ext_pillar_first", false);
    for key in ["exclude_ext_pillar", "module_dirs", "utils_dirs"] {
        reader.optional::<OneOrMany<String>>(key);
    }
    let base = file_roots.iter().filter(|(name, _)| name == "base").flat_map(|(_, roots)| roots);
    let mut folders: Vec<PathBuf> = base.map(|root| root.join("_pillar")).collect();
    folders.extend(reader.optional::<PathBuf>("extension_modules").map(|root| root.join("pillar")));
    folders.extend(reader.optional::<OneOrMany<PathBuf>>("pillar_dirs").into_iter().flat_map(|list| list.0));
    let has_salt = reader.opts.contains_key("salt_python");
    // A name that Salt never had is taken for one of the tree's `_pillar`, which may be in git.
    let is_lacking = |kind: &String| {
        !has_salt
            && !BUILT_IN.contains(&kind.as_str())
            && provider(ModuleKind::ExtPillar, kind).is_some()
            && !folders.iter().any(|folder| folder.join(format!("{kind}.py")).is_file())
    };
    reader.parsed("ext_pillar", |value| {
        let items = Vec::<Map>::from_value(value)?;
        match items.iter().flat_map(Map::keys).map(ToString::to_string).find(is_lacking) {
            Some(kind) => Err(format!("has the kind '{kind}'.{}", explain_missing(ModuleKind::ExtPillar, &kind, []))),
            None => Ok(()),
        }
    });
}

/// A master whose pillar needs Vault does not start with a `vault` that cannot work.
pub(crate) fn check_vault(reader: &mut Reader) {
    let items = reader.opts.get("ext_pillar").map(Value::one_or_many).unwrap_or_default();
    let is_excluded =
        reader.opts.get("exclude_ext_pillar").is_some_and(|it| it.one_or_many().contains(&"vault".into()));
    if items.iter().any(|item| item.get("vault").is_some())
        && !is_excluded
        && let Err(reason) = natron_vault::check(&reader.opts)
    {
        let key = if reader.opts.contains_key("vault") { "vault" } else { "ext_pillar" };
        reader.refuse(key, &format!("cannot give pillar from Vault: {reason}"));
    }
}

pub(crate) fn read_decryption(reader: &mut Reader, dir: &Path) {
    let keydir = reader.optional::<PathBuf>("gpg_keydir").filter(|path| !path.as_os_str().is_empty());
    let keydir = Value::from(dir.join(keydir.unwrap_or("gpgkeys".into())));
    *reader.opts.get_or_insert_with("gpg_keydir", Value::default) = keydir;
    crate::keys::only(reader, "decrypt_pillar_default", &["gpg"]);
    let renderers = reader.optional::<OneOrMany<String>>("decrypt_pillar_renderers");
    let bars_gpg = renderers.is_some_and(|OneOrMany(names)| !names.is_empty() && !names.iter().any(|it| it == "gpg"));
    if bars_gpg && reader.opts.get("decrypt_pillar").is_some_and(Value::is_truthy) {
        reader.refuse("decrypt_pillar_renderers", "must list gpg, which is all that Natron decrypts with");
    }
    if reader.optional::<String>("decrypt_pillar_delimiter").is_some_and(|delimiter| delimiter.is_empty()) {
        reader.refuse("decrypt_pillar_delimiter", "cannot be empty");
    }
    reader.parsed("decrypt_pillar", |value| {
        let mut renderers = value.one_or_many().iter().filter_map(Value::as_map).flat_map(Map::values);
        match renderers.find(|renderer| renderer.is_truthy() && renderer.as_str() != Some("gpg")) {
            Some(other) => Err(format!("has the renderer {}, and Natron decrypts only with gpg", other.repr())),
            None => Ok(()),
        }
    });
}
