//! Stack frames of Java and .NET, and which of them are the application's own.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::pattern;

/// The innermost of the application's frames is often a helper that everything calls, so its callers are kept too.
const KEPT_FRAMES: usize = 3;

/// The platform, and the libraries that commonly stand between an application's code and a socket or a lock.
const LIBRARIES: &str = "java. javax. jakarta. jdk. sun. com.sun. kotlin. kotlinx. scala. groovy. org.codehaus. \
    org.quartz. org.springframework. org.aspectj. org.apache. org.eclipse. org.hibernate. org.mybatis. org.jooq. \
    org.jboss. org.postgresql. org.mariadb. org.slf4j. org.redisson. com.mysql. com.zaxxer. com.alibaba.druid. \
    com.mchange. com.baomidou. com.p6spy. com.google. com.fasterxml. com.amazonaws. com.rabbitmq. com.mongodb. \
    com.jcraft. software.amazon. ch.qos. cn.hutool. io.netty. io.grpc. io.lettuce. io.undertow. io.micrometer. \
    io.opentelemetry. redis.clients. reactor. okhttp3. okio. feign. retrofit2. net.sf. \
    System. Microsoft. Quartz. Npgsql. MySqlConnector. MySql. Dapper. Polly.";

/// Java may put a class loader and a module before the class, and a module before the file. .NET puts a path after it.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u) ^ (?:[\w.@-]*/){0,2} (?<class>[A-Za-z_][\w$.`+<>]{0,300}) (?:/0x[0-9a-f]+)? \. (?<method>[\w$<>`\[\],]{1,200}) \(
          (?: (?:[\w.@+-]*/){0,2} (?<file>[\w$]{1,200}\.[a-z]{2,6}) : (?<line>\d{1,9}) \) )?",
    )
});
static DOTNET_PLACE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)[/\\](?<file>[\w.]{1,200}\.(?:cs|vb|fs)):line (?<line>\d{1,9})\s*$"));

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub class: String,
    pub method: String,
    /// Such as `ExportJob.java:8`.
    pub place: Option<String>,
}

impl Frame {
    /// `text` is what follows `at`.
    pub fn parse(text: &str) -> Option<Self> {
        let frame = FRAME.captures(text)?;
        let place_in = |found: &regex::Captures| Some(format!("{}:{}", found.name("file")?.as_str(), &found["line"]));
        let place = place_in(&frame).or_else(|| place_in(&DOTNET_PLACE.captures(text)?));
        Some(Self { class: frame["class"].to_owned(), method: frame["method"].to_owned(), place })
    }

    pub fn of_line(line: &str) -> Option<Self> {
        Self::parse(line.trim_start().strip_prefix("at ")?)
    }

    /// `class` is without its package.
    pub fn is(&self, class: &str, method: &str) -> bool {
        self.method == method && self.class.rsplit('.').next() == Some(class)
    }

    pub fn is_in_method_of(&self, other: &Self) -> bool {
        self.class == other.class && self.method == other.method
    }

    /// Generated proxies have `$$` in their names, and no line to look at.
    fn is_own(&self) -> bool {
        !self.class.contains("$$") && !LIBRARIES.split(' ').any(|library| self.class.starts_with(library))
    }

    pub fn text(&self) -> String {
        format!("{}.{}({})", self.class, self.method, self.place.as_deref().unwrap_or_default())
    }
}

/// A place in the application's own code: its innermost frames, innermost first. Empty if a stack has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Code(pub Vec<Frame>);

impl Code {
    pub fn of(stack: &[Frame]) -> Self {
        Self(stack.iter().filter(|frame| frame.is_own()).take(KEPT_FRAMES).cloned().collect())
    }
}

/// A frame names the class that declares a method, and `execute` is often declared by a base class of all jobs.
/// So the innermost class that is named like a job is taken, and otherwise the outermost of the application's classes.
pub fn job_class(stack: &[Frame]) -> Option<String> {
    let own = stack.iter().filter(|frame| frame.is_own());
    let mut classes = own.map(|frame| frame.class.split(['+', '<']).next().unwrap_or_default().trim_end_matches('.'));
    classes.clone().find(|class| class.ends_with("Job")).or_else(|| classes.next_back()).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_keeps_its_class_method_file_and_line_only() {
        for (line, wanted) in [
            ("\tat shop.Job.work(Job.java:8) ~[app.jar:1.0]", "shop.Job.work(Job.java:8)"),
            ("\tat app//shop.Job.work(Job.java:8)", "shop.Job.work(Job.java:8)"),
            ("\tat java.base@17.0.2/java.net.Socket.read(Socket.java:9)", "java.net.Socket.read(Socket.java:9)"),
            ("\tat java.net.Socket.read(java.base@17.0.15/Socket.java:9)", "java.net.Socket.read(Socket.java:9)"),
            ("\tat java.lang.Object.wait(Native Method)", "java.lang.Object.wait()"),
            ("   at Shop.Job.Execute(IContext secret) in /home/ann/Job.cs:line 12", "Shop.Job.Execute(Job.cs:12)"),
        ] {
            assert_eq!(Frame::of_line(line).unwrap().text(), wanted);
        }
        assert_eq!(Frame::of_line("  at the office of ann@example.org (today)"), None);
    }
}
