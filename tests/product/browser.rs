//! `report.html` in Chromium and in Firefox, used as a reader would.

use serde_json::{Value, json};

use crate::review::record;
use crate::run::{Desk, Run, in_project, sample};
use crate::webdriver::{Browser, SELECT_ALL_AND_PASTE, browsers};

const PAGE: &str = "qrtz-report/report.html";
const SEARCH: &str = "#statements input";
/// What the steps of a test can call. `all` gives only what is visible.
const HELPERS: &str = r##"
    const page = view.document, one = (selector) => page.querySelector(selector);
    const all = (selector) => [...page.querySelectorAll(selector)].filter((part) => part.checkVisibility());
    const texts = (selector) => all(selector).map((part) => part.textContent.trim());
    const listed = () => texts("#list summary code").map((text) => text.split(" ").pop());
    await new Promise((done) => setTimeout(done, 100));"##;

fn look(browser: &Browser, steps: &str) -> Value {
    browser.run(&format!("return (async (view) => {{ {HELPERS} {steps} }})(window)"))
}

/// A frame can be narrower than any window, and `sandbox` can turn the page's script off.
fn look_in_frame(browser: &Browser, page: &str, width: u32, sandbox: &str, steps: &str) -> Value {
    let desk = Desk::new();
    let page = page.replace('&', "&amp;").replace('"', "&quot;");
    desk.write(
        "frame.html",
        format!("<meta charset=utf-8><iframe {sandbox} width={width} height=700 srcdoc=\"{page}\"></iframe>"),
    );
    browser.open(&desk.path("frame.html"));
    browser.run(&format!("return (async (view) => {{ {HELPERS} {steps} }})(frames[0])"))
}

fn analyzed(log: impl AsRef<[u8]>) -> (Desk, Run) {
    let desk = Desk::new();
    let run = desk.write("slow.log", log).analyze(&["slow.log"]);
    (desk, run)
}

fn fleet(lang: &str) -> (Desk, Run) {
    let desk = Desk::new();
    let run = desk.analyze(&[in_project("samples").to_str().unwrap(), "--lang", lang]);
    (desk, run)
}

/// One statement for each table, and the later ones are slower.
fn tables(number: u32) -> String {
    let one = |table| record(table % 3000, "web@h", 10.0 + f64::from(table), &format!("SELECT 1 FROM slow{table}x"));
    (0..number).map(one).collect()
}

#[test]
#[ignore = "needs browsers"]
fn nothing_is_cut_off_on_a_phone_or_a_desktop_in_either_language() {
    let steps = r##"
        page.querySelectorAll("details").forEach((part) => (part.open = true));
        const isCut = (part) => part.getBoundingClientRect().right > view.innerWidth || (part.clientWidth && part.scrollWidth > part.clientWidth + 1);
        return {
            cut: all("body *:not(path, option, select, input, .track *)").filter(isCut).map((part) => part.outerHTML.slice(0, 80)).slice(0, 3),
            firstServer: one("#servers li").getBoundingClientRect().top < view.innerHeight,
            backticks: all("p, li, b, #rules dd").some((part) => part.textContent.includes("`")),
            outOfCard: all(".listing").filter((table) => table.offsetWidth > table.parentElement.clientWidth - 24).length,
            sqlWithoutButton: all("pre").length - all(".copy").length,
            wayBack: all("a[href='#menu']").length,
        };"##;
    let pages = ["en", "zh-CN"].map(|lang| (lang, fleet(lang).1.files.remove("report.html").unwrap()));
    for browser in browsers() {
        for ((lang, page), width) in pages.iter().flat_map(|page| [360, 700, 900, 1280].map(|width| (page, width))) {
            let way_back = u8::from(width == 360);
            assert_eq!(
                look_in_frame(&browser, page, width, "", steps),
                json!({ "cut": [], "firstServer": true, "backticks": false, "outOfCard": 0, "sqlWithoutButton": 0, "wayBack": way_back }),
                "{} in {lang} at {width}",
                browser.name
            );
        }
    }
}

