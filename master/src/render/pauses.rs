//! Room for the renders that wait, each in its worker, for a host's answer.
//!
//! A render that finds no room is given up, and starts over once the answer is there. So room only saves work, and
//! nobody ever waits for it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A render whose host has been silent for this long makes way for another.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Room<T> {
    seats: Mutex<Seats<T>>,
    most_seats: usize,
    most_mb: u64,
}

struct Seats<T> {
    taken: HashMap<u64, Occupant<T>>,
    serial: u64,
}

struct Occupant<T> {
    /// `None` while it is at work between two calls.
    waiting: Option<(Instant, T)>,
    megabytes: u64,
}

/// One render's place, from its first pause to its end. Dropping it drops the render.
pub struct Seat<T> {
    room: Arc<Room<T>>,
    number: u64,
}

impl<T> Room<T> {
    pub fn new(most_seats: usize, most_mb: u64) -> Arc<Room<T>> {
        Arc::new(Room { seats: Mutex::new(Seats { taken: HashMap::new(), serial: 0 }), most_seats, most_mb })
    }

    /// Seats a render that holds this much memory, in its `earlier` seat if it has one. Without room it is handed back.
    pub fn seat(
        self: &Arc<Self>,
        render: T,
        megabytes: u64,
        earlier: Option<Seat<T>>,
        now: Instant,
    ) -> Result<Seat<T>, T> {
        let seat = earlier.unwrap_or_else(|| self.new_seat());
        let taken = &mut self.seats.lock().taken;
        taken.remove(&seat.number);
        while taken.len() >= self.most_seats || megabytes_of(taken) + megabytes > self.most_mb {
            let waiting = taken.iter().filter_map(|(number, occupant)| Some((occupant.waiting.as_ref()?.0, *number)));
            let slowest = waiting.min().filter(|(since, _)| now.duration_since(*since) >= PATIENCE);
            let Some((_, number)) = slowest else { return Err(render) };
            taken.remove(&number);
        }
        taken.insert(seat.number, Occupant { waiting: Some((now, render)), megabytes });
        Ok(seat)
    }

    fn new_seat(self: &Arc<Self>) -> Seat<T> {
        let mut seats = self.seats.lock();
        seats.serial += 1;
        Seat { room: self.clone(), number: seats.serial }
    }
}

fn megabytes_of<T>(taken: &HashMap<u64, Occupant<T>>) -> u64 {
    taken.values().map(|occupant| occupant.megabytes).sum()
}

impl<T> Seat<T> {
    /// Takes the render out to go on with it. `None` if it has had to make way.
    pub fn wake(&self) -> Option<T> {
        let (_, render) = self.room.seats.lock().taken.get_mut(&self.number)?.waiting.take()?;
        Some(render)
    }
}

impl<T> Drop for Seat<T> {
    fn drop(&mut self) {
        self.room.seats.lock().taken.remove(&self.number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_slowest_of_the_slow_makes_way() {
        let room = Room::new(3, 100);
        let start = Instant::now();
        let seat = |name, at| room.seat(name, 1, None, start + at);
        let working = seat("working", Duration::ZERO).ok().unwrap();
        let slowest = seat("slowest", Duration::from_millis(1)).ok().unwrap();
        let slow = seat("slow", Duration::from_millis(2)).ok().unwrap();
        assert_eq!(working.wake(), Some("working"));
        assert_eq!(seat("early", PATIENCE / 2).err(), Some("early"));

        let late = seat("late", PATIENCE * 2).ok().unwrap();
        assert_eq!([slowest.wake(), slow.wake(), late.wake()], [None, Some("slow"), Some("late")]);
        assert!(room.seat("working", 1, Some(working), start + PATIENCE * 2).is_ok());
    }

    #[test]
    fn memory_is_bounded_and_given_back() {
        let room = Room::new(10, 100);
        let now = Instant::now();
        let large = room.seat("large", 60, None, now).ok().unwrap();
        assert_eq!(room.seat("second", 60, None, now).err(), Some("second"));
        assert_eq!(large.wake(), Some("large"));
        assert_eq!(room.seat("grown", 101, Some(large), now).err(), Some("grown"));
        assert!(room.seat("second", 60, None, now).is_ok());
    }
}
