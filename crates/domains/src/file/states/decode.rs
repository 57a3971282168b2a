//! `file.decode`: a file whose content is given in base64.

use std::path::Path;

use natron_engine::files::Content;
use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_host::fs::{Attributes, HashAlgorithm, Links};
use natron_model::{CallError, CallResult, arguments};
use natron_value::{Map, map};

use super::managed::write::FileWriter;
use crate::file::actions::WriteFile;
use crate::file::functions::decode_base64;
use crate::file::planning::{ParentFolder, absolute, plan_path};

arguments! {
    /// Writes a file from base64 text. A file that exists keeps its owner and mode.
    #[secret(encoded_data)]
    #[nature(strict_arguments)]
    pub struct Decode for "file.decode" {
        /// The file's absolute path.
        name: String,
        /// The text.
        encoded_data: Option<String>,
        /// The pillar key that holds the text.
        contents_pillar: Option<String>,
        /// Only `base64`.
        encoding_type: String = "base64",
        /// The type of the digests that the result shows.
        checksum: String = "md5",
    }
}

impl Decode {
    fn content(&self, state: Observer<'_>) -> CallResult<Content> {
        if self.encoding_type != "base64" {
            return fail(format!("The encoding_type '{}' is not supported; use base64", self.encoding_type));
        }
        let given = |argument: &Option<String>| argument.clone().filter(|text| !text.is_empty());
        let text = match (given(&self.encoded_data), given(&self.contents_pillar)) {
            (None, None) => return fail("Specify either the 'encoded_data' or 'contents_pillar' argument."),
            (Some(_), Some(_)) => return fail("Specify only one 'encoded_data' or 'contents_pillar' argument."),
            (Some(text), None) => text,
            (None, Some(key)) => match state.minion.pillar()?.lookup(&key, ":") {
                None => return fail(format!("Pillar data not found: {key}")),
                Some(value) if value.is_null() || value.is_collection() => {
                    return fail(format!("Pillar {key} is {}, not base64 text", value.kind()));
                }
                Some(value) => value.to_string(),
            },
        };
        Ok(decode_base64(&text)?.into())
    }
}

pub fn decode(state: Observer<'_>, args: Decode) -> Planned<'_> {
    let content = args.content(state)?;
    let algorithm = HashAlgorithm::from_name(&args.checksum).map_err(CallError::Arguments)?;
    let new = content.checksum(state.view, algorithm)?.hex;
    plan_path(state, &args.name, |disk, name| {
        absolute(name)?;
        let old = match FileWriter::current(disk, name)? {
            Some(file) if !file.stat.is_file() => {
                return fail(format!("Specified target {name} is not a regular file"));
            }
            Some(file) if file.content.equals(state.view, &content)? => {
                return Ok(Proposal::nothing("File is in the correct state."));
            }
            Some(file) => Some(file.content.checksum(state.view, algorithm)?.hex),
            None => None,
        };
        let changes = map! { "old" => old.clone(), "new" => &new };
        let previewed = if old.is_some() { changes.clone() } else { Map::new() };
        let proposal = Proposal::pending("File is set to be updated.", previewed)
            .done(Outcome::changed("File was updated.", changes));

        let path = Path::new(name);
        let links = Links::Follow;
        let parent = ParentFolder { path, links, makedirs: None, complaint: "Parent directory not present".to_owned() };
        let write = WriteFile { path: path.to_owned(), content: content.clone(), attributes: Attributes::KEEP, links };
        Ok(parent.ensure(disk, proposal)?.then(write))
    })
}
