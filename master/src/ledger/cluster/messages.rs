//! What one master writes to another, and how it is kept from the database in between.
//!
//! A peer message may hold a job's secret arguments or a result with its secrets, and nothing stored holds those in clear.
//! So it is encrypted between keys that exist only in the two masters' memory.

use std::collections::HashMap;

use anyhow::{Context, anyhow};
use natron_bus::minion::{FromMaster, Offer};
use natron_model::{Jid, MinionId};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SystemRandom, generate};
use serde::{Deserialize, Serialize};
use x25519_dalek::{PublicKey, StaticSecret};

use crate::events::Event;
use crate::ledger::{Halt, JobNews};

/// Messages go into one row until it is this large.
const PARCEL: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
pub enum PeerMessage {
    /// From a job's master to the one that holds these minions.
    Offer {
        offer: Offer,
        minions: Vec<MinionId>,
    },
    ToMinion {
        minion: MinionId,
        session: i64,
        message: FromMaster,
    },
    /// From the master that holds the minion to the job's.
    FromMinion {
        minion: MinionId,
        session: i64,
        jid: Jid,
        news: JobNews,
    },
    /// For whichever master delivers or runs the job.
    Halt {
        jid: Jid,
        halt: Halt,
    },
    /// For the subscribers of another master.
    Event(Event),
}

pub struct Postbox {
    secret: StaticSecret,
    pub public: [u8; 32],
    /// By the other master's public key.
    shared: HashMap<[u8; 32], LessSafeKey>,
}

impl Postbox {
    pub fn new() -> anyhow::Result<Postbox> {
        let secret = StaticSecret::from(random::<32>()?);
        Ok(Postbox { public: PublicKey::from(&secret).to_bytes(), secret, shared: HashMap::new() })
    }

    /// Each parcel is the sender's public key, a nonce, and the encrypted messages, each after its length.
    pub fn seal(&mut self, recipient: [u8; 32], messages: &[PeerMessage]) -> anyhow::Result<Vec<Vec<u8>>> {
        let sender = self.public;
        let mut messages = messages.iter().peekable();
        let mut parcels = Vec::new();
        while messages.peek().is_some() {
            let mut text = Vec::new();
            while let Some(message) = messages.next_if(|_| text.len() < PARCEL) {
                let message = rmp_serde::to_vec_named(message)?;
                text.extend(u32::try_from(message.len())?.to_be_bytes());
                text.extend(message);
            }
            let nonce = random::<NONCE_LEN>()?;
            let key = self.key_with(recipient)?;
            key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(sender), &mut text)
                .map_err(|_| anyhow!("a message is too long"))?;
            parcels.push([&sender[..], &nonce, &text].concat());
        }
        Ok(parcels)
    }

    /// A message that cannot be read, such as one with a minion's data nested too deeply, takes no other with it.
    pub fn open(&mut self, mut parcel: Vec<u8>) -> anyhow::Result<Vec<PeerMessage>> {
        let (sender, rest) = parcel.split_first_chunk_mut::<32>().context("it is cut short")?;
        let (nonce, sealed) = rest.split_first_chunk_mut::<NONCE_LEN>().context("it is cut short")?;
        let opened =
            self.key_with(*sender)?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(*sender), sealed);
        let mut text = &*opened.map_err(|_| anyhow!("it cannot be decrypted"))?;
        let mut messages = Vec::new();
        while let Some((length, rest)) = text.split_first_chunk() {
            let length = u32::from_be_bytes(*length) as usize;
            let (message, later) = rest.split_at_checked(length).context("it is cut short")?;
            text = later;
            match rmp_serde::from_slice(message) {
                Ok(message) => messages.push(message),
                Err(error) => tracing::error!("dropping a message from another master: {error}"),
            }
        }
        Ok(messages)
    }

    pub fn forget(&mut self, other: &[u8; 32]) {
        self.shared.remove(other);
    }

    fn key_with(&mut self, other: [u8; 32]) -> anyhow::Result<&LessSafeKey> {
        if !self.shared.contains_key(&other) {
            let point = self.secret.diffie_hellman(&other.into());
            let key = ring::hkdf::Salt::new(ring::hkdf::HKDF_SHA256, b"natron letters").extract(point.as_bytes());
            let key = key.expand(&[], &CHACHA20_POLY1305).map_err(|_| anyhow!("no key can be derived"))?;
            self.shared.insert(other, LessSafeKey::new(UnboundKey::from(key)));
        }
        Ok(&self.shared[&other])
    }
}

fn random<const LENGTH: usize>() -> anyhow::Result<[u8; LENGTH]> {
    Ok(generate(&SystemRandom::new()).map_err(|_| anyhow!("the kernel gives no random bytes"))?.expose())
}

#[cfg(test)]
mod tests {
    use natron_model::Call;
    use natron_value::{MAX_DEPTH, Value, map};

    use super::*;

    #[test]
    fn only_the_recipient_reads_messages_and_they_come_in_order() {
        let [mut sender, mut recipient, mut other] = [(); 3].map(|()| Postbox::new().unwrap());
        let offer = |text: String| PeerMessage::Offer {
            offer: Offer::new(Jid::at(jiff::Timestamp::UNIX_EPOCH), Call::new("cmd.run").arg(text)),
            minions: Vec::new(),
        };
        let messages = ["hunter2".to_owned(), "x".repeat(PARCEL), "last".to_owned()].map(offer);
        let parcels = sender.seal(recipient.public, &messages).unwrap();
        assert_eq!(parcels.len(), 2);
        assert!(!parcels[0][..200].windows(7).any(|window| window == b"hunter2"));
        assert!(other.open(parcels[1].clone()).is_err() && recipient.open(parcels[1][..40].to_vec()).is_err());
        let length = |message| {
            if let PeerMessage::Offer { offer, .. } = message {
                offer.call.expose().args[0].to_string().len()
            } else {
                0
            }
        };
        let opened = parcels.into_iter().flat_map(|parcel| recipient.open(parcel).unwrap());
        assert_eq!(opened.map(length).collect::<Vec<_>>(), [7, PARCEL, 4]);
    }

    #[test]
    fn a_message_that_cannot_be_read_is_lost_alone() {
        let [mut sender, mut recipient] = [(); 2].map(|()| Postbox::new().unwrap());
        let event = |depth| {
            let nested = (0..depth).fold(Value::from(0), |inner, _| vec![inner].into());
            PeerMessage::Event(Event {
                tag: String::new(),
                data: natron_secrets::Redacted::by_shape(map! { "data" => nested }),
            })
        };
        let parcel = sender.seal(recipient.public, &[1, MAX_DEPTH + 16, 1].map(event)).unwrap().remove(0);
        assert_eq!(recipient.open(parcel).unwrap().len(), 2);
    }
}
