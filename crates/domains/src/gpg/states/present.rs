//! `gpg.present`.

use std::path::Path;

use natron_engine::{Applied, Observer, Outcome, Planned, Proposal, Reports, Resource, Ticket, fail};
use natron_model::{CallResult, OneOrMany, Verdict, arguments};
use natron_value::{Map, map};

use super::named_keys;
use crate::gpg::actions::{FetchKey, KeySet, Offer, PublicKey, SetTrust};
use crate::gpg::client::{DEFAULT_KEYSERVER, Gpg, scan};
use crate::gpg::key::{Key, Trust, day};
use crate::support::source::Fetcher;

arguments! {
    /// Adds public keys, and fetches them again once they or their subkeys have expired.
    pub struct Present for "gpg.present" {
        /// The key's ID or fingerprint.
        name: String,
        /// Several, in place of `name`.
        keys: OneOrMany<String>,
        /// The user whose keys these are. `salt` means the folder `gpgkeys` beside the config.
        user: Option<String>,
        /// The keyserver.
        keyserver: String = DEFAULT_KEYSERVER,
        /// gpg's home folder, in place of the user's.
        gnupghome: Option<String>,
        /// How far the keys' holders are trusted.
        trust: Option<Trust>,
        /// A file of public keys, in place of the home folder's own.
        keyring: Option<String>,
        /// Paths or URLs of files to look in, in turn, if the keyserver does not have a key.
        source: OneOrMany<String>,
        /// Whether to look only in `source`.
        skip_keyserver: bool = false,
        /// The keys themselves, in place of keyserver and source.
        text: Option<String>,
        /// For how many days an expired subkey is a reason to fetch its key again. `False` means never.
        subkey_maxage: f64 = 100,
    }
}

impl Present {
    fn text(&self) -> Option<&str> {
        self.text.as_deref().filter(|text| !text.is_empty())
    }

    fn keyserver(&self) -> Option<String> {
        (self.text().is_none() && !self.skip_keyserver).then(|| self.keyserver.clone())
    }
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    if args.text().is_none() && args.skip_keyserver && args.source.0.is_empty() {
        return fail("When skipping keyservers, you must provide at least one source");
    }
    let gpg =
        Gpg::new(state.view, state.minion, args.user.as_deref(), args.gnupghome.as_deref(), args.keyring.as_deref())?;
    let set = KeySet(gpg);
    let wanted = named_keys(&set, &args.name, &args.keys.0);
    let proposal = state.propose(|state| propose(state, &args, &set, &wanted));
    Ok(proposal.about_all(wanted.iter().map(Resource::id)))
}

/// Why a key has to be fetched.
enum Need {
    Missing,
    Expired,
    /// The key as it is held, and the IDs of its subkeys that have expired lately.
    Subkeys(Box<Key>, Vec<String>),
}

impl Need {
    fn of(held: Option<&Key>, subkey_days: i64) -> Option<Need> {
        let Some(key) = held else { return Some(Need::Missing) };
        if key.is_expired() {
            return Some(Need::Expired);
        }
        let lapsed: Vec<_> = key.lapsed_subkeys(subkey_days).into_iter().map(|subkey| subkey.id.clone()).collect();
        (!lapsed.is_empty()).then(|| Need::Subkeys(Box::new(key.clone()), lapsed))
    }
}

/// The subkeys that `newer` has `added` and `extended`.
fn subkey_changes(held: &Key, lapsed: &[String], newer: &Key) -> Map {
    let ids = newer.subkeys.iter().map(|subkey| &subkey.id);
    let added: Vec<_> = ids.filter(|id| held.subkey(id).is_none()).collect();
    let is_extended = |id: &&String| newer.subkey(id).is_some_and(|subkey| !subkey.is_expired());
    let extended: Vec<_> = lapsed.iter().filter(is_extended).collect();
    [("added", added), ("extended", extended)].into_iter().filter(|(_, ids)| !ids.is_empty()).collect()
}

/// What is done about one key.
struct Work {
    name: String,
    need: Option<Need>,
    fetch: Option<Ticket<Key>>,
    trust: Option<Ticket<Option<bool>>>,
}

