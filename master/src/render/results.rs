//! Whole results that the master gives to further minions without troubling a worker.

use natron_bus::{decode, encode};
use natron_inputs::sharing::{Reads, Respondent, ResultCache};
use natron_model::ContentHash;
use natron_model::target::Candidate;
use natron_review::Offline;

use super::{Product, ReviewWork, Task, Work};

const CAPACITY: usize = 32 << 20;

/// The results are held encoded, which is compact and tells their size.
pub struct Results(ResultCache<Box<[u8]>>);

/// A task, as far as it decides which results are its own.
pub struct CacheKey {
    kind: &'static str,
    id: String,
    work: ContentHash,
    minion: Respondent,
}

impl Default for Results {
    fn default() -> Results {
        Results(ResultCache::new(CAPACITY))
    }
}

impl Results {
    pub(super) fn find(&self, key: &mut CacheKey) -> Option<Product> {
        let product = decode(&self.0.find(key.work, &mut key.minion)?.result).ok()?;
        tracing::debug!("reused {} for {}", key.kind, key.id);
        Some(product)
    }

    pub(super) fn offer(&self, mut key: CacheKey, reads: Reads, product: &Product) {
        let pack = || encode(product).ok().map(|bytes| (Box::from(&*bytes), bytes.len()));
        self.0.offer(key.work, &mut key.minion, reads, pack);
    }
}

impl CacheKey {
    /// `None` for work that is never shared. Moments and answers play no part, as work that uses them is private.
    pub(super) fn of(Task { tree, facts, work }: &Task) -> Option<CacheKey> {
        let (kind, request) = match work {
            Work::Pillar(request, _) => ("pillar", encode(request)),
            Work::States { request, moment: _, answers: _ } => ("states", encode(request)),
            Work::Review(ReviewWork::Pillar { request, secret_keys, moment: _ }) => {
                ("a review of pillar", encode(&(request, secret_keys)))
            }
            Work::Review(ReviewWork::States(Offline {
                request,
                secret_keys,
                detail,
                left_out,
                moment: _,
                answers: _,
            })) => ("a review of states", encode(&(request, secret_keys, detail, left_out))),
            Work::ExplainPillar(..) | Work::Own { .. } | Work::Review(ReviewWork::Common(_)) => return None,
        };
        let work = ContentHash::of(&[encode(&(kind, tree)).ok()?, request.ok()?].concat());
        Some(CacheKey { kind, id: facts.id(), work, minion: Respondent::new(facts.clone()) })
    }
}
