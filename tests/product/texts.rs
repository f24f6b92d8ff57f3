//! What a person reads, in both languages. After a change of wording, run `INSTA_UPDATE=always cargo test texts`.

use crate::run::{Desk, in_project, native};

#[test]
fn the_terminal_and_the_ticket_read_as_before() {
    for (name, path) in [("fleet", "samples"), ("sick", "samples/db-orders"), ("healthy", "samples/db-search")] {
        for lang in ["en", "zh-CN"] {
            let run = Desk::new().analyze(&[in_project(path).to_str().unwrap(), "--lang", lang]);
            insta::assert_snapshot!(
                format!("{name}-terminal-{lang}"),
                run.stdout.replace(&native("qrtz-report/"), "qrtz-report/")
            );
            insta::assert_snapshot!(format!("{name}-ticket-{lang}"), run.files["ticket.md"]);
        }
    }
}
