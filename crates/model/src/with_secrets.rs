//! For `#[serde(with)]` on a pillar, so that the other process learns which of its values were decrypted.

use natron_value::{Map, Value};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub fn serialize<S: Serializer>(pillar: &Map, serializer: S) -> Result<S::Ok, S::Error> {
    (pillar, pillar.secrets()).serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Map, D::Error> {
    let (mut pillar, secrets) = <(Map, Vec<Value>)>::deserialize(deserializer)?;
    pillar.set_secrets(secrets);
    Ok(pillar)
}

pub mod optional {
    use super::*;

    pub fn serialize<S: Serializer>(pillar: &Option<Map>, serializer: S) -> Result<S::Ok, S::Error> {
        pillar.as_ref().map(|pillar| (pillar, pillar.secrets())).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Map>, D::Error> {
        #[derive(Deserialize)]
        #[serde(transparent)]
        struct Pillar(#[serde(with = "super")] Map);
        Ok(Option::<Pillar>::deserialize(deserializer)?.map(|Pillar(pillar)| pillar))
    }
}
