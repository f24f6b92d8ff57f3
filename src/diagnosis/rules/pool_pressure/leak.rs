//! Whether a leak has emptied a pool, and which code has the connections.

use super::rule::{PoolCause, PoolLogged, PoolRemedy, RULE};
use super::server_side::{HALF_USUAL_POOL, ServerSide};
use crate::diagnosis::evidence::cluster::Logged;
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::application::CodePlace;
use crate::diagnosis::shared::jobs::LISTED;
use crate::diagnosis::shared::pools;
use crate::sources::application::log::{BURST_GAP_US, Burst};
use crate::sources::application::stack::Code;
use crate::sources::application::threads::{Dump, Wait};
use crate::topology::{Node, Process};

/// Quartz needs three connections more than it has workers, so fewer lost connections empty no pool of unknown size.
const SMALLEST_POOL: u64 = 4;

/// The connections that the leak detector has reported in one process, and that have not come back.
struct Leak<'a> {
    node: &'a Node,
    process: &'a Process,
    /// The place that took most of them.
    code: &'a Code,
    lost: u64,
    /// The time of the leak reports about `code`.
    span: Span,
    is_reclaimed: bool,
}

impl<'a> Leak<'a> {
    /// `until_us` is when the pool was last empty. A restart after that does not undo the leak.
    fn of(node: &'a Node, until_us: Option<i64>) -> Option<Self> {
        let until_us = until_us.unwrap_or(i64::MAX);
        let process = node.process_at(Some(until_us));
        // A detector reports a connection only once it has been out for long, which can be after the last timeout.
        let reported_by_us = until_us.saturating_add(BURST_GAP_US);
        let in_time =
            |bursts: &[Burst]| Burst::sum(bursts.iter().filter(|burst| burst.span.first() <= Some(reported_by_us)));
        // c3p0 reports each connection twice, first without its stack trace.
        let has_code = process.leaks.keys().any(|sign| sign.details() > 0);
        let is_report = |sign: &Sign| matches!(sign, Sign::Leak { code, is_reclaimed } if !(has_code && *is_reclaimed && code.0.is_empty()));
        let reports = || process.leaks.iter().filter(|(sign, _)| is_report(sign));
        let taken: Vec<(&Sign, Burst)> = reports().map(|(sign, bursts)| (sign, in_time(bursts))).collect();
        let all = Burst::sum(taken.iter().map(|(_, burst)| burst));
        let (Sign::Leak { code, is_reclaimed }, most) = taken.into_iter().max_by_key(|(_, burst)| burst.count)? else {
            return None;
        };
        // A slow borrower's connections come back after the last timeout, so the whole process tells which never did.
        let reported: u64 = reports().map(|(_, bursts)| Burst::sum(bursts).count).sum();
        let back = process.leaks.get(&Sign::LeakReturned).map_or(0, |bursts| Burst::sum(bursts).count);
        let lost = reported.saturating_sub(back).min(all.count);
        let returned = all.count - lost;
        // The detector also reports a slow borrower, whose connections mostly come back.
        (lost > returned).then_some(Self { node, process, code, lost, span: most.span, is_reclaimed: *is_reclaimed })
    }

    /// A pool cannot lose more than it has, unless it takes them back. Further reports mean that the log's level hides the returns.
    fn explains_empty_pool(&self, pool_size: Option<u64>) -> bool {
        // A pool that times out has lent all that it has.
        let size = pool_size.or(self.node.log.fullest_pool.map(|level| level.active));
        size.map_or(self.lost >= SMALLEST_POOL, |size| {
            self.lost >= size.div_ceil(2) && (self.is_reclaimed || self.lost <= size)
        })
    }

    /// Whether a dump shows that the jobs which took most of the connections are still running, and so still own them.
    fn is_held_by_running_jobs(&self) -> bool {
        let Some(borrower) = self.code.0.first() else { return false };
        let jobs = self.process.dumps.last().into_iter().flat_map(|dump| &dump.jobs);
        let holders = jobs.filter(|job| {
            job.wait != Some(Wait::Connection) && job.code.0.iter().any(|frame| frame.is_in_method_of(borrower))
        });
        2 * holders.count() as u64 >= self.lost
    }

    fn node_name(&self) -> String {
        self.node.name_during(self.span).to_owned()
    }

    /// `named` is the code that the summary has named already.
    fn fact(&self, named: &Code) -> Observation {
        let node = self.node_name();
        let fact = match self.span.first().filter(|_| self.code == named) {
            Some(epoch_us) => PoolLogged::TakenThere { node, lost: self.lost, at: At { epoch_us } },
            None => PoolLogged::Taken { node, lost: self.lost, code: CodePlace::of(self.code) },
        };
        Observation::in_application_log(fact, self.span)
    }
}

