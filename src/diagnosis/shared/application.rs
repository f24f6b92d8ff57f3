//! What several rules say of the application's code and of the errors in its log.

use serde::Serialize;

use super::jobs::LISTED;
use crate::diagnosis::evidence::cluster::{self, Logged};
use crate::diagnosis::prelude::*;
use crate::diagnosis::sentences::Show;
use crate::sources::application::log::{Step, StoreError};
use crate::sources::application::stack::{Code, Frame};
use crate::wording::Wording;

/// A place in the application's code: a frame, and then its callers.
#[derive(Clone, Serialize)]
pub struct CodePlace(Vec<String>);

impl CodePlace {
    pub fn of(code: &Code) -> Self {
        Self(code.0.iter().map(Frame::text).collect())
    }
}

impl Show for CodePlace {
    fn show(&self, wording: &Wording) -> String {
        match &self.0[..] {
            [] => wording.lang.pick("a library's code", "第三方库的代码").to_owned(),
            frames => frames.join(wording.lang.pick(", called by ", "，其调用方为 ")),
        }
    }
}

sentences! {
    enum StoreFact {
        Failed { node: String, step: Text, times: u64, error: Text } =>
            "On {node}, Quartz failed to {step} at least {times:+}, as {error}",
            "节点 {node} 上，Quartz {step}至少失败了 {times} 次，原因是{error}";
        Threw { node: String, step: Text, times: u64, exception: String } =>
            "On {node}, Quartz failed to {step} at least {times:+}, with {exception}",
            "节点 {node} 上，Quartz {step}至少失败了 {times} 次，异常为 {exception}";
        LacksClass { node: String, step: Text, times: u64, class: String } =>
            "On {node}, Quartz failed to {step} at least {times:+}, as the class {class} is missing",
            "节点 {node} 上，Quartz {step}至少失败了 {times} 次，原因是缺少类 {class}";
    }
}

pub fn step_text(step: Step) -> Text {
    match step {
        Step::Poll => Text("poll for triggers", "轮询触发器"),
        Step::Fire => Text("fire triggers", "触发任务"),
        Step::Misfires => Text("handle misfires", "处理 misfire "),
        Step::Checkin => Text("check in", "写心跳"),
        Step::Lock => Text("take its lock", "获取锁"),
        Step::MisfiredTrigger => Text("handle a misfired trigger", "处理错过触发的触发器"),
        Step::LoadJob => Text("load a job", "加载任务"),
        Step::SetError => Text("mark a trigger whose job it could not load", "标记无法加载任务的触发器"),
        Step::Complete => Text("record the end of a job", "记录任务结束"),
        Step::Start => Text("recover its jobs at the start", "在启动时恢复任务"),
        Step::FiringLoop => Text("complete a round of its firing loop", "执行触发循环"),
        Step::Call => Text("carry out a call of the application's", "执行应用的调用"),
    }
}

fn error_text(error: StoreError) -> Text {
    match error {
        StoreError::PoolTimeout => Text("the pool had no connection", "连接池没有可用连接"),
        StoreError::Unreachable => Text("a connection to the database failed", "数据库连接失败"),
        StoreError::Deadlock => Text("it ran into a deadlock", "发生了死锁"),
        StoreError::LockTimeout => Text("a lock wait timed out", "锁等待超时"),
        StoreError::Serialization => Text("a transaction could not be serialized", "事务发生了串行化冲突"),
        StoreError::WrongDelegate => {
            Text("its driver delegate does not fit PostgreSQL", "所用的 delegate 不适用于 PostgreSQL")
        }
        StoreError::MissingDetailRow => Text("a trigger has no detail row", "有触发器缺少明细行"),
        StoreError::MissingClass => Text("a class is missing", "缺少某个类"),
        StoreError::MissingTable => Text("one of its tables was not found", "找不到它的某张表"),
        StoreError::ReadOnly => Text("the server was read-only", "服务器处于只读状态"),
        StoreError::Cancelled => Text("its statement was cancelled", "语句被取消"),
        StoreError::Other => Text("an error occurred that is not understood", "发生了无法识别的错误"),
    }
}

/// The failures of the job store that have one of these errors.
pub fn store_failures<'a>(cluster: &Cluster<'a>, errors: &[StoreError]) -> Vec<Logged<'a>> {
    cluster.logged(|sign| matches!(sign, Sign::StoreFailed { error, .. } if errors.contains(error)))
}

/// A sentence without its full stop.
pub fn store_fact(logged: &Logged) -> Option<Observation> {
    let Sign::StoreFailed { step, error, exception, missing_class } = logged.sign else { return None };
    let total = logged.total();
    let node = logged.node_name();
    let step = step_text(*step);
    let fact = match (missing_class.clone(), exception.clone().filter(|_| *error == StoreError::Other)) {
        (Some(class), _) => StoreFact::LacksClass { node, step, times: total.count, class },
        (_, Some(exception)) => StoreFact::Threw { node, step, times: total.count, exception },
        _ => StoreFact::Failed { node, step, times: total.count, error: error_text(*error) },
    };
    Some(Observation::in_application_log(fact, total.span))
}

/// One finding of all these failures, which the earliest one sums up.
pub fn store_finding(cluster: &Cluster, rule: &'static Rule, cause: Cause, failures: &[Logged]) -> Option<Finding> {
    let mut facts = failures.iter().filter_map(store_fact);
    let summary = facts.next()?;
    let periods = cluster::periods(failures);
    Some(Finding {
        calls: Some(cluster::total(failures).count),
        evidence: facts.take(LISTED).map(Observation::into_sentence).chain(when(&periods)).collect(),
        periods,
        ..cluster.finding(rule, Some(cause), None, summary)
    })
}

pub fn when(periods: &[Span]) -> Option<Observation> {
    let when = super::advice::when(periods)?;
    Some(Observation { source: crate::diagnosis::Source::ApplicationLog, ..when })
}
