//! `x509.pem_managed`.

use natron_engine::{Observer, Planned};

use super::file::file_state;
use crate::x509::pem;
use crate::x509::reader::{Reader, Source};

file_state! {
    /// Keeps one PEM entry in a file, in the usual layout whatever became of its line breaks.
    #[nature(strict_arguments)]
    pub struct PemManaged for "x509.pem_managed" {
        /// The file's absolute path.
        name: String,
        /// The entry, or the path of a file that has it.
        text: Source,
    }
}

pub fn managed(state: Observer<'_>, args: PemManaged) -> Planned<'_> {
    args.file().plan(state, &args.name, |target| {
        let text = Reader::of_disk(target.disk).read(&args.text)?;
        let entry = pem::find_entry(&text, None)?;
        if !entry.is_private_key() {
            target.existing().refuse_to_lose_key(target.name)?;
        }
        let proposal = target.write(Some(entry.text().into_bytes()))?;
        Ok(match pem::entries(&text).len() {
            count @ 2.. => proposal.warn(format!("'text' has {count} PEM entries, and only the first is written")),
            _ => proposal,
        })
    })
}
