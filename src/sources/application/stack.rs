//! Stack frames of Java and .NET, and which of them are the application's own.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// The innermost of the application's frames is often a helper that everything calls, so its callers are kept too.
const KEPT_FRAMES: usize = 3;

/// The platform, and the libraries that commonly stand between an application's code and a socket or a lock.
const LIBRARIES: &str = "java. javax. jakarta. jdk. sun. com.sun. kotlin. kotlinx. scala. groovy. org.codehaus. \
    org.quartz. org.springframework. org.aspectj. org.apache. org.eclipse. org.hibernate. org.mybatis. org.jooq. \
    org.jboss. org.postgresql. org.mariadb. org.slf4j. org.redisson. com.mysql. com.zaxxer. com.alibaba.druid. \
    com.mchange. com.baomidou. com.p6spy. com.google. com.fasterxml. com.amazonaws. com.rabbitmq. com.mongodb. \
    com.github.pagehelper. com.github.yulichang. tk.mybatis. com.querydsl. \
    com.jcraft. software.amazon. ch.qos. cn.hutool. io.netty. io.grpc. io.lettuce. io.undertow. io.micrometer. \
    io.opentelemetry. io.agroal. io.quarkus. io.smallrye. io.vertx. redis.clients. reactor. okhttp3. okio. feign. retrofit2. net.sf. \
    System. Microsoft. Quartz. Npgsql. MySqlConnector. MySql. Dapper. Polly.";

/// The platform's frames between a call by reflection and the method that it calls.
const REFLECTION: [&str; 4] = ["java.lang.reflect.", "jdk.internal.reflect.", "sun.reflect.", "java.lang.invoke."];
/// The helpers of Spring, Hutool and Commons through which a dispatcher makes such a call.
const REFLECTION_HELPERS: [&str; 3] = ["ReflectionUtils", "ReflectUtil", "MethodUtils"];
/// Spring's own dispatcher, which `MethodInvokingJobDetailFactoryBean` uses.
const SPRING_DISPATCHER: &str = "org.springframework.util.MethodInvoker";

/// The word before a frame. .NET Framework translates it.
const FRAME_WORDS: [&str; 8] = ["at ", "在 ", "於 ", "場所 ", "bei ", "à ", "en ", "в "];
/// Anything longer is no name of a class, a method or a file, and may be data.
pub const MAX_NAME_BYTES: usize = 300;

/// `LIBRARIES` by their first letter, as every frame of a trace is looked up.
static LIBRARIES_BY_INITIAL: LazyLock<Vec<Vec<&str>>> = LazyLock::new(|| {
    let with_initial = |initial| LIBRARIES.split(' ').filter(|library| library.as_bytes()[0] == initial).collect();
    (0..=u8::MAX).map(with_initial).collect()
});

/// A frame that is kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub class: String,
    pub method: String,
    /// Such as `ExportJob.java:8`.
    pub place: Option<String>,
}

impl Frame {
    pub fn of_line(line: &str) -> Option<Self> {
        FrameText::of_line(line).map(|frame| frame.to_frame())
    }

    pub fn is_in_method_of(&self, other: &Self) -> bool {
        self.class == other.class && self.method == other.method
    }

    pub fn text(&self) -> String {
        format!("{}.{}({})", self.class, self.method, self.place.as_deref().unwrap_or_default())
    }
}

/// A frame where it stands in a text. Few are kept, so reading one allocates nothing.
#[derive(Clone, Copy, Debug)]
pub struct FrameText<'a> {
    pub class: &'a str,
    pub method: &'a str,
    /// All that follows the opening bracket.
    rest: &'a str,
}

fn is_applications(class: &str) -> bool {
    let libraries = class.bytes().next().map(|initial| &LIBRARIES_BY_INITIAL[usize::from(initial)]);
    !libraries.into_iter().flatten().any(|library| class.starts_with(library))
}

/// Whether the text has only what Java and .NET write in the names of classes, methods and files.
pub fn is_name(text: &str) -> bool {
    // `fold` does not stop early, which lets the compiler test many bytes at once.
    let is_allowed =
        |byte: u8| byte.is_ascii_alphanumeric() | matches!(byte, b'_' | b'$' | b'.' | b'`' | b'+' | b'<' | b'>');
    (1..=MAX_NAME_BYTES).contains(&text.len()) && text.bytes().fold(true, |all, byte| all & is_allowed(byte))
}

/// A line without its indentation, and without the marks that Dropwizard and quotations put before it.
pub fn unindented(line: &str) -> &str {
    &line[line.bytes().take_while(|byte| matches!(byte, b'\t' | b' ' | b'!' | b'>')).count()..]
}

/// What follows `at`, if the line has a frame.
pub fn after_frame_word(line: &str) -> Option<&str> {
    let line = unindented(line);
    FRAME_WORDS.iter().find_map(|word| line.strip_prefix(word))
}

