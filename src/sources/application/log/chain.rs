//! A record's message and its chain of exceptions, as Java, .NET and their logging libraries print one.
//!
//! Most of a trace is frames. They are only stepped over here, and read when a question needs them.

use std::sync::LazyLock;

use memchr::memmem::{self, Finder};

use crate::sources::application::stack::{
    FrameText, MAX_NAME_BYTES, after_frame_word, is_name, lines, simple_name, unindented,
};

/// What stands before the cause of the exception above. .NET writes the arrow.
const CAUSE_MARKS: [&str; 3] = ["Caused by: ", "---> ", "Caused By: "];
/// What logback's `%rootException` and Dropwizard write before the exception around the one above.
const WRAPPER_MARKS: [&str; 2] = ["Wrapped by: ", "Causing: "];
/// Quartz, Spring and .NET also name a cause inside a message.
const INLINE_MARKS: [&str; 3] = ["[See nested exception: ", "nested exception is ", " ---> "];

/// Real chains have a few. The limit keeps a damaged line from costing more than its length.
const MAX_INLINE_CAUSES: usize = 32;

/// One exception.
#[derive(Clone, Copy, Default)]
pub struct Link<'a> {
    /// It is empty for frames that stand under no exception.
    pub class: &'a str,
    /// The class and the message, which can have several lines.
    pub heading: &'a str,
    pub frames: &'a str,
}

pub struct Chain<'a> {
    /// The logger's own message, with what its layout put before it. A pasted trace may have none.
    pub message: &'a str,
    /// Outermost first.
    pub links: Vec<Link<'a>>,
    /// The message and each link's heading.
    pub words: String,
    /// Every line that is no frame.
    pub prose: String,
}

/// The qualified class that the text starts with, if what follows it can be an exception's message.
fn leading_class(text: &str) -> Option<&str> {
    let opening = &text[..text.floor_char_boundary(MAX_NAME_BYTES + 1)];
    let (class, rest) = text.split_at(opening.find([':', ' ', ']', '\n', '\r']).unwrap_or(opening.len()));
    let is_class = is_name(class) && class.contains('.') && simple_name(class).starts_with(char::is_uppercase);
    (is_class && (!rest.starts_with(' ') || rest.starts_with(" (") || rest.starts_with(" ["))).then_some(class)
}

/// Where no mark announces an exception, only its name tells it from a logger.
fn leading_exception(text: &str) -> Option<&str> {
    leading_class(text).filter(|class| is_named_as_exception(class))
}

fn is_named_as_exception(class: &str) -> bool {
    ["Exception", "Error", "Throwable"].iter().any(|end| class.ends_with(end))
}

/// Where the first exception starts in a message. JBoss's and NLog's layouts put it on the message's own line.
fn exception_within(message: &str) -> Option<usize> {
    static NAME_END: LazyLock<Finder> = LazyLock::new(|| Finder::new("Exception"));
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"._$".contains(byte);
    let start_of =
        |end: usize| end - message.as_bytes()[..end].iter().rev().take(200).take_while(|byte| is_in_name(byte)).count();
    NAME_END.find_iter(message.as_bytes()).map(start_of).find(|&start| leading_exception(&message[start..]).is_some())
}

/// Whether a line starts with an exception, as the first of a pasted trace does.
pub fn starts_trace(line: &str) -> bool {
    leading_exception(unindented(line)).is_some()
}

enum Line<'a> {
    Frame,
    /// Each of these three has the exception's heading, and its class.
    Exception(&'a str, &'a str),
    Cause(&'a str, &'a str),
    Wrapper(&'a str, &'a str),
    Suppressed,
    Other,
}

impl<'a> Line<'a> {
    fn of(line: &'a str) -> Self {
        if line.starts_with("\tat ") || after_frame_word(line).is_some_and(|rest| rest.contains('(')) {
            return Self::Frame;
        }
        let line = unindented(line);
        let after = |marks: &[&str]| {
            let heading = marks.iter().find_map(|mark| line.strip_prefix(mark))?;
            Some((heading, leading_class(heading).unwrap_or_default()))
        };
        let uncaught = line.strip_prefix("Exception in thread \"").and_then(|rest| rest.split_once("\" "));
        let heading = uncaught.map_or(line, |(_, heading)| heading);
        if let Some((heading, class)) = after(&CAUSE_MARKS) {
            Self::Cause(heading, class)
        } else if let Some((heading, class)) = after(&WRAPPER_MARKS) {
            Self::Wrapper(heading, class)
        } else if line.starts_with("Suppressed: ") {
            Self::Suppressed
        } else {
            leading_exception(heading).map_or(Self::Other, |class| Self::Exception(heading, class))
        }
    }
}

