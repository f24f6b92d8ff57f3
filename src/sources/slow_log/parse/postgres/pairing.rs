//! Joins the messages of one execution, which other backends' messages separate.
//!
//! A statement's text may come before its duration. Its plan comes before the duration of a write, and after that of a
//! SELECT, sometimes several executions later. Either may come alone.

use bumpalo::Bump;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::sources::slow_log::parse::event::{Event, Kind, Open, Plan};

/// A SELECT's plan is written when its portal closes: at the latest when its transaction ends, which in Quartz is
/// about ten statements on.
const RECENT_EXECUTIONS: usize = 32;
/// Far above any server's `max_connections`. At this count the less recently seen half is forgotten.
const MAX_BACKENDS: usize = 20_000;
/// Backends kept for the next run. Only those active near the end of a file can be in mid-execution.
const SAVED_BACKENDS: usize = 64;

#[derive(Default)]
pub struct Backends {
    by_process: HashMap<u64, Box<Backend>>,
    events_seen: u64,
}

#[derive(Default)]
struct Backend {
    last_seen: u64,
    /// The text hash and line of executions that no plan has claimed, as a ring. A hash of 0 is a free slot.
    recent: [(u64, u64); RECENT_EXECUTIONS],
    executions: usize,
    announced: Announced,
    early_plan: Option<EarlyPlan>,
    /// The hash and time of a plan that an earlier run counted as a statement, because its file ended there.
    counted_plan: Option<(u64, u64)>,
    blocked_by: Option<u64>,
    user: Vec<u8>,
    client: Vec<u8>,
}

#[derive(Default)]
struct Announced {
    /// `None` once the duration has come. The buffers stay for the next statement.
    kind: Option<Kind>,
    text_hash: u64,
    sql: Vec<u8>,
    parameters: Vec<u8>,
}

/// A plan that waits for its execution's duration, and so outlives its block.
struct EarlyPlan {
    numbers: Event<'static>,
    rows_matched: Option<u64>,
    texts: [Vec<u8>; 7],
    /// A query string of several statements logs a plan for each, all with the whole string as their text.
    further_parts: usize,
}

impl EarlyPlan {
    fn hold(event: &Event) -> Self {
        let Event { line, end, duration_us, rows_examined, rows_sent, rows_changed, session, text_hash, host, .. } =
            *event;
        let plan = event.plan.copied().unwrap_or_default();
        let texts = [
            event.sql,
            event.database.unwrap_or_default(),
            event.user,
            event.client,
            plan.index_condition,
            plan.filter,
            plan.text,
        ];
        let statements = event.sql.split(|&byte| byte == b';').filter(|part| !part.trim_ascii().is_empty()).count();
        Self {
            numbers: Event {
                line,
                end,
                duration_us,
                rows_examined,
                rows_sent,
                rows_changed,
                session,
                text_hash,
                host,
                ..Event::default()
            },
            rows_matched: plan.rows_matched,
            texts: texts.map(<[u8]>::to_vec),
            further_parts: statements.saturating_sub(1),
        }
    }

    /// The plan as a statement of its own.
    fn release<'a>(&self, arena: &'a Bump) -> Event<'a> {
        let [sql, database, user, client, index_condition, filter, text] =
            self.texts.each_ref().map(|text| &*arena.alloc_slice_copy(text));
        let rows_matched = self.rows_matched;
        let plan = arena.alloc(Plan { rows_matched, index_condition, filter, text, ..Plan::default() });
        Event { sql, database: Some(database), user, client, plan: Some(plan), shows_errors: true, ..self.numbers }
    }
}

/// This is part of the state file's format.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedBackend {
    process: u64,
    /// The oldest hash comes first.
    recent_hashes: Vec<u64>,
    /// The hash and the redacted text.
    announced: Option<(u64, String)>,
    /// The hash and the time in microseconds.
    counted_plan: Option<(u64, u64)>,
}

