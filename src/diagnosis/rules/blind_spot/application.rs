//! What the application's files cannot show.

use std::collections::BTreeSet;

use super::rule::{ApplicationLimit, RULE, SpotCause, SpotRemedy};
use crate::diagnosis::prelude::*;

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    let application = evidence.application;
    let caveat = |why| Caveat { rule: &RULE, subject: evidence.subject(), why, time_scope: TimeScope::Events };
    if let Some(node) = application.nodes.iter().find(|node| node.log.is_partial) {
        let seen = |fact| Observation::in_application_log(fact, node.log.span);
        let node = node.name().to_owned();
        claims.doubts.push(caveat(seen(ApplicationLimit::Partial { node: node.clone() })));
        let summary = seen(ApplicationLimit::LeftOut { node });
        claims.findings.push(SpotCause::LimitReached.finding(evidence.subject(), summary, SpotRemedy::AnalyzeLess));
    }
    claims.findings.extend(silenced_loggers(evidence));
    if !application.lost_files.is_empty() {
        claims.doubts.push(caveat(Observation::in_application_log(ApplicationLimit::Lost, Span::default())));
    }
    if !application.is_empty() && evidence.logs.is_empty() && evidence.snapshots.is_empty() {
        claims.unknowns.push(caveat(match application.series.is_empty() {
            true => Observation::in_configuration(ApplicationLimit::OnlyConfiguration),
            false => Observation::in_application_log(ApplicationLimit::Quiet, Span::default()),
        }));
    }
    claims
}

/// A log that has such a message was written with another level than the file's.
fn silenced_loggers(evidence: &Evidence) -> Option<Finding> {
    let application = evidence.application;
    let is_stores_info = |sign: &Sign| matches!(sign, Sign::Misfires | Sign::MisfiresAtStart | Sign::Takeover { .. });
    let shows_info = application.nodes.iter().any(|node| node.log.signs.keys().any(is_stores_info));
    let loggers = application.configurations.iter().flat_map(|configuration| configuration.layers.silenced_loggers());
    let keys: BTreeSet<String> = loggers.map(|logger| format!("logging.level.{logger}")).collect();
    (!keys.is_empty() && !shows_info && !application.series.is_empty()).then(|| {
        let summary = Observation::in_configuration(ApplicationLimit::Silenced);
        SpotCause::LoggerLevel.finding(
            evidence.subject(),
            summary,
            SpotRemedy::TurnOnLoggers { keys: Vec::from_iter(keys) },
        )
    })
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::*;
    use crate::limits::MAX_DUMPS;
    use crate::sources::application::testing::*;

    #[test]
    fn the_applications_files_alone_never_show_health() {
        for file in [started(0, "a"), dump(0, IDLE, &[]), "org.quartz.threadPool.threadCount=5\n".to_owned()] {
            assert_eq!(Inputs::application(&file).assess().verdict, Verdict::CannotTell, "{file}");
            assert!(Inputs::application(&file).with_snapshot(60, &mysql()).is_healthy(), "{file}");
        }
    }

    #[test]
    fn a_limit_that_was_reached_defeats_a_healthy_snapshot() {
        let is_healthy = |dumps: usize| {
            let log: String = (0..dumps as i64).map(|at_s| dump(at_s, IDLE, &[])).collect();
            Inputs::application(&log).with_snapshot(600, &mysql()).is_healthy()
        };
        assert_eq!([MAX_DUMPS, MAX_DUMPS + 1].map(is_healthy), [true, false]);
    }
}
