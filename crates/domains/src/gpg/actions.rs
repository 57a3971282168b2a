//! A public key as a resource, and the actions that add, trust and delete one.

use natron_engine::{Action, Actor, Observer, Resource, Resources, Simulator, fail};
use natron_host::View;
use natron_model::{CallResult, MinionView, ResourceId, Undo};
use natron_value::{Map, map};

use super::client::{Gpg, complaint, select};
use super::key::{Key, Trust, day, normal_id};

pub const HAS_SECRET: &str = "Secret key exists, delete first or pass delete_secret=True.";

/// All the keys of a keyring. A dry run simulates this, since one key goes by several names.
#[derive(Clone)]
pub struct KeySet(pub Gpg);

impl Resource for KeySet {
    type State = Vec<Key>;

    fn id(&self) -> ResourceId {
        ResourceId::new("gpg_keyring", self.0.place())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Vec<Key>>> {
        self.0.keys(view).map(Some)
    }

    fn describe(_: &View, keys: &Vec<Key>) -> Map {
        map! { "keys" => keys.iter().map(|key| key.fingerprint.as_str()).collect::<Vec<_>>() }
    }
}

impl KeySet {
    pub fn current(&self, state: Observer<'_>) -> CallResult<Vec<Key>> {
        let keys = if state.awaits_program("gpg") { state.simulated(self).flatten() } else { state.current(self)? };
        Ok(keys.unwrap_or_default())
    }

    fn simulate(&self, simulator: &Simulator<'_>, change: impl FnOnce(&mut Vec<Key>)) -> CallResult<()> {
        let mut keys = self.current(simulator.state)?;
        change(&mut keys);
        simulator.set(self, keys);
        Ok(())
    }
}

#[derive(Clone)]
pub struct PublicKey {
    pub set: KeySet,
    /// Its ID or fingerprint, as the state has it.
    pub name: String,
}

impl Resource for PublicKey {
    type State = Key;

    fn id(&self) -> ResourceId {
        ResourceId::new("gpg_key", normal_id(&self.name)).within(self.set.0.place())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Key>> {
        Ok(self.set.0.keys(view)?.into_iter().find(|key| key.is_named(&self.name)))
    }

    fn describe(_: &View, key: &Key) -> Map {
        let subkeys: Map = key.subkeys.iter().map(|subkey| (&subkey.id, subkey.expires.map(day))).collect();
        map! {
            "fingerprint" => &key.fingerprint,
            "expires" => key.expires.map(day),
            "trust" => key.trust().name(),
            "subkeys" => subkeys,
        }
    }
}

/// Data that holds a wanted key.
#[derive(Clone)]
pub struct Offer {
    pub data: Vec<u8>,
    pub key: Key,
}

/// Adds a key or brings it up to date: from the keyserver, and if that has nothing new, from the offer.
pub struct FetchKey {
    pub key: PublicKey,
    pub keyserver: Option<String>,
    /// `None` if the state has no text or source. An error says why they are of no use.
    pub offer: Option<Result<Offer, String>>,
}

impl Action for FetchKey {
    /// The key as it is afterwards.
    type Output = Key;

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.key.clone())
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("a new key can be deleted, but gpg merges an update into the key that it has")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let name = &self.key.name;
        let fetched = match &self.offer {
            Some(Ok(offer)) => offer.key.clone(),
            Some(Err(_)) if self.keyserver.is_none() => return Ok(()),
            // Only the name of such a key is known.
            _ => {
                let fingerprint = normal_id(name);
                let id = fingerprint.get(fingerprint.len().saturating_sub(16)..).unwrap_or_default().to_owned();
                Key { id, fingerprint, ..Key::default() }
            }
        };
        self.key.set.simulate(simulator, |keys| match keys.iter_mut().find(|key| key.is_named(name)) {
            Some(held) => {
                held.expires = fetched.expires;
                held.subkeys = fetched.subkeys;
            }
            None => keys.push(fetched),
        })
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Key> {
        let gpg = &self.key.set.0;
        let name = &self.key.name;
        let mut failures = Vec::new();
        let mut has_news = false;
        if let Some(keyserver) = &self.keyserver {
            let import = gpg.receive(actor.host, keyserver, std::slice::from_ref(name))?;
            has_news = import.keys().any(|(_, news)| news != 0);
            if import.keys().next().is_none() {
                failures.push(format!("GPG reported failure: {}", complaint(&import.0)));
            }
        }
        match self.offer.filter(|_| !has_news) {
            Some(Ok(offer)) => {
                let alone = select(actor.host, &offer.data, &[offer.key.fingerprint])?;
                let import = gpg.import(actor.host, alone.unwrap_or_default())?;
                if import.keys().next().is_none() {
                    return fail(format!("Unable to import key.\n{}", complaint(&import.0)));
                }
                failures.clear();
            }
            Some(Err(reason)) => failures.push(reason),
            None => {}
        }
        if !failures.is_empty() {
            return fail(failures.join("\n"));
        }
        match self.key.read(actor.host, actor.minion)? {
            Some(key) => Ok(key),
            None => fail(format!("The new key {name} could not be retrieved though.")),
        }
    }
}

pub struct SetTrust {
    pub key: PublicKey,
    pub trust: Trust,
}

impl Action for SetTrust {
    /// Whether that changed anything, or `None` if the key could not be added.
    type Output = Option<bool>;

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.key.clone())
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        self.key.set.simulate(simulator, |keys| {
            for key in keys.iter_mut().filter(|key| key.is_named(&self.key.name)) {
                key.owner_trust = Some(self.trust.letter());
            }
        })
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Option<bool>> {
        let Some(key) = self.key.read(actor.host, actor.minion)? else { return Ok(None) };
        let differs = key.trust() != self.trust;
        if differs {
            self.key.set.0.set_trust(actor.host, &key.fingerprint, self.trust)?;
        }
        Ok(Some(differs))
    }
}

pub struct DeleteKey {
    pub key: PublicKey,
    pub fingerprint: String,
}

impl Action for DeleteKey {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.key.clone())
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("the key has to be fetched again, and comes without the signatures that were made here")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        self.key.set.simulate(simulator, |keys| keys.retain(|key| key.fingerprint != self.fingerprint))
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.key.set.0.delete_public(actor.host, &self.fingerprint)
    }
}