fn statements_in_flight(dump: &Dump) -> u64 {
    dump.in_database.values().sum::<u64>() + dump.waiting_for_lock
}

/// The signs that an empty pool has lost its connections. It has at least one of the two.
pub struct Loss<'a> {
    leaks: Vec<Leak<'a>>,
    /// The server saw the pool's connections idle.
    pub idle: Option<Observation>,
}

impl<'a> Loss<'a> {
    /// `None` where nothing shows a loss, or where any source shows the connections in use.
    pub fn of(
        timeouts: &[Logged<'a>],
        server: ServerSide,
        dumps: &[(&Node, &Dump)],
        pool_size: Option<u64>,
    ) -> Option<Self> {
        // A restart empties the pool of its leak, and the new process can time out for another reason.
        let of_node = |logged: &Logged<'a>| {
            let mut leaks = logged.bursts.iter().rev().filter_map(|burst| Leak::of(logged.node, burst.span.last()));
            leaks.find(|leak| leak.explains_empty_pool(pool_size))
        };
        let leaks: Vec<Leak> = timeouts.iter().filter_map(of_node).collect();
        let is_in_use = server.has_busy_pool
            || dumps.iter().any(|(_, dump)| 2 * statements_in_flight(dump) >= pool_size.unwrap_or(2 * HALF_USUAL_POOL))
            || leaks.iter().any(Leak::is_held_by_running_jobs);
        (!is_in_use && (!leaks.is_empty() || server.idle.is_some())).then_some(Self { leaks, idle: server.idle })
    }

    /// Gives the finding on the empty pool of `node` the leak as its cause.
    pub fn explain(self, mut finding: Finding, cluster: &Cluster, node: String, evidence: &Evidence) -> Finding {
        let Self { leaks, idle } = self;
        let is_proven = idle.is_some() && !leaks.is_empty();
        finding.evidence.splice(..0, leaks.iter().take(LISTED / 2).map(|leak| leak.fact(leaks[0].code)));
        if !is_proven && cluster.newest_dumps().is_empty() {
            finding.evidence.push(Observation::in_application_log(PoolLogged::MayHang, Span::default()));
        }
        // A leak can grow for days, and harms nothing until the pool is nearly empty.
        let span = finding.summary.span;
        let harmful = span.first().map_or(i64::MIN, |first_us| first_us - BURST_GAP_US)..i64::MAX;
        let reported = leaks.iter().map(|leak| leak.span.within(&harmful));
        finding.periods.extend(reported.filter(|span| span.first().is_some()));
        let (summary, remedy) = match leaks.first() {
            Some(leak) => (
                PoolLogged::Leaked { node: leak.node_name(), code: CodePlace::of(leak.code) },
                vec![boxed(PoolRemedy::CloseConnections)],
            ),
            None => (
                PoolLogged::NotReturned { node },
                pools::leak_detection(evidence).into_iter().chain([boxed(PoolRemedy::FindLeak)]).collect(),
            ),
        };
        let summary = Observation { source: finding.summary.source, ..Observation::in_application_log(summary, span) };
        Finding {
            severity: Severity::Critical,
            confidence: if is_proven { Confidence::Confirmed } else { Confidence::Likely },
            calls: finding.calls,
            has_own_cause: true,
            time_scope: finding.time_scope,
            periods: finding.periods,
            evidence: finding.evidence,
            remedy,
            ..cluster.finding(&RULE, Some(PoolCause::Leak.cause()), None, summary)
        }
    }
}

/// When the last process whose pool ran empty was replaced by one that has not begun to leak.
pub fn end_of_leak(timeouts: &[Logged]) -> Option<i64> {
    let end_us = |logged: &Logged| {
        let replaced_us = logged.node.process_at(logged.total().span.last()).replaced_us;
        replaced_us.filter(|_| Leak::of(logged.node, None).is_none())
    };
    timeouts.iter().map(end_us).collect::<Option<Vec<i64>>>()?.into_iter().max()
}

/// Until a pool runs empty, a job that is merely long looks just like a leak.
pub fn early_leak(cluster: &Cluster) -> Option<Finding> {
    let leaks = cluster.nodes.iter().filter_map(|node| Leak::of(node, None));
    let leak = leaks.filter(|leak| leak.node.is_in_period(leak.process.last_us)).max_by_key(|leak| leak.lost)?;
    let summary = PoolLogged::Kept { node: leak.node_name(), lost: leak.lost, code: CodePlace::of(leak.code) };
    let summary = Observation::in_application_log(summary, leak.span);
    Some(Finding {
        severity: Severity::Info,
        confidence: Confidence::Possible,
        remedy: vec![boxed(PoolRemedy::CloseConnections)],
        ..cluster.finding(&RULE, Some(PoolCause::Leak.cause()), None, summary)
    })
}
