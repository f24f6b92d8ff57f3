//! What `explain` and `setup` print. `docs/rules.md` is made of the same text.

use crate::engine::Engine;
use crate::lang::{Lang, Text, say};
use crate::quartz::{Client, Columns, IndexSpec, Operation, Table, UnderLock};
use crate::rules::{RULES, Rule};

const COLUMNS: usize = 110;

fn paragraph(label: Text, text: &str, lang: Lang) -> String {
    let text = format!("{}{}{text}", label.get(lang), lang.colon());
    // Markdown would show a break between Chinese characters as a space.
    let options =
        textwrap::Options::new(lang.pick(COLUMNS, usize::MAX)).word_separator(textwrap::WordSeparator::AsciiSpace);
    format!(
        "\n{}\n",
        textwrap::fill(
            &text,
            options
                .word_splitter(textwrap::WordSplitter::NoHyphenation)
                .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit)
        )
    )
}

/// With no name, the list of what can be explained. `None` for a name that is not on it.
pub fn explain(name: Option<&str>, lang: Lang) -> Option<String> {
    let Some(name) = name else { return Some(contents(lang)) };
    let id = name.split(':').next()?.to_lowercase();
    let operation =
        || Operation::ALL.iter().find(|operation| operation.id() == id).map(|&found| operation(found, lang));
    Rule::named(&id)
        .map(|found| rule(found, lang))
        .or_else(operation)
        .or_else(|| Some(table(Table::readings(name).first()?.1, lang)))
}

fn contents(lang: Lang) -> String {
    let rules: String = RULES.iter().map(|rule| format!("  {:<22}{}\n", rule.id, rule.title.get(lang))).collect();
    let names = |names: Vec<&str>| {
        textwrap::indent(
            &textwrap::fill(
                &names.join(" "),
                textwrap::Options::new(COLUMNS)
                    .word_separator(textwrap::WordSeparator::AsciiSpace)
                    .word_splitter(textwrap::WordSplitter::NoHyphenation),
            ),
            "  ",
        )
    };
    let (tables, operations) = (
        names(Table::all().map(Table::name).collect()),
        names(Operation::ALL.iter().map(|operation| operation.id()).collect()),
    );
    say!(
        lang,
        "Rules\n{rules}\nTables\n{tables}\n\nOperations\n{operations}\n",
        "规则\n{rules}\n表\n{tables}\n\n操作\n{operations}\n"
    )
}

fn rule(rule: &Rule, lang: Lang) -> String {
    let causes: String =
        rule.causes.iter().map(|(id, text)| format!("- `{id}`{}{}\n", lang.colon(), text.get(lang))).collect();
    [
        format!("## {}{}{}\n", rule.id, lang.colon(), rule.title.get(lang)),
        paragraph(Text("What it finds", "检查内容"), rule.detects.get(lang), lang),
        paragraph(Text("Why it hurts", "危害"), rule.hurts.get(lang), lang),
        paragraph(Text("What to do", "处理方法"), rule.remedy.get(lang), lang),
        if causes.is_empty() { causes } else { say!(lang, "\nCauses:\n\n{causes}", "\n原因：\n\n{causes}") },
    ]
    .concat()
}

fn operation(operation: Operation, lang: Lang) -> String {
    let lock = match operation.under_lock() {
        _ if operation == Operation::RowLock => Text("It takes it.", "它就是加锁语句。"),
        UnderLock::Always => {
            Text("Held, so every node waits while this is slow.", "持锁执行，它变慢时所有节点都要等待。")
        }
        UnderLock::Sometimes => {
            Text("Held or not, depending on the caller and the settings.", "是否持锁取决于调用方和配置。")
        }
        UnderLock::Never => Text("Not held, as a rule.", "通常不持锁。"),
    };
    let parts =
        [(Text("Purpose", "用途"), operation.purpose()), (Text("The TRIGGER_ACCESS lock", "TRIGGER_ACCESS 锁"), lock)];
    format!("## {}\n{}", operation.id(), parts.map(|(label, text)| paragraph(label, text.get(lang), lang)).concat())
}

