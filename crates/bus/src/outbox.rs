//! The byte-bounded queue of messages for one peer.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;

use crate::{BusError, MAX_MESSAGE, decode, encode, pieces};

/// Room for the largest message, and the small ones around it.
const CAPACITY: usize = MAX_MESSAGE + (8 << 20);

#[derive(Default)]
pub(crate) struct Outbox {
    queue: Mutex<Queue>,
    pub wake: Notify,
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<Vec<u8>>,
    /// How much of the first message has been taken.
    taken: usize,
    bytes: usize,
    stop: Option<Stop>,
}

#[derive(Clone, Copy)]
enum Stop {
    Overflowed,
    Closed,
}

impl Outbox {
    pub fn check_open(&self) -> Result<(), BusError> {
        match self.queue.lock().stop {
            Some(Stop::Overflowed) => Err(BusError::Overflow),
            Some(Stop::Closed) => Err(BusError::Dropped),
            None => Ok(()),
        }
    }

    pub fn next_piece(&self) -> Option<Vec<u8>> {
        let queue = &mut *self.queue.lock();
        let message = queue.messages.front()?;
        let (piece, size) = pieces::cut(&message[queue.taken..]);
        queue.taken += size;
        if queue.taken == message.len() {
            queue.bytes -= message.len();
            queue.taken = 0;
            queue.messages.pop_front();
        }
        Some(piece)
    }

    fn next_message(&self) -> Option<Vec<u8>> {
        let queue = &mut *self.queue.lock();
        queue.messages.pop_front().inspect(|message| queue.bytes -= message.len())
    }

    pub fn close(&self) {
        *self.queue.lock() = Queue { stop: Some(Stop::Closed), ..Queue::default() };
        self.wake.notify_one();
    }
}

/// Sends to one peer from any thread, and never waits for it.
pub struct Sender<M> {
    outbox: Arc<Outbox>,
    message: PhantomData<fn(&M)>,
}

impl<M> Clone for Sender<M> {
    fn clone(&self) -> Self {
        Sender::new(self.outbox.clone())
    }
}

impl<M> Sender<M> {
    pub(crate) fn new(outbox: Arc<Outbox>) -> Sender<M> {
        Sender { outbox, message: PhantomData }
    }

    /// Ends the connection at once, without what is queued.
    pub fn close(&self) {
        self.outbox.close();
    }

    /// Whether everything that was sent has left the queue.
    pub fn is_idle(&self) -> bool {
        self.outbox.queue.lock().messages.is_empty()
    }

    pub fn is_same_connection(&self, other: &Sender<M>) -> bool {
        Arc::ptr_eq(&self.outbox, &other.outbox)
    }
}

/// The far end of a [`Sender`] that has no connection. It is for simulations.
pub struct Receiver<M>(Sender<M>);

impl<M: DeserializeOwned> Receiver<M> {
    pub fn with_sender() -> (Sender<M>, Receiver<M>) {
        let sender = Sender::new(Arc::default());
        (sender.clone(), Receiver(sender))
    }

    pub async fn receive(&self) -> Result<M, BusError> {
        let outbox = &self.0.outbox;
        loop {
            outbox.check_open()?;
            match outbox.next_message() {
                Some(message) => return decode(&message),
                None => outbox.wake.notified().await,
            }
        }
    }
}

impl<M: Serialize> Sender<M> {
    /// Fails only if the message is too large for any connection. One for a connection that has ended is lost,
    /// and a peer that lets its queue overflow is disconnected.
    pub fn send(&self, message: &M) -> Result<(), BusError> {
        encode(message).map(|bytes| self.send_encoded(bytes))
    }

    /// Public for tests that play a peer who breaks the rules.
    #[doc(hidden)]
    pub fn send_encoded(&self, bytes: Vec<u8>) {
        let mut queue = self.outbox.queue.lock();
        if queue.bytes + bytes.len() > CAPACITY {
            *queue = Queue { stop: Some(Stop::Overflowed), ..Queue::default() };
        } else if queue.stop.is_none() {
            queue.bytes += bytes.len();
            queue.messages.push_back(bytes);
        }
        self.outbox.wake.notify_one();
    }
}
