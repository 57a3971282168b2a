//! The steps of Salt's `file.managed`, which a tree's own states call. Each one runs that state, or previews it.

use std::sync::Arc;

use natron_engine::{Context, Executor, RunOptions, Runner, fail};
use natron_host::Host;
use natron_model::{
    Arguments, Call, CallResult, Chunk, Files, Functions, Keywords, LowState, Minion, Nature, Registry, Signature,
    StateResult, TextTemplate, Verdict, arguments,
};
use natron_value::{Map, Value, map};

use super::is_dry_run;
use super::marks::result_so_far;
use crate::file::marks::LabelParts;
use crate::file::states::managed::Managed;
use crate::file::states::managed::inline::encode;
use crate::support::text::{Encoding, Unencodable};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(manage_file).add(check_file_meta).add(check_managed).add(check_managed_changes);
}

/// Declares functions with the arguments of Salt's `check_managed`.
macro_rules! checks {
    ($($name:ident $function:literal $doc:literal;)*) => {
        arguments! {$(
            #[doc = $doc]
            #[nature(returns_file_text)]
            struct $name for $function {
                /// The file's absolute path.
                name: String,
                /// Its source.
                source: Value = (),
                /// A digest, or the URL or path of a file of digests.
                source_hash: Value = (),
                /// The name to look for in that file.
                source_hash_name: Value = (),
                /// The owner.
                user: Value = (),
                /// The group.
                group: Value = (),
                /// The permissions.
                mode: Value = (),
                /// The flags.
                attrs: Value = (),
                /// `jinja` renders the source.
                template: Value = (),
                /// Variables for the template.
                context: Value = (),
                /// Variables for the template, which `context` overrides.
                defaults: Value = (),
                /// The environment.
                saltenv: String = "base",
                /// The exact content, in place of a source.
                contents: Value = (),
                /// Whether to download without checking a hash.
                skip_verify: bool = false,
                /// Whether to take the source's mode.
                keep_mode: bool = false,
                /// Further arguments of `file.managed`, and `seuser`, `serole`, `setype` and `serange`.
                options: Keywords,
            }
        )*}

        $(impl From<$name> for ManagedFile {
            fn from(args: $name) -> ManagedFile {
                let has_contents = !args.contents.is_null();
                let arguments = map! {
                    "source" => args.source,
                    "source_hash" => args.source_hash,
                    "source_hash_name" => args.source_hash_name,
                    "user" => args.user,
                    "group" => args.group,
                    "mode" => if args.keep_mode && !has_contents { "keep".into() } else { args.mode },
                    "attrs" => args.attrs,
                    "template" => if has_contents { Value::Null } else { args.template },
                    "context" => args.context,
                    "defaults" => args.defaults,
                    "skip_verify" => args.skip_verify,
                };
                ManagedFile::new(args.name, args.saltenv, arguments, args.options).holding(args.contents)
            }
        })*
    };
}

checks! {
    CheckManaged "file.check_managed" " Whether a file is as `file.managed` would leave it, and a comment.";
    CheckManagedChanges "file.check_managed_changes" " The changes that `file.managed` would make.";
}

