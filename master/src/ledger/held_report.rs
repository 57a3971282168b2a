//! How the master holds a minion's report: as MessagePack, which takes a tenth of the memory of a tree of values.

use std::collections::HashMap;
use std::sync::Arc;

use natron_bus::minion::MinionReport;
use natron_value::{Map, Value};

/// The tag of every grain whose name is not text. Those are always read.
const NOT_TEXT: u16 = 0;

/// Bounds on the mappings that a reader keeps for sharing: their number, and the bytes of each.
const MOST_KNOWN: usize = 1024;
const LARGEST_KNOWN: usize = 1024;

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

/// Reads some top-level grains from any number of reports. Most minions agree on them, and share one mapping.
pub struct GrainReader {
    /// `None` is all.
    tags: Option<Vec<u16>>,
    /// The last six bits of those tags, to pass over the others quickly.
    sieve: u64,
    known: HashMap<Vec<u8>, Map>,
    key: Vec<u8>,
    /// Whether every mapping that it has given is among the known ones.
    pub shares_all: bool,
}

impl GrainReader {
    /// `None` reads all.
    pub fn new(names: Option<Vec<&str>>) -> GrainReader {
        let tags = names.map(|names| {
            let untold = (!names.is_empty()).then_some(NOT_TEXT);
            names.into_iter().map(tag).chain(untold).collect::<Vec<_>>()
        });
        let sieve = tags.iter().flatten().fold(0, |sieve, tag| sieve | 1 << (tag % 64));
        GrainReader { tags, sieve, known: HashMap::new(), key: Vec::new(), shares_all: true }
    }

    /// Those of the grains that the minion has, and now and then another.
    pub fn read(&mut self, report: Option<&HeldReport>) -> Map {
        let GrainReader { tags, sieve, known, key, shares_all } = self;
        let Some(tags) = tags else { return report.map(HeldReport::grains).unwrap_or_default() };
        let report = report.filter(|_| !tags.is_empty());
        let is_wanted = |tag: u16| *sieve >> (tag % 64) & 1 == 1 && tags.contains(&tag);
        key.clear();
        if let Some(report) = report {
            report.entries(is_wanted).for_each(|entry| key.extend_from_slice(entry));
        }
        if let Some(grains) = known.get(key) {
            return grains.clone();
        }
        let grains: Map = report.iter().flat_map(|it| it.entries(is_wanted)).map(decode::<(Value, Value)>).collect();
        if known.len() < MOST_KNOWN && key.len() <= LARGEST_KNOWN {
            known.insert(key.clone(), grains.clone());
        } else {
            *shares_all = false;
        }
        grains
    }
}

impl HeldReport {
    /// `report` is within the limits of a message, since it came in one.
    pub fn new(report: &MinionReport) -> HeldReport {
        let mut bytes = Vec::new();
        let mut starts = vec![0];
        for grain in &report.grains {
            bytes.extend(encode(&grain));
            starts.push(bytes.len() as u32);
        }
        bytes.extend(encode(&report.opts));
        let tags = report.grains.keys().map(|name| name.as_str().map_or(NOT_TEXT, tag)).collect();
        HeldReport(Arc::new(Packed { tags, starts: starts[..].into(), bytes: bytes[..].into() }))
    }

    /// Takes some tens of microseconds, so for many minions it is done one at a time and off the ledger's thread.
    pub fn unpack(&self) -> MinionReport {
        MinionReport { grains: self.grains(), opts: self.opts() }
    }

    fn opts(&self) -> Map {
        let Packed { tags, starts, bytes } = &*self.0;
        decode(&bytes[starts[tags.len()] as usize..])
    }

    /// The master's `secret_keys`, and the minion's own.
    pub fn secret_keys(&self, masters: &[String]) -> Vec<String> {
        MinionReport { grains: Map::new(), opts: self.opts() }.secret_keys(masters)
    }

    /// Whether both came in the same message.
    pub fn is_same(&self, other: &HeldReport) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn grains(&self) -> Map {
        self.entries(|_| true).map(decode::<(Value, Value)>).collect()
    }

    /// The encoded name and value of each grain whose tag is wanted.
    fn entries(&self, is_wanted: impl Fn(u16) -> bool) -> impl Iterator<Item = &[u8]> {
        let Packed { tags, starts, bytes } = &*self.0;
        let wanted = tags.iter().enumerate().filter(move |(_, tag)| is_wanted(**tag));
        wanted.map(|(index, _)| &bytes[starts[index] as usize..starts[index + 1] as usize])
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

    fn report() -> MinionReport {
        let site = map! { "rack" => 7, "tags" => vec!["a", "b"], "load" => 0.5 };
        let grains = map! { "os" => "Debian", 80 => "http", true => "so", "site" => site, "ipv4" => vec!["10.0.0.1"] };
        MinionReport { grains, opts: map! { "z" => (), "a" => Value::Bytes(vec![0, 255]) } }
    }

    #[test]
    fn a_report_comes_back_as_it_was_and_in_its_order() {
        for report in [report(), MinionReport::default()] {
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
            for grains in [report().grains, GrainReader::new(matcher.grain_names()).read(Some(&held))] {
                let minion = KnownMinion { id: "web1".parse().unwrap(), grains, pillar: Map::new() };
                assert_eq!(matcher.matches(&minion), expected, "{text}");
            }
        }
    }

    #[test]
    fn a_reader_gives_each_minion_its_own_values() {
        let mut reader = GrainReader::new(Some(vec!["os"]));
        for os in ["Debian", "Arch", "Debian"] {
            let held = HeldReport::new(&MinionReport { grains: map! { "role" => "db", "os" => os }, opts: Map::new() });
            assert_eq!(reader.read(Some(&held)), map! { "os" => os });
            assert_eq!(reader.read(None), Map::new());
        }
    }
}