/// As `str::lines`, which is several times slower.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

impl<'a> FrameText<'a> {
    /// `text` is what follows `at`. Java may put a class loader and a module before the class, and a lambda's address after it.
    pub fn parse(text: &'a str) -> Option<Self> {
        let bracket = memchr::memchr(b'(', text.as_bytes())?;
        let call = &text[..bracket];
        // .NET lists the type parameters of a method after its name.
        let call = call.strip_suffix(']').and_then(|call| call.rsplit_once('[')).map_or(call, |(call, _)| call);
        let dot = call.bytes().rposition(|byte| byte == b'.')?;
        let mut class = &call[..dot];
        if !is_name(class) {
            let mut parts = class.rsplit('/').skip_while(|part| part.starts_with(|first: char| first.is_ascii_digit()));
            class = parts.next().filter(|part| is_name(part) && !class.contains(' '))?;
        }
        let method = &call[dot + 1..];
        let starts_with_letter = class.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
        (starts_with_letter && is_name(method)).then(|| Self { class, method, rest: &text[bracket + 1..] })
    }

    pub fn of_line(line: &'a str) -> Option<Self> {
        Self::parse(after_frame_word(line)?)
    }

    /// The file and the line's number. Java has them in the brackets, perhaps after a module, and .NET after a path at the end.
    pub fn place(&self) -> Option<(&'a str, &'a str)> {
        let (inside, after) = self.rest.split_once(')')?;
        let (path, number) = inside.rsplit_once(':').or_else(|| after.trim_end().rsplit_once(":line "))?;
        let file = path.rsplit(['/', '\\']).next()?;
        let is_number = (1..=9).contains(&number.len()) && number.bytes().all(|byte| byte.is_ascii_digit());
        (is_number && is_name(file) && file.contains('.')).then_some((file, number))
    }

    fn to_frame(self) -> Frame {
        let place = self.place().map(|(file, number)| format!("{file}:{number}"));
        Frame { class: self.class.to_owned(), method: self.method.to_owned(), place }
    }

    /// `class` is without its package.
    pub fn is(&self, class: &str, method: &str) -> bool {
        self.method == method && simple_name(self.class) == class
    }

    /// Whether Quartz runs a job from here.
    pub fn is_job_shell(&self) -> bool {
        matches!(self.method, "run" | "Run" | "MoveNext") && self.declaring_class().ends_with(".JobRunShell")
    }

    /// Generated proxies have `$$` in their names, and no line to look at.
    pub fn is_own(&self) -> bool {
        self.is_applications() && !self.is_proxy()
    }

    pub fn is_applications(&self) -> bool {
        is_applications(self.class)
    }

    /// The class that has this lambda, proxy or inner class.
    pub fn top_level_class(&self) -> &'a str {
        self.class.split('$').next().unwrap_or_default()
    }

    pub fn is_drivers(&self) -> bool {
        is_drivers(self.class)
    }

    fn is_proxy(&self) -> bool {
        let has_dollar = memchr::memchr(b'$', self.class.as_bytes()).is_some();
        has_dollar && (self.class.contains("$$") || simple_name(self.class).starts_with("$Proxy"))
    }

    fn is_reflection(&self) -> bool {
        REFLECTION.iter().any(|package| self.class.starts_with(package))
            || REFLECTION_HELPERS.contains(&simple_name(self.class))
    }

    /// .NET names the state machine of an async method after the class that has the method.
    fn declaring_class(&self) -> &'a str {
        self.class.split(['+', '<']).next().unwrap_or_default().trim_end_matches('.')
    }
}

pub fn is_drivers(class: &str) -> bool {
    const DRIVERS: [&str; 6] =
        ["org.postgresql.", "com.mysql.", "org.mariadb.", "Npgsql.", "MySqlConnector.", "MySql.Data."];
    DRIVERS.iter().any(|driver| class.starts_with(driver))
}

/// A place in the application's own code: its innermost frames, innermost first. Empty if a stack has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Code(pub Vec<Frame>);

impl Code {
    /// A dispatcher's frames are the same for every task, so they are left out.
    pub fn of(stack: &[FrameText]) -> Self {
        let inner = dispatch(stack).map_or(stack, |dispatch| &stack[..=dispatch.callee]);
        let mut frames: Vec<&FrameText> = inner.iter().filter(|frame| frame.is_own()).collect();
        // A method that wraps an exception stands in the trace twice.
        frames.dedup_by(|outer, inner| (outer.class, outer.method) == (inner.class, inner.method));
        Self(frames.into_iter().take(KEPT_FRAMES).map(|frame| frame.to_frame()).collect())
    }
}

pub fn simple_name(class: &str) -> &str {
    &class[class.bytes().rposition(|byte| byte == b'.').map_or(0, |dot| dot + 1)..]
}

