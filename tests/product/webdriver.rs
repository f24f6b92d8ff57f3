//! A headless browser, driven through its WebDriver server on the loopback address.

use std::io::Write;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

/// The key under which the WebDriver standard returns an element's id.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
/// WebDriver's codes for Ctrl and for letting go of it.
pub const SELECT_ALL_AND_PASTE: &str = "\u{E009}av\u{E000}";

pub struct Browser {
    pub name: &'static str,
    driver: Child,
    url: String,
}

/// Each is started when its turn comes.
pub fn browsers() -> impl Iterator<Item = Browser> {
    [Browser::chromium, Browser::firefox].into_iter().map(|start| start())
}

fn output_for(command: &mut Command, input: &[u8]) -> Vec<u8> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap().stdout
    })
}

impl Browser {
    fn chromium() -> Self {
        let mut flags = vec!["--headless", "--disable-gpu", "--disable-quic", "--disable-component-update"];
        // Chromium refuses to start as root with its sandbox on.
        flags.extend((Command::new("id").arg("-u").output().unwrap().stdout == b"0\n").then_some("--no-sandbox"));
        Self::start("Chromium", Command::new("chromedriver"), json!({ "goog:chromeOptions": { "args": flags } }))
    }

    fn firefox() -> Self {
        let mut driver = Command::new("geckodriver");
        driver.arg("--websocket-port=0");
        Self::start("Firefox", driver, json!({ "moz:firefoxOptions": { "args": ["-headless"] } }))
    }

    fn start(name: &'static str, mut driver: Command, capabilities: Value) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let driver = driver.arg(format!("--port={port}")).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let driver = driver.unwrap_or_else(|error| panic!("no WebDriver for {name}: {error}"));
        let mut browser = Self { name, driver, url: format!("http://127.0.0.1:{port}/session") };
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": capabilities } }));
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.post("/window/rect", json!({ "width": 1280, "height": 900 }));
        browser
    }

    fn curl(&self, path: &str) -> Command {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--noproxy", "*", "--max-time", "300"]).arg(format!("{}{path}", self.url));
        curl
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let mut curl = self.curl(path);
        // The driver takes a moment to start listening.
        curl.args(["--retry", "30", "--retry-delay", "1", "--retry-connrefused"]).args(["--json", "@-"]);
        let answer = output_for(&mut curl, body.to_string().as_bytes());
        let mut answer: Value = serde_json::from_slice(&answer).unwrap_or_else(|_| panic!("{} {path}", self.name));
        assert!(answer["value"].get("error").is_none(), "{} {path}: {answer}", self.name);
        answer["value"].take()
    }

    pub fn open(&self, file: &Path) {
        self.post("/url", json!({ "url": format!("file://{}", file.display()) }));
    }

    pub fn back(&self) {
        self.post("/back", json!({}));
    }

    /// Runs the body of a function in the page, and waits if it returns a promise.
    pub fn run(&self, script: &str) -> Value {
        self.post("/execute/sync", json!({ "script": script, "args": [] }))
    }

    fn act(&self, selector: &str, action: &str, body: Value) {
        let element = self.post("/element", json!({ "using": "css selector", "value": selector }));
        self.post(&format!("/element/{}/{action}", element[ELEMENT].as_str().unwrap()), body);
    }

    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    /// Replaces what the field holds.
    pub fn enter(&self, selector: &str, keys: &str) {
        self.act(selector, "clear", json!({}));
        self.act(selector, "value", json!({ "text": keys }));
    }

    /// The text of each sheet of A4.
    pub fn print(&self) -> Vec<String> {
        let encoded = self.post("/print", json!({ "page": { "width": 21, "height": 29.7 } }));
        let pdf = output_for(Command::new("base64").arg("-d"), encoded.as_str().unwrap().as_bytes());
        let text = output_for(Command::new("pdftotext").args(["-layout", "-", "-"]), &pdf);
        String::from_utf8_lossy(&text).split_terminator('\u{c}').map(str::to_owned).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = self.curl("").args(["--request", "DELETE"]).output();
        _ = self.driver.kill();
        _ = self.driver.wait();
    }
}
