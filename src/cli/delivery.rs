//! Prints what an unattended run has to say, and sees to it that nothing is lost if nobody reads it.

use std::io::{self, Write};
use std::path::Path;

use super::output::write_problem;
use super::settings::Settings;
use super::stores::Stores;
use crate::lang::say;
use crate::report::{self, Report};

pub enum Delivery {
    Done,
    /// The history holds the text for the next run. This is the message that says so.
    Kept(String),
}

/// An error means that the text was neither printed nor kept, so the run must save nothing.
pub fn tell(report: &Report, settings: &Settings, stores: &Stores) -> Result<Delivery, String> {
    let lang = report.wording.lang;
    let news = match () {
        () if settings.prints_only_changes => report::notice(report, &settings.out),
        () if settings.is_quiet && !report.is_clean() => report::summary(report, &settings.out),
        () if settings.is_quiet => String::new(),
        // Someone who runs it by hand does not take what is meant for the mail.
        () => return Ok(Delivery::Done),
    };
    let mut undelivered = stores.undelivered()?;
    let mut stdout = io::stdout();
    let Err(error) = stdout.write_all(format!("{undelivered}{news}").as_bytes()).and_then(|()| stdout.flush()) else {
        return stores.set_undelivered("").map(|_| Delivery::Done);
    };
    if !news.is_empty() {
        let at = report.wording.time(settings.now_us);
        let title =
            say!(lang, "This Quartz notice of {at} was not delivered then.", "以下是 {at} 未送达的 Quartz 通知。");
        undelivered += &format!("{title}\n{news}\n");
    }
    let problem = write_problem(Path::new("stdout"), &error, lang);
    if stores.set_undelivered(&undelivered)? {
        let message =
            say!(lang, "{problem}; the next run will print the notice", "{problem}；下次运行会再次输出该通知");
        return Ok(Delivery::Kept(message));
    }
    // With nothing saved for the next run, a closed pipe, as after `| head`, loses nothing.
    let saves_nothing = settings.baseline_folder.is_none() && settings.state.is_none();
    if saves_nothing && error.kind() == io::ErrorKind::BrokenPipe { Ok(Delivery::Done) } else { Err(problem) }
}