#[test]
#[ignore = "needs browsers"]
fn a_reader_can_sort_the_whole_log_search_all_of_it_and_open_a_statement() {
    let frequent: String = (0..50).map(|call| record(call, "cron@10.0.0.7", 0.001, "SELECT 1 FROM frequent")).collect();
    let (desk, _) = analyzed(tables(700) + &frequent);
    for browser in browsers() {
        let found = |words: &str| {
            browser.enter(SEARCH, words);
            look(&browser, r##"return [listed(), texts("#found")[0]]"##)
        };
        browser.open(&desk.path(PAGE));
        assert_eq!(look(&browser, "return [listed()[0], listed().length]"), json!(["slow699x", 25]));
        browser.click(".heading button:nth-child(2)");
        assert_eq!(look(&browser, "return listed()[0]"), "frequent");
        assert_eq!(found("SLOW3x"), json!([["slow3x"], "Matches: 1 of 701."]), "{}", browser.name);
        for label_or_mix in ["users", "copy", "query_id", "web@10.0.0.7"] {
            assert_eq!(found(label_or_mix), json!([[], "Matches: 0 of 701."]), "{label_or_mix}");
        }
        assert_eq!(found("web@h slow1")[1], "Matches: 111 of 701.");
        browser.click("#more");
        assert_eq!(look(&browser, "return listed().length"), 111);
        assert_eq!(found("cron@10.0.0.7")[0], json!(["frequent"]));
        browser.click("#list > details:not([hidden]) summary");
        let details = r##"return [texts("#list dd")[0], texts("#list .histogram")[0], all("#list svg").length]"##;
        assert_eq!(look(&browser, details), json!(["cron 100%", "1–10 ms50", 1]));
        browser.click("option[value=quartz]");
        assert_eq!(look(&browser, "return listed()"), json!([]));
    }
}

#[test]
#[ignore = "needs browsers"]
fn a_search_says_how_many_statements_it_does_not_cover() {
    const STATEMENTS: u32 = 5000;
    let (desk, run) = analyzed(tables(STATEMENTS));
    assert!((1_800_000..2_000_000).contains(&run.files["report.html"].len()));
    for browser in browsers() {
        browser.open(&desk.path(PAGE));
        browser.enter(SEARCH, "slow0x");
        let result = look(&browser, r##"return texts("#found")[0].replaceAll(",", "").match(/\d+/g).map(Number)"##);
        let [matches, listed, left_out] = [0, 1, 2].map(|place| result[place].as_u64().unwrap());
        assert_eq!((matches, listed + left_out), (0, STATEMENTS.into()));
    }
}

#[test]
#[ignore = "needs browsers"]
fn copy_gives_a_whole_statement_or_says_that_it_did_not() {
    let columns = |number: u32| (0..number).map(|column| format!("column{column}")).collect::<Vec<_>>().join(", ");
    let [long, too_long] = [300, 600].map(|number| format!("select {} from t{number}", columns(number)));
    let (desk, run) = analyzed(
        [
            &sample("mysql-no-index"),
            (record(0, "web@h", 90.0, &long) + &record(0, "web@h", 80.0, &too_long)).as_bytes(),
        ]
        .concat(),
    );
    let fix = run.cells("findings.csv", &["fix_sql"]).remove(0);
    for browser in browsers() {
        let pasted = || {
            browser.enter(SEARCH, SELECT_ALL_AND_PASTE);
            look(&browser, r##"return one("#statements input").value"##).as_str().map(without_spaces).unwrap()
        };
        browser.open(&desk.path(PAGE));
        browser.click("#list > :nth-child(1) summary");
        browser.click("#list > :nth-child(2) summary");
        assert_eq!(look(&browser, r##"return [all("#list pre").length, all("#list .copy").length]"##), json!([2, 1]));
        browser.click("#list .copy");
        assert_eq!(pasted(), without_spaces(&long), "{}", browser.name);

        assert_eq!(look(&browser, r##"return [all(".plain").length, all(".fix pre").length]"##), json!([1, 0]));
        browser.click(".fix summary");
        browser.click(".fix .copy");
        assert_eq!(pasted(), without_spaces(&fix), "{}", browser.name);

        // A page on plain http has no clipboard, and a sandboxed frame has one that refuses.
        for clipboard in ["undefined", "{ writeText: () => Promise.reject() }"] {
            browser.open(&desk.path(PAGE));
            browser.run(&format!("Object.defineProperty(navigator, 'clipboard', {{ value: {clipboard} }})"));
            browser.click(".fix summary");
            browser.click(".fix .copy");
            let shown =
                look(&browser, r##"return [texts(".fix .copy")[0], texts(".fix [role=alert]")[0].slice(0, 10)]"##);
            assert_eq!(shown, json!(["Copy", "Not copied"]));
        }
    }
}

#[test]
#[ignore = "needs browsers"]
fn after_back_the_controls_agree_with_what_is_shown() {
    let (desk, _) = fleet("en");
    desk.write("other.html", "<p>Another page");
    let steps = r##"
        const server = one("select[name=server]").value, servers = new Set(all("#list > details").map((row) => row.dataset.server));
        return [one("#charts select").value === texts("#charts .group p b")[0], (server === "") === (servers.size > 1)];"##;
    for browser in browsers() {
        browser.open(&desk.path(PAGE));
        browser.click("#charts option:nth-child(2)");
        browser.click("select[name=server] option:nth-child(2)");
        assert_eq!(look(&browser, steps), json!([true, true]), "{}", browser.name);
        browser.open(&desk.path("other.html"));
        browser.back();
        assert_eq!(look(&browser, steps), json!([true, true]), "{}", browser.name);
    }
}

#[test]
#[ignore = "needs browsers"]
fn a_reader_can_pick_a_servers_charts_and_read_them_all_at_one_time_by_key_and_touch() {
    let steps = r##"
        one("#charts select").value = "db-orders";
        one("#charts select").dispatchEvent(new Event("input"));
        const plot = all("#charts [role=slider]")[1], times = () => [...new Set(texts("#charts output").map((text) => text.slice(0, 8)))];
        plot.dispatchEvent(new KeyboardEvent("keydown", { key: "Home" }));
        const byKey = times();
        plot.dispatchEvent(new PointerEvent("pointerdown", { pointerType: "touch", clientX: plot.getBoundingClientRect().right - 1 }));
        const byTouch = times(), peak = plot.closest("figure").querySelector(".peak"), keepsPeak = peak.textContent.startsWith("Peak");
        peak.click();
        return { keepsPeak, findsPeak: peak.textContent.endsWith(times()[0]), times: [...byKey, ...byTouch], marks: all(".mark").length, limits: all("path.limit").length };"##;
    let (_, run) = fleet("en");
    let server = run.rows("servers.csv").into_iter().find(|row| row["server"] == "db-orders").unwrap();
    let times = ["first_seen", "last_seen"].map(|column| server[column][11..19].to_owned());
    for browser in browsers() {
        let seen = look_in_frame(&browser, &run.files["report.html"], 360, "", steps);
        assert_eq!(
            seen,
            json!({ "times": times, "marks": 1, "limits": 1, "keepsPeak": true, "findsPeak": true }),
            "{}",
            browser.name
        );
    }
}

#[test]
#[ignore = "needs browsers"]
fn the_page_can_be_read_without_scripts_and_shows_log_text_as_text() {
    let hostile =
        b"# Query_time: 9\nuse </code><img src=x>;\nSELECT `</td><script>document.write(1)</script><img src=x>`;\n";
    let steps = r##"return {
        verdict: one("h1").textContent, fixes: all(".fix").length, hasCharts: all("figure").length > 2, hasList: all("#list summary").length > 25,
        deadControls: all("input, select, .copy").length, foreign: page.querySelectorAll("img, iframe, link, [src], script").length - 1,
        showsMarkup: page.body.textContent.includes("<img src=x>"),
    };"##;
    let (_, run) = analyzed([&sample("mysql-no-index"), &hostile[..]].concat());
    for browser in browsers() {
        assert_eq!(
            look_in_frame(&browser, &run.files["report.html"], 360, "sandbox=allow-same-origin", steps),
            json!({ "verdict": "Action is needed", "fixes": 1, "hasCharts": true, "hasList": true, "deadControls": 0, "foreign": 0, "showsMarkup": true })
        );
    }
}

fn without_spaces(text: &str) -> String {
    text.replace(char::is_whitespace, "")
}

#[test]
#[ignore = "needs browsers and pdftotext"]
fn every_line_of_the_check_the_fix_and_its_undoing_prints_on_a4() {
    let reports = ["en", "zh-CN"].map(fleet);
    for browser in browsers() {
        for (desk, run) in &reports {
            browser.open(&desk.path(PAGE));
            let printed = without_spaces(&browser.print().concat());
            let rows = run.rows("findings.csv");
            let problems = || rows.iter().filter(|row| row["severity"] != "info");
            let sql: Vec<&str> = ["check_sql", "fix_sql", "undo_sql"]
                .iter()
                .flat_map(|&column| problems().flat_map(move |row| row[column].lines()))
                .collect();
            assert!(sql.len() > 20);
            assert_eq!(sql.into_iter().find(|line| !printed.contains(&without_spaces(line))), None, "{}", browser.name);
        }
    }
}

#[test]
#[ignore = "needs browsers and pdftotext"]
fn every_sheet_of_a_long_list_has_its_headings() {
    let (desk, _) = analyzed(tables(120));
    for browser in browsers() {
        browser.open(&desk.path(PAGE));
        assert!(without_spaces(&browser.print().concat()).contains("listsonly25of120statements"), "{}", browser.name);
        browser.click("#more");
        let mut sheets: Vec<String> = browser.print().iter().map(|sheet| without_spaces(sheet)).collect();
        assert!(!sheets.concat().contains("listsonly"));
        sheets.retain(|sheet| sheet.contains('▸'));
        assert!(sheets.len() > 2 && sheets.iter().all(|sheet| sheet.contains("Rowsread")), "{}", browser.name);
        assert_eq!(sheets.concat().matches('▸').count(), 120, "{}", browser.name);
    }
}

fn of_sample(name: &str, lang: &str) -> (Desk, Run) {
    let desk = Desk::new();
    let run = desk.analyze(&[in_project("samples").join(name).to_str().unwrap(), "--lang", lang]);
    (desk, run)
}

#[test]
#[ignore = "needs browsers"]
fn the_first_screen_says_what_happened_to_jobs() {
    let steps = r##"
        const effect = one("#servers .effect"), row = one("#servers li");
        return {
            effect: effect.textContent,
            isInView: row.getBoundingClientRect().bottom < 600,
            hasRoom: effect.offsetWidth > 0.75 * row.offsetWidth,
            sickRowsWithout: all("#servers li:is(.critical, .warning)").filter((row) => !row.querySelector(".effect").textContent).length,
        };"##;
    let english = "No job has started since 2026-12-29 14:19:12 UTC";
    let chinese = "自 2026-12-29 14:19:12 UTC 起，没有任何任务启动";
    let reports =
        [(of_sample("db-shop", "en"), english), (of_sample("db-shop", "zh-CN"), chinese), (fleet("en"), english)];
    for browser in browsers() {
        for (((_, run), effect), width) in reports.iter().flat_map(|report| [(report, 360), (report, 1280)]) {
            assert_eq!(
                look_in_frame(&browser, &run.files["report.html"], width, "", steps),
                json!({ "effect": effect, "isInView": true, "hasRoom": true, "sickRowsWithout": 0 }),
                "{} at {width}",
                browser.name
            );
        }
    }
}

#[test]
#[ignore = "needs browsers"]
fn a_timeline_draws_each_listed_event_in_its_lane_and_in_the_order_of_the_clock() {
    let steps = r##"
        const marks = all(".track i").sort((a, b) => a.textContent - b.textContent), boxes = marks.map((mark) => mark.getBoundingClientRect());
        const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
        return {
            lanes: texts(".lane"),
            drawnIn: marks.map((mark) => mark.closest(".track").previousElementSibling.textContent).join() === texts(".timeline li b").join(),
            inOrder: boxes.every((box, index) => index === 0 || box.left >= boxes[index - 1].left) && boxes.at(-1).left > boxes[0].left + 200,
            overlap: boxes.some((a) => boxes.some((b) => overlap(a, b))),
            pool: texts(".timeline li").find((text) => text.includes("ran empty")).match(/[\d:]{8}/)[0],
        };"##;
    let (_, run) = of_sample("db-shop", "en");
    for browser in browsers() {
        for width in [360, 1280] {
            assert_eq!(
                look_in_frame(&browser, &run.files["report.html"], width, "sandbox=allow-same-origin", steps),
                json!({ "lanes": ["jobs", "app1", "database"], "drawnIn": true, "inOrder": true, "overlap": false, "pool": "14:19:13" }),
                "{} at {width}",
                browser.name
            );
        }
    }
}

#[test]
#[ignore = "needs browsers"]
fn a_search_by_table_user_or_server_takes_whole_names_and_stays_in_the_address() {
    let desk = Desk::new();
    let log = |user: &str, statements: [&str; 2]| {
        let head = format!("# User@Host: {user}[{user}] @ h []\n# Query_time: 2\nuse order-service;\n");
        statements.map(|sql| format!("{head}{sql};\n")).concat()
    };
    desk.write("logs/db1/slow.log", log("web", ["SELECT a FROM orders", "SELECT orders FROM orders_old"]));
    desk.write("logs/db10/slow.log", log("webhook", ["SELECT b FROM items", "SELECT c FROM `orders`"]))
        .analyze(&["logs"]);
    for browser in browsers() {
        let columns = || {
            look(&browser, r##"return texts("#list summary code").map((text) => text.split(" ")[1]).sort().join(" ")"##)
        };
        browser.open(&desk.path(PAGE));
        for (words, expected) in [
            ("orders", "a c orders"),
            ("table:orders", "a c"),
            ("table:ORDERS*", "a c orders"),
            ("`order-service`.`orders`", "a c"),
            ("table:`order-service`.`items`;", "b"),
            ("table:other.orders", ""),
            ("user:web", "a orders"),
            ("server:db1 table:orders", "a"),
            ("table:(", ""),
            ("table:orders", "a c"),
        ] {
            browser.enter(SEARCH, words);
            assert_eq!(columns(), expected, "{words} in {}", browser.name);
        }
        browser.click("select[name=server] option[value=db10]");
        browser.click(".heading button[value=calls]");
        let address = look(&browser, "return location.search");
        assert_eq!(address, "?q=table%3Aorders&server=db10&sort=calls", "{}", browser.name);
        browser.open(&desk.path(PAGE));
        assert_eq!(columns(), "a b c orders");
        browser.open(&desk.path(&format!("{PAGE}{}", address.as_str().unwrap())));
        assert_eq!(columns(), "c");
        assert_eq!(look(&browser, r##"return texts(".heading [aria-pressed=true]")"##), json!(["Calls"]));
    }
}

#[test]
#[ignore = "needs browsers"]
fn the_plain_fix_is_shown_and_copied_as_it_must_be_run() {
    let log = String::from_utf8_lossy(&sample("mysql-no-index")).replace("use orders;", "use order-service;");
    let (desk, run) = analyzed(log);
    let report: Value = serde_json::from_str(&run.files["report.json"]).unwrap();
    let statement = report["findings"][0]["fixes"][0]["statement"].as_str().unwrap();
    assert!(statement.starts_with("ALTER TABLE `order-service`.`QRTZ_TRIGGERS` ADD INDEX"), "{statement}");
    let (postgres, _) = of_sample("db-shipping", "en");
    for browser in browsers() {
        browser.open(&desk.path(PAGE));
        assert_eq!(
            look(&browser, r##"return [texts(".plain pre"), page.querySelectorAll(".psql").length]"##),
            json!([[statement], 0])
        );
        browser.click(".plain .copy");
        browser.enter(SEARCH, SELECT_ALL_AND_PASTE);
        assert_eq!(look(&browser, r##"return one("#statements input").value.trim()"##), statement, "{}", browser.name);

        browser.open(&postgres.path(PAGE));
        browser.click(".fix summary");
        assert_eq!(look(&browser, r##"return [all(".plain .psql").length, all(".fix .psql").length]"##), json!([0, 1]));
    }
}

#[test]
#[ignore = "needs browsers"]
fn a_finding_links_to_its_rule_and_the_checks_that_were_not_made_are_one_line() {
    let (desk, run) = of_sample("db-billing", "en");
    let open = run.cells("checklist.csv", &["status"]).iter().filter(|status| *status == "not-checked").count();
    for browser in browsers() {
        browser.open(&desk.path(PAGE));
        let folded = look(&browser, r##"return [all("#checklist li.info").length, texts("#checklist summary")[0]]"##);
        assert!(
            folded[0] == 0
                && folded[1].as_str().unwrap().starts_with(&format!("Not checked: {open}. A snapshot would check"))
        );
        browser.click("article a.rule");
        let explained = look(&browser, r##"return [location.hash, texts("#rules dd")[0].slice(0, 33)]"##);
        assert_eq!(explained, json!(["#lock-wait", "Waits for rows of the LOCKS table"]), "{}", browser.name);
    }
}