impl Backends {
    pub fn pair<'a>(&mut self, events: &mut Vec<Event<'a>>, first_line: u64, arena: &'a Bump) {
        // Plans found to stand alone, each with the index of the event that showed it.
        let mut alone: Vec<(usize, Event)> = Vec::new();
        for (index, event) in events.iter_mut().enumerate() {
            event.line += first_line;
            if matches!(event.kind, Kind::Step | Kind::Skipped(_) | Kind::Refused | Kind::Notice(_)) {
                continue;
            }
            self.events_seen += 1;
            if self.by_process.len() >= MAX_BACKENDS {
                alone.extend(self.forget_older_half(arena).into_iter().map(|plan| (index, plan)));
            }
            let backend = self.by_process.entry(key(event.host, event.session)).or_insert_with(|| Backend::new(event));
            backend.last_seen = self.events_seen;
            if let Some(plan) = backend.pair_event(event, arena) {
                alone.push((index, plan.release(arena)));
            }
            if let Kind::Open(Open::WaitingFor { process }) = event.kind {
                self.name_holder(process.into(), event, arena);
            }
        }
        if !alone.is_empty() {
            let mut alone = alone.into_iter().peekable();
            for (index, event) in std::mem::take(events).into_iter().enumerate() {
                events
                    .extend(std::iter::from_fn(|| alone.next_if(|(before, _)| *before == index)).map(|(_, plan)| plan));
                events.push(event);
            }
        }
    }

    /// The process that a message names may itself be waiting. The holder is at the end of that chain.
    fn name_holder<'a>(&self, named: u64, event: &mut Event<'a>, arena: &'a Bump) {
        // Deadlocks make the chain a ring.
        const MAX_LINKS: usize = 16;
        let chain =
            std::iter::successors(Some(named), |&process| self.by_process.get(&key(event.host, process))?.blocked_by);
        let holder = chain.take(MAX_LINKS).last().unwrap_or(named);
        let (user, client) = self
            .by_process
            .get(&key(event.host, holder))
            .map(|backend| (&backend.user[..], &backend.client[..]))
            .unwrap_or_default();
        *event = Event {
            kind: Kind::Waiting { waiter: event.session as u32 },
            session: holder,
            user: arena.alloc_slice_copy(user),
            client: arena.alloc_slice_copy(client),
            ..*event
        };
    }

    fn forget_older_half<'a>(&mut self, arena: &'a Bump) -> Vec<Event<'a>> {
        let mut ages: Vec<u64> = self.by_process.values().map(|backend| backend.last_seen).collect();
        let (_, &mut median, _) = ages.select_nth_unstable(self.by_process.len() / 2);
        let forgotten = self.by_process.extract_if(|_, backend| backend.last_seen <= median);
        in_line_order(forgotten.filter_map(|(_, backend)| backend.early_plan), arena)
    }

    pub fn finish<'a>(&mut self, arena: &'a Bump) -> Vec<Event<'a>> {
        let waiting = self.by_process.values_mut().filter_map(|backend| {
            let plan = backend.early_plan.take()?;
            backend.counted_plan = Some((plan.numbers.text_hash, plan.numbers.duration_us));
            Some(plan)
        });
        in_line_order(waiting, arena)
    }

    pub fn save(&self, redact: impl Fn(&[u8]) -> String) -> Vec<SavedBackend> {
        let mut backends: Vec<_> = self.by_process.iter().collect();
        backends.sort_by_key(|(process, backend)| {
            (std::cmp::Reverse((backend.announced.kind.is_some(), backend.last_seen)), **process)
        });
        let saved = backends.into_iter().take(SAVED_BACKENDS).map(|(&process, backend)| SavedBackend {
            process,
            recent_hashes: backend
                .newest_first()
                .rev()
                .map(|position| backend.recent[position].0)
                .filter(|&hash| hash != 0)
                .collect(),
            announced: (backend.announced.kind == Some(Kind::Statement))
                .then(|| (backend.announced.text_hash, redact(&backend.announced.sql))),
            counted_plan: backend.counted_plan,
        });
        saved.collect()
    }

    pub fn resume(saved: Vec<SavedBackend>) -> Self {
        let restore = |saved: SavedBackend| {
            let mut backend = Box::new(Backend { counted_plan: saved.counted_plan, ..Backend::default() });
            saved.recent_hashes.into_iter().for_each(|hash| backend.remember(hash, 0));
            if let Some((text_hash, sql)) = saved.announced {
                backend.announced =
                    Announced { kind: Some(Kind::Statement), text_hash, sql: sql.into_bytes(), parameters: Vec::new() };
            }
            (saved.process, backend)
        };
        Self { by_process: saved.into_iter().map(restore).collect(), events_seen: 0 }
    }
}

/// Servers whose logs are mixed in one file can have the same process ids.
#[inline(always)]
fn key(host: u16, process: u64) -> u64 {
    process ^ u64::from(host) << 48
}

fn in_line_order(plans: impl Iterator<Item = EarlyPlan>, arena: &Bump) -> Vec<Event<'_>> {
    let mut events: Vec<Event> = plans.map(|plan| plan.release(arena)).collect();
    events.sort_by_key(|event| (event.line, event.session));
    events
}

impl Backend {
    fn new(event: &Event) -> Box<Self> {
        Box::new(Self { user: event.user.to_vec(), client: event.client.to_vec(), ..Self::default() })
    }

