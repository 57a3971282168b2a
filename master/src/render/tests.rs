//! Sharing never changes a result: generated trees, minions and edits, compiled with it and without.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use natron_bus::encode;
use natron_bus::minion::Reply;
use natron_fileserver::Outline;
use natron_inputs::sharing::{Renders, ResultCache};
use natron_model::{
    Answer, Call, CallResult, CompileRequest, ContentHash, Facts, Files, Functions, Layer, MemoryFiles, Moment,
    PillarRequest, Selection,
};
use natron_review::{Detail, Offline};
use natron_value::{Map, Value, map, yaml};

use super::results::{CacheKey, Results};
use super::{Product, ReviewWork, Task, Work, worker};

/// Expressions that many minions answer alike.
const COMMON: &[&str] = &[
    "'fixed'",
    "grains.role",
    "grains.get('number')",
    "grains.get('pair')",
    "grains.get('pair', {}) | list",
    "'rare' in grains",
    "grains.rare is defined",
    "salt['grains.get']('pair:a', 'none')",
    "salt['grains.filter_by']({'web': 1, 'default': 2}, grain='role')",
    "salt['config.get']('number', 'none')",
    "salt['match.glob']('web*')",
    "salt['match.compound']('N@group and not G@rare:*')",
    "opts.get('flag')",
    "pillar.get('p0')",
    "pillar.get('added')",
    "salt['pillar.get']('p1:value', 'none')",
    "salt['pillar.get']('p0', {'more': 1}, merge=True)",
    "salt['pillar.get']('password', 'none')",
    "grains.tags",
    "salt['grains.get']('tags')",
    "imported",
    "salt['cp.list_master']() | length",
    "salt['slsutil.renderer'](string='{{ grains.role }}', default_renderer='jinja')",
];
const OWN: &[&str] = &[
    "grains.id",
    "grains | length",
    "grains | list",
    "pillar",
    "salt['pillar.items']()",
    "grains.rare",
    "salt['cmd.run']('hostname')",
    "salt['grains.setval']('role', 'set')",
];
/// Plain pillar has no fixed moment, so only states use these.
const FLEETING: &[&str] = &["range(100000) | random", "None | strftime('%s')"];
/// What later files of the same compile see.
const CHANGES: &[&str] = &[
    "pillar.update({'added': grains.role})",
    "pillar.get('p0', {}).update({'value': grains.id})",
    "grains.tags.append(grains.role)",
    "salt['grains.get']('tags').append('x')",
    "salt['pillar.get']('p1', {}).pop('value', 0)",
    "grains.update({'role': 'changed'})",
    "opts.update({'flag': 1})",
];
const TARGETS: &[&str] = &["*", "*", "web*", "G@role:db", "E@.*[0-3]$", "N@group", "I@p0:value:*web*", "nobody"];
const SLS_COUNT: usize = 3;

fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[rng.usize(..choices.len())]
}

#[derive(Default)]
struct Tree {
    is_pillar: bool,
    files: BTreeMap<String, String>,
}

impl Tree {
    fn random(rng: &mut Rng, is_pillar: bool) -> Tree {
        let mut tree = Tree { is_pillar, ..Tree::default() };
        (0..SLS_COUNT + 2).for_each(|file| tree.write(rng, file));
        tree
    }

