//! psql at a terminal, where it takes pasted text as one line.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use crate::process::{Tethered, eventually};
use crate::server::Server;

/// A terminal puts these around pasted text.
const PASTE: [&str; 2] = ["\x1b[200~", "\x1b[201~"];

/// Pastes `text` into psql in the database `postgres`, presses Enter, and returns all that the screen showed.
pub fn paste(server: &Server, text: &str) -> String {
    let psql = server.tool("psql");
    let words: Vec<_> =
        [psql.get_program()].into_iter().chain(psql.get_args()).map(|word| word.to_str().unwrap()).collect();
    let mut terminal = Command::new("script");
    terminal.env_clear().env("TERM", "xterm").env("PSQL_HISTORY", server.path("history")).stdout(Stdio::piped());
    let mut session =
        Tethered::spawn(terminal.args(["-qc", &format!("{} -X -P pager=off", words.join(" ")), "/dev/null"]));
    let screen = Arc::new(Mutex::new(String::new()));
    let mut output = session.0.stdout.take().unwrap();
    let written = Arc::clone(&screen);
    std::thread::spawn(move || {
        let mut bytes = [0; 4096];
        while let Ok(length @ 1..) = output.read(&mut bytes) {
            written.lock().unwrap().push_str(&String::from_utf8_lossy(&bytes[..length]));
        }
    });
    // psql asks the terminal to mark pasted text each time it waits for a line.
    let is_at_prompt = |number| eventually(|| screen.lock().unwrap().matches("\x1b[?2004h").count() >= number);
    let keyboard = session.0.stdin.as_mut().unwrap();
    assert!(is_at_prompt(1), "{screen:?}");
    write!(keyboard, "{}{text}{}\r", PASTE[0], PASTE[1]).unwrap();
    assert!(is_at_prompt(2), "{screen:?}");
    keyboard.write_all(b"\\q\r").unwrap();
    screen.lock().unwrap().clone()
}
