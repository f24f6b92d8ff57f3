//! Threads that wait for Quartz's lock in thread dumps. A dump never shows the holder, which may be on any node.

use super::rule::{DUMPS_HIDE_HOLDER, LockCause, LockDumped, RULE};
use crate::diagnosis::evidence::cluster::{dumps_up_to, span_of};
use crate::diagnosis::prelude::*;
use crate::sources::application::threads::{Dump, Wait};
use crate::topology::Node;

/// A sound cluster's threads queue for the lock for milliseconds, so one dump can catch them. Two this far apart seldom do.
const LEAST_GAP_US: i64 = 5 * SECOND_US;

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for cluster in evidence.clusters() {
        let dumps = cluster.newest_dumps().into_iter().filter(|(_, dump)| dump.scheduler_wait == Some(Wait::Lock));
        let waits = dumps.map(|(node, dump)| (node, dump, waiting_span(node, dump)));
        let Some((node, dump, span)) = waits.max_by_key(|(_, _, span)| span.length_us()) else { continue };
        let is_lasting = span.length_us() >= LEAST_GAP_US.unsigned_abs();
        let node = node.name_during(span).to_owned();
        if cluster.set.is_some() {
            // The server's own files name the holder, if they cover that time.
            let why = Observation::in_thread_dump(LockDumped::Unexplained { node }, span);
            claims.doubts.extend(is_lasting.then(|| Caveat {
                rule: &RULE,
                subject: cluster.subject(),
                why,
                time_scope: TimeScope::Events,
            }));
            continue;
        }
        let summary = match is_lasting {
            true => LockDumped::InEachDump { node, length: span.length_us().into() },
            false => LockDumped::InOneDump { node },
        };
        let queue = LockDumped::Queue { threads: dump.waiting_for_lock };
        let summary = Observation::in_thread_dump(summary, span);
        claims.findings.push(Finding {
            severity: if is_lasting { Severity::Warning } else { Severity::Info },
            confidence: Confidence::Possible,
            reason: DUMPS_HIDE_HOLDER,
            evidence: vec![Observation::in_thread_dump(queue, span_of(dump))],
            remedy: vec![boxed(LockDumped::TakeSnapshot)],
            ..cluster.finding(&RULE, Some(LockCause::UnknownHolder.cause()), None, summary)
        });
    }
    claims
}

/// From the `newest` dump back through those before it in which the scheduler waited too.
fn waiting_span(node: &Node, newest: &Dump) -> Span {
    let mut span = Span::default();
    dumps_up_to(node, newest)
        .take_while(|dump| dump.scheduler_wait == Some(Wait::Lock))
        .for_each(|dump| span.add(dump.at_us));
    span
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::*;
    use crate::sources::application::testing::*;

    #[test]
    fn a_wait_for_the_lock_counts_only_if_it_is_in_two_dumps() {
        let dumps = |later| Inputs::application(&dump(0, FOR_LOCK, &[])).with_application(&dump(20, later, &[]));
        assert_eq!(dumps(FOR_LOCK).findings(), ["lock-wait:undetermined possible"]);
        assert!(
            dumps(IDLE).findings().is_empty() && Inputs::application(&dump(0, FOR_LOCK, &[])).findings().is_empty()
        );
        assert_eq!([FOR_LOCK, IDLE].map(|later| dumps(later).with_snapshot(60, &mysql()).is_healthy()), [false, true]);
    }
}
