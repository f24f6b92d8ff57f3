//! A pool that times out, by the application's log, and whether a leak has emptied it.

use std::collections::BTreeMap;

use super::rule::{NO_TIMEOUTS, NOT_QUARTZS, PoolCause, PoolLogged, PoolRemedy, RULE, TIMEOUTS};
use crate::diagnosis::evidence::cluster::{self, Logged, span_of};
use crate::diagnosis::evidence::progress::Progress;
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::application::{CodePlace, store_fact, store_failures};
use crate::diagnosis::shared::jobs::LISTED;
use crate::diagnosis::shared::pools;
use crate::sources::application::log::{BURST_GAP_US, Burst, StoreError};
use crate::sources::application::pool::PoolKind;
use crate::sources::application::stack::Code;
use crate::sources::application::threads::{Dump, Wait};
use crate::topology::{Node, Process};

/// Quartz needs three connections more than it has workers, so fewer lost connections empty no pool of unknown size.
const SMALLEST_POOL: u64 = 4;
/// Where the pool's size is unknown, this is half of HikariCP's default.
const HALF_USUAL_POOL: u64 = 5;
/// A thread waits up to 30 s by default before its timeout is logged.
const TIMEOUT_DELAY_US: i64 = 30 * SECOND_US;
/// As in a snapshot's own check, a pool is full from 80% on.
const FULL_SHARE: f64 = 0.8;

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for cluster in evidence.clusters() {
        let mut timeouts = cluster.logged(|sign| *sign == Sign::PoolTimeout);
        timeouts.retain(|logged| !come_from_outage(logged));
        let found = match timeouts.is_empty() {
            false => emptied(&cluster, &timeouts, evidence),
            true => waiting_threads(&cluster).or_else(|| early_leak(&cluster)).or_else(|| other_pool(&cluster)),
        };
        claims.findings.extend(found.map(|mut finding| {
            // A log does not tell by which address the server knows the node.
            finding.subject.about = About::Pool { clients: [String::new()].into() };
            finding.check_sql = evidence.engine.map(probes::connections).unwrap_or_default();
            Finding { expected: Some(NO_TIMEOUTS), ..finding }
        }));
    }
    claims
}

/// c3p0 times out in the same words when it is full and when it cannot connect.
fn come_from_outage(timeouts: &Logged) -> bool {
    let outages = timeouts.node.log.signs.get(&Sign::CannotConnect).map_or(&[][..], Vec::as_slice);
    let is_in_outage = |burst: &Burst| outages.iter().any(|outage| outage.span.is_near(burst.span, BURST_GAP_US));
    timeouts.node.log.pool == Some(PoolKind::C3p0) && timeouts.bursts.iter().all(is_in_outage)
}

fn other_pool(cluster: &Cluster) -> Option<Finding> {
    let timeouts = cluster.logged(|sign| matches!(sign, Sign::TimeoutOf { .. }));
    let first = timeouts.first()?;

    let summary = PoolLogged::OtherPool { node: first.node_name(), timeouts: first.total().count };
    Some(Finding {
        severity: Severity::Info,
        reason: TIMEOUTS,
        remedy: vec![boxed(NOT_QUARTZS)],
        ..cluster.finding(&RULE, None, None, Observation::in_application_log(summary, first.total().span))
    })
}

/// The connections that the leak detector has reported in one process, and that have not come back.
struct Leak<'a> {
    node: &'a Node,
    process: &'a Process,
    /// The place that took most of them.
    code: &'a Code,
    lost: u64,
    /// Of the reports about `code`.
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

/// What a snapshot saw of the database's clients while the pools timed out.
#[derive(Default)]
struct ServerSide {
    idle: Option<Observation>,
    has_busy_pool: bool,
}

/// Whether the node's Quartz got no connection during the snapshot. Between two peaks of load a sound pool is idle too,
/// but its node checks in and fires.
fn is_cut_off(node: &Node, scheduler: &Scheduler) -> bool {
    let rows = &scheduler.last.nodes;
    let is_its_row = |name: &str| node.has_instance(&scheduler.name, name);
    let silent = scheduler.silent_nodes();
    match () {
        () if rows.is_empty() => Progress::of(scheduler).is_stalled,
        () if !node.has_ids() => !silent.is_empty(),
        () if !node.schedulers().contains(scheduler.name.as_str()) && !rows.iter().any(|row| is_its_row(&row.name)) => {
            false
        }
        () => rows.iter().all(|row| !is_its_row(&row.name) || silent.iter().any(|own| own.name == row.name)),
    }
}

