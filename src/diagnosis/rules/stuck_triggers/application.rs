//! Why triggers went into ERROR, which only the log of the node that acquired them tells.

use super::rule::{EXPECTED, RULE, StuckCause, StuckLogged, StuckRemedy};
use crate::diagnosis::evidence::cluster::{self, Logged};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::application::when;
use crate::diagnosis::shared::jobs::LISTED;

pub fn check(evidence: &Evidence) -> Claims {
    Claims { findings: evidence.clusters().iter().filter_map(finding).collect(), ..Claims::default() }
}

fn fact(logged: &Logged) -> Observation {
    let total = logged.total();
    let node = logged.node_name();
    let times = total.count;
    let fact = match logged.sign.clone() {
        Sign::JobUnloadable { missing_class: Some(class), exception: Some(exception) } => {
            StuckLogged::MissingClass { node, class, exception, times }
        }
        Sign::JobUnloadable { exception: Some(exception), .. } => StuckLogged::Unloadable { node, exception, times },
        _ => StuckLogged::SetToError { node, times },
    };
    Observation::in_application_log(fact, total.span)
}

/// Whether a snapshot from after `span` has counted the triggers and found none in ERROR.
fn were_reset(cluster: &Cluster, span: Span) -> bool {
    let newest = cluster.set.and_then(|set| set.snapshots.last());
    newest.filter(|view| span.last().is_some() && view.span().first() > span.last()).is_some_and(|view| {
        let schedulers = &view.tables.schedulers;
        view.tables.is_counted
            && !schedulers.is_empty()
            && schedulers.iter().all(|own| own.last.in_state("ERROR").total == 0)
    })
}

fn finding(cluster: &Cluster) -> Option<Finding> {
    let mut logged = cluster.logged(|sign| matches!(sign, Sign::JobUnloadable { .. }));
    // Quartz follows the reason with a line for the trigger, which counts only where no reason was logged.
    if logged.is_empty() {
        logged = cluster.logged(|sign| *sign == Sign::TriggerInError);
    }
    let (first, others) = logged.split_first()?;
    let periods = cluster::periods(&logged);
    let has_missing_class = matches!(first.sign, Sign::JobUnloadable { missing_class: Some(_), .. });
    Some(Finding {
        severity: if were_reset(cluster, Span::sum(&periods)) { Severity::Info } else { Severity::Warning },
        lasts: Lasts::UntilChanged,
        evidence: others.iter().take(LISTED).map(|own| fact(own).into_sentence()).chain(when(&periods)).collect(),
        periods,
        remedy: vec![boxed(if has_missing_class { StuckRemedy::DeployClass } else { StuckRemedy::FixAndReset })],
        expected: Some(EXPECTED),
        ..cluster.finding(&RULE, Some(StuckCause::InError.cause()), Some(Table::Triggers), fact(first))
    })
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::*;
    use crate::sources::application::testing::*;

    #[test]
    fn a_missing_class_is_a_problem_until_a_later_snapshot_has_no_trigger_in_error() {
        let error = "Error retrieving job, setting trigger state to ERROR.\norg.quartz.JobPersistenceException: failed\n\
            Caused by: java.lang.ClassNotFoundException: shop.NewJob";
        let log = || Inputs::application(&(started(0, "a") + &logged(100, error)));
        assert_eq!(log().findings(), ["stuck-triggers:error confirmed"]);
        assert!(
            log().summary().starts_with("The node a lacks the class shop.NewJob (java.lang.ClassNotFoundException)")
        );
        assert_eq!([50, 200].map(|start_s| log().with_snapshot(start_s, &mysql()).is_healthy()), [false, true]);
    }
}
