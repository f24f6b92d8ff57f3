//! The scripts and the alert rules of `docs/nightly.md`, run as they are printed.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};

use serde_json::Value;

use crate::manual::fenced;
use crate::nights::night;
use crate::run::{BINARY, Desk, Run, in_project};

const PAGE: &str = "docs/nightly.md";

/// A webhook on loopback that gives `answers` in turn. Returns its address, and the bodies that it receives.
fn webhook(answers: Vec<&'static str>) -> (String, Receiver<String>) {
    let (listener, (sender, bodies)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let url = format!("http://{}/hook", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for answer in answers {
            let mut stream = BufReader::new(listener.accept().unwrap().0);
            let head: Vec<String> =
                (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            assert!(head.iter().any(|line| line.starts_with("Content-Type: application/json")));
            let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")).unwrap();
            let mut body = vec![0; length.parse().unwrap()];
            stream.read_exact(&mut body).unwrap();
            sender.send(String::from_utf8(body).unwrap()).unwrap();
            write!(stream.get_mut(), "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{answer}", answer.len()).unwrap();
        }
    });
    (url, bodies)
}

fn install(desk: &Desk, name: &str, script: &str) {
    let path = format!("bin/{name}");
    desk.write(&path, script);
    std::fs::set_permissions(desk.path(&path), std::fs::Permissions::from_mode(0o755)).unwrap();
}

/// With cron's bare environment.
fn shell(desk: &Desk, line: &str) -> Run {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]).env_clear().current_dir(desk.path(""));
    command.env("PATH", format!("{}:/usr/bin:/bin", desk.path("bin").display()));
    desk.finish(command)
}

