//! Starting other programs, and making sure that they end.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// Only a hang takes this long, even on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// What the command prints, or its complaint.
pub fn attempt(command: &mut Command, input: &str) -> Result<String, String> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).and_then(|()| file.rewind()).unwrap();
    let output = command.stdin(file).output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

pub fn output(command: &mut Command, input: &str) -> String {
    attempt(command, input).unwrap_or_else(|complaint| panic!("{command:?} failed: {complaint}\n{input}"))
}

/// Whether `condition` came to hold.
pub fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if condition() {
            return true;
        }
        // InnoDB refreshes its table of transactions only after 0.1 s without a reader.
        std::thread::sleep(Duration::from_millis(200));
    }
    false
}

/// A program that ends when its input closes: when this is dropped, or when the test is killed.
pub struct Tethered(pub Child);

impl Tethered {
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.stdin(Stdio::piped()).spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")))
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        // `wait` closes the input first.
        let _ = self.0.wait();
    }
}

/// A server reads no input, so a shell does that for it, and then sends it `signal`.
pub fn until_input_closes(server: impl AsRef<OsStr>, signal: &str) -> Command {
    let mut command = Command::new("sh");
    command
        .args(["-c", &format!("trap '' INT TERM HUP; \"$@\" & read -r _; kill -{signal} $!; wait"), "sh"])
        .arg(server);
    command
}