fn propose<'a>(state: Observer<'a>, args: &Present, set: &KeySet, wanted: &[PublicKey]) -> CallResult<Proposal<'a>> {
    let held_keys = set.current(state)?;
    let mut proposal = Proposal::of_parts().keep_going();
    let mut foreseen = Report::default();
    let mut works = Vec::new();
    for key in wanted {
        let name = &key.name;
        let held = held_keys.iter().find(|held| held.is_named(name));
        let need = Need::of(held, args.subkey_maxage as i64);
        foreseen.foresee(name, need.as_ref());
        let mut work = Work { name: name.clone(), need, fetch: None, trust: None };

        if let Some(need) = &work.need {
            let offer = if state.awaits_program("gpg") { None } else { find_offer(state, args, name, held.is_some())? };
            let action = FetchKey { key: key.clone(), keyserver: args.keyserver(), offer };
            let mut is_futile = false;
            match (action.offer.as_ref().filter(|_| action.keyserver.is_none()), need) {
                (Some(Err(reason)), _) => proposal = proposal.expect_partial_failure([reason.clone()]),
                (Some(Ok(offer)), _) if offer.key.is_expired() => {
                    proposal = proposal.expect_partial_failure([format!("The key {name} is expired")]);
                }
                (Some(Ok(offer)), Need::Subkeys(held, lapsed)) => {
                    is_futile = subkey_changes(held, lapsed, &offer.key).is_empty();
                }
                _ => {}
            }
            work.fetch = (!is_futile).then(|| proposal.push(action));
        }
        match args.trust {
            Some(trust) if held.is_some_and(|held| held.trust() == trust) => foreseen.say(already_trusted(name)),
            Some(trust) => {
                foreseen.say(format!("Would have set trust level for {name} to {}", trust.name()));
                foreseen.change(name, map! { "trust" => trust.name() });
                work.trust = Some(proposal.push(SetTrust { key: key.clone(), trust }));
            }
            None => {}
        }
        works.push(work);
    }

    let verdict = if foreseen.changes.is_empty() { Verdict::Succeeded } else { Verdict::Pending };
    let preview = foreseen.into_outcome(verdict);
    let trust = args.trust;
    let proposal = proposal.reported_as(Reports { preview: preview.clone(), done: preview });
    Ok(proposal.done_with(move |applied| Ok(report(applied, works, trust))))
}

/// Looks for a key in the state's text or sources. To refresh a key, an expired copy is of no use.
fn find_offer(
    state: Observer<'_>,
    args: &Present,
    name: &str,
    refreshes: bool,
) -> CallResult<Option<Result<Offer, String>>> {
    let offer_in = |data: Vec<u8>| {
        let key = scan(state.view, &data)?.into_iter().find(|key| key.is_named(name));
        CallResult::Ok(key.map(|key| Offer { data, key }))
    };
    let is_useless = |offer: &Offer| refreshes && offer.key.is_expired();
    if let Some(text) = args.text() {
        return Ok(Some(match offer_in(text.into())? {
            Some(offer) if is_useless(&offer) => Err(format!("Passed text contained the key {name}, but it's expired")),
            Some(offer) => Ok(offer),
            None => Err(format!("Passed text did not contain the requested key {name}")),
        }));
    }
    if args.source.0.is_empty() {
        return Ok(None);
    }
    let disk = state.disk();
    let local_files = |path: &Path| disk.source(path);
    let fetcher = Fetcher::new(state.view, state.minion, state.environment()).with_local_files(&local_files);
    let mut reasons =
        vec![format!("none of the specified sources were found or contained the (unexpired) key {name}.")];
    for url in &args.source.0 {
        match fetcher.find(url).and_then(|source| fetcher.fetch(&source)) {
            Ok(content) => match offer_in(content.read(state.view)?.into_owned())? {
                Some(offer) if !is_useless(&offer) => return Ok(Some(Ok(offer))),
                _ => {}
            },
            Err(error) => reasons.push(error.to_string()),
        }
    }
    Ok(Some(Err(reasons.join("\n"))))
}

fn already_trusted(name: &str) -> String {
    format!("GPG Public Key {name} already in correct trust state")
}

