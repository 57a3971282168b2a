//! Commands that call `salt-call`, which a host no longer has once Salt is removed.

use natron_inputs::Inputs;
use natron_model::{Chunk, Diagnostic, LowState};
use natron_value::{Origin, Value};

use crate::reads::{Located, reads};
use crate::{Kind, Machine, Problem, Severity};

/// Words after which a command may follow, with options in between.
const WRAPPERS: &str = "! { bash chronic do elif else env exec flock if ionice nice nohup setsid sh su sudo \
    systemd-run then time timeout until while xargs";

pub(crate) fn judge_states(low: &LowState, inputs: &Inputs, machine: &dyn Machine) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut may_be_installed = false;
    for chunk in &low.chunks {
        let is_guarded = ["onlyif", "unless"].iter().any(|guard| chunk.args.contains_key(*guard));
        let if_missing = if is_guarded || may_be_installed { Severity::Warning } else { Severity::Error };
        let judge_one = |argument: &str, command: &str| {
            judge(command, chunk.origin_of(argument).cloned(), if_missing, inputs, machine)
        };
        for guard in ["onlyif", "unless", "check_cmd"] {
            let commands = chunk.args.get(guard).into_iter().flat_map(Value::one_or_many).filter_map(Value::as_str);
            problems.extend(commands.filter_map(|command| judge_one(guard, command)));
        }
        if chunk.module == "cmd" || chunk.full_function() == "cron.present" {
            problems.extend(chunk.name.as_str().and_then(|command| judge_one("name", command)));
            problems.extend(script(chunk, inputs).and_then(|script| judge_one("source", &script)));
        }
        may_be_installed |= may_install_it(chunk);
    }
    problems
}

/// The text of the script that a state takes from the tree.
fn script(chunk: &Chunk, inputs: &Inputs) -> Option<String> {
    let reads = reads(chunk, inputs).ok()?;
    let Located::Tree(file) = reads.first()?.locate(chunk, inputs).ok()? else { return None };
    inputs.text(&file.environment, &file.path).ok()?
}

fn may_install_it(chunk: &Chunk) -> bool {
    match chunk.module.as_str() {
        "file" => chunk.name.as_str().is_some_and(|path| path.ends_with("/salt-call")),
        "pkg" | "pip" => {
            chunk.args.get("pkgs").into_iter().chain([&chunk.name]).any(|it| it.to_string().contains("salt"))
        }
        _ => false,
    }
}

/// `if_missing` is how bad it is if the machine is known to lack the program.
pub(crate) fn judge(
    command: &str,
    origin: Option<Origin>,
    if_missing: Severity,
    inputs: &Inputs,
    machine: &dyn Machine,
) -> Option<Problem> {
    let program = called_in(command)?;
    inputs.keep_private();
    let (severity, finding) = match machine.has_program(program) {
        Some(true) => return None,
        Some(false) => (if_missing, "which the minion does not have"),
        None => (Severity::Warning, "which the minion may not have; state.check there tells"),
    };
    let problem = Diagnostic::new(format!("this command calls {program}, {finding}"))
        .with_hint("call natron-call, or install the package natron-salt-names".to_owned());
    Some(Problem::new(severity, Kind::SaltCall, problem.at(origin)))
}

/// The word by which shell text runs `salt-call`. Merely naming it, as in `pgrep salt-call`, does not count.
fn called_in(text: &str) -> Option<&str> {
    if !text.contains("salt-call") {
        return None;
    }
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    lines.flat_map(|line| line.split([';', '&', '|', '(', ')', '`'])).find_map(|command| {
        let words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        let mut words = words.skip_while(|word| word.contains('='));
        let first = words.next()?;
        let is_wrapper = WRAPPERS.split(' ').any(|wrapper| wrapper == file_name(first));
        let later = words.take_while(|word| is_wrapper && !["command", "which", "type", "test", "["].contains(word));
        // The path of one that a variable leads to is not known.
        std::iter::once(first).chain(later).find(|word| file_name(word) == "salt-call" && !word.contains('$'))
    })
}

fn file_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

#[cfg(test)]
mod tests {
    use super::called_in;

    #[test]
    fn finds_a_call_and_not_a_mention() {
        let calls = [
            "salt-call state.apply",
            "cd /srv && LANG=C salt-call grains.items | head",
            "x=$(salt-call --out=txt grains.get id)",
            "flock -n /run/lock sh -c 'salt-call state.apply'",
            "#!/bin/sh\nif true; then salt-call test.ping; fi",
        ];
        assert_eq!(calls.map(called_in), [Some("salt-call"); 5]);
        assert_eq!(called_in("sudo -u root /usr/bin/salt-call test.ping"), Some("/usr/bin/salt-call"));
        let mentions = ["pgrep salt-call", "if command -v salt-call; then :; fi", "# a; salt-call", "my-salt-call x"];
        assert_eq!(mentions.map(called_in), [None; 4]);
    }
}
