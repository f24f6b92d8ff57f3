//! `report.html` in headless Chromium. A frame of a phone's width holds the page, and a script reports what it did.

use std::process::Command;

use serde_json::{Value, json};

use crate::run::{Desk, sample};

const PROBE: &str = r##"
const frame = document.querySelector("iframe");
frame.onload = () => {
  const view = frame.contentWindow, page = view.document, all = (selector) => [...page.querySelectorAll(selector)];
  const calls = () => all("#statements tbody tr").map((row) => Number(row.cells[2].dataset.value));
  const isSorted = (sign) => calls().every((value, index, values) => index == 0 || sign * (value - values[index - 1]) >= 0);
  const sorting = [isSorted(-1)];
  for (const sign of [-1, 1]) { all("#statements button")[1].click(); sorting.push(isSorted(sign)); }
  view.dispatchEvent(new Event("beforeprint"));
  document.body.textContent = encodeURIComponent(JSON.stringify({
    verdict: page.querySelector("h1").textContent,
    parts: all("article:first-of-type dt").map((term) => term.textContent),
    charts: all("svg").filter((chart) => chart.querySelector(".bar")?.getBoundingClientRect().width > 0).length,
    marks: all(".mark").length,
    sorting,
    overflows: page.documentElement.scrollWidth > view.innerWidth,
    foldedInPrint: all("details:not([open])").length,
    foreign: all("img, iframe, link, [src], script").length - 1,
    showsMarkupAsText: page.body.textContent.includes("<img src=x>"),
  }));
};"##;

fn opened(log: &[u8], flags: &[&str]) -> Value {
    let desk = Desk::new();
    let page = desk.write("a.log", log).analyze(&[&["a.log"], flags].concat()).files.remove("report.html").unwrap();
    let framed = page.replace('&', "&amp;").replace('"', "&quot;");
    desk.write("probe.html", format!("<meta charset=utf-8><body><iframe width=360 height=700 srcdoc=\"{framed}\"></iframe><script>{PROBE}</script>"));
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
    chromium
        .arg(format!("--user-data-dir={}", desk.path("profile").display()))
        .arg("--dump-dom")
        .arg(desk.path("probe.html"));
    let run = desk.finish(chromium);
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

#[test]
#[ignore = "needs Chromium"]
fn the_page_works_on_a_phone_and_shows_log_text_as_text() {
    let hostile =
        b"# Query_time: 9\nuse </code><img src=x>;\nSELECT `</td><script>document.write(1)</script><img src=x>`;\n";
    let page = |verdict: &str, parts: &[&str], marks: u32, shows_markup: bool| {
        json!({
            "verdict": verdict, "parts": parts, "charts": 3, "marks": marks, "sorting": [false, true, true], "overflows": false,
            "foldedInPrint": 0, "foreign": 0, "showsMarkupAsText": shows_markup,
        })
    };
    let sick = opened(&[&sample("mysql-no-index"), &hostile[..]].concat(), &["--baseline", "none"]);
    assert_eq!(
        sick,
        page("1 problem found", &["Where", "Change", "Evidence", "Cause", "Confirm", "Fix", "Expect"], 1, true)
    );
    assert_eq!(opened(&sample("postgres-healthy"), &[]), page("Quartz is healthy", &[], 0, false));
    let chinese = opened(&sample("postgres-numeric-cast"), &["--lang", "zh-CN"]);
    assert_eq!(chinese, page("发现 1 个问题", &["位置", "证据", "原因", "确认", "处理", "预期"], 1, false));
}
