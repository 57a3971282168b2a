//! How the master holds a minion's report: as MessagePack, which takes a tenth of the memory of a tree of values.

use std::sync::Arc;

use natron_bus::minion::Report;
use natron_value::{Map, Value};

/// The tag of every grain whose name is not text. Those are always among the chosen.
const NOT_TEXT: u16 = 0;

/// Cheap to clone. Each grain can be read without the others.
#[derive(Clone)]
pub struct HeldReport(Arc<Packed>);

struct Packed {
    /// A hash of each grain's name.
    tags: Box<[u16]>,
    /// Where each grain starts in `bytes`, and last where the config does.
    starts: Box<[u32]>,
    bytes: Box<[u8]>,
}

/// Some top-level grains, to be read from any number of reports.
pub struct GrainChoice(Option<Vec<u16>>);

impl GrainChoice {
    /// `None` chooses all.
    pub fn new(names: Option<Vec<&str>>) -> GrainChoice {
        let tags = |names: Vec<&str>| {
            let untold = (!names.is_empty()).then_some(NOT_TEXT);
            names.into_iter().map(tag).chain(untold).collect()
        };
        GrainChoice(names.map(tags))
    }

    pub fn is_empty(&self) -> bool {
        self.0.as_ref().is_some_and(Vec::is_empty)
    }
}

impl HeldReport {
    /// `report` is within the limits of a message, since it came in one.
    pub fn new(report: &Report) -> HeldReport {
        let (mut bytes, mut starts) = (Vec::new(), vec![0]);
        for grain in &report.grains {
            bytes.extend(encode(&grain));
            starts.push(bytes.len() as u32);
        }
        bytes.extend(encode(&report.opts));
        let tags = report.grains.keys().map(|name| name.as_str().map_or(NOT_TEXT, tag)).collect();
        HeldReport(Arc::new(Packed { tags, starts: starts[..].into(), bytes: bytes[..].into() }))
    }

    /// Takes some tens of microseconds, so for many minions it is done one at a time and off the ledger's thread.
    pub fn unpack(&self) -> Report {
        let Packed { tags, starts, bytes } = &*self.0;
        Report { grains: self.grains(&GrainChoice(None)), opts: decode(&bytes[starts[tags.len()] as usize..]) }
    }

    /// The chosen grains that the minion has, and now and then another.
    pub fn grains(&self, GrainChoice(chosen): &GrainChoice) -> Map {
        let Packed { tags, starts, bytes } = &*self.0;
        let is_chosen = |index: &usize| chosen.as_ref().is_none_or(|chosen| chosen.contains(&tags[*index]));
        let grain = |index: usize| decode::<(Value, Value)>(&bytes[starts[index] as usize..starts[index + 1] as usize]);
        (0..tags.len()).filter(is_chosen).map(grain).collect()
    }
}

fn tag(name: &str) -> u16 {
    name.bytes().fold(1, |hash: u16, byte| hash.wrapping_mul(33) ^ u16::from(byte))
}

fn encode(part: &impl serde::Serialize) -> Vec<u8> {
    natron_bus::encode(part).expect("a part of a message fits in a message")
}

fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> T {
    natron_bus::decode(bytes).expect("what was decoded and encoded decodes again")
}

#[cfg(test)]
mod tests {
    use natron_model::target::{KnownMinion, Target, TargetKind};
    use natron_value::map;

    use super::*;

    fn report() -> Report {
        let site = map! { "rack" => 7, "tags" => vec!["a", "b"], "load" => 0.5 };
        let grains = map! { "os" => "Debian", 80 => "http", true => "so", "site" => site, "ipv4" => vec!["10.0.0.1"] };
        Report { grains, opts: map! { "z" => (), "a" => Value::Bytes(vec![0, 255]) } }
    }

    #[test]
    fn a_report_comes_back_as_it_was_and_in_its_order() {
        for report in [report(), Report::default()] {
            assert_eq!(encode(&HeldReport::new(&report).unpack()), encode(&report));
        }
    }

    #[test]
    fn a_target_says_the_same_of_the_grains_that_it_names_as_of_all() {
        let held = HeldReport::new(&report());
        let matching = ["G@os:deb*", "G@80:http", "G@yes:so", "G@*:Debian", "G|@site|rack|7", "P@site:tags:(b|c)"];
        let combined = ["S@10.0.0.0/8", "web* and not G@role:db", "G@os:Arch or ( G@site:rack:7 and G@os:Debian )"];
        let cases = matching.into_iter().chain(combined).map(|text| (text, true));
        for (text, expected) in cases.chain([("not G@os:Debian", false), ("G@site:rack:8", false)]) {
            let matcher = Target::new(TargetKind::Compound, text).parse(&Map::new()).unwrap();
            for grains in [report().grains, held.grains(&GrainChoice::new(matcher.grain_names()))] {
                let minion = KnownMinion { id: "web1".parse().unwrap(), grains, pillar: Map::new() };
                assert_eq!(matcher.matches(&minion), expected, "{text}");
            }
        }
        assert!(!held.grains(&GrainChoice::new(Some(vec!["os"]))).contains_key("site"));
    }
}