#[test]
#[ignore = "needs curl and jq"]
fn each_service_gets_the_notice_as_text_and_within_its_limit() {
    let desk = Desk::new();
    install(&desk, "qrtz-notify", &fenced(PAGE, "bash"));
    let hostile = "Quartz \"}, \\n $(reboot) `id` 轮询 <!channel> <at user_id=\"all\">\n\t😀\n";
    let (accepts, refuses) = (r#"{"errcode":0}"#, r#"{"errcode":45009}"#);
    for (service, pointer, max_text_bytes, accepts, refuses) in [
        ("dingtalk", "/text/content", 20_000, accepts, refuses),
        ("wecom", "/text/content", 2048, accepts, refuses),
        ("feishu", "/content/text", 20_000, r#"{"code":0}"#, r#"{"code":19024}"#),
        ("slack", "/text", 4000, "ok", "invalid_payload"),
    ] {
        let (url, bodies) = webhook(vec![accepts, accepts, refuses]);
        let post = |notice: &str| {
            let run = shell(desk.write("notice.txt", notice), &format!("qrtz-notify {service} {url} <notice.txt"));
            let body = bodies.try_recv().unwrap_or_else(|_| panic!("{service}: {}", run.stderr));
            assert!(body.len() <= 20_000);
            (
                run.code,
                serde_json::from_str::<Value>(&body).unwrap().pointer(pointer).unwrap().as_str().unwrap().to_owned(),
            )
        };
        assert_eq!(post(hostile), (0, hostile.replace('<', "‹")), "{service}");
        let (code, cut) = post(&hostile.repeat(2000));
        assert!(code == 0 && (max_text_bytes / 2..=max_text_bytes).contains(&cut.len()), "{service}: {}", cut.len());
        assert!(hostile.repeat(2000).replace('<', "‹").starts_with(cut.strip_suffix('…').unwrap()));
        assert_eq!(post(hostile).0, 1, "{service}: a refusal must fail the script");
    }
}

#[test]
#[ignore = "needs curl, jq and shellcheck"]
fn the_recipe_tells_news_once_and_keeps_what_it_cannot_deliver() {
    let desk = Desk::new();
    let here = |kind: &str| {
        let root = desk.path("").display().to_string();
        fenced(PAGE, kind).replace("/var/lib/", &format!("{root}var/")).replace("/etc/", &format!("{root}etc/"))
    };
    let (url, bodies) = webhook(vec![r#"{"errcode":45009}"#, r#"{"errcode":0}"#]);
    desk.write("etc/qrtz-digest/fleet.toml", here("toml")).write("etc/qrtz-digest/webhook-url", url);
    desk.write("var/qrtz-digest/logs/db1/slow.log", night(0, 50_000));
    install(&desk, "qrtz-nightly", &here("sh"));
    install(&desk, "qrtz-notify", &here("bash"));
    std::os::unix::fs::symlink(BINARY, desk.path("bin/qrtz-digest")).unwrap();
    // Stand-ins, so that no host is contacted.
    desk.write("output", crate::snapshot_input::healthy());
    install(&desk, "rsync", "#!/bin/sh\n");
    for client in ["mysql", "psql"] {
        install(&desk, client, &format!("#!/bin/sh\ncat >/dev/null\ncat '{}'\n", desk.path("output").display()));
    }
    let lint = shell(&desk, "shellcheck --exclude SC2016 bin/qrtz-nightly bin/qrtz-notify");
    assert_eq!(lint.code, 0, "{}", lint.stdout);

    let crontab = fenced(PAGE, "crontab");
    let line = crontab.lines().last().unwrap().splitn(6, ' ').last().unwrap().replace("/usr/local/", "");
    assert!(shell(&desk, &line).stderr.contains("45009"));
    assert_eq!(shell(&desk, &line).stderr, "");
    let sent: Vec<String> = bodies.try_iter().collect();
    assert!(sent.len() == 2 && sent.iter().all(|body| body.contains("poll-full-scan (db1 jobs")), "{sent:?}");
    let last = shell(&desk, &line);
    assert_eq!((last.code, last.stderr.as_str()), (0, ""), "there is no news, and the webhook has gone");
    assert!(desk.path("var/prometheus/node-exporter/qrtz-digest.prom").exists());
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics_and_the_rules_fire_on_them() {
    let desk = Desk::new();
    for day in 0..8 {
        desk.write(&format!("logs/db1/slow.log.{day}"), night(day, 200_000 * (day as u64 + 1)));
    }
    desk.write("logs/a\"b\\n\n} 1 库/slow.log", night(0, 9000)).write("logs/db1/cut.gz", b"\x1f\x8b\x08\0\0");
    desk.watch(&["--metrics", "qrtz.prom"]);
    let metrics = std::fs::read_to_string(desk.path("qrtz.prom")).unwrap();
    let docs = std::fs::read_to_string(in_project("docs/history.md")).unwrap();
    for name in metrics.lines().filter_map(|line| line.strip_prefix("# TYPE qrtz_digest_")?.strip_suffix(" gauge")) {
        assert!(docs.contains(&format!("`{name}`")), "{name} is not documented");
    }

    let samples = metrics.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
    let series: Vec<Value> =
        samples.map(|(series, value)| serde_json::json!({"series": series, "values": value})).collect();
    let firing = |time: &str, alert: &str, number: u32| {
        let expr = format!("count(ALERTS{{alertname='{alert}', alertstate='firing'}}) or vector(0)");
        serde_json::json!({"expr": expr, "eval_time": time, "exp_samples": [{"labels": "{}", "value": number}]})
    };
    let checks = [
        firing("1m", "QuartzProblem", 2),
        firing("1m", "QuartzInputLost", 1),
        firing("1m", "QuartzLimitAhead", 1),
        firing("1m", "QuartzDigestNotRunning", 0),
        firing("1h", "QuartzDigestNotRunning", 1),
    ];
    let tests = [serde_json::json!({"interval": "1m", "input_series": series, "promql_expr_test": checks})];
    desk.write("rules.yml", fenced(PAGE, "yaml"));
    desk.write("test.yml", serde_json::json!({"rule_files": ["rules.yml"], "tests": tests}).to_string());
    for line in ["promtool check metrics <qrtz.prom", "promtool check rules rules.yml", "promtool test rules test.yml"]
    {
        let run = shell(&desk, line);
        assert_eq!(run.code, 0, "{line}: {}{}", run.stdout, run.stderr);
    }
}
