//! Names that have been checked, and so can stand in a path of the API as they are.

use std::fmt;

use natron_model::{CallError, CallResult, FromArgument};
use natron_value::Value;
use natron_value::yaml::Spelling;

/// How many digits of an ID the engine's own tools show. Fewer are never taken for an ID.
pub const SHORT_ID: usize = 12;

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// The name or ID of a container, network or volume.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(String);

impl Name {
    pub fn new(text: &str) -> CallResult<Name> {
        Name::parse(text).map_err(CallError::failed)
    }

    pub fn parse(text: &str) -> Result<Name, String> {
        // The engine itself writes a slash before a container's name.
        let name = text.strip_prefix('/').unwrap_or(text);
        let starts_well = name.starts_with(|first: char| first.is_ascii_alphanumeric());
        if !starts_well || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.-".contains(letter)) {
            return Err(format!("{text:?} is not a name of letters, digits, '_', '.' and '-'"));
        }
        Ok(Name(name.to_owned()))
    }

    pub fn default_network() -> Name {
        Name("bridge".to_owned())
    }

    /// Whether, as a network, it stands for the host's own network or for none. Neither can be joined or left.
    pub fn is_network_mode(&self) -> bool {
        self.0 == "host" || self.0 == "none"
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether the engine could take it for the start of an ID, as it does with `db` when nothing has that name.
    pub fn could_pass_for_id(&self) -> bool {
        self.0.len() < SHORT_ID && is_hex(&self.0)
    }

    /// Whether it means the thing with this name and ID.
    pub fn means(&self, name: &str, id: &str) -> bool {
        self.0 == name.trim_start_matches('/') || (self.0.len() >= SHORT_ID && id.starts_with(&self.0))
    }
}

/// An image: its ID, or a repository with a tag or a digest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference(String);

impl Reference {
    pub fn new(text: &str) -> CallResult<Reference> {
        Reference::parse(text).map_err(CallError::failed)
    }

    fn parse(text: &str) -> Result<Reference, String> {
        let is_plain = text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.-/:@".contains(letter));
        let starts_well = |part: &str| part.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_');
        if !is_plain || !text.split(['/', ':', '@']).all(starts_well) {
            return Err(format!("{text:?} is not the name of an image"));
        }
        Ok(Reference(text.to_owned()))
    }

    pub fn is_id(&self) -> bool {
        let digits = self.0.strip_prefix("sha256:").unwrap_or(&self.0);
        digits.len() >= SHORT_ID && is_hex(digits)
    }

    /// The repository, and the digest or else the tag. Without a tag, the engine would pull all that there are.
    pub fn parts(&self) -> (&str, &str) {
        let (named, digest) =
            self.0.split_once('@').map_or((self.0.as_str(), None), |(name, digest)| (name, Some(digest)));
        let tagged = named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (repository, tag) = tagged.unwrap_or((named, "latest"));
        (repository, digest.unwrap_or(tag))
    }

    /// With its tag spelled out.
    pub fn full(&self) -> String {
        let (repository, version) = self.parts();
        match self.0.contains('@') {
            _ if self.is_id() => self.0.clone(),
            true => format!("{repository}@{version}"),
            false => format!("{repository}:{version}"),
        }
    }

    /// The same for all ways to write one image of Docker Hub.
    pub fn canonical(&self) -> String {
        let full = self.full();
        let on_hub = full.strip_prefix("docker.io/").or(full.strip_prefix("index.docker.io/")).unwrap_or(&full);
        on_hub.strip_prefix("library/").unwrap_or(on_hub).to_owned()
    }

    pub fn registry(&self) -> &str {
        match self.0.split_once('/') {
            Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => host,
            _ => "docker.io",
        }
    }
}

macro_rules! text_argument {
    ($($type:ident),*) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }

        impl FromArgument for $type {
            const EXPECTS: &'static str = "text";
            const SPELLING: Spelling = Spelling::Whole;

            fn from_value(value: Value) -> Result<$type, String> {
                $type::parse(&String::from_value(value)?).map_err(|reason| format!("is invalid: {reason}"))
            }
        }
    )*};
}

text_argument!(Name, Reference);

/// For comments.
pub fn joined(names: impl IntoIterator<Item: ToString>) -> String {
    names.into_iter().map(|name| name.to_string()).collect::<Vec<_>>().join(", ")
}
