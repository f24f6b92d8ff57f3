//! What `fixes.sql` and `indexes.sql` share: the heading, and each change with its undo.

use crate::diagnosis::{Fix, SET_NAMES};
use crate::engine::Engine;
use crate::lang::{Lang, say};
use crate::report::model::document::generator;
use crate::report::model::words::label;

const COMMENT_COLUMNS: usize = 110;

pub struct Script {
    pub text: String,
    lang: Lang,
}

impl Script {
    pub fn new(lang: Lang) -> Self {
        let mut script = Self { text: String::new(), lang };
        script.comment(&say!(lang, "Written by {generator}.", "由 {generator} 生成。", generator = generator()));
        script
    }

    /// The report's text has no line break of its own, so none of it can leave the comment.
    pub fn comment(&mut self, text: &str) {
        self.commented_out(&textwrap::fill(text, COMMENT_COLUMNS));
    }

    fn commented_out(&mut self, lines: &str) {
        self.text.extend(lines.lines().map(|line| format!("-- {line}\n")));
    }

    pub fn nothing_to_run(&mut self) {
        self.comment(&say!(self.lang, "There is nothing to run.", "没有需要执行的 SQL。"));
    }

    /// `has_live_change` is false where every change is commented out.
    pub fn instructions(&mut self, file: &str, engine: Option<Engine>, has_live_change: bool) {
        let lang = self.lang;
        let command = if engine == Some(Engine::Postgres) {
            format!("psql -v ON_ERROR_STOP=1 -f {file} DATABASE")
        } else {
            format!("mysql DATABASE < {file}")
        };
        self.comment(&say!(lang, "Read it, then run: {command}", "请先阅读，再执行：{command}"));
        self.comment(&say!(
            lang,
            "Indexes are built online, and only if no equivalent index exists, so it is safe to run this more than once.",
            "索引在线创建，且仅在不存在同样的索引时才创建，因此可以重复执行。"
        ));
        if engine == Some(Engine::MySql) {
            self.comment(&say!(
                lang,
                "A transaction that overlaps an ALTER can fail with a deadlock error. The scheduler tries again, but a call from the application does not.",
                "与 ALTER 同时进行的事务可能报死锁错误。调度器会自行重试，来自应用的调用则不会。"
            ));
            // The file is UTF-8, whatever the locale in which it is run.
            self.text += if has_live_change { SET_NAMES } else { "" };
        }
    }

    /// With a `doubt`, the change is commented out, and that says why.
    pub fn change(&mut self, fix: &Fix, doubt: Option<&str>) {
        if !fix.statement.is_empty() {
            self.comment(label::PLAIN_FIX.get(self.lang));
            self.commented_out(&textwrap::indent(&fix.statement, "  "));
        }
        match doubt {
            None => self.text += &format!("{}\n", fix.sql),
            Some(doubt) => {
                self.comment(doubt);
                self.commented_out(&fix.sql);
            }
        }
        self.comment(&say!(self.lang, "To undo:", "回滚方法："));
        self.commented_out(&textwrap::indent(&fix.undo_sql, "  "));
    }
}
