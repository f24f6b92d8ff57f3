use super::{Lane, MAX_EVENTS};
use crate::diagnosis::testing::*;
use crate::sources::application::testing::*;

/// The second, the lane and the kind of each event of the worst finding.
fn events(inputs: &Inputs) -> Vec<(i64, Lane, String)> {
    let events = inputs.assess().findings.remove(0).timeline.unwrap().events.into_iter();
    let second = |at_us: i64| at_us / 1_000_000 - MIDNIGHT_S;
    let kind = |data: serde_json::Value| data["kind"].as_str().unwrap().to_owned();
    events.map(|event| (second(event.seen.span.first().unwrap()), event.lane, kind(event.seen.fact.data()))).collect()
}

fn on(node: &str, at_s: i64, kind: &str) -> (i64, Lane, String) {
    (at_s, Lane::Node(node.to_owned()), kind.to_owned())
}

#[test]
fn a_pool_is_dated_by_when_it_ran_empty_and_each_node_has_its_lane() {
    const WAIT_S: i64 = 30;
    let node =
        |name, start_s, timeout_s| in_container(name, &(started(start_s, name) + &logged(timeout_s, POOL_TIMEOUT)));
    let inputs = Inputs::application(&(node("a", 0, 100) + &node("b", 5, 90)));
    let empty = |name, timeout_s| on(name, timeout_s - WAIT_S, "pool-empty");
    assert_eq!(events(&inputs), [on("a", 0, "started"), on("b", 5, "started"), empty("b", 90), empty("a", 100)]);
}

#[test]
fn a_lock_wait_is_dated_by_its_start_and_what_is_far_from_the_incident_is_left_out() {
    let waits = Inputs::mysql().timed(LOCK, 1020.0, 20_000.0).timed(LOCK, 1030.0, 8000.0);
    let inputs = waits.with_application(&(started(0, "a") + &logged(1025, MISFIRES)));
    assert_eq!(events(&inputs), [(1000, Lane::Database, "seen".to_owned()), on("a", 1025, "misfires")]);
}

#[test]
fn among_many_nodes_every_kind_of_event_is_kept() {
    let node = |number: i64| {
        let name = format!("n{number}");
        let log = started(number, &name) + &logged(100 + number, POOL_TIMEOUT) + &logged(200 + number, MISFIRES);
        in_container(&name, &log)
    };
    let inputs = Inputs::application(&(0..20).map(node).collect::<String>());
    let events = events(&inputs);
    assert!(events.len() == MAX_EVENTS && events.is_sorted_by_key(|(at_s, ..)| *at_s));
    assert_eq!(events.last(), Some(&on("n0", 200, "misfires")));
    let timelines: Vec<_> = inputs.assess().findings.into_iter().filter_map(|finding| finding.timeline).collect();
    assert_eq!(timelines.iter().map(|timeline| timeline.left_out).collect::<Vec<_>>(), [60 - MAX_EVENTS]);
}
