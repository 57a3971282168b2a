//! The command line that does what a page shows. It is fit to paste into a shell, whatever minions have called themselves.

use natron_model::target::{Target, TargetKind};
use natron_model::{Call, MinionId};
use natron_value::{Value, json, yaml};

#[derive(Clone)]
pub struct Command {
    program: &'static str,
    flags: Vec<String>,
    words: Vec<String>,
}

impl Command {
    pub fn of(program: &'static str) -> Command {
        Command { program, flags: Vec::new(), words: Vec::new() }
    }

    pub fn runner(function: &str) -> Command {
        Command::of("natron-run").word(function)
    }

    pub fn on_target(target: &Target) -> Command {
        let command = Command::of("natron").word(&target.expression);
        match target.kind {
            TargetKind::Glob => command,
            kind => command.flag(format!("--{}", kind.name().replace('_', "-"))),
        }
    }

    pub fn on_minion(id: &MinionId, function: &str) -> Command {
        Command::on_target(&only(id)).word(function)
    }

    pub fn word(mut self, word: impl ToString) -> Command {
        self.words.push(word.to_string());
        self
    }

    pub fn flag(mut self, flag: impl ToString) -> Command {
        self.flags.push(flag.to_string());
        self
    }

    pub fn keyword(self, name: &str, value: Option<impl std::fmt::Display>) -> Command {
        value.into_iter().fold(self, |command, value| command.word(format!("{name}={value}")))
    }

    pub fn arguments(mut self, call: &Call) -> Command {
        self.words.extend(argument_words(call));
        self
    }

    /// For a runner that takes `tgt` and `tgt_type`.
    pub fn targeting(self, target: Option<&Target>) -> Command {
        let kind = target.map(|target| target.kind).filter(|kind| *kind != TargetKind::Glob);
        self.keyword("tgt", target.map(|target| &target.expression)).keyword("tgt_type", kind.map(TargetKind::name))
    }

    /// `config_dir` is `None` for the usual one.
    pub fn line(&self, config_dir: Option<&str>) -> String {
        let config = config_dir.into_iter().flat_map(|dir| ["-c", dir]);
        let end_of_flags = self.words.iter().any(|word| word.starts_with('-')).then_some("--");
        let flags = config.chain(self.flags.iter().map(String::as_str)).chain(end_of_flags);
        let words: Vec<_> = flags.chain(self.words.iter().map(String::as_str)).map(quoted).collect();
        format!("{} {}", self.program, words.join(" "))
    }
}

/// A call's arguments as one would type them.
pub fn argument_line(call: &Call) -> String {
    argument_words(call).iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
}

fn argument_words(call: &Call) -> Vec<String> {
    let written = |value: &Value| match value {
        Value::Str(text) if yaml::load_argument(text) == *value => text.to_string(),
        Value::Bool(_) | Value::Null => value.to_string(),
        _ => json::dump(value, &json::Style::default()),
    };
    let named = call.kwargs.iter().map(|(name, value)| format!("{name}={}", written(value)));
    call.args.iter().map(written).chain(named).collect()
}

/// The target that means this minion alone.
pub fn only(id: &MinionId) -> Target {
    Target::new(TargetKind::Glob, glob::Pattern::escape(id.as_str()))
}

/// A terminal would act on a control character even between quotes, so it is written as an escape.
fn quoted(word: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_./:,@%+=".contains(letter);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    let mut text = String::from("'");
    for letter in word.chars() {
        match letter {
            '\'' => text += r"'\''",
            '\n' => text.push('\n'),
            _ if letter.is_control() => text += &format!(r"'$'\u{:04x}''", u32::from(letter)),
            _ => text.push(letter),
        }
    }
    text + "'"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_each_id_back_as_one_word_that_is_no_flag() {
        for id in ["web1", "a b", "it's; $(reboot) `x`", "--async", "wéb\"1"] {
            let line = Command::on_minion(&id.parse().unwrap(), "test.ping").line(None);
            let words = shlex::split(&line).unwrap();
            assert_eq!(words[words.len() - 2..], [id, "test.ping"]);
            assert_eq!(words[1] == "--", id.starts_with('-'));
        }
        assert_eq!(only(&"*".parse().unwrap()).expression, "[*]");
        assert_eq!(quoted("a\u{1b}b"), r"'a'$'\u001b''b'");
    }
}
