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
    com.github.pagehelper. com.github.yulichang. tk.mybatis. com.querydsl. \
    com.jcraft. software.amazon. ch.qos. cn.hutool. io.netty. io.grpc. io.lettuce. io.undertow. io.micrometer. \
    io.opentelemetry. redis.clients. reactor. okhttp3. okio. feign. retrofit2. net.sf. \
    System. Microsoft. Quartz. Npgsql. MySqlConnector. MySql. Dapper. Polly.";

/// The platform's frames between a call by reflection and the method that it calls.
const REFLECTION: [&str; 4] = ["java.lang.reflect.", "jdk.internal.reflect.", "sun.reflect.", "java.lang.invoke."];
/// The helpers of Spring, Hutool and Commons through which a dispatcher makes such a call.
const REFLECTION_HELPERS: [&str; 3] = ["ReflectionUtils", "ReflectUtil", "MethodUtils"];
/// Spring's own dispatcher, which `MethodInvokingJobDetailFactoryBean` uses.
const SPRING_DISPATCHER: &str = "org.springframework.util.MethodInvoker";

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

fn is_applications(class: &str) -> bool {
    !LIBRARIES.split(' ').any(|library| class.starts_with(library))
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
        self.method == method && simple_name(&self.class) == class
    }

    pub fn is_in_method_of(&self, other: &Self) -> bool {
        self.class == other.class && self.method == other.method
    }

    /// Generated proxies have `$$` in their names, and no line to look at.
    fn is_own(&self) -> bool {
        !self.is_proxy() && is_applications(&self.class)
    }

    pub fn is_drivers(&self) -> bool {
        ["org.postgresql.", "com.mysql.", "org.mariadb."].iter().any(|driver| self.class.starts_with(driver))
    }

    fn is_proxy(&self) -> bool {
        self.class.contains("$$") || simple_name(&self.class).starts_with("$Proxy")
    }

    fn is_reflection(&self) -> bool {
        REFLECTION.iter().any(|package| self.class.starts_with(package))
            || REFLECTION_HELPERS.contains(&simple_name(&self.class))
    }

    /// .NET names the state machine of an async method after the class that has the method.
    fn declaring_class(&self) -> &str {
        self.class.split(['+', '<']).next().unwrap_or_default().trim_end_matches('.')
    }

    pub fn text(&self) -> String {
        format!("{}.{}({})", self.class, self.method, self.place.as_deref().unwrap_or_default())
    }
}

/// A place in the application's own code: its innermost frames, innermost first. Empty if a stack has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Code(pub Vec<Frame>);

impl Code {
    /// A dispatcher's frames are the same for every task, so they are left out.
    pub fn of(stack: &[Frame]) -> Self {
        let inner = dispatch(stack).map_or(stack, |dispatch| &stack[..=dispatch.callee]);
        let mut frames: Vec<&Frame> = inner.iter().filter(|frame| frame.is_own()).collect();
        // A method that wraps an exception stands in the trace twice.
        frames.dedup_by(|outer, inner| outer.is_in_method_of(inner));
        Self(frames.into_iter().take(KEPT_FRAMES).cloned().collect())
    }
}

pub fn simple_name(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or_default()
}

/// A table of runs often names a task by its bean, which by Spring's default is its class without the package.
pub fn is_same_task(one: &str, other: &str) -> bool {
    let has_packages = one.contains('.') && other.contains('.');
    one == other || (!has_packages && simple_name(one).eq_ignore_ascii_case(simple_name(other)))
}

/// A call by reflection from a dispatcher to a task.
struct Dispatch<'a> {
    /// The indexes of the frame that was called, and of the dispatcher's.
    callee: usize,
    caller: usize,
    task: &'a str,
}

/// The innermost one. A framework's proxies call the application by reflection too, and are no dispatchers.
fn dispatch(stack: &[Frame]) -> Option<Dispatch<'_>> {
    (0..stack.len()).filter(|&index| stack[index].is("Method", "invoke")).find_map(|index| {
        let callee = stack[..index].iter().rposition(|frame| !frame.is_reflection())?;
        let caller = index + stack[index..].iter().position(|frame| !frame.is_reflection())?;
        let is_interceptor = matches!(&*stack[caller].method, "invoke" | "intercept")
            && stack.get(caller + 1).is_some_and(Frame::is_proxy);
        let is_dispatcher = (stack[caller].is_own() && !is_interceptor) || stack[caller].class == SPRING_DISPATCHER;
        Some(Dispatch { callee, caller, task: called_class(&stack[..=callee]).filter(|_| is_dispatcher)? })
    })
}

/// The application's class that the outermost frame is of, or is a proxy of.
fn called_class(stack: &[Frame]) -> Option<&str> {
    let called = stack.last()?;
    match called.class.split_once("$$") {
        Some((class, _)) => is_applications(class).then_some(class),
        None if called.is_proxy() => {
            stack.iter().rfind(|frame| frame.is_own() && frame.method == called.method).map(Frame::declaring_class)
        }
        None => called.is_own().then(|| called.declaring_class()),
    }
}

/// The class that a dispatcher calls, or else the job's class.
pub fn task(stack: &[Frame]) -> Option<String> {
    dispatch(stack).map(|dispatch| dispatch.task.to_owned()).or_else(|| job_class(stack))
}

/// A frame names the class that declares a method, and `execute` is often declared by a base class of all jobs.
/// So the innermost class that is named like a job is taken, and otherwise the outermost of the application's classes.
pub fn job_class(stack: &[Frame]) -> Option<String> {
    let outer = dispatch(stack).map_or(stack, |dispatch| &stack[dispatch.caller..]);
    let frames: Vec<&Frame> = outer.iter().filter(|frame| frame.is_own()).collect();
    let index = frames.iter().position(|frame| frame.declaring_class().ends_with("Job"));
    let index = index.or(frames.len().checked_sub(1))?;
    // A class that calls itself abstract leaves the work to a method of its subclass, such as `doExecute`.
    let is_base = ["Abstract", "Base"].iter().any(|word| simple_name(&frames[index].class).starts_with(word));
    let subclass = frames[..index].last().filter(|frame| is_base && frame.method.to_lowercase().contains("execute"));
    Some(subclass.unwrap_or(&frames[index]).declaring_class().to_owned())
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
