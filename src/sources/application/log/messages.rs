//! Which messages of Quartz, Quartz.NET, the pools and the JVM are known, and what each record says.

use std::sync::LazyLock;

use regex::Regex;

use super::chain::Chain;
use super::lifecycle::{self, Setup};
use super::phrases::Phrases;
use super::pools::{self, Timeout};
use super::sign::{Borrower, Lifecycle, PoolLevel, Sign, Step, StoreError};
use super::{errors, trace};
use crate::sources::application::pool::PoolKind;
use crate::sources::application::threads::{self, Dump};
use crate::sources::application::{byte_pattern, heap, pattern};

#[derive(Clone, Copy, PartialEq)]
enum Message {
    ThreadDump,
    Banner,
    Setup,
    Lifecycle,
    Misfires,
    Takeover,
    TakenForDead,
    /// With the wordings of the whole message, as its fragment is short enough to occur in another program's.
    StoreFailed(Step, &'static [&'static str]),
    ListenerThrew,
    JobThrew,
    JobUnretrievable,
    JobUninstantiable,
    JobRejected,
    TriggerInError,
    PoolTimeout,
    CannotConnect(&'static [&'static str]),
    PoolSize,
    PoolStarted,
    Leak,
    LeakReclaimed(&'static str),
    LeakReturned,
    ProcessPaused,
    OutOfMemory,
    FullCollection,
    /// A frame of Quartz's worker, under any message or none.
    WorkerFrame,
    /// An exception or a frame of the job store's, under any message or none.
    StoreTrace,
    /// A frame of the scheduler's thread, in a trace or a dump.
    SchedulerFrame,
}

/// Shorter pauses are ordinary, and take most of the time only when the heap is full, which is counted by itself.
const LEAST_PAUSE_MS: u64 = 200;

/// Quartz logs these for a single trigger and goes on with the others, in Java from 2.4.
const MISFIRED_TRIGGER: &[&str] =
    &["Error retrieving the misfired", "Error updating ", "Error preparing misfire", " row and is skipped"];

/// A part of each message that every version writes, and that a template in JSON has too. The search compares their first
/// four bytes with the whole log, so each starts where its message has unusual letters, and it slows down beyond 64 of
/// them. Of several in one record, the first in this list decides.
#[rustfmt::skip]
static FRAGMENTS: LazyLock<Phrases<Message>> = LazyLock::new(|| Phrases::new([
    ("Full thread dump", Message::ThreadDump),
    ("h instanceId", Message::Banner),
    ("Using thread pool", Message::Setup),
    ("Using job", Message::Setup),
    ("_$_", Message::Lifecycle),
    ("missed their scheduled fire-time", Message::Misfires),
    ("Scanning for instance", Message::Takeover),
    ("but was recovered by another", Message::TakenForDead),
    ("Listener(s) ", Message::ListenerThrew),
    ("scanning for the next trigger", Message::StoreFailed(Step::Poll, &["while scanning for the next trigger"])),
    ("while firing trigger", Message::StoreFailed(Step::Fire, &["rred while firing trigger", "Exception while firing trigger"])),
    ("ling misfires", Message::StoreFailed(Step::Misfires, &["Error handling misfires"])),
    ("isfired trigger", Message::StoreFailed(Step::MisfiredTrigger, MISFIRED_TRIGGER)),
    ("isfire update for", Message::StoreFailed(Step::MisfiredTrigger, MISFIRED_TRIGGER)),
    ("aging cluster", Message::StoreFailed(Step::Checkin, &["Error managing cluster:"])),
    ("Loop: RuntimeException", Message::StoreFailed(Step::Poll, &["quartzSchedulerThreadLoop"])),
    ("Lock: RuntimeException", Message::StoreFailed(Step::Complete, &["etryExecuteIn"])),
    ("firing loop.", Message::StoreFailed(Step::FiringLoop, &["main trigger firing loop"])),
    ("job, setting trigger state to ERROR", Message::JobUnretrievable),
    ("set trigger state to ERROR", Message::StoreFailed(Step::SetError, &["Unable to set trigger state"])),
    ("tiating job to be executed", Message::JobUninstantiable),
    ("jected by TaskExecutor", Message::JobRejected),
    ("w a JobExecutionException", Message::JobThrew),
    ("w an unhandled Exception", Message::JobThrew),
    ("db row lock", Message::StoreFailed(Step::Lock, &["Failure obtaining db row lock"])),
    ("set to ERROR state", Message::TriggerInError),
    ("() return", Message::TriggerInError),
    ("leak detection triggered", Message::Leak),
    ("ked suspect, possibly abandoned", Message::Leak),
    (", open stackTrace", Message::LeakReclaimed("abandon connection")),
    ("n abandoned ", Message::LeakReclaimed("Connection has been abandoned")),
    ("k-out stack trace", Message::LeakReclaimed("Overdue resource")),
    ("ked-out resource is overdue", Message::LeakReclaimed("will be destroyed")),
    ("wing code has not been returned", Message::LeakReclaimed("Pooled object created")),
    ("(unleaked)", Message::LeakReturned),
    ("vation or clock leap detected", Message::ProcessPaused),
    ("mumPoolSize....", Message::PoolSize),
    ("xPoolSize -> ", Message::PoolSize),
    ("- Start completed.", Message::PoolStarted),
    ("} inited", Message::PoolStarted),
    ("c3p0 pool...", Message::PoolStarted),
    ("Attempt Failed!!!", Message::CannotConnect(&["Acquisition Attempt"])),
    ("n SQLException, url", Message::CannotConnect(&["create connection SQLException"])),
    ("g pool initialization", Message::CannotConnect(&["Exception during pool"])),
    ("available, request timed out after", Message::PoolTimeout),
    ("t millis ", Message::PoolTimeout),
    ("xWaitThreadCount ", Message::PoolTimeout),
    ("kout a Connection has timed out", Message::PoolTimeout),
    (", pool e", Message::PoolTimeout),
    ("Pool empty. Unable to fetch", Message::PoolTimeout),
    ("quisition timeout", Message::PoolTimeout),
    ("xhausted, either raise", Message::PoolTimeout),
    ("pooled connections ", Message::PoolTimeout),
    ("OutOfMemoryError", Message::OutOfMemory),
    ("Pause Full", Message::FullCollection),
    ("[Full GC", Message::FullCollection),
]));

