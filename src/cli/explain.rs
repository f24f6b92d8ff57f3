//! What `explain` prints. `docs/rules.md` is made of the same text.

use crate::diagnosis;
use crate::diagnosis::{Rule, Threshold};
use crate::engine::Engine;
use crate::lang::{Lang, Text, say};
use crate::quartz::{Client, Columns, IndexSpec, Operation, Table, UnderLock};
use crate::report::source_word;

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
    diagnosis::named(&id)
        .map(|found| rule(found, lang))
        .or_else(operation)
        .or_else(|| Some(table(Table::readings(name).first()?.1, lang)))
}

fn contents(lang: Lang) -> String {
    let rules: String = diagnosis::all().map(|rule| format!("  {:<22}{}\n", rule.id, rule.title.get(lang))).collect();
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
    let tables = names(Table::all().map(Table::name).collect());
    let operations = names(Operation::ALL.iter().map(|operation| operation.id()).collect());
    say!(
        lang,
        "Rules\n{rules}\nTables\n{tables}\n\nOperations\n{operations}\n",
        "规则\n{rules}\n表\n{tables}\n\n操作\n{operations}\n"
    )
}

/// A list after an empty line, or nothing if there are no items.
fn list(items: impl Iterator<Item = String>) -> String {
    let lines: String = items.map(|item| format!("- {item}\n")).collect();
    if lines.is_empty() { lines } else { format!("\n{lines}") }
}

fn thresholds(rule: &Rule, lang: Lang) -> String {
    if rule.thresholds.is_empty() {
        return String::new();
    }
    let row = |Threshold { source, measure, value }: &Threshold| {
        format!("| {} | {} | {} |\n", source_word(*source, lang), measure.get(lang), value.get(lang))
    };
    let rows: String = rule.thresholds.iter().map(row).collect();
    let heading = lang.pick("| Source | Measure | Threshold |", "| 来源 | 指标 | 阈值 |");
    format!("\n{heading}\n|---|---|---|\n{rows}")
}

fn rule(rule: &Rule, lang: Lang) -> String {
    let causes =
        list(rule.causes.iter().map(|cause| format!("`{}`{}{}", cause.id, lang.colon(), cause.text.get(lang))));
    [
        format!("## {}\n\n{}\n", rule.id, rule.title.get(lang)),
        paragraph(Text("What it finds", "检查内容"), rule.detects.get(lang), lang),
        thresholds(rule, lang),
        list(rule.notes.iter().map(|note| note.get(lang).to_owned())),
        paragraph(Text("Example", "示例"), rule.example.get(lang), lang),
        paragraph(Text("Why it hurts", "危害"), rule.hurts.get(lang), lang),
        paragraph(Text("What to do", "处理方法"), rule.remedy.get(lang), lang),
        if causes.is_empty() { causes } else { say!(lang, "\nCauses:\n{causes}", "\n原因：\n{causes}") },
    ]
    .concat()
}

fn operation(operation: Operation, lang: Lang) -> String {
    let lock = match operation.under_lock() {
        _ if operation == Operation::RowLock => Text("This statement takes the lock.", "它就是加锁语句。"),
        UnderLock::Always => {
            Text("It runs under the lock, so every node waits when it is slow.", "持锁执行，它变慢时所有节点都要等待。")
        }
        UnderLock::Sometimes => Text(
            "Whether it runs under the lock depends on the caller and the settings.",
            "是否持锁取决于调用方和配置。",
        ),
        UnderLock::Never => Text("It usually runs without the lock.", "通常不持锁。"),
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
            say!(lang, "Each row belongs to a row of {name}.", "每一行都属于 {name} 中的一行。", name = parent.name())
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
