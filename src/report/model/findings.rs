//! The rules' findings in words.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::once;

use super::document::{Finding, Healthy, ObservationRow, with_source};
use super::timeline::TimelineRows;
use crate::diagnosis::{self, Assessment, Observation, Proof, Ranked, Sentence, Source};
use crate::lang::{Lang, say};
use crate::measures::{Merge, Span};
use crate::quartz::Table;
use crate::sources::slow_log::digest::{Class, Digest};
use crate::topology::Subject;
use crate::tracking::comparison::Comparison;
use crate::tracking::problem::stored_figures;
use crate::wording::{Wording, brief, duration, name, query_id_text, shown};

/// A sentence may quote log text, which can be of any length.
const MAX_SENTENCE_BYTES: usize = 1500;

pub fn sentence(sentence: &dyn Sentence, wording: &Wording) -> String {
    shown(&sentence.text(wording), MAX_SENTENCE_BYTES)
}

pub fn rows(ranked: &[Ranked], comparison: Option<&Comparison>, wording: &Wording) -> Vec<Finding> {
    // Few people read past this many, and a server with thousands of tenants would pay for each.
    const WITH_CONTEXT: usize = 100;
    let lang = wording.lang;
    let mut rows: Vec<_> =
        ranked.iter().map(|ranked| finding(ranked.finding, ranked.assessment.has_several_sources, wording)).collect();
    for (row, ranked) in rows.iter_mut().zip(ranked).take(WITH_CONTEXT).filter(|(row, _)| row.is_problem()) {
        row.meanwhile = meanwhile(&ranked.server.digest, &ranked.finding.periods, lang);
    }
    let Some(Comparison { changes, outcomes }) = comparison else { return rows };
    for (&index, outcome) in outcomes {
        let too_old = || say!(lang, "these records are from before the problem was fixed", "这些记录早于修复的时间");
        rows[index].change = Some(outcome.change.map_or_else(too_old, |change| changes[change].status_text(lang)));
        rows[index].is_news = outcome.is_news;
    }
    rows
}

fn meanwhile(digest: &Digest, periods: &[Span], lang: Lang) -> Vec<String> {
    const LISTED: usize = 3;
    const QUOTED_CHARS: usize = 120;
    let busiest = digest.usage.busiest.get();
    let cells = periods
        .iter()
        .filter_map(|period| period.bounds())
        .flat_map(|(first_us, last_us)| busiest.cells_within(first_us, last_us));
    let mut times = BTreeMap::<_, u64>::new();
    for (class, time_us) in BTreeMap::from_iter(cells).values().flat_map(|top| top.known()) {
        times.entry(class).and_modify(|sum| *sum = sum.saturating_add(time_us)).or_insert(time_us);
    }
    let mut classes: Vec<_> =
        times.into_iter().filter_map(|(class, time_us)| Some((digest.class(class)?, time_us))).collect();
    classes.sort_by_key(|&(_, time_us)| std::cmp::Reverse(time_us));
    let line = |&(class, time_us): &(&Class, u64)| {
        let query = brief(&class.text, QUOTED_CHARS);
        say!(lang, "{query} (about {time})", "{query}（约 {time}）", time = duration(time_us))
    };
    classes.iter().take(LISTED).map(line).collect()
}

/// One for each engine, however many servers need it.
pub fn next_steps<'a>(assessments: impl Iterator<Item = &'a Assessment>, wording: &Wording) -> Vec<String> {
    let steps = assessments.filter_map(|assessment| assessment.next_step.as_deref());
    steps.map(|step| sentence(step, wording)).collect::<BTreeSet<_>>().into_iter().collect()
}

pub fn healthy(assessments: &[Assessment], wording: &Wording) -> Vec<Healthy> {
    let row = |proof: &Proof| Healthy {
        summary: sentence(&*proof.summary.fact, wording),
        server: name(&proof.subject.server),
        rule: proof.rule.id,
        place: place(&proof.subject, None, wording.lang),
    };
    assessments.iter().flat_map(|assessment| &assessment.proofs).filter(|proof| proof.is_notable).map(row).collect()
}

fn place(subject: &Subject, table: Option<Table>, lang: Lang) -> String {
    let server = (!subject.server.is_empty()).then(|| name(&subject.server));
    let database = (!subject.database.is_empty())
        .then(|| say!(lang, "database {name}", "数据库 {name}", name = name(&subject.database)));
    let tables = match table {
        Some(table) => Some(format!("{}{}", name(&subject.prefix).to_uppercase(), table.name())),
        None => (!subject.prefix.is_empty()).then(|| format!("{}*", name(&subject.prefix).to_uppercase())),
    };
    let parts = [server, subject.engine.map(|engine| engine.name().to_owned()), database, tables];
    parts.into_iter().flatten().collect::<Vec<_>>().join(lang.pick(", ", "，"))
}

