//! What the application's files cannot show.

use super::rule::{ApplicationLimit, RULE, SpotCause, SpotRemedy};
use crate::diagnosis::prelude::*;

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    let application = evidence.application;
    let caveat = |why| Caveat { rule: &RULE, subject: evidence.subject(), why, lasts: Lasts::Events };
    if let Some(node) = application.nodes.iter().find(|node| node.log.is_partial) {
        let seen = |fact| Observation::in_application_log(fact, node.log.span);
        let node = node.name().to_owned();
        claims.doubts.push(caveat(seen(ApplicationLimit::Partial { node: node.clone() })));
        claims.findings.push(Finding {
            severity: Severity::Info,
            remedy: vec![boxed(SpotRemedy::AnalyzeLess)],
            ..Finding::new(
                &RULE,
                Some(SpotCause::LimitReached.cause()),
                evidence.subject(),
                seen(ApplicationLimit::LeftOut { node }),
            )
        });
    }
    if !application.is_empty() && evidence.logs.is_empty() && evidence.snapshots.is_empty() {
        claims.unknowns.push(caveat(match application.nodes.is_empty() {
            true => Observation::in_configuration(ApplicationLimit::OnlyConfiguration),
            false => Observation::in_application_log(ApplicationLimit::Quiet, Span::default()),
        }));
    }
    claims
}