fn server_side(cluster: &Cluster, timeouts: &[Logged], pool_size: Option<u64>) -> ServerSide {
    let periods = cluster::periods(timeouts);
    let is_during = |view: &&SnapshotView| {
        let (first_us, last_us) = view.span().bounds().unwrap_or_default();
        let began_before =
            |period: &Span| period.first().is_some_and(|us| us <= last_us.saturating_add(TIMEOUT_DELAY_US));
        // Quartz logs only some of a series of failures, so a pool may still be empty after its last logged timeout.
        let lasted = |period: &Span| period.last() >= Some(first_us.saturating_sub(BURST_GAP_US));
        periods.iter().any(|period| began_before(period) && lasted(period))
    };
    let Some(view) = cluster.set.and_then(|set| set.snapshots.iter().rfind(is_during)) else {
        return ServerSide::default();
    };
    let mut levels = view.snapshot.pool_levels();
    // A connection that the server or the garbage collector has closed still counts as borrowed, so the server may see fewer.
    let least_open = pool_size.map_or(HALF_USUAL_POOL, |size| size.min(HALF_USUAL_POOL));
    levels.retain(|level| level.databases.contains(&view.tables.database) && u64::from(level.open) >= least_open);
    let has_starved_node =
        timeouts.iter().any(|own| view.tables.schedulers.iter().any(|scheduler| is_cut_off(own.node, scheduler)));
    let idle = levels.iter().find(|level| has_starved_node && level.peak_in_use == 0).map(|level| {
        view.saw(PoolLogged::IdleOnServer { client: format!("{}@{}", level.user, level.host), open: level.open.into() })
    });
    ServerSide {
        idle,
        has_busy_pool: levels.iter().any(|level| level.mean_in_use >= FULL_SHARE * f64::from(level.open)),
    }
}

fn statements_in_flight(dump: &Dump) -> u64 {
    dump.in_database.values().sum::<u64>() + dump.waiting_for_lock
}