/// Most of a trace is frames, so they are searched for these few alone. They come after all others in rank.
#[rustfmt::skip]
static FRAME_FRAGMENTS: LazyLock<Phrases<Message>> = LazyLock::new(|| Phrases::new([
    ("$WorkerThread.run(", Message::ThreadDump),
    ("JobRunShell", Message::WorkerFrame),
    ("zScheduler.notify", Message::WorkerFrame),
    ("JobPersistenceException", Message::StoreTrace),
    ("JobStoreSupport", Message::StoreTrace),
    ("StdJDBCDelegate", Message::StoreTrace),
    ("zSchedulerThread.run(", Message::SchedulerFrame),
]));

pub static ANY_FRAGMENT: LazyLock<regex::bytes::Regex> =
    LazyLock::new(|| byte_pattern(&format!("{}|{}", FRAGMENTS.pattern, FRAME_FRAGMENTS.pattern)));

/// Quartz.NET 4 has no quotation marks around the id.
static TAKEOVER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"Scanning for instance "*([^"\n]{1,200}?)(?:"|'s failed)"#));
static TAKEN_FOR_DEAD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"instance \("?([^")\n]{1,200})"?\) is still active"#));

/// What one record says.
#[derive(PartialEq)]
pub enum Event {
    Dump(Dump),
    Lifecycle(Lifecycle),
    Setup(Setup),
    Sign(Sign, u64),
    PoolLevel(PoolLevel),
    PoolSize(u64),
    PoolKind(PoolKind),
    PoolWaitMs(u32),
}

impl Event {
    /// Any Java program starts a pool, so that is no sign of a scheduler.
    pub fn shows_quartz(&self) -> bool {
        !matches!(self, Self::Sign(Sign::PoolStarted(_), _))
    }
}

pub fn has_known_message(sample: &[u8]) -> bool {
    ANY_FRAGMENT.is_match(sample)
}

pub fn is_thread_dump(text: &str) -> bool {
    threads::start_in(text).is_some()
}

/// `text` is one record, with its stack trace.
pub fn events(text: &str) -> Vec<Event> {
    let (mut rest, dump) = text.split_at(threads::start_in(text).unwrap_or(text.len()));
    let mut events = Vec::new();
    if !dump.is_empty() {
        events.extend(threads::of_text(dump).into_iter().map(Event::Dump));
    }
    let mut first_events = None;
    while !rest.is_empty() {
        let (chain, after) = Chain::first(rest);
        let mut found = chain_events(&chain, &rest[..rest.len() - after.len()]);
        // Code often logs an exception and prints it too.
        found.retain(|event| !events[..first_events.unwrap_or(0)].contains(event));
        events.extend(found);
        first_events = first_events.or(Some(events.len()));
        rest = after;
    }
    events
}

/// `text` is all of the chain's.
fn chain_events(chain: &Chain, text: &str) -> Vec<Event> {
    let messages = [FRAGMENTS.meanings_in(&chain.prose), FRAME_FRAGMENTS.meanings_in(text)].concat();
    let mut events = Vec::new();
    if messages.contains(&Message::FullCollection) {
        events.extend(heap::full_collection(text).into_iter().flat_map(collection_events));
    }
    // Quartz logs an exception that a job did not handle a second time, in these words.
    if chain.message.contains(" threw an exception.") && chain.says("Job threw an unhandled exception") {
        return events;
    }
    if messages.contains(&Message::PoolStarted) {
        events.extend(pools::started(chain.message).map(|pool| Event::Sign(Sign::PoolStarted(pool), 1)));
    }
    if messages.contains(&Message::OutOfMemory) {
        events.extend(trace::shortage(chain).map(|shortage| Event::Sign(Sign::OutOfMemory(shortage), 1)));
    }
    // A pool's timeout is the text of an exception, so it comes under any message, the application's own included.
    let timeout = messages.contains(&Message::PoolTimeout).then(|| Timeout::of(chain)).flatten();
    let record = Record { chain, text, pools_error: timeout.as_ref().map(Timeout::error) };
    let event = messages.iter().find_map(|&message| record.event(message));
    let borrower = match &event {
        Some(Event::Sign(Sign::StoreFailed { .. }, _)) => Borrower::JobStore,
        _ if messages.contains(&Message::WorkerFrame) || messages.contains(&Message::JobThrew) => Borrower::Job,
        _ if chain.message.contains("_Worker-") => Borrower::Job,
        _ => Borrower::Other,
    };
    events.extend(timeout.into_iter().flat_map(|timeout| timeout.events(borrower)));
    // The trigger goes into ERROR for a reason that has a remedy of its own.
    if matches!(event, Some(Event::Sign(Sign::JobUnloadable { .. }, _)))
        && record.error() == Some(StoreError::WrongDelegate)
    {
        events.push(Event::Sign(record.store_failure(Step::LoadJob), 1));
    }
    events.extend(event);
    events
}

fn collection_events(collection: heap::FullCollection) -> impl Iterator<Item = Event> {
    let pause = Some(collection.pause_ms).filter(|&pause_ms| pause_ms >= LEAST_PAUSE_MS);
    let pause = pause.map(|pause_ms| Event::Sign(Sign::CollectionPause, pause_ms));
    pause.into_iter().chain(collection.left_heap_full.then_some(Event::Sign(Sign::FullHeap, 1)))
}

struct Record<'a> {
    chain: &'a Chain<'a>,
    text: &'a str,
    pools_error: Option<StoreError>,
}

impl Record<'_> {
    fn error(&self) -> Option<StoreError> {
        self.pools_error.or_else(|| errors::kind(self.chain))
    }

    fn store_failure(&self, step: Step) -> Sign {
        trace::store_failure(self.chain, step, self.error())
    }

    fn event(&self, message: Message) -> Option<Event> {
        let Self { chain, text, pools_error } = *self;
        let says_any = |phrases: &[&str]| phrases.iter().any(|phrase| chain.says(phrase));
        let sign = match message {
            Message::ThreadDump
            | Message::PoolStarted
            | Message::PoolTimeout
            | Message::OutOfMemory
            | Message::FullCollection => return None,
            Message::Banner => return lifecycle::banner(text).map(Event::Lifecycle),
            Message::Setup => return Setup::of(text).map(Event::Setup),
            Message::Lifecycle => return lifecycle::change(text).map(Event::Lifecycle),
            Message::PoolSize => return pools::size(text).map(Event::PoolSize),
            Message::Misfires => return Some(Event::Sign(Sign::Misfires, misfires(text)?)),

            Message::Takeover => Sign::Takeover { node: TAKEOVER.captures(text)?[1].to_owned() },
            Message::TakenForDead => Sign::TakenForDead { node: TAKEN_FOR_DEAD.captures(text)?[1].to_owned() },
            // Any step can fail at the lock.
            Message::StoreFailed(Step::Lock, wordings) if says_any(wordings) => {
                self.store_failure(errors::step(chain).unwrap_or(Step::Lock))
            }
            Message::StoreFailed(step, wordings) => says_any(wordings).then(|| self.store_failure(step))?,
            Message::StoreTrace => self.store_trace()?,
            Message::SchedulerFrame => self.scheduler_trace()?,
            Message::ListenerThrew => chain
                .says("Unable to notify")
                .then(|| trace::listener_failure(chain, chain.says("that was executed")))?,
            Message::JobThrew => trace::job_failure(chain, pools_error, false)?,
            Message::WorkerFrame => trace::job_failure(chain, pools_error, true).or_else(|| self.shell_trace())?,
            // Without its connection Quartz cannot set the state either.
            Message::JobUnretrievable if self.error() == Some(StoreError::Unreachable) => {
                self.store_failure(Step::LoadJob)
            }
            Message::JobUnretrievable | Message::JobUninstantiable => trace::unloadable_job(chain),
            Message::JobRejected => Sign::JobRejected,
            Message::TriggerInError => {
                let is_refused = says_any(&["unInThread() return", "TryRun() return"]);
                (is_refused || (chain.says("rigger") && chain.says("set to ERROR state")))
                    .then_some(Sign::TriggerInError)?
            }
            Message::Leak => pools::leak(text, false),
            Message::LeakReclaimed(wording) => chain.says(wording).then(|| pools::leak(text, true))?,
            Message::LeakReturned => Sign::LeakReturned,
            Message::CannotConnect(wordings) => {
                (pools_error.is_none() && says_any(wordings)).then_some(Sign::CannotConnect)?
            }
            Message::ProcessPaused => Sign::ProcessPaused,
        };
        Some(Event::Sign(sign, 1))
    }

    /// What a trace through the worker shows if the job did not throw it, and Quartz's message is missing.
    fn shell_trace(&self) -> Option<Sign> {
        let chain = self.chain;
        if chain.passes_through("JobRunShell.initialize") {
            return Some(trace::unloadable_job(chain));
        }
        let passes_any = |methods: [&str; 2]| methods.iter().any(|method| chain.passes_through(method));
        let is_before_job = passes_any(["ListenersToBeExecuted", "ListenersFired"]);
        let is_after_job = passes_any(["ListenersWasExecuted", "ListenersComplete"]);
        let is_listeners =
            chain.says("Listener '") && chain.says("' threw exception") && (is_before_job || is_after_job);
        is_listeners.then(|| trace::listener_failure(chain, is_after_job))
    }

    /// What a trace through the scheduler's thread shows if the job store has no part in it, and Quartz's message is missing.
    fn scheduler_trace(&self) -> Option<Sign> {
        let chain = self.chain;
        if chain.passes_through("TaskExecutorThreadPool.runInThread(") && chain.says("Rejected") {
            return Some(Sign::JobRejected);
        }
        // An Error ends the thread, which other rules report.
        let is_exception = chain.root_class()?.ends_with("Exception");
        (is_exception && chain.message.trim().is_empty()).then(|| self.store_failure(Step::FiringLoop))
    }

    /// A failure of the job store under a message that is not known, or under none.
    fn store_trace(&self) -> Option<Sign> {
        let chain = self.chain;
        let has_message = !chain.message.trim().is_empty();
        // A lost connection also fails the rollback and the clean-up, whose records have only the driver's exception.
        let is_failure =
            !has_message || chain.has_class(&["JobPersistenceException", "LockException", "SchedulerConfigException"]);
        let error = is_failure.then(|| self.error())?;
        let sign = match errors::step(chain) {
            // The poll catches this error, and puts the trigger into ERROR.
            Some(Step::Poll)
                if error == Some(StoreError::MissingClass)
                    && chain.passes_through("etrieveJob")
                    && !chain.says("acquire next") =>
            {
                trace::unloadable_job(chain)
            }
            Some(step) => trace::store_failure(chain, step, error),
            // The store also refuses the application's own mistakes, such as a second job of one name.
            None => trace::store_failure(chain, Step::Call, Some(error?)),
        };
        chain.root_class().map(|_| sign)
    }
}

fn misfires(text: &str) -> Option<u64> {
    let (_, rest) = text.split_once("Handling ")?;
    let (count, _) = rest.strip_prefix("the first ").unwrap_or(rest).split_once(" trigger")?;
    count.parse::<u32>().ok().map(u64::from)
}
