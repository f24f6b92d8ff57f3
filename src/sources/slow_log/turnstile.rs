//! Lets workers through to a shared value in the order of their blocks.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// A turn usually comes within the time of one block, which is less than it costs to sleep and be woken.
const YIELDS_BEFORE_SLEEP: u32 = 1000;
/// Bounds the memory of the steps that are left waiting, and still gives 32 workers two each.
const MAX_LEAD_TICKETS: u64 = 64;
const ABANDONED: u64 = u64::MAX;

type LeftSteps<'a, T> = BTreeMap<u64, Box<dyn FnOnce(&mut T) + Send + 'a>>;

/// Each ticket from 0 on must be used exactly once.
pub struct Turnstile<'a, T> {
    /// Advances only while `left` is locked, so that no step is left behind a turn that has gone by.
    turn: AtomicU64,
    value: Mutex<T>,
    advanced: Condvar,
    left: Mutex<LeftSteps<'a, T>>,
}

impl<'a, T> Turnstile<'a, T> {
    pub fn new(value: T) -> Self {
        Self { turn: AtomicU64::new(0), value: Mutex::new(value), advanced: Condvar::new(), left: Mutex::default() }
    }

    /// The ticket that may pass next.
    pub fn turn(&self) -> u64 {
        self.turn.load(Ordering::Acquire)
    }

    pub fn is_early(&self, ticket: u64) -> bool {
        self.turn() < ticket
    }

    /// Runs `step` once every earlier ticket has passed, and then the steps that were left behind it.
    pub fn pass(&self, ticket: u64, step: impl FnOnce(&mut T)) {
        let is_early = || self.is_early(ticket);
        (0..YIELDS_BEFORE_SLEEP).take_while(|_| is_early()).for_each(|_| std::thread::yield_now());
        let mut value =
            self.advanced.wait_while(locked(&self.value), |_| is_early()).unwrap_or_else(PoisonError::into_inner);
        step(&mut value);
        for next in ticket + 1.. {
            let mut left = locked(&self.left);
            let Some(step) = left.remove(&next) else {
                self.turn.fetch_max(next, Ordering::Release);
                break;
            };
            drop(left);
            step(&mut value);
        }
        drop(value);
        self.advanced.notify_all();
    }

    /// Like `pass`, but a worker that is early leaves its step to the one before it, and goes on.
    pub fn pass_or_leave(&self, ticket: u64, step: impl FnOnce(&mut T) + Send + 'a) {
        let mut left = locked(&self.left);
        if (1..=MAX_LEAD_TICKETS).contains(&ticket.saturating_sub(self.turn())) {
            left.insert(ticket, Box::new(step));
        } else {
            drop(left);
            self.pass(ticket, step);
        }
    }

    /// Lets everyone through. After a worker's panic this ends the run, where waiting for its ticket would hang it.
    pub fn abandon(&self) {
        self.turn.store(ABANDONED, Ordering::Release);
        drop(self.value.lock());
        self.advanced.notify_all();
    }

    pub fn into_inner(self) -> T {
        self.value.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_that_are_left_run_when_their_turn_comes() {
        let turnstile = Turnstile::new(Vec::new());
        for ticket in [2, 4, 1, 0, 3] {
            turnstile.pass_or_leave(ticket, move |order| order.push(ticket));
        }
        assert_eq!(turnstile.into_inner(), [0, 1, 2, 3, 4]);
    }

    #[test]
    fn workers_that_wait_and_workers_that_leave_keep_the_order() {
        const TICKETS: u64 = 20_000;
        let turnstile = Turnstile::new(Vec::new());
        let next = AtomicU64::new(0);
        let work = || {
            while let ticket @ ..TICKETS = next.fetch_add(1, Ordering::Relaxed) {
                let step = move |order: &mut Vec<u64>| order.push(ticket);
                if ticket % 100 == 0 { turnstile.pass(ticket, step) } else { turnstile.pass_or_leave(ticket, step) }
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(work)));
        assert!(turnstile.into_inner().into_iter().eq(0..TICKETS));
    }
}