fn emptied<'a>(cluster: &Cluster, timeouts: &[Logged<'a>], all_evidence: &Evidence) -> Option<Finding> {
    let pool_size = all_evidence.pool_size;
    let total = cluster::total(timeouts);
    let mut periods: Vec<Span> = timeouts.iter().flat_map(empty_periods).collect();
    let server = server_side(cluster, timeouts, pool_size);
    let mut dumps = cluster.newest_dumps();
    dumps.retain(|(_, dump)| dump.waiting_for_connection > 0);
    let is_in_use = server.has_busy_pool
        || dumps.iter().any(|(_, dump)| 2 * statements_in_flight(dump) >= pool_size.unwrap_or(2 * HALF_USUAL_POOL));
    // A restart empties the pool of its leak, and the new process can time out for another reason.
    let of_node = |logged: &Logged<'a>| {
        let mut leaks = logged.bursts.iter().rev().filter_map(|burst| Leak::of(logged.node, burst.span.last()));
        leaks.find(|leak| leak.explains_empty_pool(pool_size))
    };
    let mut leaks: Vec<Leak> = timeouts.iter().filter_map(of_node).collect();
    let is_in_use = is_in_use || leaks.iter().any(Leak::is_held_by_running_jobs);
    leaks.retain(|_| !is_in_use);
    let idle = server.idle.filter(|_| !is_in_use);
    let is_leak = !leaks.is_empty() || idle.is_some();
    let victims = store_failures(cluster, &[StoreError::PoolTimeout]);

    let first = timeouts.first()?;
    let summary = match leaks.first() {
        Some(leak) => PoolLogged::Leaked { node: leak.node_name(), code: CodePlace::of(leak.code) },
        None if is_leak => PoolLogged::NotReturned { node: first.node_name() },
        None => PoolLogged::TimedOut { node: first.node_name(), timeouts: first.total().count },
    };
    let is_sure = match is_leak {
        true => idle.is_some() && !leaks.is_empty(),
        // Not every pool's timeout tells whether the pool was full or could not connect.
        false => cluster.logged(|sign| *sign == Sign::CannotConnect).is_empty(),
    };
    let may_be_other_pool = timeouts.iter().all(|logged| logged.node.log.may_time_out_elsewhere) && idle.is_none();
    let confidence = match () {
        () if may_be_other_pool => Confidence::Possible,
        () if is_sure => Confidence::Confirmed,
        () => Confidence::Likely,
    };
    let mut evidence: Vec<Observation> = leaks.iter().take(LISTED / 2).map(|leak| leak.fact(leaks[0].code)).collect();
    evidence.extend(timeouts.iter().take(LISTED).flat_map(timeout_facts));
    evidence.extend(victims.first().and_then(store_fact).map(Observation::into_sentence));
    evidence.extend(idle);
    evidence.extend(dump_facts(&dumps));
    evidence
        .extend(may_be_other_pool.then(|| Observation::in_application_log(PoolLogged::SeveralPools, Span::default())));
    if is_leak && !is_sure && cluster.newest_dumps().is_empty() {
        evidence.push(Observation::in_application_log(PoolLogged::MayHang, Span::default()));
    }
    // A leak can grow for days, and harms nothing until the pool is nearly empty.
    let harmful = total.span.first().map_or(i64::MIN, |first_us| first_us - BURST_GAP_US)..i64::MAX;
    periods.extend(leaks.iter().map(|leak| leak.span.within(&harmful)).filter(|span| span.first().is_some()));
    periods.sort_by_key(|period| period.bounds());

    let cause = is_leak.then(|| PoolCause::Leak.cause());
    let severity = match () {
        // Without a connection Quartz fires nothing.
        () if is_leak || !victims.is_empty() => Severity::Critical,
        () if may_be_other_pool && cluster.logged(|sign| *sign == Sign::Misfires).is_empty() => Severity::Info,
        () => Severity::Warning,
    };
    Some(Finding {
        severity,
        confidence,
        calls: Some(total.count),
        has_own_cause: is_leak,
        ended_us: end_of_leak(timeouts).filter(|_| is_leak),
        periods,
        evidence,
        reason: cause.map_or(TIMEOUTS, |cause| cause.text),
        remedy: match (is_leak, leaks.is_empty()) {
            (true, false) => vec![boxed(PoolRemedy::CloseConnections)],
            (true, true) => {
                pools::leak_detection(all_evidence).into_iter().chain([boxed(PoolRemedy::FindLeak)]).collect()
            }
            (false, _) => vec![boxed(RULE.remedy), pools::size(cluster.client(), all_evidence)],
        },
        ..cluster.finding(&RULE, cause, None, Observation::in_application_log(summary, total.span))
    })
}

fn empty_periods(timeouts: &Logged) -> impl Iterator<Item = Span> {
    timeouts
        .bursts
        .iter()
        .map(|burst| timeouts.node.log.empty_pool_span(burst.span))
        .filter(|span| span.first().is_some())
}

/// When the last process whose pool ran empty was replaced by one that has not begun to leak.
fn end_of_leak(timeouts: &[Logged]) -> Option<i64> {
    let end_us = |logged: &Logged| {
        let replaced_us = logged.node.process_at(logged.total().span.last()).replaced_us;
        replaced_us.filter(|_| Leak::of(logged.node, None).is_none())
    };
    timeouts.iter().map(end_us).collect::<Option<Vec<i64>>>()?.into_iter().max()
}

fn timeout_facts(logged: &Logged) -> Vec<Observation> {
    let Burst { count, span: timeouts } = logged.total();
    let node = logged.node_name();
    let level = logged.node.log.fullest_pool.map(|level| match level.waiting {
        Some(waiting) => PoolLogged::LevelAndQueue { active: level.active, waiting },
        None => PoolLogged::Level { active: level.active },
    });
    let span = logged.node.log.empty_pool_span(timeouts);
    let empty = span.first().map(|epoch_us| PoolLogged::Empty {
        node,
        since: At { epoch_us },
        timeouts: count,
        period: timeouts,
    });
    empty.into_iter().chain(level).map(|fact| Observation::in_application_log(fact, span)).collect()
}

