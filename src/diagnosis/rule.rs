//! A rule's id and its explanation. `explain` and `docs/rules.md` print it.

use super::cause::Cause;
use crate::lang::Text;

pub struct Rule {
    pub id: &'static str,
    pub title: Text,
    pub detects: Text,
    pub hurts: Text,
    pub remedy: Text,
    pub causes: &'static [Cause],
}
