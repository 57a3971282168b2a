//! `onlyif`, `unless` and `creates` before a state, and `check_cmd` after it. They run in a dry run too.

use std::path::{Path, PathBuf};

use natron_host::Host;
use natron_host::fs::Links;
use natron_model::{Call, CallResult, Chunk, ChunkIndex, FromArgument, Verdict};
use natron_value::{Map, Value};

use super::Engine;
use super::slots::SlotError;
use crate::command::{CommaList, CommandLine, Options};
use crate::{Outcome, fail};

/// The arguments of a state that its guards' commands use too, unless `cmd_opts_exclude` lists them.
const OPTIONS: [&str; 6] = ["cwd", "env", "prepend_path", "shell", "success_retcodes", "timeout"];

/// Whether a guard gives meaning to an argument, whatever the state's function makes of it.
pub(super) fn takes_option(chunk: &Chunk, key: &str) -> bool {
    OPTIONS.contains(&key) && (chunk.args.contains_key("onlyif") || chunk.args.contains_key("unless"))
}

pub(super) struct Guards<'a> {
    engine: &'a Engine<'a>,
    chunk: &'a Chunk,
    turn: ChunkIndex,
    host: &'a Host,
    pub warnings: Vec<String>,
}

impl<'a> Guards<'a> {
    pub fn new(engine: &'a Engine<'a>, chunk: &'a Chunk, turn: ChunkIndex, host: &'a Host) -> Guards<'a> {
        Guards { engine, chunk, turn, host, warnings: Vec::new() }
    }

    /// Evaluates every guard. If any skips the state, gives what each of them found.
    pub fn reason_to_skip(&mut self, previews: bool) -> CallResult<Option<String>> {
        let mut findings = Vec::new();
        for (keyword, skips_when) in [("onlyif", false), ("unless", true)] {
            if let Some(holds) = self.all_hold(keyword, previews)? {
                findings.push((holds == skips_when, format!("{keyword} condition is {holds}")));
            }
        }
        findings.extend(self.creates());
        let skips = findings.iter().any(|(skips, _)| *skips);
        Ok(skips.then(|| findings.into_iter().map(|(_, comment)| comment).collect::<Vec<_>>().join("\n")))
    }

    /// Whether every condition under a keyword holds, or `None` if there is none to evaluate.
    fn all_hold(&mut self, keyword: &str, previews: bool) -> CallResult<Option<bool>> {
        let mut verdict = None;
        for condition in self.listed(keyword) {
            let holds = match condition {
                Value::Null => continue,
                Value::Map(call) if call.is_empty() => continue,
                Value::Str(line) => self.command_holds(keyword, line, previews)?,
                // YAML reads the commands `true` and `false` as booleans.
                Value::Bool(holds) => *holds,
                Value::Map(call) if call.contains_key("fun") => self.function_holds(keyword, call.clone())?,
                other => {
                    let complaint = format!("must be a command or a mapping with 'fun', not {}", other.kind());
                    return fail(self.placed(keyword, &complaint));
                }
            };
            verdict = Some(holds);
            if !holds {
                break;
            }
        }
        Ok(verdict)
    }

    fn command_holds(&mut self, keyword: &str, line: &str, previews: bool) -> CallResult<bool> {
        let options = Options {
            cwd: self.option("cwd")?,
            env: self.option("env")?.unwrap_or_default(),
            prepend_path: self.option("prepend_path")?,
            shell: self.option("shell")?.or_else(|| self.default_shell()),
            success_retcodes: self.option::<CommaList<i32>>("success_retcodes")?.unwrap_or_default().0,
            timeout: self.option("timeout")?,
            ..Options::default()
        };
        match options.query(self.host, &CommandLine::Line(line.to_owned())) {
            Ok(ran) => Ok(ran.retcode == Some(0)),
            // Nothing has shown that the state is not needed, so it cannot count as a success.
            Err(error) if keyword == "unless" && !previews => {
                fail(self.placed(keyword, &format!("could not run: {error}")))
            }
            // Trees rely on this for a `cwd` that may be missing, and in a dry run an earlier state may yet make it.
            Err(error) => {
                self.warn(keyword, &format!("could not run, and so the state is skipped: {error}"));
                Ok(keyword == "unless")
            }
        }
    }

    fn function_holds(&self, keyword: &str, mut kwargs: Map) -> CallResult<bool> {
        let function = kwargs.remove("fun").unwrap_or_default().to_string();
        let path = kwargs.remove("get_return").filter(Value::is_truthy);
        match self.engine.fill_slots(&mut kwargs, self.turn) {
            Ok(()) => {}
            Err(SlotError::Failed(error)) => return Err(error),
            // The preview then shows what the state does if its guard lets it.
            Err(SlotError::NotYetKnown(_)) => return Ok(keyword == "onlyif"),
        }
        let args = kwargs.remove("args").filter(|args| !args.is_null());
        let args = args.map(|args| args.one_or_many().to_vec()).unwrap_or_default();
        let returned = match self.engine.minion.call_on(self.host, &Call { function, args, kwargs }) {
            Ok(returned) => returned,
            Err(error) => return fail(self.placed(keyword, &format!("failed: {error}"))),
        };
        let value = match path {
            Some(path) => path.to_string().split(':').try_fold(&returned.value, Value::step),
            None => Some(&returned.value),
        };
        Ok(returned.retcode == 0 && value.is_some_and(Value::is_truthy))
    }

    /// Whether `creates` skips the state, and what it found.
    fn creates(&mut self) -> Option<(bool, String)> {
        let given = self.chunk.args.get("creates")?;
        let paths = || given.one_or_many().iter().map(|path| path.as_str().map(Path::new));
        if paths().all(|path| path.is_some_and(Path::exists)) {
            let comment =
                given.as_str().map_or("All files in creates exist".to_owned(), |path| format!("{path} exists"));
            return Some((true, comment));
        }
        let disk = self.engine.observer(self.chunk, self.host).disk();
        let would_exist = |path: &Path| path.is_absolute() && matches!(disk.node(path, Links::Follow), Ok(Some(_)));
        if self.engine.simulation.is_some() && paths().all(|path| path.is_some_and(would_exist)) {
            self.warn("creates", "names what an earlier state makes, so a real run will skip this state");
        }
        Some((false, "Creates files not found".to_owned()))
    }

    /// Lets the commands of `check_cmd` decide the result, whatever the state said.
    pub fn judge_by_check_cmd(&mut self, outcome: &mut Outcome) {
        let commands = self.listed("check_cmd");
        if commands.is_empty() {
            return;
        }
        match outcome.verdict {
            Verdict::Pending => self.warn("check_cmd", "judged the host without this state's pending change"),
            Verdict::Failed => self.warn("check_cmd", &format!("overrules the state's failure: {}", outcome.comment)),
            Verdict::Succeeded => {}
        }
        (outcome.verdict, outcome.comment) = match self.all_succeed(commands) {
            Ok(true) => (Verdict::Succeeded, "check_cmd determined the state succeeded".to_owned()),
            Ok(false) => (Verdict::Failed, "check_cmd determined the state failed".to_owned()),
            Err(error) => (Verdict::Failed, self.placed("check_cmd", &format!("could not run: {error}"))),
        };
    }

    fn all_succeed(&self, commands: &[Value]) -> CallResult<bool> {
        let options = Options { shell: self.default_shell(), ..Options::default() };
        for command in commands {
            let line =
                CommandLine::from_value(command.clone()).or_else(|reason| fail(format!("a command {reason}")))?;
            if options.query(self.host, &line)?.retcode != Some(0) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn listed(&self, keyword: &str) -> &'a [Value] {
        self.chunk.args.get(keyword).filter(|given| !given.is_null()).map_or(&[], Value::one_or_many)
    }

    fn option<T: FromArgument>(&self, key: &str) -> CallResult<Option<T>> {
        let is_excluded = self.listed("cmd_opts_exclude").iter().any(|excluded| excluded.as_str() == Some(key));
        // The `shell` of an account is its login shell, which is often one that runs nothing.
        let means_something_else = key == "shell" && self.chunk.module == "user";
        let given = self.chunk.args.get(key).filter(|given| given.is_truthy() && !is_excluded && !means_something_else);
        let converted = given.map(|given| T::from_value(given.clone())).transpose();
        converted.or_else(|reason| fail(self.placed(key, &format!("{reason}; 'onlyif' and 'unless' use it too"))))
    }

    fn default_shell(&self) -> Option<PathBuf> {
        self.engine.minion.grains().get_str("shell").map(PathBuf::from)
    }

    fn warn(&mut self, keyword: &str, predicate: &str) {
        self.warnings.push(self.placed(keyword, predicate));
    }

    fn placed(&self, keyword: &str, predicate: &str) -> String {
        let place = self.chunk.origin_of(keyword).map(|origin| format!("{origin}: ")).unwrap_or_default();
        format!("{place}'{keyword}' {predicate}")
    }
}
