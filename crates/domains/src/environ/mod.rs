//! The environment of the commands that a job starts. A change lasts until the job ends.

mod functions;
mod states;
#[cfg(test)]
mod tests;
mod variable;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    library.add(states::setenv);
}
