//! POSIX access control lists, through `getfacl` and `setfacl`.

mod edit;
mod functions;
mod list;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
    library.watch::<list::Acl>();
}
