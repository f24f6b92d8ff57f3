//! What holds for the findings of many rules at once: where the scheduler's settings are, and that the database restarted.

use super::prelude::*;
use crate::sources::slow_log::digest::EPISODE_GAP_US;
use crate::wording::Wording;

/// The problems that a restart of the database causes.
const AFTER_RESTART: &[&str] = &[
    "statement-failure",
    "job-failure:no-connection",
    "unsafe-cluster:false-failover",
    "scheduler-stalled:silent-node",
    "scheduler-stalled:no-node",
    "missed-firings",
    "misfires",
];

sentences! {
    enum Context {
        SetInCode =>
            "None of the application's configuration files has Quartz's settings, so they are probably set in code, as by SchedulerFactoryBean.setQuartzProperties. Change them there: spring.quartz.* then has no effect.",
            "应用的配置文件中都没有 Quartz 的设置，因此它们很可能是在代码中设置的，例如通过 SchedulerFactoryBean.setQuartzProperties。请在代码中修改：这种情况下 spring.quartz.* 不起作用。";
        Restarted { at: At } =>
            "By its uptime, the database server restarted at {at}.",
            "根据其运行时长，数据库服务器在 {at} 重启过。";
    }
}

pub fn add(finding: &mut Finding, evidence: &Evidence) {
    let names_setting = |step: &dyn Sentence| step.text(&Wording::default()).contains("spring.quartz.");
    if is_configured_in_code(evidence) && finding.remedy.iter().any(|step| names_setting(&**step)) {
        finding.remedy.push(boxed(Context::SetInCode));
    }
    if finding.is_any_of(AFTER_RESTART) && finding.severity > Severity::Info {
        let starts = evidence.server_starts_us().into_iter().map(|at_us| (at_us, Span::between(at_us, at_us)));
        let during = starts.filter(|(_, start)| finding.periods.iter().any(|period| may_come_from(*period, *start)));
        let fact = |(epoch_us, start)| Observation::in_snapshot(Context::Restarted { at: At { epoch_us } }, start);
        finding.evidence.extend(during.map(fact).collect::<Vec<_>>());
    }
}

/// A restart harms from the server's stop, which is before its start, until the pools have noticed their dead connections.
fn may_come_from(period: Span, start: Span) -> bool {
    const NOTICED_WITHIN_US: i64 = 30 * SECOND_US;
    period.is_near(start, EPISODE_GAP_US)
        && period.first() <= start.first().map(|start_us| start_us + NOTICED_WITHIN_US)
}

/// Spring Boot keeps the jobs in memory unless a file says otherwise, so a job store in a database was set up elsewhere.
fn is_configured_in_code(evidence: &Evidence) -> bool {
    let application = evidence.application;
    let has_store = evidence.sets.iter().any(TableSet::is_in_use)
        || application
            .nodes
            .iter()
            .any(|node| node.has_ids() || node.runs().any(|run| run.is_persistent == Some(true)));
    let mut configurations = application.configurations.iter();
    has_store && configurations.len() > 0 && !configurations.any(|configuration| configuration.layers.names_quartz())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::diagnosis::testing::*;
    use crate::sources::application::testing::*;

    #[test]
    fn advice_on_a_setting_says_when_no_file_would_take_it() {
        let hung = dump(0, FOR_WORKER, &[IN_SOCKET, "shop.SyncJob.execute(SyncJob.java:8)"]);
        let says_code = |file| Inputs::application(&hung).with_application(file).remedy().contains("set in code");
        assert!(says_code("spring.datasource.druid.max-active=20\n"));
        assert!(!says_code("spring.quartz.job-store-type=jdbc\n"));
    }

    #[test]
    fn advice_on_a_pool_names_the_keys_of_that_pool() {
        let timeout =
            "Failed\ncom.alibaba.druid.pool.GetConnectionTimeoutException: wait millis 60000, active 20, maxActive 20";
        let remedy = Inputs::application(&logged(0, timeout)).remedy();
        assert!(remedy.contains("druid.max-active") && !remedy.contains("hikari"), "{remedy}");
    }

    #[test]
    fn lost_connections_are_told_with_the_restart_that_caused_them() {
        let log = started(0, "a") + &logged(1000, &failed_poll("java.net.ConnectException: Connection refused"));
        let with_uptime = |uptime_s: u64| {
            let script = Script::firing(MySql).change(json!({"qrtz": "counters"}), json!({"uptime_s": uptime_s}));
            Inputs::application(&log).with_snapshot(2000, &script).evidence()
        };
        assert!(with_uptime(1000).contains("restarted at 2025-03-04 00:16:50"), "{}", with_uptime(1000));
        assert!(!with_uptime(90_000).contains("restarted"));
    }

    #[test]
    fn a_level_that_hides_quartzs_messages_is_named() {
        let with = |levels: &str| {
            let file = format!("spring.datasource.hikari.maximum-pool-size=20\n{levels}");
            let findings = Inputs::application(&started(0, "a")).with_application(&file).assess().findings;
            findings.iter().any(|finding| finding.cause_id() == "logger-level")
        };
        assert!(with("logging.level.org.springframework=warn\n"));
        assert!(!with("logging.level.org.springframework=warn\nlogging.level.org.springframework.scheduling=info\n"));
    }
}