/// Who waits in the dump that has the longest queue, and who holds the connections meanwhile.
fn dump_facts(dumps: &[(&Node, &Dump)]) -> Vec<Observation> {
    let Some((node, dump)) = dumps.iter().max_by_key(|(_, dump)| dump.waiting_for_connection) else {
        return Vec::new();
    };
    let waiting =
        PoolLogged::Waiting { node: node.name_during(span_of(dump)).to_owned(), threads: dump.waiting_for_connection };
    let holders: BTreeMap<u64, &Code> = dump.in_database.iter().map(|(code, &threads)| (threads, code)).collect();
    let holders =
        holders.last_key_value().map(|(&threads, code)| PoolLogged::Holding { threads, code: CodePlace::of(code) });
    let waiting = Observation::in_thread_dump(waiting, span_of(dump)).into_sentence();
    [waiting].into_iter().chain(holders.map(|fact| Observation::in_thread_dump(fact, span_of(dump)))).collect()
}

/// c3p0 and Druid wait for ever by default, so only a dump shows their queue. A single thread may be opening a connection.
fn waiting_threads(cluster: &Cluster) -> Option<Finding> {
    let mut dumps = cluster.newest_dumps();
    dumps.retain(|(_, dump)| dump.waiting_for_connection > 1);
    let (node, dump) = dumps.iter().max_by_key(|(_, dump)| dump.waiting_for_connection)?;
    let summary =
        PoolLogged::Waiting { node: node.name_during(span_of(dump)).to_owned(), threads: dump.waiting_for_connection };
    Some(Finding {
        confidence: Confidence::Possible,
        lasts: Lasts::Moment,
        evidence: dump_facts(&dumps),
        reason: TIMEOUTS,
        ..cluster.finding(&RULE, None, None, Observation::in_thread_dump(summary, span_of(dump)))
    })
}

