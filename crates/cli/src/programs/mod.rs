//! One module per program.

mod call;

use crate::Program;
use crate::arguments::parse;
use crate::exit::Exit;

pub fn run(program: Program) -> anyhow::Result<Exit> {
    let arguments: Vec<_> = std::env::args_os().collect();
    match program {
        Program::Call => call::run(parse(arguments)),
        _ => anyhow::bail!("this program is not built yet"),
    }
}