/// A table of runs often names a task by its bean, which by Spring's default is its class without the package.
pub fn is_same_task(one: &str, other: &str) -> bool {
    let has_packages = one.contains('.') && other.contains('.');
    let [one_name, other_name] = [one, other].map(|task| task.rsplit(['.', '$']).next().unwrap_or_default());
    one == other || (!has_packages && one_name.eq_ignore_ascii_case(other_name))
}

/// A call by reflection from a dispatcher to a task.
struct Dispatch<'a> {
    /// The indexes of the frame that was called, and of the dispatcher's.
    callee: usize,
    caller: usize,
    task: &'a str,
}

/// The innermost one. A framework's proxies call the application by reflection too, and are no dispatchers.
fn dispatch<'a>(stack: &[FrameText<'a>]) -> Option<Dispatch<'a>> {
    (0..stack.len()).filter(|&index| stack[index].is("Method", "invoke")).find_map(|index| {
        let mut callee = stack[..index].iter().rposition(|frame| !frame.is_reflection())?;
        // A task may rethrow the exception of an executor's thread, whose trace does not reach the task's own call.
        if stack[callee].is("Thread", "run") || stack[callee].is("ForkJoinWorkerThread", "run") {
            callee = stack[..callee].iter().rposition(FrameText::is_own)?;
        }
        let caller = index + stack[index..].iter().position(|frame| !frame.is_reflection())?;
        let is_interceptor = matches!(stack[caller].method, "invoke" | "intercept")
            && stack.get(caller + 1).is_some_and(FrameText::is_proxy);
        let is_dispatcher = (stack[caller].is_own() && !is_interceptor) || stack[caller].class == SPRING_DISPATCHER;
        Some(Dispatch { callee, caller, task: called_class(&stack[..=callee]).filter(|_| is_dispatcher)? })
    })
}

/// The application's class that the outermost frame is of, or is a proxy of.
fn called_class<'a>(stack: &[FrameText<'a>]) -> Option<&'a str> {
    let called = stack.last()?;
    match called.class.split_once("$$") {
        Some((class, _)) => is_applications(class).then_some(class),
        None if called.is_proxy() => {
            stack.iter().rfind(|frame| frame.is_own() && frame.method == called.method).map(FrameText::declaring_class)
        }
        None => called.is_own().then(|| called.declaring_class()),
    }
}

pub fn has_dispatcher(stack: &[FrameText]) -> bool {
    dispatch(stack).is_some()
}

/// The class that a dispatcher calls, or else the job's class.
pub fn task(stack: &[FrameText]) -> Option<String> {
    dispatch(stack).map(|dispatch| dispatch.task.to_owned()).or_else(|| job_class(stack))
}

/// A frame names the class that declares a method, and `execute` is often declared by a base class of all jobs.
/// So the innermost class that is named like a job is taken, and otherwise the outermost of the application's classes.
pub fn job_class(stack: &[FrameText]) -> Option<String> {
    let outer = dispatch(stack).map_or(stack, |dispatch| &stack[dispatch.caller..]);
    let frames: Vec<&FrameText> = outer.iter().filter(|frame| frame.is_own()).collect();
    let index = frames.iter().position(|frame| frame.declaring_class().ends_with("Job"));
    let index = index.or(frames.len().checked_sub(1))?;
    // A class that calls itself abstract leaves the work to a method of its subclass, such as `doExecute`.
    let is_base = ["Abstract", "Base"].iter().any(|word| simple_name(frames[index].class).starts_with(word));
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
            ("\tat shop.Job$$Lambda$7/0x0000000800c01234.run(Unknown Source)", "shop.Job$$Lambda$7.run()"),
            ("! at shop.Job.work(Job.java:8)", "shop.Job.work(Job.java:8)"),
            ("   在 Shop.Job.Load[T](String secret)", "Shop.Job.Load()"),
            ("   at Shop.Job.Execute(IContext secret) in /home/ann/Job.cs:line 12", "Shop.Job.Execute(Job.cs:12)"),
        ] {
            assert_eq!(Frame::of_line(line).unwrap().text(), wanted);
        }
        assert_eq!(Frame::of_line("  at the office of ann@example.org (today)"), None);
    }

    #[test]
    fn an_exception_from_an_executor_belongs_to_the_task_that_rethrew_it() {
        let stack = [
            "shop.FeedTask.lambda$run$0(FeedTask.java:8)",
            "java.util.concurrent.ThreadPoolExecutor.runWorker(ThreadPoolExecutor.java:1136)",
            "java.lang.Thread.run(Thread.java:840)",
            "java.lang.reflect.Method.invoke(Method.java:569)",
            "shop.DispatchJob.execute(DispatchJob.java:54)",
        ]
        .map(|frame| FrameText::parse(frame).unwrap());
        assert_eq!([task(&stack), job_class(&stack)].map(Option::unwrap), ["shop.FeedTask", "shop.DispatchJob"]);
    }
}
