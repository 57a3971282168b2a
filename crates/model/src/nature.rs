//! What a function or a state is, apart from its arguments.

use crate::Signature;

/// Declares the flags of [`Nature`]. Each is a field to read, and a method of the same name that sets it.
macro_rules! nature {
    (flags { $($(#[$flag_doc:meta])* $flag:ident,)* } values { $($(#[$doc:meta])* $field:ident: $type:ty = $default:expr,)* }) => {
        /// Declared with `#[nature(...)]` in [`arguments!`](crate::arguments!), where each word calls a method here.
        #[derive(Clone, Copy, Debug)]
        pub struct Nature {
            $($(#[$flag_doc])* pub $flag: bool,)*
            $($(#[$doc])* pub $field: $type,)*
        }

        impl Nature {
            /// That of a function which says nothing about itself. It may change the host.
            pub const PLAIN: Nature = Nature { $($flag: false,)* $($field: $default,)* };

            $(pub const fn $flag(self) -> Nature {
                Nature { $flag: true, ..self }
            })*
        }
    };
}

nature! {
    flags {
        /// It changes nothing, so a state may call it while it observes.
        read_only,
        /// It only reads the daemon's memory, so it needs no process, claim or journal.
        instant,
        /// A pure function that needs the pillar to be compiled.
        reads_pillar,
        /// It tells of the tree's own functions too, and may have to start Python for that.
        lists_functions,
        /// It takes `pillar`, `pillarenv` and `saltenv` to choose which pillar it reads.
        chooses_pillar,
        /// The grains may differ afterwards.
        changes_grains,
        /// Its answer can differ from call to call, and depends on no grain that is not among its arguments.
        varies,
        /// It watches or ends other jobs, so it never waits for pillar or behind those jobs.
        controls_jobs,
        /// A minion that runs its limit of jobs still starts it, since an operator may need it to set things right.
        skips_job_limit,
        /// It ends the job that its argument `jid` names.
        kills_job,
        /// When another minion calls it through `peer`, the master adds that minion's id as [`Nature::PEER_KEYWORD`].
        learns_peer,
        /// A minion in blackout still runs it.
        allowed_in_blackout,
        /// Natron calls it on behalf of other functions, so `whitelist_modules` does not apply.
        is_plumbing,
        /// The states of its module do their work with it, so it may run wherever they may.
        serves_states,
        /// Its return is the results of a state run.
        runs_states,
        /// It compiles states without running them. If that fails, it returns the list of errors.
        compiles_states,
        /// It hands its keywords to the state function that its first argument names.
        runs_named_state,
        /// It only previews, whatever `test` says.
        is_dry_run,
        /// It returns text from a file that its arguments name. That is a secret if the file is private.
        returns_file_text,
        /// It returns the value that its arguments name. That is a secret if the name says so.
        returns_named_value,
        /// It returns its arguments in another form, which is a secret if one of them is.
        encodes_text,
        /// An undefined value inside an argument passes through it, so a template may give it one.
        carries_undefined,
        /// A template may give it an undefined value as its default.
        has_lookup_default,
        /// Without arguments it applies all that the top file assigns.
        applies_top_file,
        /// A state that changes nothing, and that later states rest on. A repair always runs it.
        serves_later_states,
        /// A state whose reaction to a `watch` or `listen` stays due, from run to run, until it has succeeded.
        owes_reactions,
        /// A state that Salt fails for an unknown argument. Any other state only warns.
        strict_arguments,
        /// A state whose name is its source, unless it is given a `source`.
        name_is_source,
    }
    values {
        secrecy: Secrecy = Secrecy::Ordinary,
        /// The kind of user's command that it runs.
        command: Option<CommandKind> = None,
        /// It is listed only where this program is installed, as in Salt, so that `'dig.A' in salt` can guard a call.
        program: Option<&'static str> = None,
        /// Further keywords that it shares with other functions.
        options: Option<&'static Signature> = None,
        /// A state's arguments, besides `source` and `sources`, that can name a file of the tree. These are never
        /// templates.
        tree_files: &'static [&'static str] = &[],
        /// Tells from a state's name whether a change may have brought a program or a library that Python looks for.
        installs_code: fn(&str) -> bool = |_| false,
    }
}

/// Whether what a function returns is secret, whatever its keys are called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrecy {
    Ordinary,
    /// It may be, so it is never recorded.
    Possible,
    /// It is, so it is also redacted wherever it shows up later.
    Certain,
    /// Like `Certain`, for every value and however it looks, since somebody took the trouble to encrypt it.
    Decrypted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandKind {
    /// The command line is the argument `cmd`.
    Line,
    /// It is run from a temporary file.
    Script,
}

impl Nature {
    /// Only the master's own user can give this keyword by hand.
    pub const PEER_KEYWORD: &str = "__pub_id";

    pub const fn returns_secret(self, secrecy: Secrecy) -> Nature {
        Nature { secrecy, ..self }
    }

    pub const fn runs_command(self, kind: CommandKind) -> Nature {
        Nature { command: Some(kind), varies: true, ..self }
    }

    pub const fn needs_program(self, program: &'static str) -> Nature {
        Nature { program: Some(program), ..self }
    }

    pub const fn shares_options(self, options: &'static Signature) -> Nature {
        Nature { options: Some(options), ..self }
    }

    pub const fn reads_tree_files(self, tree_files: &'static [&'static str]) -> Nature {
        Nature { tree_files, ..self }
    }

    pub const fn may_install_code(self) -> Nature {
        self.may_install_code_if(|_| true)
    }

    pub const fn may_install_code_if(self, installs_code: fn(&str) -> bool) -> Nature {
        Nature { installs_code, ..self }
    }

    /// The declared nature, or else a guess.
    pub fn of(function: &str, declared: Option<&Signature>) -> Nature {
        declared.map_or_else(|| Nature::guess(function), |signature| signature.nature)
    }

    /// A tree's own Python declares nothing. Where it takes a name of Salt's, it is taken to be what Salt's is.
    fn guess(function: &str) -> Nature {
        let plain = Nature::PLAIN;
        let (module, name) = function.split_once('.').unwrap_or((function, ""));
        let begins_with = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        match module {
            // A compound command is not of the kind of its first function.
            _ if function.contains(',') => plain,
            "sdb" if begins_with(&["get"]) => plain.returns_secret(Secrecy::Certain),
            "vault" if begins_with(&["read_secret", "query"]) => plain.returns_secret(Secrecy::Certain),
            "grains" if begins_with(&["get_or_set_hash"]) => plain.returns_secret(Secrecy::Certain).changes_grains(),
            "gpg" | "pillar" | "sdb" | "vault" => plain.returns_secret(Secrecy::Possible),
            "shadow" => plain.returns_secret(Secrecy::Possible).varies(),
            "grains" => plain.changes_grains(),
            "saltutil" => plain.changes_grains().skips_job_limit(),
            "cmd" if begins_with(&["script", "exec_code"]) => plain.runs_command(CommandKind::Script),
            "cmd" if begins_with(&["run", "shell", "retcode"]) => plain.runs_command(CommandKind::Line),
            "cmd" => plain.returns_file_text().varies(),
            "http" => plain.varies(),
            "ini" if begins_with(&["get_"]) => plain.returns_file_text(),
            "hashutil" if name == "base64_encodefile" => plain.returns_file_text().encodes_text(),
            "hashutil" => plain.encodes_text(),
            "pkg" | "pip" => plain.may_install_code(),
            _ => plain,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trees_function_is_judged_by_how_its_name_begins() {
        let guess = |function| Nature::of(function, None);
        assert_eq!(guess("sdb.get_or_set_hash").secrecy, Secrecy::Certain);
        assert_eq!(guess("sdb.set").secrecy, Secrecy::Possible);
        assert_eq!(guess("cmd.run_chroot").command, Some(CommandKind::Line));
        assert_eq!(guess("cmd.hello").command, None);
        assert!(!guess("site.get").read_only);
    }
}
