//! `ext_pillar`. Commands, Vault and Python are calls on the host, and `file_tree` and `stack` read its disk. So a pillar
//! that has any of those is never shared.

mod file_tree;
mod nodegroups;
mod stack;
mod vault;

use natron_model::{Arguments, Call, Diagnostic};
use natron_value::{Map, Origin, Value, json, yaml};

use crate::pillar::Environments;
use crate::tree::Tree;

/// The kinds that are built in.
pub const KINDS: [&str; 8] = ["cmd_json", "cmd_yaml", "file_tree", "git", "gpg", "nodegroups", "stack", "vault"];

/// What a source may go by.
pub struct Context<'a> {
    pub tree: &'a Tree,
    pub run: &'a Environments,
    pub so_far: &'a Map,
    /// The pillar so far without `pillar=`. A minion can send any `pillar=`, so that must not choose its files.
    pub assigned: &'a Map,
}

impl Context<'_> {
    fn id(&self) -> String {
        self.tree.text_setting("id").unwrap_or_default()
    }

    /// Refuses what `pillar_grain_matching: false` forbids. `subject` is what would match by grain.
    fn allow_grain_matching(&self, subject: &str) -> Result<(), Diagnostic> {
        if self.tree.flag_setting("pillar_grain_matching", true) {
            return Ok(());
        }
        Err(Diagnostic::new(format!("{subject} matches by grain, which `pillar_grain_matching: false` forbids")))
    }
}

/// One item of `ext_pillar`.
pub struct Source {
    pub kind: String,
    argument: Value,
    pub origin: Option<Origin>,
}

/// In the configured order. The config's loader has checked their shape.
pub fn sources(tree: &Tree) -> Vec<Source> {
    let items = tree.setting("ext_pillar");
    let excluded = tree.list_setting("exclude_ext_pillar");
    let items = items.iter().flat_map(Value::one_or_many).filter_map(Value::as_map);
    let sources = items.flat_map(|item| {
        item.iter().map(|(kind, argument)| Source {
            kind: kind.to_string(),
            argument: argument.clone(),
            origin: item.origin(kind).cloned(),
        })
    });
    sources.filter(|source| !excluded.contains(&source.kind)).collect()
}

/// Lets the host's Python see the pillar so far.
pub fn share(tree: &Tree, pillar: &Map) -> Result<(), String> {
    ask(tree, Call::new("python.set_pillar").arg(pillar.clone())).map(drop)
}

impl Source {
    pub fn load(&self, context: &Context) -> Result<Map, Diagnostic> {
        let loaded = match self.kind.as_str() {
            "file_tree" => self.options().and_then(|options| file_tree::load(context, options, self.origin.as_ref())),
            "nodegroups" => self.options().and_then(|options| nodegroups::load(context, options)),
            "stack" => stack::load(context, &self.argument),
            "vault" => self.options().and_then(|options| vault::load(context, options)),
            _ => self.ask_host(context.tree, context.so_far).map_err(Diagnostic::new),
        };
        loaded.map_err(|mut error| {
            let kind = &self.kind;
            if error.origin.is_some() {
                error.chain.push(format!("in ext_pillar '{kind}'"));
                return error;
            }
            Diagnostic { message: format!("ext_pillar '{kind}': {}", error.message), ..error.at(self.origin.clone()) }
        })
    }

    /// As in Salt, a mapping holds keyword arguments, and anything else positional ones.
    fn options<A: Arguments>(&self) -> Result<A, Diagnostic> {
        let bound = match &self.argument {
            Value::Map(keywords) => A::SIGNATURE.bind(&[], keywords),
            positional => A::SIGNATURE.bind(positional.one_or_many(), &Map::new()),
        };
        let options = bound.and_then(|bound| bound.refuse_unknown(|_| true).and_then(|()| A::from_bound(bound)));
        options.map_err(|error| Diagnostic::new(error.to_string()))
    }

    fn ask_host(&self, tree: &Tree, so_far: &Map) -> Result<Map, String> {
        let loaded = match self.kind.as_str() {
            "cmd_yaml" => self.output(tree, true).and_then(|text| {
                yaml::load(&text).map_err(|error| format!("the command's output is not YAML: {error}"))
            }),
            "cmd_json" => self.output(tree, false).and_then(|text| {
                json::load(&text).map_err(|error| format!("the command's output is not JSON: {error}"))
            }),
            kind => share(tree, so_far)
                .and_then(|()| ask(tree, Call::new("python.ext_pillar").arg(kind).arg(self.argument.clone()))),
        };
        loaded.and_then(|data| match data {
            Value::Map(data) => Ok(data),
            other if !other.is_truthy() => Ok(Map::new()),
            other => Err(format!("it must give a mapping, not {}", other.kind())),
        })
    }

    /// What the command prints, with the minion's id in place of `%s`.
    fn output(&self, tree: &Tree, in_shell: bool) -> Result<String, String> {
        let command = self.argument.get("command").or(self.argument.one_or_many().first()).and_then(Value::as_str);
        let command = command.ok_or("it needs a command")?;
        let id = tree.text_setting("id").unwrap_or_default();
        // The minion chose its id, and this runs on the master.
        let is_plain = !id.starts_with('-') && id.chars().all(|c| c.is_alphanumeric() || "._-@:+".contains(c));
        if command.contains("%s") && !is_plain {
            return Err(format!("the id '{id}' is not safe to put into a command"));
        }
        let call = Call::new("cmd.run_all").arg(command.replace("%s", &id)).kwarg("python_shell", in_shell);
        let result = ask(tree, call.kwarg("rstrip", false))?;
        let field = |key| result.get(key).map(Value::to_string).unwrap_or_default();
        match field("retcode").as_str() {
            "0" => Ok(field("stdout")),
            code => Err(format!("the command ended with status {code}: {}", field("stderr").trim_end())),
        }
    }
}

fn ask(tree: &Tree, call: Call) -> Result<Value, String> {
    tree.inputs().call_host(call).map_err(|error| error.to_string())
}
