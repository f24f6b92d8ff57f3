//! What a problem's figure measures.

use crate::lang::Text;

/// Its id names the unit, as a CSV column would. Baselines and histories store the ids, so they never change.
///
/// A lower bound has a measure of its own, so that it is never compared with another night's whole count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Measure {
    RowsPerCall,
    PagesPerCall,
    MsPerCall,
    PeakConnections,
    WaitingConnections,
    #[strum(serialize = "failures_per_1000_calls")]
    FailuresPer1000Calls,
    Triggers,
    DueTriggers,
    OverdueTriggers,
    StuckTriggers,
    MissedRuns,
    MissedRunsAtLeast,
    TriggersDueTogether,
    TriggersDueTogetherAtLeast,
    DeadRows,
    JobDataBytes,
    #[strum(serialize = "time_s_per_day")]
    SecondsPerDay,
    FailuresPerDay,
}

impl Measure {
    pub fn id(self) -> &'static str {
        self.into()
    }

    /// The words for it in a sentence such as "... went from 3 to 9".
    pub fn words(self) -> Text {
        match self {
            Self::RowsPerCall => Text("rows read per call", "单次扫描行数"),
            Self::PagesPerCall => Text("pages read per call", "单次读取页面数"),
            Self::MsPerCall => Text("milliseconds per call", "单次耗时（ms）"),
            Self::PeakConnections => Text("peak connections", "连接数峰值"),
            Self::WaitingConnections => Text("connections that wait for a lock", "等锁的连接数"),
            Self::FailuresPer1000Calls => Text("failures per 1,000 calls", "每千次调用的失败数"),
            Self::Triggers => Text("the number of triggers", "触发器数量"),
            Self::DueTriggers => Text("the number of due triggers", "到期触发器数量"),
            Self::OverdueTriggers => Text("the number of overdue triggers", "逾期触发器数量"),
            Self::StuckTriggers => Text("the number of stuck triggers", "卡住的触发器数量"),
            Self::MissedRuns => Text("the number of missed runs", "错过的执行次数"),
            Self::MissedRunsAtLeast => Text("the lower bound of the missed runs", "错过的执行次数的下限"),
            Self::TriggersDueTogether => Text("the number of triggers due together", "同时到期的触发器数量"),
            Self::TriggersDueTogetherAtLeast => {
                Text("the lower bound of the triggers due together", "同时到期的触发器数量的下限")
            }
            Self::DeadRows => Text("the number of dead rows", "死元组数量"),
            Self::JobDataBytes => Text("the size of JOB_DATA in bytes", "JOB_DATA 的字节数"),
            Self::SecondsPerDay => Text("the seconds that it costs in a day", "每天因此耗费的秒数"),
            Self::FailuresPerDay => Text("failures in a day", "每天的失败次数"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Measure::{self, *};

    #[test]
    fn the_ids_are_those_that_earlier_releases_stored() {
        for (id, measure) in [
            ("ms_per_call", MsPerCall),
            ("failures_per_1000_calls", FailuresPer1000Calls),
            ("missed_runs_at_least", MissedRunsAtLeast),
            ("time_s_per_day", SecondsPerDay),
        ] {
            assert_eq!((measure.id(), id.parse::<Measure>()), (id, Ok(measure)));
        }
    }
}
