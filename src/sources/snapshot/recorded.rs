//! Real output of revisions 1 and 2 of the script, which every later release must read.

use std::io::read_to_string;

use super::{Damage, Head, Snapshot, StatementKind, read};

fn text(name: &str) -> String {
    text_of_revision(1, name)
}

fn text_of_revision(revision: u32, name: &str) -> String {
    let path = format!("{}/tests/fixtures/snapshot-v1-revision-{revision}/{name}.gz", env!("CARGO_MANIFEST_DIR"));
    read_to_string(flate2::read::GzDecoder::new(std::fs::File::open(path).unwrap())).unwrap()
}

fn whole(name: &str) -> Snapshot {
    let snapshot = read(&text(name)).unwrap().remove(0);
    assert_eq!(snapshot.damage, None);
    snapshot
}

#[test]
fn hung_workers_fire_nothing() {
    let snapshot = whole("postgres-hung-workers.snapshot");
    let scheduler = &snapshot.sets[0].schedulers[0];
    assert_eq!(scheduler.firing().map(|firing| (firing.due, firing.fired)), Some((10, 0)));
    let classes = scheduler.jobs.iter().flat_map(|jobs| &jobs.classes).filter(|class| class.running_jobs() > 0);
    let running: Vec<_> = classes.map(|class| (class.name.as_str(), class.running_jobs())).collect();
    assert_eq!(running, [("shop.jobs.PartnerSyncJob", 10)]);
}

#[test]
fn a_waiting_alter_keeps_the_script_out_and_is_followed_to_its_holder() {
    let snapshot = whole("mysql-waiting-alter.snapshot");
    let chain = snapshot.lock_chains(&snapshot.sets[0]).remove(0);
    let links: Vec<_> = chain.links.iter().map(|link| (link.user.as_str(), link.statement)).collect();
    assert_eq!(links, [("shop", Some(StatementKind::Alter)), ("console", None)]);
    assert!(matches!(chain.head, Head::Named) && snapshot.sets[0].was_locked());
}

#[test]
fn one_query_is_a_single_reading_and_a_limit_on_its_rows_shows_nothing_false() {
    let snapshot = whole("postgres-one-query.csv");
    let tables = &snapshot.sets[0];
    assert!(snapshot.is_one_query && tables.triggers() == 3000 && tables.schedulers[0].firing().is_none());

    let index_count = |snapshot: &Snapshot| {
        snapshot.sets.iter().flat_map(|set| set.definitions.values()).map(|table| table.indexes.len()).sum::<usize>()
    };
    let text = text("postgres-one-query.csv");
    let rows: Vec<_> = text.split_inclusive('\n').collect();
    for limit in 2..rows.len() {
        let cut = read(&rows[..limit].concat()).unwrap().remove(0);
        assert_eq!(cut.damage, Some(Damage::CutOff));
        let has_definitions = cut.sets.iter().any(|set| !set.definitions.is_empty());
        assert!(!has_definitions || index_count(&cut) == index_count(&snapshot), "{limit} rows");
    }
}

#[test]
fn the_applications_tables_come_with_their_statistics() {
    for name in ["mysql-catalog.snapshot", "postgres-catalog.snapshot"] {
        let snapshot = read(&text_of_revision(2, name)).unwrap().remove(0);
        assert_eq!((&snapshot.damage, snapshot.application_tables.len()), (&None, 6));
        let outbox = snapshot.application_tables.iter().find(|table| table.path.name == "outbox").unwrap();
        assert!(outbox.indexes[0].is_primary && outbox.statistics.as_ref().is_some_and(|sizes| sizes.rows > 350_000.0));
        let shares = outbox.columns[1].statistics.as_ref().unwrap().value_shares.as_ref().unwrap();
        assert!(shares.of("Canary-new").is_some_and(|share| (0.003..0.007).contains(&share)), "{shares:?}");
        assert_eq!(shares.of("lost"), None);
    }
}

#[test]
fn a_table_that_lost_a_line_is_left_out() {
    let text = text_of_revision(2, "mysql-catalog.snapshot");
    let kept = text.lines().filter(|line| !(line.contains("catalog_key") && line.contains("outbox")));
    let snapshot = read(&Vec::from_iter(kept).join("\n")).unwrap().remove(0);
    assert_eq!(snapshot.application_tables.len(), 5);
}
