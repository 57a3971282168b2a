//! `mysql_query`: a user's own SQL, whose effects nobody can know.

use std::path::{Path, PathBuf};

use natron_engine::files::Content;
use natron_engine::{Action, Actor, Observer, Opaque, Outcome, Planned, Proposal, Resources, Simulator, fail};
use natron_host::View;
use natron_host::fs::{Attributes, Links};
use natron_model::{Call, CallResult, Undo};
use natron_value::{Map, Value};

use crate::file::actions::WriteFile;
use crate::mysql::arguments::connected;
use crate::mysql::client::{Login, Server};
use crate::mysql::lookup::propose;
use crate::mysql::objects::database::Database;
use crate::support::database::changed;
use crate::support::source::Fetcher;

/// Adds what the two states have in common.
macro_rules! query_arguments {
    ($(
        $(#[doc = $doc:literal])*
        $(#[nature($($nature:tt)*)])?
        struct $name:ident for $function:literal { $($fields:tt)* }
    )*) => {
        connected! {$(
            $(#[doc = $doc])*
            $(#[nature($($nature)*)])?
            struct $name for $function {
                /// A label for the report.
                _name: String,
                /// The database to run in.
                database: String,
                $($fields)*
                /// A file for the result, or the word `grain`.
                output: Option<String>,
                /// The grain for the result.
                grain: Option<String>,
                /// The key within that grain.
                key: Option<String>,
                /// Whether to run although the file or grain exists.
                overwrite: bool = true,
                /// Whether to make sure first that the database exists.
                check_db_exists: bool = true,
                /// Has no effect: several statements are always allowed.
                _client_flags: Option<Vec<String>>,
            }
        )*}

        $(impl $name {
            fn job(&self) -> CallResult<Job> {
                Ok(Job {
                    login: self.login(),
                    database: self.database.clone(),
                    destination: Destination::new(self.output.as_deref(), self.grain.clone(), self.key.clone())?,
                    overwrite: self.overwrite,
                    checks_database: self.check_db_exists,
                })
            }
        })*
    };
}

query_arguments! {
    /// Runs SQL, in every run unless `overwrite` or a requisite says otherwise.
    struct Run for "mysql_query.run" {
        /// The SQL.
        query: String,
    }

    /// Runs a file of SQL as the `mysql` program would, in every run unless `overwrite` or a requisite says otherwise.
    #[nature(reads_tree_files(&["query_file"]))]
    struct RunFile for "mysql_query.run_file" {
        /// A path or a URL.
        query_file: String,
    }
}

struct Job {
    login: Login,
    database: String,
    destination: Destination,
    overwrite: bool,
    checks_database: bool,
}

/// Where the result goes, besides the comment.
#[derive(Clone)]
enum Destination {
    Nowhere,
    File(PathBuf),
    Grain { grain: String, key: Option<String> },
}

impl Destination {
    fn new(output: Option<&str>, grain: Option<String>, key: Option<String>) -> CallResult<Destination> {
        match (output, grain) {
            (None, _) => Ok(Destination::Nowhere),
            (Some("grain"), Some(grain)) => Ok(Destination::Grain { grain, key }),
            (Some("grain"), None) => fail("Error: output type 'grain' needs the grain parameter"),
            (Some(path), _) => Ok(Destination::File(path.into())),
        }
    }

    fn label(&self) -> String {
        match self {
            Destination::Nowhere => String::new(),
            Destination::File(path) => path.display().to_string(),
            Destination::Grain { grain, key: None } => grain.clone(),
            Destination::Grain { grain, key: Some(key) } => format!("{grain}:{key}"),
        }
    }

    fn is_filled(&self, state: Observer<'_>) -> CallResult<bool> {
        Ok(match self {
            Destination::Nowhere => false,
            Destination::File(path) => state.disk().exists(path)?,
            Destination::Grain { grain, key } => {
                let grains = state.minion.grains();
                grains.get(grain).is_some_and(|value| key.as_ref().is_none_or(|key| value.get(key).is_some()))
            }
        })
    }
}

pub fn run(state: Observer<'_>, args: Run) -> Planned<'_> {
    plan(state, &args.job()?, Call::new("mysql.query").arg(&args.database).arg(&args.query), |_| Ok(()))
}

pub fn run_file(state: Observer<'_>, args: RunFile) -> Planned<'_> {
    let file = &args.query_file;
    let call = Call::new("mysql.file_query").arg(&args.database).arg(file).kwarg("saltenv", state.environment());
    plan(state, &args.job()?, call, |state| {
        let exists = match file.contains("://") {
            true => Fetcher::new(state.view, state.minion, state.environment()).find(file).is_ok(),
            false => state.disk().exists(Path::new(file))?,
        };
        if exists { Ok(()) } else { fail(format!("File {file} does not exist")) }
    })
}

fn plan<'a>(state: Observer<'a>, job: &Job, call: Call, check: impl Fn(Observer<'a>) -> CallResult<()>) -> Planned<'a> {
    let server = Server::new(state.minion, job.login.clone())?;
    let call = job.login.pass_to(call);
    let label = job.destination.label();
    let (kind, storing, executed) = match job.destination {
        Destination::Nowhere => ("", "not storing result".to_owned(), "Executed".to_owned()),
        Destination::File(_) => {
            ("File", format!("storing result in file: {label}"), format!("Executed. Output into {label}"))
        }
        Destination::Grain { .. } => {
            ("Grain", format!("storing result in grain: {label}"), format!("Executed. Output into grain: {label}"))
        }
    };
    let proposal = propose(state, &server, |lookup| {
        check(lookup.state)?;
        if job.checks_database && lookup.current(&Database::new(&server, &job.database))?.is_none() {
            let comment = format!("Database {} is not present", job.database);
            return Ok(Proposal::pending(&comment, Map::new()).blocked_by(Some(comment)));
        }
        if !job.overwrite && job.destination.is_filled(lookup.state)? {
            return Ok(Proposal::nothing(format!("No execution needed. {kind} {label} already set")));
        }
        let mut proposal = Proposal::pending(format!("Query would execute, {storing}"), Map::new());
        let ticket = proposal.push(RunQuery { call: call.clone(), destination: job.destination.clone() });
        let changes = changed("query", &executed);
        Ok(proposal.done_with(|applied| Ok(Outcome::changed(Value::from(applied.output(ticket)?).repr(), changes))))
    });
    Ok(proposal.about_nothing())
}

/// Makes the opaque call, and stores its result.
struct RunQuery {
    call: Call,
    destination: Destination,
}

/// The result may be anything that the database holds, so a new file is private.
fn write(path: &Path, text: String) -> WriteFile {
    let attributes = if path.exists() { Attributes::KEEP } else { Attributes::mode(0o600) };
    WriteFile {
        path: path.to_owned(),
        content: Content::Bytes(text.into_bytes().into()),
        attributes,
        links: Links::Follow,
    }
}

impl Action for RunQuery {
    type Output = Map;

    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::impossible("nobody knows what the SQL did")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.note_unknown_changes();
        match &self.destination {
            Destination::File(path) => write(path, String::new()).simulate(simulator),
            _ => Ok(()),
        }
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Map> {
        let returned = actor.apply(Opaque(self.call))?.value;
        let result = with_named_columns(returned.as_map().cloned().unwrap_or_default());
        match self.destination {
            Destination::Nowhere => {}
            Destination::File(path) => actor.apply(write(&path, as_lines(&result)))?,
            Destination::Grain { grain, key } => {
                let mut value = result.clone();
                if let Some(key) = key {
                    value = actor.minion.grains().get(&grain).and_then(Value::as_map).cloned().unwrap_or_default();
                    value.insert(key, result.clone());
                }
                actor.apply(Opaque(Call::new("grains.setval").arg(grain).arg(value)))?;
            }
        }
        Ok(result)
    }
}

/// Turns each row into a mapping. The result of a file has a list of columns and of rows for each statement.
fn with_named_columns(mut result: Map) -> Map {
    let (Some(columns), Some(rows)) = (result.get("columns"), result.get("results")) else { return result };
    let named = |columns: &Value, rows: &Value| -> Vec<Map> {
        let name_values = |row: &Value| columns.one_or_many().iter().zip(row.one_or_many()).collect();
        rows.one_or_many().iter().map(name_values).collect()
    };
    let is_of_file = columns.one_or_many().iter().any(Value::is_collection);
    let rows = match is_of_file {
        true => {
            columns.one_or_many().iter().zip(rows.one_or_many()).flat_map(|(names, rows)| named(names, rows)).collect()
        }
        false => named(columns, rows),
    };
    result.insert("results", rows);
    result
}

/// A `column:value` line for each value of the rows, or else for each part of the result.
fn as_lines(result: &Map) -> String {
    let rows = match result.get("results") {
        Some(rows) => rows.one_or_many().iter().filter_map(Value::as_map).collect(),
        None => vec![result],
    };
    rows.into_iter().flatten().map(|(column, value)| format!("{column}:{value}\n")).collect()
}
