//! What may be kept of a failure: its class, its frames and the kind of error. Its message is only searched.

use super::chain::Chain;
use super::errors;
use super::sign::{Hindrance, JobTrace, Shortage, Sign, Step, StoreError};
use crate::sources::application::stack::{Code, FrameText, job_class, task};

pub fn shortage(chain: &Chain) -> Option<Shortage> {
    let (_, rest) = chain.words.split_once("java.lang.OutOfMemoryError")?;
    let says = |words: &[&str]| words.iter().any(|word| rest.lines().next().is_some_and(|line| line.contains(word)));
    Some(match () {
        () if says(&["Java heap space", "GC overhead limit"]) => Shortage::Heap,
        () if says(&["Metaspace", "class space", "PermGen"]) => Shortage::Metaspace,
        () if says(&["native thread"]) => Shortage::Threads,
        () => Shortage::Other,
    })
}

pub fn store_failure(chain: &Chain, step: Step, error: Option<StoreError>) -> Sign {
    let error = error.unwrap_or(StoreError::Other);
    let missing_class = (error == StoreError::MissingClass).then(|| errors::missing_class(chain)).flatten();
    Sign::StoreFailed { step, error, exception: chain.root_class(), missing_class }
}

pub fn unloadable_job(chain: &Chain) -> Sign {
    Sign::JobUnloadable { missing_class: errors::missing_class(chain), exception: chain.root_class() }
}

pub fn listener_failure(chain: &Chain, has_job_run: bool) -> Sign {
    Sign::ListenerFailed { code: Code::of(&chain.stack()), exception: chain.root_class(), has_job_run }
}

/// `is_caught` says that the message is not Quartz's own, so that only its trace can show that a job failed.
pub fn job_failure(chain: &Chain, pools_error: Option<StoreError>, is_caught: bool) -> Option<Sign> {
    let mut stack = chain.stack();
    let exception = chain.root_class();
    if is_caught {
        // The shell also calls the listeners and the job store, after the job has ended.
        let shell = stack.iter().position(FrameText::is_job_shell)?;
        let called = stack[..shell].last().filter(|_| exception.is_some())?;
        if ["org.quartz.core.", "Quartz.Core."].iter().any(|package| called.class.starts_with(package)) {
            return None;
        }
        stack.truncate(shell);
    }
    let hindrance = match pools_error.or_else(|| errors::kind(chain)) {
        _ if shortage(chain).is_some() => Some(Hindrance::OutOfMemory),
        Some(StoreError::PoolTimeout) => Some(Hindrance::PoolTimeout),
        Some(StoreError::LockTimeout) => Some(Hindrance::LockTimeout),
        Some(StoreError::Unreachable) if pools_error.is_some() || errors::involves_database(chain) => {
            Some(Hindrance::Unreachable)
        }
        _ => None,
    };
    let trace = JobTrace { task: task(&stack), code: Code::of(&stack), exception, hindrance, is_caught };
    Some(Sign::JobFailed { class: job_class(&stack), trace })
}
