//! Something about the longest execution of each class, for a bounded number of classes.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::limits::MAX_SPECIMENS;
use crate::sources::slow_log::digest::classes::class::ClassId;
use crate::sources::slow_log::digest::classes::sums::Position;

/// An execution's duration. Of equals the earliest wins, so no two executions have the same rank.
pub type Rank = (u64, Reverse<Position>);

/// It keeps the classes whose longest executions rank highest, which are the same in whatever order they come.
pub struct Longest<T> {
    by_class: HashMap<ClassId, (Rank, T)>,
    /// So many classes outrank this that no lower execution can be among those kept.
    floor: Option<Rank>,
}

impl<T> Default for Longest<T> {
    fn default() -> Self {
        Self { by_class: HashMap::default(), floor: None }
    }
}

impl<T> Longest<T> {
    pub fn offer(&mut self, class: ClassId, rank: Rank, make: impl FnOnce() -> T) {
        if Some(rank) < self.floor || self.by_class.get(&class).is_some_and(|(kept, _)| *kept >= rank) {
            return;
        }
        self.by_class.insert(class, (rank, make()));
        if self.by_class.len() >= 2 * MAX_SPECIMENS {
            let floor = self.lowest_kept();
            self.by_class.retain(|_, (rank, _)| Some(*rank) >= floor);
            self.floor = floor;
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.by_class.into_iter().for_each(|(class, (rank, item))| self.offer(class, rank, || item));
    }

    fn lowest_kept(&self) -> Option<Rank> {
        let mut ranks: Vec<_> = self.by_class.values().map(|(rank, _)| Reverse(*rank)).collect();
        (ranks.len() > MAX_SPECIMENS).then(|| ranks.select_nth_unstable(MAX_SPECIMENS - 1).1.0)
    }

    /// Those past the limit are left out, as it depends on the order of the blocks which of them are still there.
    pub fn kept(&self) -> HashMap<ClassId, &T> {
        let floor = self.lowest_kept();
        let kept = self.by_class.iter().filter(|(_, (rank, _))| Some(*rank) >= floor);
        kept.map(|(class, (_, item))| (*class, item)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_classes_are_kept_however_the_executions_are_shared_out() {
        let executions = 20 * MAX_SPECIMENS as u64;
        let kept = |workers: u64| {
            let mut all = Longest::default();
            for worker in 0..workers {
                let mut part = Longest::default();
                for line in (0..executions).filter(|line| line / 7 % workers == worker) {
                    let rank = (line * 7919 % 10_007, Reverse(Position { line, ..Position::default() }));
                    part.offer(line % (5 * MAX_SPECIMENS as u64), rank, || line);
                }
                all.merge(part);
            }
            all.kept().into_iter().map(|(class, line)| (class, *line)).collect::<std::collections::BTreeMap<_, _>>()
        };
        assert_eq!(kept(1).len(), MAX_SPECIMENS);
        assert_eq!(kept(1), kept(3));
    }
}