arguments! {
    /// The changes that `file.manage_file` would make.
    #[nature(returns_file_text)]
    struct CheckFileMeta for "file.check_file_meta" {
        /// The file's absolute path.
        name: String,
        /// The path from `file.get_managed`.
        sfn: Value = (),
        /// The source, for when that path is empty.
        source: Value = (),
        /// The digest from `file.get_managed`.
        source_sum: Value = (),
        /// The owner.
        user: Value = (),
        /// The group.
        group: Value = (),
        /// The permissions.
        mode: Value = (),
        /// The flags.
        attrs: Value = (),
        /// The environment.
        saltenv: String = "base",
        /// The exact content, in place of a source.
        contents: Value = (),
        /// Further arguments of `file.managed`, and `seuser`, `serole`, `setype` and `serange`.
        options: Keywords,
    }

    /// Gives a file its content, owner and mode, unless this is a dry run. Gives a state's result.
    #[nature(returns_file_text)]
    struct ManageFile for "file.manage_file" {
        /// The file's absolute path.
        name: String,
        /// The path from `file.get_managed`.
        sfn: Value = (),
        /// The state's result so far.
        ret: Option<Map>,
        /// The source, for when that path is empty.
        source: Value = (),
        /// The digest from `file.get_managed`.
        source_sum: Value = (),
        /// The owner.
        user: Value = (),
        /// The group.
        group: Value = (),
        /// The permissions.
        mode: Value = (),
        /// The flags.
        attrs: Value = (),
        /// The environment.
        saltenv: String = "base",
        /// `minion` keeps a copy of replaced content.
        backup: Value = (),
        /// Whether to make missing parent folders.
        makedirs: bool = false,
        /// Has no effect: `file.get_managed` has rendered it.
        _template: Value = (),
        /// Whether the result shows a diff.
        show_changes: bool = true,
        /// The exact content, in place of a source.
        contents: Value = (),
        /// The mode of new folders.
        dir_mode: Value = (),
        /// Whether to write through a symbolic link.
        follow_symlinks: bool = true,
        /// Whether to take the source unchecked.
        skip_verify: bool = false,
        /// Whether to take the source's mode.
        keep_mode: bool = false,
        /// The encoding of `contents`.
        encoding: Option<Encoding>,
        /// What becomes of a character that the encoding lacks.
        encoding_errors: Unencodable = "strict",
        /// Further arguments of `file.managed`, and `seuser`, `serole`, `setype` and `serange`.
        options: Keywords,
    }
}

/// One `file.managed` state.
struct ManagedFile {
    name: String,
    environment: String,
    arguments: Map,
    /// The state's own `contents` would get a final newline, so these reach it as a source.
    contents: Value,
    encoding: Option<Encoding>,
    unencodable: Unencodable,
}

impl ManagedFile {
    fn new(name: String, environment: String, mut arguments: Map, Keywords(mut options): Keywords) -> ManagedFile {
        arguments.insert("selinux", LabelParts::taken_from(&mut options));
        // A state hands on all its keywords. As template variables, those that are for the engine do not act twice.
        let is_declared = |key: &Value| Managed::SIGNATURE.keywords().any(|keyword| key.as_str() == Some(keyword));
        let mut variables = options.clone();
        variables.retain(|key, _| !is_declared(key));
        options.retain(|key, _| is_declared(key));
        variables.update(&arguments.get("defaults").and_then(Value::as_map).cloned().unwrap_or_default());
        options.update(&arguments);
        options.insert("defaults", variables);
        // Salt's states pass an empty mapping or text for what they do not have.
        options.retain(|_, value| {
            !value.is_null() && value.as_str() != Some("") && !value.as_map().is_some_and(Map::is_empty)
        });
        let unencodable = Unencodable::Strict;
        ManagedFile { name, environment, arguments: options, contents: Value::Null, encoding: None, unencodable }
    }

    fn holding(self, contents: Value) -> ManagedFile {
        ManagedFile { contents, ..self }
    }

    fn run(mut self, context: &Context, is_preview: bool) -> CallResult<StateResult> {
        let host = &context.host;
        let content = match self.contents {
            Value::Null => None,
            Value::Bytes(bytes) => Some(bytes.into()),
            text => Some(encode(text.to_string(), self.encoding, self.unencodable)?),
        };
        let scratch = content.is_some().then(|| host.scratch_folder()).transpose()?;
        if let (Some(content), Some(scratch)) = (content, &scratch) {
            self.arguments.insert("source", scratch.put("contents", content.open(host)?, 0o600)?);
            self.arguments.remove("source_hash");
        }
        let chunk = Chunk {
            id: self.name.clone(),
            environment: self.environment,
            module: "file".into(),
            function: "managed".into(),
            name: self.name.into(),
            args: self.arguments,
            ..Chunk::default()
        };
        let options = RunOptions { test: is_preview, ..RunOptions::default() };
        let runner =
            Runner { library: crate::library(), host, executor: &Caller(context.minion.clone()), options: &options };
        let report = runner.run(&LowState { chunks: vec![chunk], ..LowState::default() });
        report.results.into_iter().next().map_or_else(|| fail("file.managed did not run"), |(_, result)| Ok(result))
    }
}

/// The source for what `file.get_managed` has given.
fn fetched(sfn: Value, source: Value, source_sum: &Value) -> Map {
    map! { "source" => if sfn.is_truthy() { sfn } else { source }, "source_hash" => source_sum.get("hsum") }
}