/// Where the parts of a link lie in the text, while its lines are read.
#[derive(Default)]
struct Bounds<'a> {
    class: &'a str,
    start: usize,
    frames_start: Option<usize>,
    end: usize,
}

impl<'a> Chain<'a> {
    /// The first chain of a text, and what follows it. Traces that were printed to the console or pasted follow each
    /// other within one record.
    pub fn first(text: &'a str) -> (Self, &'a str) {
        let mut message = Bounds::default();
        let mut bounds = Vec::<Bounds>::new();
        let mut is_root_first = false;
        let mut suppressed_indent = None;
        let mut announces_cause = false;
        let mut prose = String::new();
        let mut start = 0;
        for line in lines(text) {
            let end = start + line.len();
            let indent = || line.len() - unindented(line).len();
            let has_frames = bounds.last().unwrap_or(&message).frames_start.is_some();
            let kind = Line::of(line);
            let is_frame = matches!(kind, Line::Frame);
            match kind {
                Line::Suppressed => suppressed_indent = suppressed_indent.or(Some(indent())),
                // In a paste that has lost its indentation, a cause is more likely the chain's than the suppressed one's.
                _ if suppressed_indent.is_some_and(|suppressed| indent() >= suppressed.max(1)) => {}
                Line::Exception(..) if has_frames && !announces_cause => break,
                kind @ (Line::Exception(heading, class)
                | Line::Cause(heading, class)
                | Line::Wrapper(heading, class)) => {
                    is_root_first |= matches!(kind, Line::Wrapper(..));
                    suppressed_indent = None;
                    announces_cause = false;
                    bounds.push(Bounds { class, start: end - heading.len(), frames_start: None, end });
                }
                // The link's frames have ended before its suppressed exceptions.
                _ if suppressed_indent.is_some() => {}
                _ => {
                    let last = bounds.last_mut().unwrap_or(&mut message);
                    last.end = end;
                    last.frames_start = last.frames_start.or(is_frame.then_some(start));
                    // Quartz 1.x has such a line, and no mark on the cause itself.
                    announces_cause |= line.starts_with("* Nested Exception");
                }
            }
            if !is_frame {
                prose.extend([line, "\n"]);
            }
            start = end + 1;
        }
        let (text, rest) = text.split_at(start.min(text.len()));
        (Self { prose, ..Self::of_parts(text, &message, &bounds, is_root_first) }, rest)
    }

    fn of_parts(text: &'a str, message: &Bounds<'a>, bounds: &[Bounds<'a>], is_root_first: bool) -> Self {
        let link = |&Bounds { class, start, frames_start, end }: &Bounds<'a>| {
            let (heading, frames) = text[start..end].split_at(frames_start.unwrap_or(end) - start);
            Link { class, heading, frames }
        };
        let Link { heading: message, frames, .. } = link(message);
        let mut links = Vec::new();
        if !frames.is_empty() || bounds.is_empty() {
            let heading = exception_within(message).map_or("", |start| &message[start..]);
            let first = Link { class: leading_class(heading).unwrap_or_default(), heading, frames };
            links.extend((!heading.is_empty() || !frames.is_empty()).then_some(first));
        }
        links.extend(bounds.iter().map(link));
        if is_root_first {
            links.reverse();
        }
        let words =
            Vec::from_iter([message].into_iter().chain(bounds.iter().map(|bounds| link(bounds).heading))).join("\n");
        if let Some(&root) = links.last() {
            let mut starts: Vec<usize> = INLINE_MARKS
                .iter()
                .flat_map(|mark| {
                    root.heading.match_indices(mark).map(|(start, mark)| start + mark.len()).take(MAX_INLINE_CAUSES)
                })
                .collect();
            starts.sort_unstable();
            let causes = starts.into_iter().map(|start| &root.heading[start..]);
            links.extend(
                causes.filter_map(|heading| Some(Link { class: leading_class(heading)?, heading, frames: "" })),
            );
        }
        Self { message, links, words, prose: String::new() }
    }

    pub fn says(&self, phrase: &str) -> bool {
        self.words.contains(phrase)
    }

    /// The class of the innermost cause. A message can look like a cause, and hold a user's data in the place of a class.
    /// So a cause counts only if it is named as an exception, or if frames stand between it and every message before it.
    pub fn root_class(&self) -> Option<String> {
        let follows_frames = |index: usize| index == 0 || !self.links[index - 1].frames.is_empty();
        let is_class = |&(index, link): &(usize, &Link)| {
            is_named_as_exception(link.class)
                || (!link.class.is_empty() && !link.frames.is_empty() && follows_frames(index))
        };
        self.links.iter().enumerate().rfind(is_class).map(|(_, link)| link.class.to_owned())
    }

