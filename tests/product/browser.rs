//! `report.html` in headless Chromium. A frame of a given width holds the page, and a script uses it as a reader would.

use std::process::Command;

use serde_json::{Value, json};

use crate::review::record;
use crate::run::{Desk, Run, in_project, sample};

/// Runs `steps` once the page has loaded, and shows what they return.
const PROBE: &str = r##"
const frame = document.querySelector("iframe");
frame.onload = async () => {
  const view = frame.contentWindow, page = view.document, one = (selector) => page.querySelector(selector);
  const all = (selector) => [...page.querySelectorAll(selector)].filter((part) => part.checkVisibility());
  const enter = (selector, value) => {
    one(selector).value = value;
    for (const kind of ["input", "change"]) one(selector).dispatchEvent(new Event(kind, { bubbles: true }));
  };
  document.body.textContent = encodeURIComponent(JSON.stringify(await (async () => { STEPS })()));
};"##;

fn chromium(desk: &Desk, flags: &[&str], page: &str) -> Run {
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]);
    // Chromium refuses to start as root with its sandbox on.
    chromium.args((Command::new("id").arg("-u").output().unwrap().stdout == b"0\n").then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", desk.path("profile").display())).args(flags).arg(desk.path(page));
    desk.finish(chromium)
}

/// `sandbox` is the frame's attribute, which can turn the page's script off.
fn used(page: &str, width: u32, sandbox: &str, steps: &str) -> Value {
    let (desk, framed, probe) =
        (Desk::new(), page.replace('&', "&amp;").replace('"', "&quot;"), PROBE.replace("STEPS", steps));
    desk.write("probe.html", format!("<meta charset=utf-8><body><iframe {sandbox} width={width} height=700 srcdoc=\"{framed}\"></iframe><script>{probe}</script>"));
    let run = chromium(&desk, &["--dump-dom", "--virtual-time-budget=1000"], "probe.html");
    let encoded = run
        .stdout
        .split_once("<body>")
        .and_then(|(_, body)| body.split_once("</body>"))
        .unwrap_or_else(|| panic!("{}", run.stderr))
        .0;
    let escape = regex::bytes::Regex::new("%(..)").unwrap();
    let byte = |found: &regex::bytes::Captures| [u8::from_str_radix(str::from_utf8(&found[1]).unwrap(), 16).unwrap()];
    serde_json::from_slice(&escape.replace_all(encoded.as_bytes(), byte)).unwrap()
}

fn page_of(log: impl AsRef<[u8]>) -> String {
    crate::run::analyze(log, &[]).files.remove("report.html").unwrap()
}

fn fleet(desk: &Desk, lang: &str) -> Run {
    desk.analyze(&[in_project("samples").to_str().unwrap(), "--lang", lang])
}