    /// Rewrites `event` with what this backend said before. Returns an earlier plan that proves to have no duration.
    #[inline]
    fn pair_event<'a>(&mut self, event: &mut Event<'a>, arena: &'a Bump) -> Option<EarlyPlan> {
        self.blocked_by = None;
        match event.kind {
            Kind::Statement => {
                self.announced.kind = None;
                self.execution(event, arena)
            }
            Kind::Open(Open::BareDuration) => self.bare_duration(event, arena),
            Kind::Open(Open::UnpairedPlan) => self.plan(event),
            Kind::Open(Open::Announcement { is_fetch }) => {
                self.announced.kind = Some(if is_fetch { Kind::Step } else { Kind::Statement });
                self.announced.text_hash = event.text_hash;
                event.sql.clone_into(&mut self.announced.sql);
                event.parameters.clone_into(&mut self.announced.parameters);
                self.counted_plan = None;
                self.early_plan.take()
            }
            // Process ids are reused.
            Kind::Open(Open::Connected) => {
                std::mem::replace(self, Self { last_seen: self.last_seen, ..*Self::new(event) }).early_plan
            }
            Kind::Open(Open::WaitingFor { process }) => {
                self.blocked_by = Some(process.into());
                None
            }
            Kind::Failed => {
                self.announced.kind = None;
                None
            }
            _ => None,
        }
    }

    #[inline]
    fn execution<'a>(&mut self, event: &mut Event<'a>, arena: &'a Bump) -> Option<EarlyPlan> {
        if let Some((_, counted_us)) = self.counted_plan.take().filter(|(hash, _)| *hash == event.text_hash) {
            event.kind = Kind::Step;
            event.duration_us = event.duration_us.saturating_sub(counted_us);
            return None;
        }
        match &self.early_plan {
            Some(plan) if plan.numbers.text_hash == event.text_hash => {
                let Event { rows_examined, rows_sent, rows_changed, plan, .. } = plan.release(arena);
                *event = Event { rows_examined, rows_sent, rows_changed, plan, ..*event };
                self.early_plan = None;
                None
            }
            waiting => {
                let is_waiting = waiting.is_some();
                self.remember(event.text_hash, event.line);
                if is_waiting { self.early_plan.take() } else { None }
            }
        }
    }

    fn bare_duration<'a>(&mut self, event: &mut Event<'a>, arena: &'a Bump) -> Option<EarlyPlan> {
        let (kind, text_hash, sql, parameters) = match (self.announced.kind.take(), &self.early_plan) {
            (Some(kind), _) => {
                (kind, self.announced.text_hash, &self.announced.sql[..], &self.announced.parameters[..])
            }
            // With `log_duration` alone, only a plan gives the text. It covers a part of the execution's time.
            (None, Some(plan)) if plan.numbers.duration_us <= event.duration_us => {
                (Kind::Statement, plan.numbers.text_hash, &plan.texts[0][..], &b""[..])
            }
            (None, _) => (Kind::Step, 0, &b""[..], &b""[..]),
        };
        *event = Event {
            kind,
            text_hash,
            sql: arena.alloc_slice_copy(sql),
            parameters: arena.alloc_slice_copy(parameters),
            ..*event
        };
        if kind == Kind::Statement { self.execution(event, arena) } else { None }
    }

    fn plan(&mut self, event: &mut Event) -> Option<EarlyPlan> {
        let is_announced = self.announced.kind == Some(Kind::Statement) && self.announced.text_hash == event.text_hash;
        if let Some(position) =
            self.newest_first().find(|&position| self.recent[position].0 == event.text_hash).filter(|_| !is_announced)
        {
            event.kind = Kind::Plan;
            event.line = std::mem::take(&mut self.recent[position]).1;
            return None;
        }
        event.kind = Kind::Open(Open::Spent);
        match &mut self.early_plan {
            Some(first) if first.numbers.text_hash == event.text_hash && first.further_parts > 0 => {
                first.further_parts -= 1;
                first.numbers.duration_us = first.numbers.duration_us.saturating_add(event.duration_us);
                first.numbers.rows_examined =
                    first.numbers.rows_examined.zip(event.rows_examined).map(|(sum, more)| sum.saturating_add(more));
                None
            }
            earlier => earlier.replace(EarlyPlan::hold(event)),
        }
    }

    #[inline]
    fn remember(&mut self, text_hash: u64, line: u64) {
        self.recent[self.executions % RECENT_EXECUTIONS] = (text_hash, line);
        self.executions += 1;
    }

    fn newest_first(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        (self.executions.saturating_sub(RECENT_EXECUTIONS)..self.executions)
            .rev()
            .map(|execution| execution % RECENT_EXECUTIONS)
    }
}
