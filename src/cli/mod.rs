//! The edge: flags, the clock, the terminal and the exit code. Nothing here knows a log format.

mod analyze;
mod args;
mod config;
mod delivery;
mod explain;
mod moment;
mod output;
mod progress;
mod publish;
mod read;
mod settings;
mod setup;
mod snapshot;
mod stores;
mod threshold;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::lang::say;
use args::{Cli, Command};
use output::{Exit, complain, print};

/// Runs the command line in `arguments`, the first of which is the program's name.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> ExitCode {
    let exit = match Cli::try_parse_from(arguments) {
        Ok(cli) => execute(cli).unwrap_or_else(|message| {
            complain(&message);
            Exit::NoReport
        }),
        Err(usage) => {
            _ = usage.print();
            if usage.use_stderr() { Exit::NoReport } else { Exit::Done }
        }
    };
    ExitCode::from(exit as u8)
}

/// An error is a message for the user.
fn execute(Cli { command, lang: given_lang }: Cli) -> Result<Exit, String> {
    let lang = given_lang.unwrap_or_default();
    let text = match command {
        Command::Analyze(flags) => {
            return analyze::run(&settings::Settings::new(*flags, given_lang, jiff::Timestamp::now())?);
        }
        Command::Explain { name } => explain::explain(name.as_deref(), lang).ok_or_else(|| {
            let name = name.unwrap_or_default();
            say!(
                lang,
                "{name:?} is not a rule, an operation or a table; `qrtz-digest explain` lists them",
                "{name:?} 不是规则、操作或表；`qrtz-digest explain` 可列出全部名称"
            )
        })?,
        Command::Snapshot(flags) => snapshot::script(&flags, lang)?,
        Command::Setup { server } => setup::setup(server, lang),
        Command::Man { folder } => {
            clap_mangen::generate_to(Cli::command(), &folder)
                .map_err(|error| format!("{}: {error}", folder.display()))?;
            String::new()
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "qrtz-digest", &mut script);
            String::from_utf8_lossy(&script).into_owned()
        }
    };
    print(&text);
    Ok(Exit::Done)
}
