//! Options and sections as resources.

use natron_host::View;
use natron_host::fs::Attributes;
use natron_model::{CallResult, ResourceId};
use natron_value::{Map, map};

use super::document::Ini;
use crate::file::{DescribedEntries, EntryFormat};
use crate::support::text::{Encoding, TextFile};

/// Its name is `[section] option`, or just `option` above all sections.
pub fn option_id(section: Option<&str>, option: &str) -> ResourceId {
    let name = section.map_or_else(|| option.to_owned(), |section| format!("[{section}] {option}"));
    ResourceId::new("ini_option", name)
}

pub fn section_id(section: &str) -> ResourceId {
    ResourceId::new("ini_section", section)
}

/// How one state reads its file.
#[derive(Clone)]
pub struct IniFormat {
    pub separator: String,
    pub encoding: Option<Encoding>,
}

impl EntryFormat for IniFormat {
    const IF_NEW: Attributes = Attributes::KEEP;

    fn encoding(&self) -> Option<Encoding> {
        self.encoding
    }

    /// Any value may be a password, so the record has only fingerprints.
    fn entries(&self, view: &View, file: &TextFile) -> CallResult<DescribedEntries> {
        let mut entries = DescribedEntries::new();
        for block in Ini::parse(file, &self.separator)?.blocks() {
            let section = block.name.as_deref();
            if let Some(section) = section {
                entries.insert(section_id(section), Map::new());
            }
            for (option, value) in block.options_with_blocks() {
                let attributes = map! { "value" => view.fingerprint_text(&value.to_string()) };
                entries.insert(option_id(section, &option.to_string()), attributes);
            }
        }
        Ok(entries)
    }
}