/// Until a pool runs empty, a job that is merely long looks just like a leak.
fn early_leak(cluster: &Cluster) -> Option<Finding> {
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::diagnosis::testing::*;
    use crate::sources::application::testing::*;

    fn leaked() -> String {
        [started(0, "a"), repeated(200..210, LEAK), repeated(240..260, POOL_TIMEOUT)].concat()
    }

    fn idle_pool() -> Script {
        mysql().change(json!({"qrtz": "session"}), json!({"connections": 10}))
    }

    #[test]
    fn a_leak_is_named_by_its_borrower_and_confirmed_by_the_server() {
        let alone = Inputs::application(&leaked());
        assert_eq!(alone.findings(), ["pool-pressure:leak likely"]);
        assert!(alone.summary().ends_with("taken in shop.ExportJob.execute(ExportJob.java:8)"));
        assert!(alone.evidence().contains("would look the same"));

        let joined = alone.with_snapshot(245, &dead(idle_pool()));
        assert_eq!(joined.findings()[0], "pool-pressure:leak confirmed");
        let story = joined.evidence();
        let places = ["leak detector", "was empty", "all 10 connections"].map(|words| story.find(words).unwrap());
        assert!(places.is_sorted(), "{story}");
    }

    #[test]
    fn connections_that_come_back_or_are_still_in_use_are_no_leak() {
        let returned = leaked() + &repeated(261..269, LEAK_RETURNED);
        assert_eq!(Inputs::application(&returned).findings(), ["pool-pressure confirmed"]);

        let few = [started(0, "a"), repeated(200..202, LEAK), repeated(240..260, POOL_TIMEOUT)].concat();
        let with_job_in = |frame| {
            let inputs = Inputs::application(&few).with_pool_size(2);
            inputs.with_application(&dump(250, IDLE, &[IN_SOCKET, frame])).findings()
        };
        assert_eq!(with_job_in("shop.ExportJob.execute(ExportJob.java:9)"), ["pool-pressure confirmed"]);
        assert_eq!(with_job_in("shop.MailJob.execute(MailJob.java:9)"), ["pool-pressure:leak likely"]);
    }

    #[test]
    fn a_snapshot_from_just_after_the_last_timeout_still_confirms_a_leak() {
        let found = |start_s| Inputs::application(&leaked()).with_snapshot(start_s, &dead(idle_pool())).findings();
        assert_eq!(found(280)[0], "pool-pressure:leak confirmed");
        assert!(found(4000).contains(&"pool-pressure:leak likely".to_owned()));
    }

    #[test]
    fn druid_names_a_leak_when_it_takes_the_connections_back() {
        let abandoned = "abandon connection, owner thread: main_Worker-4, connected at : 1741046600000, open stackTrace\n\
            \tat shop.ExportJob.execute(ExportJob.java:8)";
        let log = [started(0, "a"), repeated(240..260, POOL_TIMEOUT), repeated(270..300, abandoned)].concat();
        let summary = Inputs::application(&log).with_pool_size(10).summary();
        assert!(summary.ends_with("taken in shop.ExportJob.execute(ExportJob.java:8)"), "{summary}");
    }

    #[test]
    fn a_small_pool_that_has_lost_all_it_had_is_a_leak() {
        let found = |lost: i64, size: u64| {
            let timeout =
                POOL_TIMEOUT.replace("30000ms.", &format!("30000ms (total={size}, active={size}, idle=0, waiting=1)"));
            Inputs::application(&(repeated(200..200 + lost, LEAK) + &logged(240, &timeout))).findings().remove(0)
        };
        assert_eq!([found(3, 3), found(5, 50)], ["pool-pressure:leak likely", "pool-pressure confirmed"]);
    }

    #[test]
    fn another_pools_timeouts_are_not_quartzs() {
        let with_pools = |names: &[&str], further: &str| {
            let starts: String = names.iter().map(|name| logged(0, &format!("{name} - Start completed."))).collect();
            Inputs::application(
                &[starts, started(1, "a"), repeated(240..260, POOL_TIMEOUT), further.to_owned()].concat(),
            )
        };
        assert_eq!(with_pools(&["HikariPool-1"], "").findings(), ["pool-pressure confirmed"]);
        let named = with_pools(&["HikariPool-1", "quartzPool"], &logged(250, MISFIRES));
        assert_eq!(named.findings(), ["misfires confirmed"]);

        let unnamed = |further: &str| with_pools(&["HikariPool-1", "HikariPool-2"], further);
        assert!(unnamed("").findings().is_empty());
        assert_eq!(unnamed(&logged(250, MISFIRES)).findings(), ["pool-pressure possible"]);
        let timeout_of = |pool| POOL_TIMEOUT.replace("Request failed\n", "").replace("HikariPool-1", pool);
        let summary = |pool| unnamed(&logged(250, &failed_poll(&timeout_of(pool)))).summary();
        assert!(summary("HikariPool-1").ends_with("21 times") && summary("HikariPool-2").ends_with("once"));
    }

    #[test]
    fn an_idle_pool_between_two_peaks_is_no_leak() {
        let peaks = [started(0, "a"), logged(200, POOL_TIMEOUT), logged(400, POOL_TIMEOUT)].concat();
        let found = |snapshot| Inputs::application(&peaks).with_snapshot(300, &snapshot).findings().remove(0);
        assert_eq!(found(idle_pool()), "pool-pressure confirmed");
        assert_eq!(found(dead(idle_pool())), "pool-pressure:leak likely");
    }

    #[test]
    fn a_leak_that_has_emptied_nothing_is_only_a_note() {
        let early = Inputs::application(&(started(0, "a") + &repeated(200..203, LEAK)));
        assert!(early.findings().is_empty() && early.summary().contains("3 connections had not come back"));
    }

    #[test]
    fn a_pool_that_waits_for_ever_shows_in_a_dump() {
        let waiting = Inputs::application(&dump(0, FOR_WORKER, &[FOR_CONNECTION, "shop.Job.execute(Job.java:1)"]));
        assert_eq!(waiting.findings(), ["pool-pressure possible"]);
        assert_eq!(waiting.summary(), "On a, 2 threads waited for a connection");
    }

    #[test]
    fn the_configuration_stands_in_for_the_flag() {
        let in_use = |script: Script, id: u32| script.session(0..10, json!({"id": id, "table": "QRTZ_LOCKS"}));
        let busy = || Inputs::snapshot(&(1..=4).fold(mysql().without(json!({"qrtz": "session"})), in_use));
        let size =
            |size: &str| busy().with_application(&format!("spring.datasource.hikari.maximum-pool-size={size}\n"));
        assert_eq!(size("4").findings(), busy().with_pool_size(4).findings());
        assert_eq!(
            [size("4"), size("${SIZE}"), size("4").with_pool_size(50)].map(|own| own.findings().len()),
            [1, 0, 0]
        );
    }
}
