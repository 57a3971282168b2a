//! The few functions of Salt's older `tls` module that trees still use. They are built on [`crate::x509`].

mod functions;
mod states;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    library.add(states::valid_certificate);
}
