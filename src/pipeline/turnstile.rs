//! Lets workers through to a shared value in the order of their blocks.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};

/// A turn usually comes within the time of one block, which is less than it costs to sleep and be woken.
const YIELDS_BEFORE_SLEEP: u32 = 1000;
const ABANDONED: u64 = u64::MAX;

pub struct Turnstile<T> {
    turn: AtomicU64,
    value: Mutex<T>,
    advanced: Condvar,
}

impl<T> Turnstile<T> {
    pub fn new(value: T) -> Self {
        Self { turn: AtomicU64::new(0), value: Mutex::new(value), advanced: Condvar::new() }
    }

    /// Runs `step` once every earlier ticket has passed. Each ticket from 0 on must pass exactly once.
    pub fn pass<R>(&self, ticket: u64, step: impl FnOnce(&mut T) -> R) -> R {
        let is_early = || self.turn.load(Ordering::Acquire) < ticket;
        (0..YIELDS_BEFORE_SLEEP).take_while(|_| is_early()).for_each(|_| std::thread::yield_now());
        let value = self.value.lock().unwrap_or_else(PoisonError::into_inner);
        let mut value = self.advanced.wait_while(value, |_| is_early()).unwrap_or_else(PoisonError::into_inner);
        let result = step(&mut value);
        self.turn.fetch_max(ticket + 1, Ordering::Release);
        drop(value);
        self.advanced.notify_all();
        result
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