    fn expression(&self, rng: &mut Rng) -> &'static str {
        match rng.u8(..20) {
            0 | 1 => pick(rng, OWN),
            2 if !self.is_pillar => pick(rng, FLEETING),
            _ => pick(rng, COMMON),
        }
    }

    fn write(&mut self, rng: &mut Rng, file: usize) {
        let (path, text) = if file < SLS_COUNT {
            (format!("s{file}.sls"), self.sls(rng, file))
        } else if file == SLS_COUNT {
            let value = self.expression(rng).replace("imported", "0");
            ("map.jinja".to_owned(), format!("{{% set imported = {value} %}}"))
        } else {
            // The spaces keep equal targets apart.
            let entry = |sls| format!("  '{}{}': [s{sls}]\n", pick(rng, TARGETS), " ".repeat(sls));
            ("top.sls".to_owned(), format!("base:\n{}", (0..SLS_COUNT).map(entry).collect::<String>()))
        };
        self.files.insert(path, text);
    }

    fn sls(&self, rng: &mut Rng, number: usize) -> String {
        let mut text = "\n".repeat(rng.usize(..3)) + "{% from 'map.jinja' import imported with context %}\n";
        if rng.u8(..5) == 0 {
            text += &format!("{{% if grains.role == 'web' %}}{{% do {} %}}{{% endif %}}\n", pick(rng, CHANGES));
        }
        let [condition, then, otherwise] = [(); 3].map(|()| self.expression(rng));
        let value = format!("{{{{ (({then}) if ({condition}) else ({otherwise})) | string | json }}}}");
        text + &match (self.is_pillar, rng.u8(..4)) {
            (true, 0) => format!("password: {value}\n"),
            (true, _) => format!("p{number}:\n  value: {value}\n"),
            // A problem that quotes the value, and so must hide this minion's secrets.
            (false, 0) => format!("s{number}:\n  file.managed:\n    - name: /x\n    - source: 'salt://secret1'\n"),
            (false, _) => format!("s{number}:\n  file.managed:\n    - name: /f{number}\n    - contents: {value}\n"),
        }
    }

    fn snapshot(&self) -> (Outline, Arc<dyn Files>) {
        let files = MemoryFiles::new(self.files.iter().map(|(path, text)| (path.as_str(), text.as_str())));
        let hash = ContentHash::of(&encode(&*files.manifest("base").unwrap()).unwrap());
        (Outline(vec![("base".to_owned(), hash)]), Arc::new(files))
    }
}

fn random_minion(rng: &mut Rng, number: usize) -> Facts {
    let id = format!("{}{number}", pick(rng, &["web", "db"]));
    let grains = format!(
        "{{id: {id}, role: {}, number: {}, pair: {}, tags: [t], token: {}, {}}}",
        pick(rng, &["web", "db"]),
        pick(rng, &["1", "1", "1.0", "true"]),
        pick(rng, &["{a: 1, b: 2}", "{b: 2, a: 1}"]),
        pick(rng, &["secret1", "secret2"]),
        pick(rng, &["", "", "rare: null"]),
    );
    let nodegroups = map! { "group" => pick(rng, &["web*", "db*"]) };
    let opts = map! { "id" => id, "flag" => rng.bool(), "nodegroups" => nodegroups };
    Facts::new(yaml::load(&grains).unwrap().as_map().unwrap().clone(), Map::new(), opts)
}

/// Answers every call with the minion's id.
struct Host(Facts);

impl Functions for Host {
    fn has(&self, _: &str) -> bool {
        true
    }

    fn signature(&self, _: &str) -> Option<&'static natron_model::Signature> {
        None
    }

    fn call(&self, call: &Call) -> CallResult {
        let mut grains = self.0.grains.clone();
        grains.insert("role", "set");
        Ok(if call.function == "grains.items" { grains.into() } else { Value::from(grains.get("id")).into() })
    }
}

/// A master with one worker.
struct Master {
    results: Results,
    renders: Arc<ResultCache<Value>>,
    reused_results: usize,
}

impl Master {
    fn new(capacity: usize) -> Master {
        Master { results: Results::default(), renders: Arc::new(ResultCache::new(capacity)), reused_results: 0 }
    }

    fn produce(&mut self, tree: &Tree, facts: &Facts, work: Work) -> Product {
        let (outline, files) = tree.snapshot();
        let task = Task { tree: outline, facts: facts.clone(), work };
        let mut key = CacheKey::of(&task).unwrap();
        if let Some(product) = self.results.find(&mut key) {
            self.reused_results += 1;
            return product;
        }
        let renders = Renders { cache: self.renders.clone(), tree: task.tree.0[0].1 };
        let host = || Arc::new(Host(facts.clone())) as Arc<dyn Functions>;
        let (product, reads) = worker::perform(task, files, host, Arc::new(|_| None), renders);
        reads.into_iter().zip([key]).for_each(|(reads, key)| self.results.offer(key, reads, &product));
        product
    }