/// Where a finding is, if the application's files are all that there is.
fn source_place(found: &diagnosis::Finding, lang: Lang) -> String {
    let schedulers = lang.list(found.subject.schedulers.iter().map(|scheduler| name(scheduler)));
    match () {
        () if !found.summary.source.is_applications() => String::new(),
        () if schedulers.is_empty() => say!(lang, "the application", "应用"),
        () => say!(lang, "the application, scheduler {schedulers}", "应用，调度器 {schedulers}"),
    }
}

/// Names from the log get the same limit and the same escapes in a figure as in a sentence.
fn shorten_texts(value: &mut serde_json::Value) {
    match value {
        serde_json::Value::String(text) => *text = shown(text, MAX_SENTENCE_BYTES),
        serde_json::Value::Array(items) => items.iter_mut().for_each(shorten_texts),
        serde_json::Value::Object(fields) => fields.values_mut().for_each(shorten_texts),
        _ => {}
    }
}

fn observation(observation: &Observation, wording: &Wording) -> ObservationRow {
    let mut fact = observation.fact.data();
    shorten_texts(&mut fact);
    let [first_seen, last_seen] =
        [observation.span.first(), observation.span.last()].map(|at| at.map(|us| wording.iso(us)));
    ObservationRow { source: observation.source, first_seen, last_seen, fact }
}

/// Evidence needs to name its source only where there is more than the logs.
fn finding(found: &diagnosis::Finding, names_sources: bool, wording: &Wording) -> Finding {
    let lang = wording.lang;
    let span = Span::sum(&found.periods);
    let remedy: Vec<String> = found.remedy.iter().map(|step| sentence(&**step, wording)).collect();
    let evidence = |seen: &Observation| match sentence(&*seen.fact, wording) {
        text if names_sources => with_source(&text, seen.source, lang),
        text => text,
    };
    Finding {
        server: name(&found.subject.server),
        severity: found.severity,
        rule: found.rule.id,
        cause: found.cause_id(),
        confidence: found.confidence,
        engine: found.subject.engine,
        database: name(&found.subject.database),
        schedulers: found.subject.schedulers.iter().map(|scheduler| name(scheduler)).collect(),
        job_class: found.subject.job_class().map(name),
        task: found.subject.task.as_deref().map(name),
        table_prefix: name(&found.subject.prefix),
        table: found.table.map_or("", Table::name),
        query_id: found.query_id.map(query_id_text).unwrap_or_default(),
        calls: found.calls,
        total_time_us: found.time_us,
        first_seen: span.first().map(|us| wording.iso(us)),
        last_seen: span.last().map(|us| wording.iso(us)),
        periods_us: found.periods.iter().filter_map(|period| period.bounds()).collect(),
        measures: stored_figures(&found.figures),
        title: found.rule.title.get(lang),
        impact: found.rule.hurts.get(lang),
        place: Some(place(&found.subject, found.table, lang))
            .filter(|place| !place.is_empty())
            .unwrap_or_else(|| source_place(found, lang)),
        summary: sentence(&*found.summary.fact, wording),
        effect_on_jobs: match found.effect_on_jobs() {
            Some(effect) => sentence(&*effect.fact, wording),
            None => found.outlook.map_or("", |outlook| outlook.get(lang)).to_owned(),
        },
        has_known_effect: found.effect_on_jobs().is_some(),
        timeline: found.timeline.as_ref().and_then(|timeline| TimelineRows::new(timeline, wording)),
        unlogged_rules: (found.with_effects().filter(|part| !part.sources().contains(&Source::Log)))
            .map(|part| part.rule.id)
            .collect(),
        evidence: found.evidence.iter().map(evidence).collect(),
        observations: once(&found.summary).chain(&found.evidence).map(|seen| observation(seen, wording)).collect(),
        meanwhile: Vec::new(),
        reason: found.reason.get(lang).to_owned(),
        remedy: lang.sentences(&remedy),
        expected: found.expected.map_or("", |expected| expected.get(lang)).to_owned(),
        check_sql: found.check_sql.clone(),
        fixes: found.fixes.clone(),
        muted: found.muted.as_ref().map(|reason| shown(reason, MAX_SENTENCE_BYTES)),
        change: None,
        is_news: false,
        is_followed: found.is_followed,
    }
}
