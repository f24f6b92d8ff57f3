//! The recipe of `docs/nightly.md`, with its scripts and alert rules in `packaging/nightly`, run as they are.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Read, Write};
use std::iter::repeat;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};

use serde_json::Value;

use crate::manual::fenced;
use crate::nights::{healthy_snapshot_at, night, polls_from};
use crate::run::{BINARY, Desk, Run, in_project};

const PAGE: &str = "docs/nightly.md";

const ACCEPTS: &str = r#"{"errcode":0}"#;
const REFUSES: &str = r#"{"errcode":45009}"#;

struct Request {
    target: String,
    body: String,
}

impl Request {
    fn field(&self, pointer: &str) -> String {
        serde_json::from_str::<Value>(&self.body).unwrap().pointer(pointer).unwrap().as_str().unwrap().to_owned()
    }
}

/// A webhook on loopback that gives `answers` in turn, and the desk's settings for it. Returns what it receives.
fn webhook(
    desk: &Desk,
    service: &str,
    secret: &str,
    answers: impl Iterator<Item = &'static str> + Send + 'static,
) -> Receiver<Request> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/hook?access_token=TOKEN", listener.local_addr().unwrap());
    let settings = format!("{}service={service}\nurl='{url}'\nsecret='{secret}'\n", fenced(PAGE, "conf"));
    desk.write("etc/qrtz-digest/webhook", settings);
    let (sender, requests) = channel();
    std::thread::spawn(move || {
        for answer in answers {
            let mut stream = BufReader::new(listener.accept().unwrap().0);
            let head: Vec<String> =
                (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            assert!(head.iter().any(|line| line.starts_with("Content-Type: application/json")));
            let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")).unwrap();
            let mut body = vec![0; length.parse().unwrap()];
            stream.read_exact(&mut body).unwrap();
            let target = head[0].split(' ').nth(1).unwrap().to_owned();
            sender.send(Request { target, body: String::from_utf8(body).unwrap() }).unwrap();
            write!(stream.get_mut(), "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{answer}", answer.len()).unwrap();
        }
    });
    requests
}

fn shipped(name: &str) -> String {
    std::fs::read_to_string(in_project(&format!("packaging/nightly/{name}"))).unwrap()
}

/// The text with its paths moved inside the desk.
fn on_desk(desk: &Desk, text: &str) -> String {
    let root = desk.path("").display().to_string();
    text.replace("/var/lib/", &format!("{root}var/")).replace("/etc/", &format!("{root}etc/"))
}