fn table(table: Table, lang: Lang) -> String {
    let facts = table.facts();
    let listed = |columns: Columns| format!("({})", IndexSpec::on(columns.and(Columns::SCHED_NAME)).column_list());
    let children = lang
        .list(Table::all().filter(|child| child.facts().parent == Some(table)).map(|child| child.name().to_owned()));
    let relations: Vec<String> = [
        facts.parent.map(|parent| {
            say!(lang, "Each row belongs to one of {name}.", "每一行都属于 {name} 中的一行。", name = parent.name())
        }),
        (!children.is_empty()).then(|| say!(lang, "Rows of {children} belong to it.", "{children} 中的行从属于它。")),
    ]
    .into_iter()
    .flatten()
    .collect();
    let poll = (table == Table::Triggers).then(|| {
        let [plain, cast] = [Engine::MySql, Engine::Postgres]
            .map(|engine| IndexSpec::for_poll(engine, Client::Java, true).column_list());
        say!(
            lang,
            "({plain}), which for Java on PostgreSQL must be ({cast})",
            "({plain})，Java 配合 PostgreSQL 时必须是 ({cast})"
        )
    });
    let indexes: Vec<String> =
        poll.into_iter().chain(IndexSpec::lookups_on(table).iter().map(|&columns| listed(columns))).collect();
    let or_none = |text: String, none: Text| if text.is_empty() { none.get(lang).to_owned() } else { text };
    [
        format!("## {}\n", facts.name),
        paragraph(Text("Role", "作用"), facts.role.get(lang), lang),
        paragraph(Text("Primary key", "主键"), &listed(facts.key), lang),
        paragraph(
            Text("Relations", "关联关系"),
            &or_none(lang.sentences(&relations), Text("No foreign key.", "没有外键。")),
            lang,
        ),
        paragraph(
            Text("Indexes it needs", "需要的索引"),
            &or_none(indexes.join(lang.pick("; ", "；")), Text("Only its primary key.", "只需要主键。")),
            lang,
        ),
    ]
    .concat()
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Server {
    Mysql,
    Mariadb,
    #[value(alias = "postgresql")]
    Postgres,
}

/// A script with the settings that make a log worth reading.
pub fn setup(server: Server, lang: Lang) -> String {
    let steps = if server == Server::Postgres { postgres_steps() } else { mysql_steps(server) };
    let caution = Text(
        "Run this as an administrator, or set the same in your cloud's parameter group. The log will hold application data, JOB_DATA included.",
        "请以管理员身份执行，或在云数据库的参数组中做同样的设置。日志中会包含业务数据（包括 JOB_DATA）。",
    );
    let step = |(remark, sql): (Text, &str)| {
        format!(
            "{}\n{sql}{}",
            textwrap::indent(&textwrap::fill(remark.get(lang), COLUMNS), "-- "),
            if sql.is_empty() { "" } else { "\n" }
        )
    };
    [(caution, "")].into_iter().chain(steps).map(step).collect::<Vec<_>>().join("\n")
}

const EVERYTHING: Text = Text(
    "To prove health, or to name a lock's holder, log everything for a few minutes, and then set it back.",
    "若要证明系统健康或找出持锁者，可记录几分钟的全量日志，之后再改回来。",
);

fn mysql_steps(server: Server) -> Vec<(Text, &'static str)> {
    let detail = match server {
        Server::Mariadb => (
            Text("Plans show which indexes the poll could use.", "执行计划能显示轮询有哪些索引可用。"),
            "SET GLOBAL log_slow_verbosity = 'query_plan,explain';",
        ),
        _ => (
            Text(
                "From 8.0.14 this adds error numbers, which show deadlocks and lock timeouts.",
                "8.0.14 起可记录错误号，从而看到死锁和锁超时。",
            ),
            "/*!80014 SET GLOBAL log_slow_extra = ON */;",
        ),
    };
    vec![
        (
            Text(
                "A scanning poll takes 10 to 50 ms at 20,000 triggers. Only new connections get a new threshold, so let the pool renew its own. Put these in my.cnf too, to outlast a restart. log_queries_not_using_indexes does not catch the poll.",
                "两万个触发器时，全表扫描的轮询约耗时 10 到 50 ms。新阈值只对新连接生效，请等连接池更新连接。同时写入 my.cnf，重启后才会保留。log_queries_not_using_indexes 抓不到这条轮询。",
            ),
            "SET GLOBAL long_query_time = 0.01;\nSET GLOBAL min_examined_row_limit = 0;\nSET GLOBAL slow_query_log = ON;",
        ),
        detail,
        (EVERYTHING, "-- SET GLOBAL long_query_time = 0;"),
        (Text("Where the log is:", "日志位置："), "SELECT @@GLOBAL.log_output, @@GLOBAL.slow_query_log_file;"),
    ]
}

/// Preloading a library that is not installed makes every new connection fail. `pg_settings` lists a module's
/// parameters only once it has loaded, so nothing is set where the load failed, even if psql goes on after an error.
const AUTO_EXPLAIN: &str = "\
DO $$ BEGIN LOAD 'auto_explain';
EXCEPTION WHEN OTHERS THEN RAISE WARNING 'auto_explain cannot be loaded, so plans will not be logged: %', SQLERRM;
END $$;
SELECT 'ALTER SYSTEM SET ' || setting FROM unnest(ARRAY[
  'auto_explain.log_min_duration = ''5ms''', 'auto_explain.log_analyze = on', 'auto_explain.log_timing = off',
  CASE WHEN current_setting('session_preload_libraries') = '' THEN 'session_preload_libraries = auto_explain' END]) AS setting
WHERE setting IS NOT NULL AND EXISTS (SELECT 1 FROM pg_settings WHERE name = 'auto_explain.log_analyze');
\\gexec";

fn postgres_steps() -> Vec<(Text, &'static str)> {
    vec![
        (
            Text(
                "For psql. A scanning poll takes about 7 ms at 20,000 triggers.",
                "请用 psql 执行。两万个触发器时，全表扫描的轮询约耗时 7 ms。",
            ),
            "ALTER SYSTEM SET log_min_duration_statement = '5ms';\nALTER SYSTEM SET log_lock_waits = on;",
        ),
        (
            Text(
                "Plans give row counts, and turn `likely` into `confirmed`. Counting rows costs every statement a little. Only new connections load the module. If session_preload_libraries lists others already, add auto_explain to it by hand.",
                "执行计划提供扫描行数，能把“很可能”变成“已确认”。统计行数会给每条语句带来少量开销。只有新连接才会加载该模块。若 session_preload_libraries 已有其他模块，请手工追加 auto_explain。",
            ),
            AUTO_EXPLAIN,
        ),
        (
            Text(
                "The prefix should have the time, process, user, database and client. Change it only if no other tool relies on it.",
                "日志前缀应包含时间、进程号、用户、数据库和客户端。确认没有其他工具依赖现有前缀后再修改。",
            ),
            "-- ALTER SYSTEM SET log_line_prefix = '%m [%p] %q%u@%d %r ';",
        ),
        (EVERYTHING, "-- ALTER SYSTEM SET log_min_duration_statement = 0;"),
        (Text("No restart is needed.", "无需重启。"), "SELECT pg_reload_conf();"),
    ]
}