fn report(applied: &mut Applied<'_>, works: Vec<Work>, trust: Option<Trust>) -> Outcome {
    let mut report = Report::default();
    for work in works {
        let name = &work.name;
        report.begin(name, work.need.as_ref());
        if let Some(need) = &work.need {
            report.fetched(name, need, work.fetch.map(|ticket| applied.output(ticket)).transpose());
        }
        let Some(trust) = trust else { continue };
        match work.trust.map_or(Ok(Some(false)), |ticket| applied.output(ticket)) {
            Ok(Some(true)) => {
                report.say(format!("Set trust level for {name} to {}", trust.name()));
                report.change(name, map! { "trust" => trust.name() });
            }
            Ok(Some(false)) => report.say(already_trusted(name)),
            Ok(None) => {}
            Err(error) => report.fail(error.to_string()),
        }
    }
    let verdict = if report.has_failed { Verdict::Failed } else { Verdict::Succeeded };
    report.into_outcome(verdict)
}

/// Salt's words: for each key a heading, and a list below it.
#[derive(Default)]
struct Report {
    lines: Vec<String>,
    changes: Map,
    has_failed: bool,
}

impl Report {
    fn begin(&mut self, name: &str, need: Option<&Need>) {
        self.lines.push(format!("Key {name}:"));
        if need.is_none() {
            self.say(format!("GPG Public Key {name} already in keychain"));
        }
    }

    fn say(&mut self, text: String) {
        self.lines.extend(text.lines().map(|line| format!("  * {line}")));
    }

    fn fail(&mut self, text: String) {
        self.has_failed = true;
        self.say(text);
    }

    fn change(&mut self, name: &str, changes: Map) {
        if let Some(of_key) = self.changes.get_or_insert_with(name, || Map::new().into()).as_map_mut() {
            of_key.update(&changes);
        }
    }

    fn foresee(&mut self, name: &str, need: Option<&Need>) {
        self.begin(name, need);
        let Some(need) = need else { return };
        match need {
            Need::Missing => self.say(format!("Would have added {name} to GPG keychain")),
            Need::Expired => self.say(format!("Would have attempted to update {name} because it is expired")),
            Need::Subkeys(held, lapsed) => {
                self.say(format!("Would have attempted to update {name} because it has expired subkeys:"));
                for subkey in lapsed.iter().filter_map(|id| held.subkey(id)) {
                    self.say(format!("  - {} (expired on {})", subkey.id, subkey.expires.map(day).unwrap_or_default()));
                }
            }
        }
        let change = if matches!(need, Need::Missing) { "added" } else { "refresh" };
        self.change(name, map! { change => true });
    }

    /// `fetched` has `None` if fetching was known to bring nothing.
    fn fetched(&mut self, name: &str, need: &Need, fetched: CallResult<Option<Key>>) {
        if let (Need::Missing, Ok(_)) = (need, &fetched) {
            self.change(name, map! { "added" => true });
        }
        let fetched = fetched.and_then(|key| match key {
            Some(key) if key.is_expired() => fail(format!("The new key {name} is expired though.")),
            key => Ok(key),
        });
        match (need, fetched) {
            (Need::Missing, Err(error)) => self.fail(error.to_string()),
            (Need::Expired, Err(error)) => {
                self.fail(format!("Existing key is expired, tried to fetch updated one\n{error}"))
            }
            (Need::Subkeys(..), Err(error)) => {
                self.fail(format!("Existing key has expired subkeys, tried to refresh\n{error}"))
            }
            (Need::Missing, Ok(_)) => self.say(format!("Added {name} to GPG keychain")),
            (Need::Expired, Ok(_)) => {
                self.say(format!("Updated {name} because it was expired"));
                self.change(name, map! { "refresh" => true });
            }
            (Need::Subkeys(held, lapsed), Ok(newer)) => {
                let subkeys = newer.map(|newer| subkey_changes(held, lapsed, &newer)).unwrap_or_default();
                if subkeys.is_empty() {
                    self.say(format!(
                        "Attempted to update {name} because it has expired subkeys, but no new signatures or keys were found"
                    ));
                } else {
                    self.say(format!("Updated {name} because it had expired subkeys."));
                    self.change(name, map! { "refresh" => true, "subkeys" => subkeys });
                }
            }
        }
    }

    fn into_outcome(self, verdict: Verdict) -> Outcome {
        Outcome::new(verdict, self.lines.join("\n"), self.changes)
    }
}