fn with_notifier() -> Desk {
    let desk = Desk::new();
    install(&desk, "qrtz-notify", &on_desk(&desk, &shipped("qrtz-notify")));
    install(&desk, "sleep", "#!/bin/sh\n");
    desk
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
fn each_service_gets_all_of_a_long_notice_once_as_text_and_within_its_limit() {
    let hostile = "\"}, \\n $(reboot) `id` 轮询 <!channel> <at user_id=\"all\">\n\t😀\n";
    for (service, pointer, max_text_bytes, accepts, refuses) in [
        ("dingtalk", "/text/content", 20_000, ACCEPTS, REFUSES),
        ("wecom", "/text/content", 2048, ACCEPTS, REFUSES),
        ("feishu", "/content/text", 20_000, r#"{"code":0}"#, r#"{"code":19024}"#),
        ("slack", "/text", 4000, "ok", "invalid_payload"),
    ] {
        let desk = with_notifier();
        let requests = webhook(&desk, service, "", [accepts, refuses].into_iter().chain(repeat(accepts)));
        let notices = [hostile.repeat(100), "one\u{1}line".repeat(500)];
        desk.write("outbox/1", &notices[0]).write("outbox/2", "").write("outbox/3", &notices[1]);
        let runs = [(); 2].map(|()| shell(&desk, "qrtz-notify outbox"));
        assert_eq!([runs[0].code, runs[1].code], [1, 0], "{service}: {}{}", runs[0].stderr, runs[1].stderr);
        let mut requests = Vec::from_iter(requests.try_iter());
        assert_eq!(requests.remove(1).body, requests[1].body, "{service}: the refused message is sent again");
        let mut delivered = String::new();
        for request in requests {
            let text = request.field(pointer);
            assert!(text.starts_with("Quartz ") && text.len() <= max_text_bytes && request.body.len() <= 20_000);
            delivered += text.split_once('\n').unwrap().1;
        }
        assert!(delivered == notices.concat().replace('<', "‹"), "{service}");
        assert_eq!(std::fs::read_dir(desk.path("outbox")).unwrap().count(), 0);
    }
}

#[test]
#[ignore = "needs curl, jq, openssl and Python"]
fn dingtalk_and_feishu_get_their_signatures() {
    // HMAC hashes a key of more than 64 bytes, which DingTalk's secrets are.
    for secret in ["SEC0a/b+c 密钥".to_owned(), "a".repeat(64), format!("SEC{}", "9f".repeat(32))] {
        check_signatures(&secret);
    }
}

fn check_signatures(secret: &str) {
    const SIGN: &str = "import base64, hmac, sys, urllib.parse; \
        sign = base64.b64encode(hmac.digest(sys.argv[1].encode(), sys.argv[2].encode(), 'sha256')).decode(); \
        print(sign, urllib.parse.quote(sign, safe=''), end='')";
    let sign = |key: &str, message: &str| {
        let printed = Command::new("python3").args(["-c", SIGN, key, message]).output().unwrap().stdout;
        String::from_utf8(printed).unwrap().split(' ').map(str::to_owned).collect::<Vec<_>>()
    };
    let post = |service| {
        let desk = with_notifier();
        let requests = webhook(&desk, service, secret, repeat(r#"{"errcode":0,"code":0}"#));
        assert_eq!(shell(desk.write("outbox/1", "news"), "qrtz-notify outbox").stderr, "");
        requests.try_recv().unwrap()
    };
    let is_now = |second: i64| (jiff::Timestamp::now().as_second() - second).abs() < 60;

    let target = post("dingtalk").target;
    let (at_ms, signed) = target.split_once("TOKEN&timestamp=").unwrap().1.split_once("&sign=").unwrap();
    assert!(is_now(at_ms.parse::<i64>().unwrap() / 1000));
    assert_eq!(signed, sign(secret, &format!("{at_ms}\n{secret}"))[1]);

    let request = post("feishu");
    let at_s = request.field("/timestamp");
    assert!(is_now(at_s.parse().unwrap()));
    assert_eq!(request.field("/sign"), sign(&format!("{at_s}\n{secret}"), "")[0]);
}

#[test]
#[ignore = "needs curl, jq, openssl and strace"]
fn no_command_of_the_recipe_has_the_address_the_secret_or_the_signature_in_its_arguments() {
    const SECRET: &str = "SEC-of-the-bot";
    for (service, accepts) in [("dingtalk", ACCEPTS), ("wecom", ACCEPTS), ("feishu", r#"{"code":0}"#), ("slack", "ok")]
    {
        let desk = with_recipe();
        let requests = webhook(&desk, service, SECRET, repeat(accepts));
        let run = shell(&desk, "strace -f -qq -s 100000 -e trace=execve -e signal=none -o commands qrtz-nightly");
        assert_eq!(run.code, 0, "{service}: {}", run.stderr);
        let request = requests.try_recv().unwrap();
        assert!(request.target.starts_with("/hook?access_token=TOKEN"));
        let mut hidden = vec![SECRET.to_owned(), "TOKEN".to_owned(), "127.0.0.1".to_owned()];
        hidden.extend(request.target.split_once("&sign=").map(|(_, signature)| signature.to_owned()));
        hidden.extend((service == "feishu").then(|| request.field("/sign")));
        let commands = std::fs::read_to_string(desk.path("commands")).unwrap();
        assert!(commands.contains(r#"["curl", "#));
        for text in hidden {
            assert_eq!(commands.lines().find(|command| command.contains(&text)), None, "{service}");
        }
    }
}

/// The recipe with the real `rsync`, which takes each host's logs from `hosts/HOST` on the desk. It prints its notices.
fn with_local_hosts() -> Desk {
    let desk = with_recipe();
    for host in ["db1", "db2", "pg1", "pg2"] {
        std::fs::create_dir_all(desk.path(&format!("hosts/{host}"))).unwrap();
    }
    std::fs::rename(desk.path("var/qrtz-digest/logs/db1/slow.log"), desk.path("hosts/db1/slow.log")).unwrap();
    let local_sources = format!(
        "#!/bin/sh\nfor word; do\n  shift\n  case $word in *:/var/log/*) word='{}'/${{word%%:*}}/ ;; esac\n  \
         set -- \"$@\" \"$word\"\ndone\nexec /usr/bin/rsync \"$@\"\n",
        desk.path("hosts").display()
    );
    install(&desk, "rsync", &local_sources);
    install(&desk, "qrtz-notify", "#!/bin/sh\ncat outbox/* && rm outbox/*\n");
    desk
}

fn files_of_db1(desk: &Desk) -> Vec<String> {
    shell(desk, "cd var/qrtz-digest/logs/db1 && find . -type f | cut -c3- | sort")
        .stdout
        .lines()
        .map(str::to_owned)
        .collect()
}

#[test]
#[ignore = "needs rsync"]
fn the_recipe_replaces_and_removes_only_its_own_copies() {
    let desk = with_local_hosts();
    for name in ["app.log", "error.log", "node 1/threads.txt"] {
        desk.write(&format!("var/qrtz-digest/logs/db1/{name}"), "the application's\n");
    }
    for name in ["error.log", "old/慢 日志.1", "slow.log.7"] {
        desk.write(&format!("hosts/db1/{name}"), "the host's\n");
    }
    let notice = shell(&desk, "qrtz-nightly").stdout;
    assert!(
        notice.contains("logs/db1, so rename them: error.log") && notice.contains("poll-full-scan (db1"),
        "{notice}"
    );
    assert_eq!(
        files_of_db1(&desk),
        ["app.log", "error.log", "node 1/threads.txt", "old/慢 日志.1", "slow.log", "slow.log.7", "tonight.snapshot"]
    );

    shell(&desk, "mv hosts/db1 hosts/away");
    assert!(shell(&desk, "qrtz-nightly").stdout.contains("copy_logs db1 /var/log/mysql failed"));
    assert_eq!(files_of_db1(&desk).len(), 7, "a host that cannot be read loses no copy");

    shell(&desk, "mv hosts/away hosts/db1 && cd hosts/db1 && rm -r error.log old slow.log.7 && mv slow.log slow.log.1");
    assert_eq!(shell(&desk, "qrtz-nightly").stdout, "");
    assert_eq!(files_of_db1(&desk), ["app.log", "error.log", "node 1/threads.txt", "slow.log.1", "tonight.snapshot"]);
    assert_eq!(shell(&desk, "cat var/qrtz-digest/logs/db1/error.log").stdout, "the application's\n");
}

#[test]
#[ignore = "needs rsync"]
fn a_folder_that_was_mirrored_without_a_list_keeps_its_server_and_is_not_read_again() {
    let desk = with_local_hosts();
    let calls = || shell(&desk, "grep -c acquire-triggers var/qrtz-digest/report/queries.csv").stdout;
    assert!(shell(&desk, "qrtz-nightly").stdout.contains("poll-full-scan (db1 jobs"));
    assert_eq!(calls(), "1\n");

    shell(&desk, "rm -r var/qrtz-digest/copied && cd hosts/db1 && gzip -c slow.log >slow.log.1.gz && : >slow.log");
    desk.write("var/qrtz-digest/logs/db1/application.yml", "spring.quartz.job-store-type: jdbc\n");
    assert_eq!(shell(&desk, "qrtz-nightly").stdout, "");
    assert_eq!(calls(), "0\n");
    assert_eq!(files_of_db1(&desk), ["application.yml", "slow.log", "slow.log.1.gz", "tonight.snapshot"]);
    assert_eq!(std::fs::read(desk.path("var/qrtz-digest/logs/db1/slow.log")).unwrap(), b"");
    assert!(shell(&desk, "cut -d, -f1 var/qrtz-digest/report/servers.csv").stdout.contains("\ndb1\n"));
}

/// The recipe with stand-ins for the clients, so that no host is contacted. `db1` lacks the poll's index.
fn with_recipe() -> Desk {
    let desk = with_notifier();
    let now_s = jiff::Timestamp::now().as_second();
    desk.write("etc/qrtz-digest/fleet.toml", on_desk(&desk, &fenced(PAGE, "toml")));
    desk.write("var/qrtz-digest/logs/db1/slow.log", polls_from(now_s - 7200, 50_000));
    install(&desk, "qrtz-nightly", &on_desk(&desk, &shipped("qrtz-nightly")));
    std::os::unix::fs::symlink(BINARY, desk.path("bin/qrtz-digest")).unwrap();
    for (ago_s, host) in (60..).zip(["db1", "db2", "pg1", "pg2"]) {
        desk.write(&format!("output/{host}"), healthy_snapshot_at(now_s - ago_s));
    }
    install(&desk, "rsync", "#!/bin/sh\necho 'Authorized users only' >&2\nexit 24\n");
    for (client, host) in [("mysql", "$3"), ("psql", "$2")] {
        let output = desk.path("output");
        let script =
            format!("#!/bin/sh\necho '[Warning] harmless' >&2\ncat >/dev/null\ncat \"{}/{host}\"\n", output.display());
        install(&desk, client, &script);
    }
    desk
}

#[test]
#[ignore = "needs curl and jq"]
fn the_recipe_tells_news_once_and_keeps_what_it_cannot_deliver() {
    let desk = with_recipe();
    let requests = webhook(&desk, "wecom", "", [REFUSES].into_iter().chain(repeat(ACCEPTS)));
    let crontab = fenced(PAGE, "crontab");
    let line = crontab.lines().last().unwrap().splitn(6, ' ').last().unwrap().replace("/usr/local/", "");
    let night = || {
        let mailed = shell(&desk, &line).stderr;
        (mailed, requests.try_iter().map(|request| request.field("/text/content")).collect::<String>())
    };

    assert!(night().0.contains("45009"));
    let (mailed, posted) = night();
    assert!(mailed.is_empty() && posted.contains("1 new") && posted.contains("poll-full-scan (db1 jobs"), "{posted}");
    assert_eq!(night(), Default::default(), "there is no news, and warnings are none");
    assert!(desk.path("var/prometheus/node-exporter/qrtz-digest.prom").exists());

    install(&desk, "rsync", "#!/bin/sh\necho 'Connection refused' >&2\nexit 255\n");
    assert!(night().1.contains("copy_logs db1 /var/log/mysql failed: Connection refused"));
    install(&desk, "rsync", "#!/bin/sh\n");
    desk.write("var/qrtz-digest/history.db", "x");
    let posted = night().1;
    assert!(posted.starts_with("Quartz") && posted.contains("it is damaged"), "{posted}");
}

#[test]
#[ignore = "needs flock"]
fn the_recipe_for_mail_waits_for_a_mailer_that_works() {
    let desk = with_recipe();
    install(
        &desk,
        "qrtz-nightly",
        &on_desk(&desk, &shipped("qrtz-nightly")).replace("qrtz-notify outbox", &fenced(PAGE, "shell")),
    );
    install(&desk, "mail", "#!/bin/sh\ncat >/dev/null\nexit 75\n");
    assert_eq!(shell(&desk, "qrtz-nightly").code, 75);
    install(&desk, "mail", "#!/bin/sh\necho \"$2\"\ncat\n");
    assert!(shell(&desk, "qrtz-nightly").stdout.contains("poll-full-scan (db1 jobs"));
    assert_eq!(shell(&desk, "qrtz-nightly").stdout, "");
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
    desk.write("rules.yml", shipped("alerts.yml"));
    desk.write("test.yml", serde_json::json!({"rule_files": ["rules.yml"], "tests": tests}).to_string());
    for line in ["promtool check metrics <qrtz.prom", "promtool check rules rules.yml", "promtool test rules test.yml"]
    {
        let run = shell(&desk, line);
        assert_eq!(run.code, 0, "{line}: {}{}", run.stdout, run.stderr);
    }
}
