//! Man pages and shell completions, made from the definitions of the arguments.

use std::path::Path;

use anyhow::Context;
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use natron_minion_cli::{call, daemon};

use super::{client, daemons, key, lab, names, run, ssh};
use crate::Program;

/// `natron --write-manuals DIR` is for the scripts in `packaging`, which also learn the programs' names from it.
pub const FLAG: &str = "--write-manuals";

/// Writes them for every name, in the layout of Debian's `/usr/share`.
pub fn write(share: &Path) -> anyhow::Result<()> {
    for (name, program) in names::all() {
        let mut command = definition(program).name(name);
        save(&share.join(format!("man/man1/{name}.1")), &man_page(&command)?)?;
        for (shell, file) in [
            (Shell::Bash, format!("bash-completion/completions/{name}")),
            (Shell::Zsh, format!("zsh/vendor-completions/_{name}")),
            (Shell::Fish, format!("fish/vendor_completions.d/{name}.fish")),
        ] {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command, name, &mut script);
            save(&share.join(file), &script)?;
        }
    }
    Ok(())
}

fn definition(program: Program) -> Command {
    natron_frontend::version::with_flags(match program {
        Program::Client => client::Arguments::command(),
        Program::Master => daemons::MasterArguments::command(),
        Program::Minion => daemon::Arguments::command(),
        Program::Call => call::Arguments::command(),
        Program::Copy => super::copy::Arguments::command(),
        Program::Key => key::Arguments::command(),
        Program::Run => run::Arguments::command(),
        Program::Ssh => ssh::Arguments::command(),
        Program::Lab => lab::Arguments::command(),
    })
}

fn man_page(command: &Command) -> std::io::Result<Vec<u8>> {
    let mut page = Vec::new();
    Man::new(command.clone()).title(command.get_name().to_uppercase()).manual("Natron").render(&mut page)?;
    page.extend(
        b".SH SEE ALSO\nThe manual and the sample configs, in /usr/share/doc/natron\\-common and /usr/share/natron.\n",
    );
    Ok(page)
}

fn save(path: &Path, content: &[u8]) -> anyhow::Result<()> {
    let folder = path.parent().map_or(Ok(()), natron_fs::make_folders);
    folder.and_then(|()| natron_fs::write(path, content)).with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_visible_flag_is_in_the_man_page_and_in_each_completion() {
        let share = tempfile::tempdir().unwrap();
        write(share.path()).unwrap();
        let read = |file: String| std::fs::read_to_string(share.path().join(file)).unwrap();
        for (name, program) in names::all() {
            let texts = [
                read(format!("man/man1/{name}.1")).replace("\\-", "-"),
                read(format!("bash-completion/completions/{name}")),
                read(format!("zsh/vendor-completions/_{name}")),
                read(format!("fish/vendor_completions.d/{name}.fish")).replace("-l ", "--"),
            ];
            let command = definition(program);
            for flag in command.get_arguments().filter(|it| !it.is_hide_set()).filter_map(clap::Arg::get_long) {
                assert!(texts.iter().all(|text| text.contains(&format!("--{flag}"))), "{name} --{flag}");
            }
        }
    }
}
