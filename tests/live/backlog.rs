//! Polls that scan although the index exists.

use crate::cluster::log_of_run;
use crate::dba::Dba;
use crate::server::{Kind, Server};
use crate::store::{Indexes, Store};

pub fn gets_no_index(server: &Server, dba: &Dba) {
    let store = Store::create(server, "backlog", 20_000, Indexes::Shipped);
    if server.kind == Kind::Postgres {
        store.sql("CREATE INDEX ON QRTZ_TRIGGERS (SCHED_NAME, TRIGGER_STATE, (NEXT_FIRE_TIME::numeric));");
    }
    for (late_s, label) in [(1, "trigger-backlog:due"), (3600, "trigger-backlog:misfired")] {
        store.delay_triggers(late_s);
        let report = dba.analyze(&store, &log_of_run(&store), None, &[]);
        let shown = store.sql(&report.finding(label)["check_sql"]);
        report.assert_lacks(&["poll-full-scan"]);
        assert_eq!(report.fix(), 0);

        let numbers = |line: &str| line.split('\t').map(|cell| cell.parse::<u32>().ok()).collect::<Option<Vec<_>>>();
        let Some(&[waiting, due, late]) = shown.lines().find_map(numbers).as_deref() else { panic!("{shown}") };
        assert!(waiting >= 20_000 && (1000..12_000).contains(&due), "{shown}");
        assert!(late_s < 60 || late >= 1000, "{shown}");
    }
}