    /// `classes` are without their packages.
    pub fn has_class(&self, classes: &[&str]) -> bool {
        self.links.iter().any(|link| classes.contains(&simple_name(link.class)))
    }

    /// `part` is a part of a frame's text.
    pub fn passes_through(&self, part: &str) -> bool {
        self.links.iter().any(|link| link.passes_through(part))
    }

    /// The frames of all causes, innermost first. A cause leaves out those that it shares with the exception around it.
    pub fn stack(&self) -> Vec<FrameText<'a>> {
        self.links.iter().rev().flat_map(Link::frames).collect()
    }
}

impl<'a> Link<'a> {
    pub fn frames(&self) -> impl Iterator<Item = FrameText<'a>> + use<'a> {
        lines(self.frames).filter_map(FrameText::of_line)
    }

    pub fn passes_through(&self, part: &str) -> bool {
        memmem::find(self.frames.as_bytes(), part.as_bytes()).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(text: &str) -> (Option<String>, Vec<&str>) {
        let (chain, _) = Chain::first(text);
        (chain.root_class(), chain.stack().iter().map(|frame| frame.method).collect())
    }

    #[test]
    fn each_way_to_print_a_chain_gives_its_root_and_its_frames() {
        for text in [
            "Failed\na.OuterException: x\n\tat a.B.outer(B.java:1)\nCaused by: a.RootError: y\nmore\n\tat a.B.inner(B.java:2)\n\t... 1 more",
            "Failed: a.OuterException: x\n at a.B.outer(B.java:1)\n\n Caused by: a.RootError\n at a.B.inner(B.java:2)",
            "a.OuterException: x\n\tat a.B.outer(B.java:1)\n\tSuppressed: a.CloseException\n\t\tat a.B.close(B.java:3)\n\
             \tCaused by: a.OtherException\n\t\tat a.B.other(B.java:4)\nCaused by: a.RootError\n\tat a.B.inner(B.java:2)",
            "Failed\n! a.FirstException: x [See nested exception: a.RootError: y]\n! at a.B.inner(B.java:2)\n\
             ! Causing: a.OuterException: x\n! at a.B.outer(B.java:1)",
            "a.OuterException: x\n\tat a.B.outer(B.java:1)\nCaused by: a.RootError\n\tat a.B.inner(B.java:2)\n\
             \tSuppressed: a.CloseException\n\t\tat a.B.close(B.java:3)\n",
            "a.OuterException: x ---> a.RootError: y\n   at a.B.inner()\n   --- End of inner exception stack trace ---\n   at a.B.outer()",
            "a.OuterException: x\n ---> a.RootError (0x80004005): y\n   at a.B.inner()\n   at a.B.outer()",
        ] {
            assert_eq!(outline(text), (Some("a.RootError".to_owned()), vec!["inner", "outer"]), "{text}");
        }
    }

    #[test]
    fn a_message_that_looks_like_a_cause_gives_no_class() {
        let frame = "\n\tat a.B.run(B.java:1)";
        let root = |text: String| Chain::first(&text).0.root_class().unwrap();
        assert_eq!(root(format!("a.MoveException: to ---> ann.Smith{frame}")), "a.MoveException");
        assert_eq!(root(format!("a.MoveException: x\nCaused by: ann.Smith{frame}")), "a.MoveException");
        assert_eq!(
            root(format!("a.MoveException: x{frame}\nCaused by: a.Client$NotFound{frame}")),
            "a.Client$NotFound"
        );
    }

    #[test]
    fn a_paste_without_indentation_keeps_the_cause_after_a_suppressed_exception() {
        let text = "a.OuterException\nat a.B.outer(B.java:1)\nSuppressed: a.CloseException\nat a.B.close(B.java:3)\n\
                    Caused by: a.RootError\nat a.B.inner(B.java:2)";
        assert_eq!(outline(text), (Some("a.RootError".to_owned()), vec!["inner", "outer"]));
    }

    #[test]
    fn a_second_trace_is_no_cause_of_the_first() {
        let second = "a.SecondException: y\n\tat a.B.second(B.java:2)\n";
        let text = format!("a.FirstException: x\n\tat a.B.first(B.java:1)\n\n{second}");
        let (chain, rest) = Chain::first(&text);
        assert_eq!((chain.root_class().as_deref(), rest), (Some("a.FirstException"), second));
    }
}