    /// Gives the product, once it is known to be just what a master that shares nothing makes.
    fn compare(&mut self, tree: &Tree, facts: &Facts, work: impl Fn() -> Work) -> Product {
        let shared = self.produce(tree, facts, work());
        let alone = Master::new(0).produce(tree, facts, work());
        let [got, wanted] = [&shared, &alone].map(|product| encode(product).unwrap());
        assert!(got == wanted, "{}\n{}\n{facts:?}\n{:#?}", got.escape_ascii(), wanted.escape_ascii(), tree.files);
        shared
    }

    /// Whether the minion's states compiled.
    fn serve(&mut self, rng: &mut Rng, [states, pillar]: &[Tree; 2], mut facts: Facts) -> bool {
        let now = jiff::Timestamp::from_second(rng.i64(0..1 << 31)).unwrap();
        let moment = Moment { now, seed: [rng.u8(..); 32] };
        let secret_keys = || vec!["token".to_owned()];
        let overrides = if rng.u8(..8) == 0 {
            map! { "added" => rng.i64(0..2) }
        } else {
            Map::new()
        };
        let request = || PillarRequest { overrides: overrides.clone(), ..PillarRequest::default() };
        let review = || Work::Review(ReviewWork::Pillar { request: request(), moment, secret_keys: secret_keys() });
        self.compare(pillar, &facts, review);
        let compile = || Work::Pillar(request(), super::Replay { moment, answers: Vec::new() });
        if let Product::Pillar(pillar, _) = self.compare(pillar, &facts, compile) {
            // As on its way to a worker, it loses its origins.
            facts.pillar = natron_bus::decode(&encode(&pillar).unwrap()).unwrap();
        }
        let request = || CompileRequest::new(Selection::Top(None), Layer::Low);
        let mut answers = Vec::new();
        let compiled = loop {
            let work = || Work::States { request: request(), moment, answers: answers.clone() };
            match self.compare(states, &facts, work) {
                Product::Reply(Reply::Suspended(call)) => answers.push(Answer::ask(&Host(facts.clone()), call)),
                product => break matches!(product, Product::Reply(Reply::Compiled(_))),
            }
        };
        let detail = [Detail::Nothing, Detail::Desired, Detail::Listing][rng.usize(..3)];
        let offline = || Offline {
            request: request(),
            answers: answers.clone(),
            moment,
            secret_keys: secret_keys(),
            detail,
            left_out: Vec::new(),
        };
        self.compare(states, &facts, || Work::Review(ReviewWork::States(offline())));
        compiled
    }
}

#[test]
fn sharing_never_changes_a_result() {
    const TREES: u64 = 18;
    const VISITS: usize = 12;
    let mut compiled = 0;
    let mut results = 0;
    let mut renders = 0;
    for seed in 0..TREES {
        let rng = &mut Rng::with_seed(seed);
        // The small cache fills up and starts afresh on the way.
        let mut master = Master::new(if seed % 3 == 0 { 40_000 } else { 1 << 24 });
        let mut trees = [false, true].map(|is_pillar| Tree::random(rng, is_pillar));
        for visit in 0..VISITS {
            if rng.u8(..8) == 0 {
                let file = rng.usize(..SLS_COUNT + 2);
                trees[rng.usize(..2)].write(rng, file);
            }
            let minion = random_minion(rng, visit % 8);
            compiled += usize::from(master.serve(rng, &trees, minion));
        }
        results += master.reused_results;
        renders += master.renders.reused();
    }
    let visits = TREES as usize * VISITS;
    assert!(compiled > visits / 2, "only {compiled} of {visits} compiled");
    assert!(results > visits / 4 && renders > visits as u64, "{results} results and {renders} renders were reused");
}
