//! Links that let the master's own user into the console, each once. They are kept in memory only.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Token, User};

const LIFETIME: Duration = Duration::from_secs(3600);

/// By the hash of each link's code.
#[derive(Default)]
pub struct Links(Mutex<HashMap<[u8; 32], (User, Instant)>>);

impl Links {
    /// Gives the code.
    pub fn make(&self, user: &User) -> anyhow::Result<String> {
        let code = Token::random()?;
        let mut links = self.0.lock();
        links.retain(|_, (_, made)| made.elapsed() < LIFETIME);
        links.insert(code.hash(), (user.clone(), Instant::now()));
        Ok(code.0)
    }

    pub fn redeem(&self, code: &str) -> Option<User> {
        let (user, made) = self.0.lock().remove(&Token(code.to_owned()).hash())?;
        (made.elapsed() < LIFETIME).then_some(user)
    }
}