#[test]
#[ignore = "needs Chromium"]
fn nothing_is_cut_off_on_a_phone_or_a_desktop_in_either_language() {
    let steps = r##"
        page.querySelectorAll("details").forEach((part) => (part.open = true));
        const isCut = (part) => part.getBoundingClientRect().right > view.innerWidth || (part.clientWidth && part.scrollWidth > part.clientWidth + 1);
        return {
            cut: all("body *:not(path, option, select, input)").filter(isCut).map((part) => part.outerHTML.slice(0, 80)).slice(0, 3),
            firstServer: one("#servers li").getBoundingClientRect().bottom < view.innerHeight,
            backticks: all("p, li, b").some((part) => part.textContent.includes("`")),
            sqlWithoutButton: all("pre").length - all(".copy").length,
        };"##;
    for lang in ["en", "zh-CN"] {
        let page = &fleet(&Desk::new(), lang).files["report.html"];
        for width in [360, 700, 1200] {
            let expected = json!({ "cut": [], "firstServer": true, "backticks": false, "sqlWithoutButton": 0 });
            assert_eq!(used(page, width, "", steps), expected, "{lang} at {width}");
        }
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_reader_can_sort_the_whole_log_search_it_and_open_a_statement() {
    let slow =
        (0..300).map(|table| record(table, "web@h", 10.0 + f64::from(table), &format!("SELECT 1 FROM slow{table}")));
    let frequent = (0..50).map(|call| record(call, "cron@h", 0.001, "SELECT 1 FROM frequent"));
    let steps = r##"
        const listed = () => all("#list summary code").map((code) => code.textContent.split(" ").pop());
        const [costliest, shown] = [listed()[0], listed().length];
        all(".heading button")[1].click();
        const commonest = listed()[0];
        enter("#statements input", "CRON");
        all("#list summary")[0].click();
        const found = [listed(), all("#list dd")[0].textContent, all("#list .histogram")[0].textContent, all("#list svg").length];
        enter("#statements select[name=owner]", "quartz");
        return { costliest, shown, commonest, found, saysNone: all("#none").length };"##;
    assert_eq!(
        used(&page_of(slow.chain(frequent).collect::<String>()), 1200, "", steps),
        json!({ "costliest": "slow299", "shown": 25, "commonest": "frequent", "found": [["frequent"], "cron 100%", "1–10 ms50", 1], "saysNone": 1 })
    );
}

#[test]
#[ignore = "needs Chromium"]
fn a_reader_can_pick_a_servers_charts_read_them_by_key_and_touch_and_copy_the_fix() {
    let steps = r##"
        enter("#charts select", "db-orders");
        const plot = all("[role=slider]")[1], reading = () => all("output")[1].textContent;
        plot.dispatchEvent(new KeyboardEvent("keydown", { key: "Home" }));
        const byKey = reading();
        plot.dispatchEvent(new PointerEvent("pointerdown", { pointerType: "touch", clientX: plot.getBoundingClientRect().right - 1 }));
        let copied;
        view.navigator.clipboard.writeText = (text) => (copied = text);
        one(".fix .copy").click();
        return { times: [byKey, reading()].map((text) => text.slice(0, 8)), marks: all(".mark").length, copied };"##;
    let run = fleet(&Desk::new(), "en");
    let server = run.rows("servers.csv").into_iter().find(|row| row["server"] == "db-orders").unwrap();
    let times = ["first_seen", "last_seen"].map(|column| server[column][11..19].to_owned());
    let fix = run.cells("findings.csv", &["fix_sql"]).remove(0) + "\n";
    assert_eq!(used(&run.files["report.html"], 360, "", steps), json!({ "times": times, "marks": 1, "copied": fix }));
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_can_be_read_without_scripts_and_shows_log_text_as_text() {
    let hostile =
        b"# Query_time: 9\nuse </code><img src=x>;\nSELECT `</td><script>document.write(1)</script><img src=x>`;\n";
    let steps = r##"return {
        verdict: one("h1").textContent, fixes: all(".fix").length, hasCharts: all("figure").length > 2, hasList: all("#list summary").length > 25,
        deadControls: all("input, select, .copy").length, foreign: page.querySelectorAll("img, iframe, link, [src], script").length - 1,
        showsMarkup: page.body.textContent.includes("<img src=x>"),
    };"##;
    assert_eq!(
        used(&page_of([&sample("mysql-no-index"), &hostile[..]].concat()), 360, "sandbox=allow-same-origin", steps),
        json!({ "verdict": "Action is needed", "fixes": 1, "hasCharts": true, "hasList": true, "deadControls": 0, "foreign": 0, "showsMarkup": true })
    );
}

#[test]
#[ignore = "needs Chromium and pdftotext"]
fn every_line_of_the_check_the_fix_and_its_undoing_prints_on_a4() {
    for lang in ["en", "zh-CN"] {
        let desk = Desk::new();
        let run = fleet(&desk, lang);
        chromium(
            &desk,
            &[&format!("--print-to-pdf={}", desk.path("page.pdf").display()), "--no-pdf-header-footer"],
            "qrtz-report/report.html",
        );
        let text = Command::new("pdftotext").arg("-raw").arg(desk.path("page.pdf")).arg("-").output().unwrap().stdout;
        let without_spaces = |text: &str| text.replace(char::is_whitespace, "");
        let printed = without_spaces(&String::from_utf8_lossy(&text));
        let rows = run.rows("findings.csv");
        let sql: Vec<&str> = ["check_sql", "fix_sql", "undo_sql"]
            .iter()
            .flat_map(|&column| rows[..2].iter().flat_map(move |row| row[column].lines()))
            .collect();
        assert!(sql.len() > 20);
        assert_eq!(sql.into_iter().find(|line| !printed.contains(&without_spaces(line))), None, "{lang}");
    }
}
