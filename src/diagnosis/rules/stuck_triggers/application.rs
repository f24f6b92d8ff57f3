//! Why triggers went into ERROR or cannot be loaded, which only the log of the node that acquired them tells.

use super::rule::{EXPECTED, RULE, StuckCause, StuckLogged, StuckRemedy};
use crate::diagnosis::evidence::cluster::{self, Logged};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::application::{store_failures, store_finding, when};
use crate::diagnosis::shared::failures::ERRORS_STOP;
use crate::diagnosis::shared::jobs::LISTED;
use crate::sources::application::log::{Step, StoreError};

pub fn check(evidence: &Evidence) -> Claims {
    let of_cluster = |cluster: &Cluster| [in_error(cluster), without_detail_row(cluster), without_class(cluster)];
    Claims { findings: evidence.clusters().iter().flat_map(of_cluster).flatten().collect(), ..Claims::default() }
}

/// A trigger that Quartz cannot load stays WAITING, and is the first that it meets at each attempt.
fn unloadable(cluster: &Cluster, error: StoreError, cause: StuckCause) -> Option<Finding> {
    let failures = store_failures(cluster, &[error]);
    let mut finding = store_finding(cluster, &RULE, cause.cause(), &failures)?;
    let blocked = failures.iter().find_map(|logged| match logged.sign {
        Sign::StoreFailed { step: Step::Poll, .. } => Some((StuckLogged::BlocksPoll, logged.total().span)),
        Sign::StoreFailed { step: Step::Misfires, .. } => Some((StuckLogged::BlocksMisfires, logged.total().span)),
        _ => None,
    });
    if let Some((fact, span)) = blocked {
        // A trigger that another node deletes at that very moment lacks its detail row too, once.
        finding.severity = if finding.calls > Some(1) { Severity::Critical } else { Severity::Warning };
        finding.evidence.insert(0, Observation::in_application_log(fact, span));
    }
    Some(Finding { table: cluster.set.map(|_| Table::Triggers), ..finding })
}

fn without_detail_row(cluster: &Cluster) -> Option<Finding> {
    let finding = unloadable(cluster, StoreError::MissingDetailRow, StuckCause::NoDetailRow)?;
    let were_mended = is_gone_after(cluster, Span::sum(&finding.periods), |scheduler| scheduler.orphans == 0);
    Some(Finding {
        severity: if were_mended { Severity::Info } else { finding.severity },
        time_scope: TimeScope::UntilChanged,
        remedy: vec![boxed(StuckRemedy::FindOrphans), boxed(StuckRemedy::Reschedule)],
        expected: Some(EXPECTED),
        ..finding
    })
}

fn without_class(cluster: &Cluster) -> Option<Finding> {
    let finding = unloadable(cluster, StoreError::MissingClass, StuckCause::MissingClass)?;
    Some(Finding { remedy: vec![boxed(StuckRemedy::RestoreClass)], expected: Some(ERRORS_STOP), ..finding })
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
        Sign::JobRejected => StuckLogged::Rejected { node, times },
        _ => StuckLogged::SetToError { node, times },
    };
    Observation::in_application_log(fact, total.span)
}

/// Whether a snapshot from after `span` has counted the triggers and found each scheduler sound.
fn is_gone_after(cluster: &Cluster, span: Span, is_sound: fn(&Scheduler) -> bool) -> bool {
    let newest = cluster.set.and_then(|set| set.snapshots.last());
    newest.filter(|view| span.last().is_some() && view.span().first() > span.last()).is_some_and(|view| {
        let schedulers = &view.tables.schedulers;
        view.tables.is_counted && !schedulers.is_empty() && schedulers.iter().all(is_sound)
    })
}

fn in_error(cluster: &Cluster) -> Option<Finding> {
    let mut logged = cluster.logged(|sign| matches!(sign, Sign::JobUnloadable { .. } | Sign::JobRejected));
    // Quartz follows the reason with a line for the trigger, which counts only where no reason was logged.
    if logged.is_empty() {
        logged = cluster.logged(|sign| *sign == Sign::TriggerInError);
    }
    let (first, others) = logged.split_first()?;
    let periods = cluster::periods(&logged);
    let remedy = match first.sign {
        Sign::JobUnloadable { missing_class: Some(_), .. } => StuckRemedy::DeployClass,
        Sign::JobRejected => StuckRemedy::UseOwnWorkers,
        _ => StuckRemedy::FixAndReset,
    };
    let were_reset =
        is_gone_after(cluster, Span::sum(&periods), |scheduler| scheduler.last.in_state("ERROR").total == 0);
    Some(Finding {
        severity: if were_reset { Severity::Info } else { Severity::Warning },
        time_scope: TimeScope::UntilChanged,
        evidence: others.iter().take(LISTED).map(|other| fact(other).into_sentence()).chain(when(&periods)).collect(),
        periods,
        remedy: vec![boxed(remedy)],
        expected: Some(EXPECTED),
        ..cluster.finding(&RULE, Some(StuckCause::InError.cause()), Some(Table::Triggers), fact(first))
    })
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::*;
    use crate::sources::application::testing::*;

    #[test]
    fn a_trigger_that_could_not_be_set_to_error_is_not_in_error() {
        let announced = |cause| format!("Error retrieving job, setting trigger state to ERROR.\n{cause}");
        let lacks_class = logged(100, &announced("java.lang.ClassNotFoundException: shop.NewJob"));
        let lost = "java.net.SocketException: Connection reset";
        let unable = logged(101, &format!("Unable to set trigger state to ERROR.\n{lost}"));
        let found = |log: &[&str]| Inputs::application(&log.concat()).findings();
        assert_eq!(found(&[&lacks_class, &unable]), ["statement-failure:no-connection confirmed"]);
        let both = found(&[&lacks_class, &logged(101, &announced(lost)), &unable]);
        assert!(both.len() == 2 && both.contains(&"stuck-triggers:error confirmed".to_owned()), "{both:?}");
    }

    #[test]
    fn a_trigger_that_cannot_be_loaded_is_critical_where_it_holds_up_the_others() {
        let cause = "org.quartz.JobPersistenceException: No record found for selection of Trigger with key: 'g.n'";
        let failed =
            |message| Inputs::application(&(repeated(0..2, &format!("{message}\n{cause}")) + &logged(1, MISFIRES)));
        for (message, is_critical) in [
            ("MisfireHandler: Error handling misfires: failed", true),
            ("Error retrieving the misfired trigger: g.n", false),
        ] {
            assert_eq!(failed(message).findings(), ["stuck-triggers:no-detail-row confirmed"]);
            assert_eq!(failed(message).is_critical(), is_critical);
        }
    }

    #[test]
    fn a_job_that_the_executor_rejects_gets_its_own_remedy() {
        let refused = logged(0, "ThreadPool.runInThread() return false!");
        assert_eq!(Inputs::application(&refused).findings(), ["stuck-triggers:error confirmed"]);
        let rejected = logged(0, "Task has been rejected by TaskExecutor") + &refused;
        assert!(Inputs::application(&rejected).remedy().contains("taskExecutor unset"));
    }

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