fn check_managed(context: &Context, args: CheckManaged) -> CallResult<Vec<Value>> {
    let result = ManagedFile::from(args).run(context, true)?;
    if result.verdict != Verdict::Pending {
        return Ok(vec![(result.verdict == Verdict::Succeeded).into(), result.comment.into()]);
    }
    let lines: String = result.changes.iter().map(|(key, change)| format!("{key}: {change}\n")).collect();
    Ok(vec![Value::Null, format!("The following values are set to be changed:\n{lines}").into()])
}

fn changes_or_failure(result: StateResult) -> Value {
    match result.verdict {
        Verdict::Failed => vec![Value::from(false), result.comment.into()].into(),
        _ => result.changes.into(),
    }
}

fn check_managed_changes(context: &Context, args: CheckManagedChanges) -> CallResult<Value> {
    ManagedFile::from(args).run(context, true).map(changes_or_failure)
}

fn check_file_meta(context: &Context, args: CheckFileMeta) -> CallResult<Value> {
    let mut arguments = map! { "user" => args.user, "group" => args.group, "mode" => args.mode, "attrs" => args.attrs };
    arguments.update(&fetched(args.sfn, args.source, &args.source_sum));
    let file = ManagedFile::new(args.name, args.saltenv, arguments, args.options).holding(args.contents);
    file.run(context, true).map(changes_or_failure)
}

fn manage_file(context: &Context, args: ManageFile) -> CallResult<Map> {
    let kept_mode = match args.source.as_str().filter(|_| args.keep_mode) {
        Some(url) => Some(context.minion.call(&Call::new("cp.stat_file").arg(url).arg(&args.saltenv))?.value),
        None => None,
    };
    let mut arguments = map! {
        "user" => args.user,
        "group" => args.group,
        "mode" => kept_mode.filter(Value::is_truthy).unwrap_or(args.mode),
        "attrs" => args.attrs,
        "backup" => args.backup,
        "makedirs" => args.makedirs,
        "show_changes" => args.show_changes,
        "dir_mode" => args.dir_mode,
        "follow_symlinks" => args.follow_symlinks,
        "skip_verify" => args.skip_verify,
    };
    arguments.update(&fetched(args.sfn, args.source, &args.source_sum));
    let mut all = result_so_far(args.ret, &args.name);
    let file = ManagedFile::new(args.name, args.saltenv, arguments, args.options).holding(args.contents);
    let file = ManagedFile { encoding: args.encoding, unencodable: args.encoding_errors, ..file };
    let result = file.run(context, is_dry_run(context))?;
    if let Some(changes) = all.get_or_insert_with("changes", || Map::new().into()).as_map_mut() {
        changes.update(&result.changes);
    }
    match result.verdict {
        Verdict::Succeeded => None,
        Verdict::Failed => all.insert("result", false),
        Verdict::Pending => all.insert("result", ()),
    };
    all.insert("comment", result.comment);
    all.update(&result.extra);
    Ok(all)
}

/// The minion that called the function, as the engine needs it.
struct Caller(Arc<dyn Minion>);

impl Executor for Caller {
    /// The minion already has the `runas` and `umask` of the calling state, and `file.managed` sets no others.
    fn call_on(&self, _: &Host, call: &Call) -> CallResult {
        self.0.call(call)
    }
}

impl Functions for Caller {
    fn has(&self, function: &str) -> bool {
        self.0.has(function)
    }

    fn call(&self, call: &Call) -> CallResult {
        self.0.call(call)
    }

    fn signature(&self, function: &str) -> Option<&'static Signature> {
        self.0.signature(function)
    }

    fn nature(&self, function: &str) -> Nature {
        self.0.nature(function)
    }

    fn tells_secret(&self, call: &Call, result: &Value) -> bool {
        self.0.tells_secret(call, result)
    }
}

impl Minion for Caller {
    fn grains(&self) -> Map {
        self.0.grains()
    }

    fn opts(&self) -> Map {
        self.0.opts()
    }

    fn pillar(&self) -> CallResult<Map> {
        self.0.pillar()
    }

    fn files(&self) -> CallResult<Arc<dyn Files>> {
        self.0.files()
    }

    fn reload_custom_grains(&self) -> CallResult<()> {
        self.0.reload_custom_grains()
    }

    fn render(&self, template: TextTemplate) -> CallResult<String> {
        self.0.render(template)
    }
}
