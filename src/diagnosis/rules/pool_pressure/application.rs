//! A pool that times out, by the application's log.

use std::collections::BTreeMap;

use super::leak::{Loss, early_leak, end_of_leak};
use super::rule::{NO_TIMEOUTS, NOT_QUARTZS, PoolLogged, RULE, TIMEOUTS};
use super::server_side::ServerSide;
use crate::diagnosis::evidence::cluster::{self, Logged, span_of};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::application::{CodePlace, store_fact, store_failures};
use crate::diagnosis::shared::jobs::LISTED;
use crate::diagnosis::shared::pools;
use crate::sources::application::log::{BURST_GAP_US, Burst, StoreError};
use crate::sources::application::pool::PoolKind;
use crate::sources::application::stack::Code;
use crate::sources::application::threads::Dump;
use crate::topology::Node;

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for cluster in evidence.clusters() {
        let mut timeouts = cluster.logged(|sign| *sign == Sign::PoolTimeout);
        timeouts.retain(|logged| !come_from_outage(logged));
        let found = match timeouts.is_empty() {
            false => emptied(&cluster, &timeouts, evidence),
            true => {
                waiting_threads(&cluster, evidence).or_else(|| early_leak(&cluster)).or_else(|| other_pool(&cluster))
            }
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

fn emptied(cluster: &Cluster, timeouts: &[Logged], all_evidence: &Evidence) -> Option<Finding> {
    let nodes: Vec<&Node> = timeouts.iter().map(|logged| logged.node).collect();
    let server = ServerSide::of(cluster, &nodes, &cluster::periods(timeouts), all_evidence.pool_size);
    let mut dumps = cluster.newest_dumps();
    dumps.retain(|(_, dump)| dump.waiting_for_connection > 0);
    let loss = Loss::of(timeouts, server, &dumps, all_evidence.pool_size);
    let victims = store_failures(cluster, &[StoreError::PoolTimeout]);
    let idle = loss.as_ref().and_then(|loss| loss.idle.clone());
    let may_be_other_pool = idle.is_none() && timeouts.iter().all(|logged| logged.node.log.may_time_out_elsewhere);

    let mut evidence: Vec<Observation> = timeouts.iter().take(LISTED).flat_map(timeout_facts).collect();
    evidence.extend(victims.first().and_then(store_fact).map(Observation::into_sentence));
    evidence.extend(idle);
    evidence.extend(dump_facts(&dumps));
    evidence
        .extend(may_be_other_pool.then(|| Observation::in_application_log(PoolLogged::SeveralPools, Span::default())));
    let mut finding = Finding { evidence, ..timed_out(cluster, timeouts, all_evidence)? };
    // Without a connection Quartz fires nothing.
    if !victims.is_empty() {
        finding.severity = Severity::Critical;
    } else if may_be_other_pool && cluster.logged(|sign| *sign == Sign::Misfires).is_empty() {
        finding.severity = Severity::Info;
    }
    if let Some(loss) = loss {
        finding = loss.explain(finding, cluster, timeouts[0].node_name(), all_evidence);
        finding.ended_us = end_of_leak(timeouts);
    }
    if may_be_other_pool {
        finding.confidence = Confidence::Possible;
    }
    finding.periods.sort_by_key(|period| period.bounds());
    Some(finding)
}

/// What the timeouts alone tell.
fn timed_out(cluster: &Cluster, timeouts: &[Logged], all_evidence: &Evidence) -> Option<Finding> {
    let total = cluster::total(timeouts);
    let first = timeouts.first()?;
    let summary = PoolLogged::TimedOut { node: first.node_name(), timeouts: first.total().count };
    // Not every pool's timeout tells whether the pool was full or could not connect.
    let could_connect = cluster.logged(|sign| *sign == Sign::CannotConnect).is_empty();
    Some(Finding {
        severity: Severity::Warning,
        confidence: if could_connect { Confidence::Confirmed } else { Confidence::Likely },
        calls: Some(total.count),
        periods: timeouts.iter().flat_map(empty_periods).collect(),
        reason: TIMEOUTS,
        remedy: vec![boxed(RULE.remedy), pools::size(cluster.client(), all_evidence)],
        ..cluster.finding(&RULE, None, None, Observation::in_application_log(summary, total.span))
    })
}

fn empty_periods(timeouts: &Logged) -> impl Iterator<Item = Span> {
    timeouts
        .bursts
        .iter()
        .map(|burst| timeouts.node.log.empty_pool_span(burst.span))
        .filter(|span| span.first().is_some())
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
fn waiting_threads(cluster: &Cluster, evidence: &Evidence) -> Option<Finding> {
    let mut dumps = cluster.newest_dumps();
    dumps.retain(|(_, dump)| dump.waiting_for_connection > 1);
    let (node, dump) = dumps.iter().max_by_key(|(_, dump)| dump.waiting_for_connection)?;
    let span = span_of(dump);
    let name = node.name_during(span).to_owned();
    let summary = PoolLogged::Waiting { node: name.clone(), threads: dump.waiting_for_connection };
    let mut finding = Finding {
        confidence: Confidence::Possible,
        time_scope: TimeScope::Moment,
        evidence: dump_facts(&dumps),
        reason: TIMEOUTS,
        ..cluster.finding(&RULE, None, None, Observation::in_thread_dump(summary, span))
    };
    let server = ServerSide::of(cluster, &[node], &finding.periods, evidence.pool_size);
    let Some(loss) = Loss::of(&[], server, &dumps, evidence.pool_size) else { return Some(finding) };
    finding.evidence.extend(loss.idle.clone());
    Some(loss.explain(finding, cluster, name, evidence))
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
        let positions = ["leak detector", "was empty", "all 10 connections"].map(|words| story.find(words).unwrap());
        assert!(positions.is_sorted(), "{story}");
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
    fn threads_that_wait_for_a_pool_whose_connections_are_idle_show_a_leak() {
        let waiting = || Inputs::application(&dump(245, FOR_WORKER, &[FOR_CONNECTION, "shop.Job.execute(Job.java:1)"]));
        let leak = waiting().with_snapshot(245, &dead(idle_pool()));
        assert_eq!(leak.findings()[0], "pool-pressure:leak likely");
        assert!(leak.evidence().contains("all 10 connections"), "{}", leak.evidence());
        assert_eq!(waiting().with_snapshot(245, &idle_pool()).findings(), ["pool-pressure possible"]);
    }

    #[test]
    fn the_configuration_stands_in_for_the_flag() {
        let in_use = |script: Script, id: u32| script.session(0..10, json!({"id": id, "table": "QRTZ_LOCKS"}));
        let busy = || Inputs::snapshot(&(1..=4).fold(mysql().without(json!({"qrtz": "session"})), in_use));
        let size =
            |size: &str| busy().with_application(&format!("spring.datasource.hikari.maximum-pool-size={size}\n"));
        assert_eq!(size("4").findings(), busy().with_pool_size(4).findings());
        assert_eq!(
            [size("4"), size("${SIZE}"), size("4").with_pool_size(50)].map(|inputs| inputs.findings().len()),
            [1, 0, 0]
        );
    }
}
