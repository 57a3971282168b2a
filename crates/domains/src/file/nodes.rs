//! The kinds of node that `file.mknod` makes.

use natron_host::fs::FileKind;
use natron_model::FromArgument;
use natron_value::{Map, Value, map};

/// An `ntype` argument.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct NodeType {
    pub kind: FileKind,
    /// What Salt calls it, at the start of a sentence.
    pub title: &'static str,
}

impl NodeType {
    pub const CHARACTER: NodeType = NodeType { kind: FileKind::CharDevice, title: "Character device" };
    pub const BLOCK: NodeType = NodeType { kind: FileKind::BlockDevice, title: "Block device" };
    pub const PIPE: NodeType = NodeType { kind: FileKind::Pipe, title: "Fifo pipe" };

    /// The changes that making one is reported with.
    pub fn created(self, name: &str) -> Map {
        map! { "new" => format!("{} {name} created.", self.title) }
    }
}

impl FromArgument for NodeType {
    const EXPECTS: &'static str = "c for a character device, b for a block device or p for a named pipe";

    fn from_value(value: Value) -> Result<NodeType, String> {
        match value.as_str() {
            Some("c") => Ok(NodeType::CHARACTER),
            Some("b") => Ok(NodeType::BLOCK),
            Some("p") => Ok(NodeType::PIPE),
            _ => Err(format!("must be {}, not {}", Self::EXPECTS, value.repr())),
        }
    }
}

pub fn cannot_overwrite(name: &str) -> String {
    format!("File {name} exists and cannot be overwritten")
}
