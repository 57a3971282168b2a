//! MT19937, seeded as Python's `random` seeds it, so that a minion's splayed cron minute stays what Salt made it.

use ring::digest::{SHA512, digest};

const WORDS: usize = 624;

pub struct Twister {
    state: Vec<u32>,
    position: usize,
}

impl Twister {
    pub fn from_number(seed: i64) -> Twister {
        Twister::from_big_endian(&seed.unsigned_abs().to_be_bytes())
    }

    pub fn from_text(seed: &str) -> Twister {
        Twister::from_big_endian(&[seed.as_bytes(), digest(&SHA512, seed.as_bytes()).as_ref()].concat())
    }

    fn from_big_endian(number: &[u8]) -> Twister {
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, byte| word << 8 | u32::from(*byte));
        let mut key: Vec<u32> = number.rchunks(4).map(word).collect();
        key.truncate(1 + key.iter().rposition(|word| *word != 0).unwrap_or(0));

        let spread = |word: u32, factor: u32| (word ^ (word >> 30)).wrapping_mul(factor);
        let mut state = vec![19_650_218_u32; WORDS];
        for at in 1..WORDS {
            state[at] = spread(state[at - 1], 1_812_433_253).wrapping_add(at as u32);
        }
        let keyed_rounds = key.len().max(WORDS);
        for round in 0..keyed_rounds + WORDS - 1 {
            let at = 1 + round % (WORDS - 1);
            let key_at = round % key.len();
            state[at] = if round < keyed_rounds {
                (state[at] ^ spread(state[at - 1], 1_664_525)).wrapping_add(key[key_at]).wrapping_add(key_at as u32)
            } else {
                (state[at] ^ spread(state[at - 1], 1_566_083_941)).wrapping_sub(at as u32)
            };
            if at == WORDS - 1 {
                state[0] = state[at];
            }
        }
        state[0] = 1 << 31;
        Twister { state, position: 0 }
    }

    fn word(&mut self) -> u32 {
        let ahead = |steps| self.state[(self.position + steps) % WORDS];
        let joined = (ahead(0) & 0x8000_0000) | (ahead(1) & 0x7fff_ffff);
        let mut word = ahead(397) ^ (joined >> 1) ^ ((joined & 1) * 0x9908_b0df);
        self.state[self.position] = word;
        self.position = (self.position + 1) % WORDS;
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c_5680;
        word ^= (word << 15) & 0xefc6_0000;
        word ^ (word >> 18)
    }

    /// Python's `getrandbits`, for 1 to 64 bits.
    pub fn bits(&mut self, count: u32) -> u64 {
        let low = u64::from(self.word());
        if count <= 32 { low >> (32 - count) } else { u64::from(self.word()) >> (64 - count) << 32 | low }
    }
}
