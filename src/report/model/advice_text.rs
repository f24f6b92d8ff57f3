//! The sentences of the advice, in both languages.

use std::cmp::Reverse;

use super::advice::{Advice, table_text};
use crate::advice::{
    AdvisedIndex, AdvisedStatement, Cause, Doubt, Explanation, Holder, NeededIndex, Period, ServerAdvice, Step,
    Unreadable, Usage,
};
use crate::diagnosis::Confidence;
use crate::engine::Engine;
use crate::lang::{Lang, Text, say};
use crate::limits::MAX_ADVISED_FAMILIES;
use crate::topology::Analysis;
use crate::wording::{count, counted, duration, join_present, name, percent, printable, query_id_text};

pub struct Sentences<'a> {
    pub server: &'a ServerAdvice<'a>,
    pub analysis: &'a Analysis,
    pub lang: Lang,
    /// The script that has the server's indexes.
    pub file: &'a str,
}

fn rows(rows: f64, lang: Lang) -> String {
    counted(rows.round() as u64, "row", lang)
}

/// An estimate keeps two figures.
fn rounded(value: f64) -> f64 {
    let unit = 10_f64.powf((value.max(1.0).log10().floor() - 1.0).max(0.0));
    (value / unit).round() * unit
}

impl Sentences<'_> {
    fn is_postgres(&self) -> bool {
        self.server.engine == Engine::Postgres
    }

    fn cost(&self, statement: &AdvisedStatement) -> String {
        let lang = self.lang;
        let measured = &statement.measured;
        let time = duration(measured.median_us);
        match (measured.rows_read, measured.rows_sent.filter(|_| statement.text.starts_with(['s', 'w', '(']))) {
            (Some(read), Some(sent)) => say!(
                lang,
                "A call takes {time}, reads {read} and returns {sent}.",
                "单次调用耗时 {time}，扫描 {read} 行，返回 {sent} 行。",
                read = rows(read, lang),
                sent = count(sent.round() as u64)
            ),
            (Some(read), None) => say!(
                lang,
                "A call takes {time} and reads {read}.",
                "单次调用耗时 {time}，扫描 {read} 行。",
                read = rows(read, lang)
            ),
            (None, _) => {
                say!(
                    lang,
                    "A call takes {time}; the log does not tell how many rows it reads.",
                    "单次调用耗时 {time}，日志中没有可靠的扫描行数。"
                )
            }
        }
    }

    pub fn summary(&self, statement: &AdvisedStatement, explanation: &Explanation, is_main: bool) -> String {
        let lang = self.lang;
        let engine = self.server.engine.name();
        let table = explanation.table.as_ref().map(table_text).unwrap_or_default();
        let why = match &explanation.cause {
            Cause::MissingIndex { is_defined: true, .. } => {
                say!(
                    lang,
                    "No index of {table} fits its conditions and order.",
                    "{table} 上没有与其条件和排序匹配的索引。"
                )
            }
            Cause::MissingIndex { .. } => say!(
                lang,
                "An index on {table} would serve it. The input does not show which indexes the table has.",
                "{table} 上的索引可以加速它。输入中看不到该表已有哪些索引。"
            ),
            Cause::TypeMismatch { column, other: Some(other) } => say!(
                lang,
                "{column} is joined to {other}, which has another type or character set. {engine} converts {column} in each row, and cannot use an index on it.",
                "{column} 与 {other} 关联，但两者的类型或字符集不同。{engine} 要逐行转换 {column}，因而用不上它的索引。"
            ),
            Cause::TypeMismatch { column, .. } if self.is_postgres() => say!(
                lang,
                "The integer column {column} is compared with a numeric value. PostgreSQL converts the column in each row, and cannot use an index on it.",
                "整数列 {column} 与 numeric 类型的值比较。PostgreSQL 要逐行转换该列，因而用不上它的索引。"
            ),
            Cause::TypeMismatch { column, .. } if explanation.confidence == Confidence::Possible => say!(
                lang,
                "{column} is compared with a number here, and with a string in another statement. If it is a string column, MySQL converts it in each row, and cannot use an index on it.",
                "{column} 在这里与数字比较，在另一条语句中却与字符串比较。如果它是字符串列，MySQL 要逐行转换，因而用不上它的索引。"
            ),
            Cause::TypeMismatch { column, .. } => say!(
                lang,
                "The string column {column} is compared with a number. MySQL converts the column in each row, and cannot use an index on it.",
                "字符串列 {column} 与数字比较。MySQL 要逐行转换该列，因而用不上它的索引。"
            ),
            Cause::WrappedColumn { column, function, .. } if function == "like" => say!(
                lang,
                "LIKE turns {column} into text in each row, so an index on the column cannot be used.",
                "LIKE 会把每一行的 {column} 转换成文本，因而用不上该列的索引。"
            ),
            Cause::WrappedColumn { column, function, .. } if function.starts_with(char::is_alphabetic) => say!(
                lang,
                "{function} is applied to {column} before the comparison, so an index on the column cannot be used.",
                "比较之前对 {column} 使用了 {function}，因而用不上该列的索引。",
                function = function.to_uppercase()
            ),
            Cause::WrappedColumn { column, .. } => say!(
                lang,
                "{column} stands inside an expression, so an index on the column cannot be used.",
                "{column} 位于表达式之中，因而用不上该列的索引。"
            ),
            Cause::LeadingWildcard { column } => say!(
                lang,
                "The pattern for {column} can match anywhere in the text, so no B-tree index can find its rows.",
                "对 {column} 的模糊匹配没有固定的开头，B-tree 索引无法定位这些行。"
            ),
            Cause::DeepOffset => say!(
                lang,
                "Most of what it reads are the rows that its offset skips.",
                "扫描的行大部分是被 OFFSET 跳过的行。"
            ),
            Cause::LargeRead(usage) => {
                let verb = match usage {
                    Usage::Returns => Text("returns", "返回"),
                    Usage::Aggregates => Text("aggregates", "汇总"),
                    Usage::Changes => Text("writes", "写入"),
                };
                let verb = verb.get(lang);
                match explanation.confidence {
                    Confidence::Possible => say!(
                        lang,
                        "By its conditions it probably {verb} a large share of {table}, and then no index helps.",
                        "从条件看，它很可能{verb}了 {table} 中的大量行，这种情况下索引没有帮助。"
                    ),
                    _ => say!(
                        lang,
                        "It {verb} a large share of the rows that it reads of {table}, so no index helps.",
                        "它{verb}了从 {table} 读取的大量行，索引没有帮助。"
                    ),
                }
            }
            Cause::LockWait(holder) => self.lock_wait(statement, holder.as_ref()),
            Cause::ManyCalls { .. } => say!(
                lang,
                "Each call is cheap, but {calls} of them add up to {time}.",
                "单次调用的开销很小，但 {calls} 次调用累计耗时 {time}。",
                calls = count(statement.measured.calls),
                time = duration(statement.measured.time_us)
            ),
            Cause::Undetermined(doubt) => self.doubt(doubt),
        };
        let shards = Some(statement.classes.len()).filter(|&shards| shards > 1 && is_main);
        let shards = shards.map(|shards| {
            say!(lang, "It runs in {shards} shards or databases.", "它在 {shards} 个分片或数据库中执行。")
        });
        lang.sentences(
            &[is_main.then(|| self.cost(statement)), Some(why), shards].into_iter().flatten().collect::<Vec<_>>(),
        )
    }

    fn lock_wait(&self, statement: &AdvisedStatement, holder: Option<&Holder>) -> String {
        let lang = self.lang;
        let share = percent(statement.measured.wait_us, statement.measured.time_us);
        let who = match holder {
            Some(Holder::Session { session, user, client }) => {
                let account =
                    Some(join_present(&[&name(user), &name(client)], "@")).filter(|account| !account.is_empty());
                let account = account.map(|account| format!(" ({account})")).unwrap_or_default();
                say!(
                    lang,
                    "In its longest reported wait, session {session}{account} held the lock.",
                    "在最长的一次等待中，锁由会话 {session}{account} 持有。"
                )
            }
            Some(Holder::Suspect { query_id }) => say!(
                lang,
                "The log does not name the holder. Statement {id} locked many rows of the same table just before, and its transaction may have stayed open.",
                "日志没有记录锁的持有者。语句 {id} 在此之前锁定了同一张表的大量行，它的事务可能一直没有提交。",
                id = query_id_text(*query_id)
            ),
            None => say!(lang, "The log does not name the holder.", "日志没有记录锁的持有者。"),
        };
        lang.sentences(&[
            say!(lang, "It spends {share} of its time waiting for locks.", "它有 {share} 的时间在等待锁。"),
            who,
        ])
    }

    fn doubt(&self, doubt: &Doubt) -> String {
        let lang = self.lang;
        match doubt {
            Doubt::Unreadable(Unreadable::Syntax) => {
                say!(lang, "It is cut off, or could not be parsed.", "语句被截断，或无法解析。")
            }
            Doubt::Unreadable(Unreadable::PastLimit) => {
                say!(lang, "It is too long or too deeply nested to be judged.", "语句过长或嵌套过深，无法分析。")
            }
            Doubt::Unreadable(Unreadable::OtherKind) => {
                say!(
                    lang,
                    "Its text does not show what it reads or waits for.",
                    "从语句文本看不出它读取了什么或在等待什么。"
                )
            }
            Doubt::UnplacedColumns => say!(
                lang,
                "It does not say to which tables its columns belong. A snapshot or --schema would tell.",
                "语句没有写明各列属于哪张表。提供快照或 --schema 即可确定。"
            ),
            Doubt::View => say!(
                lang,
                "By the name or the definition, it reads a view, whose tables are not known here.",
                "从名称或定义看，它读取的是视图，这里不知道视图背后的表。"
            ),
            Doubt::SystemTable => say!(
                lang,
                "It reads the server's own tables, which can get no index.",
                "它读取的是服务器的系统表，无法为其添加索引。"
            ),
            Doubt::NoCounts => say!(
                lang,
                "Without row counts or the table's statistics, its conditions do not show why.",
                "没有扫描行数和表的统计信息，只凭条件看不出原因。"
            ),
            Doubt::Hinted => say!(
                lang,
                "Its index hint keeps the server from using any new index.",
                "语句中的索引提示使服务器不会使用任何新索引。"
            ),
            Doubt::IndexNotUsed(index) => {
                let index = index
                    .as_deref()
                    .map_or_else(|| lang.pick("The primary key or an index", "主键或已有索引").to_owned(), name);
                let reasons = match self.server.engine {
                    Engine::MySql => Text(
                        "the statistics may be stale, or a value may have another type than its column",
                        "统计信息可能已过期，或者值与列的类型不同",
                    ),
                    Engine::Postgres => Text(
                        "the statistics may be stale, the pages may not be cached, or a value may be bound as numeric",
                        "统计信息可能已过期，数据页可能不在缓存中，或者参数被绑定成了 numeric",
                    ),
                };
                say!(
                    lang,
                    "{index} should serve it. The index may be newer than the log, {reasons}.",
                    "{index} 本应可以加速它。该索引可能是在这份日志之后才创建的，{reasons}。",
                    reasons = reasons.get(lang)
                )
            }
            Doubt::ReadsLittle { is_write: true } if self.is_postgres() => say!(
                lang,
                "It should read few rows, so it may wait for a lock. With log_lock_waits on, the log shows that.",
                "它读取的行数应该很少，因此可能在等待锁。开启 log_lock_waits 后日志会记录锁等待。"
            ),
            Doubt::ReadsLittle { .. } => say!(
                lang,
                "The rows that it reads do not explain its time. It may wait for the disk, a lock or the client.",
                "扫描行数不足以解释其耗时。它可能在等待磁盘、锁或客户端。"
            ),
            Doubt::OrAcrossTables => say!(
                lang,
                "The branches of its OR cannot all be answered by indexes of one table. A UNION of the branches may let each use its own.",
                "它的 OR 的各个分支无法都由同一张表的索引来处理。改写成各分支的 UNION 后，每个分支或许可以用上各自的索引。"
            ),
            Doubt::SortsAll => say!(
                lang,
                "It sorts all its matches to return a few, and no index was found that gives this order cheaply.",
                "它要对所有符合条件的行排序，却只返回少数几行，并且没有找到能以较低代价提供该顺序的索引。"
            ),
            Doubt::NoIndexHelps => say!(
                lang,
                "No index or rewrite was found that would cut its work by much.",
                "没有找到能明显减少其开销的索引或改写方法。"
            ),
        }
    }

    fn index_list(&self, indexes: &[NeededIndex]) -> String {
        let described =
            indexes.iter().map(|index| format!("{} ({})", table_text(&index.table), index.columns.replace('`', "")));
        described.collect::<Vec<_>>().join(self.lang.pick(" and on ", " 和 "))
    }

    fn add_index(&self, indexes: &[NeededIndex]) -> String {
        let lang = self.lang;
        let list = self.index_list(indexes);
        let proposals: Option<Vec<&AdvisedIndex>> =
            indexes.iter().map(|index| Some(&self.server.indexes[index.proposal?])).collect();
        let file = self.file;
        match proposals {
            Some(proposals) if proposals.iter().all(|index| index.is_ready) => {
                say!(lang, "Add an index on {list}. The SQL is in {file}.", "在 {list} 上添加索引。SQL 见 {file}。")
            }
            Some(_) => say!(
                lang,
                "Add an index on {list}, unless one exists. The SQL is commented out in {file}.",
                "如果尚未创建，请在 {list} 上添加索引。SQL 已被注释，见 {file}。"
            ),
            None => say!(
                lang,
                "An index on {list} would cure it. It is not proposed, as it saves too little beside the writes and the other statements that it would slow.",
                "{list} 上的索引可以解决。但与它会拖慢的写入和其他语句相比，节省的时间太少，因此没有列入建议。"
            ),
        }
    }

    pub fn remedy(&self, statement: &AdvisedStatement, explanation: &Explanation) -> String {
        let lang = self.lang;
        let has_rewrite = explanation.rewrite.is_some();
        let is_by_index = explanation.indexes.iter().any(|index| index.keys.iter().any(|key| !key.is_plain()));
        let mut sentences = match &explanation.cause {
            Cause::MissingIndex { may_be_text, .. } => {
                let caveat = may_be_text.as_ref().map(|column| {
                    say!(
                        lang,
                        "If {column} is a string column, quote the value too, as no index serves a comparison with a number.",
                        "如果 {column} 是字符串列，还要给值加上引号，因为与数字比较时用不上索引。"
                    )
                });
                return lang
                    .sentences(&[self.add_index(&explanation.indexes)].into_iter().chain(caveat).collect::<Vec<_>>());
            }
            Cause::WrappedColumn { .. } if is_by_index => return self.add_index(&explanation.indexes),
            Cause::TypeMismatch { other: Some(_), .. } => {
                vec![say!(
                    lang,
                    "Give both columns the same type, character set and collation.",
                    "请让这两列使用相同的类型、字符集和排序规则。"
                )]
            }
            Cause::TypeMismatch { .. } if self.is_postgres() => {
                vec![say!(
                    lang,
                    "Bind the value as an integer, such as a long and not a BigDecimal.",
                    "请以整数类型绑定该值，例如用 long 而不是 BigDecimal。"
                )]
            }
            Cause::TypeMismatch { .. } => vec![say!(
                lang,
                "Bind the value as a string, written as the column stores it.",
                "请以字符串类型绑定该值，写法须与列中存储的一致。"
            )],
            Cause::WrappedColumn { period, .. } if has_rewrite => {
                let first_day = period.filter(|period| *period != Period::Day).map(|_| {
                    say!(
                        lang,
                        "Give the first day of the month or year as each value.",
                        "每个值都取该月或该年的第一天。"
                    )
                });
                [say!(lang, "Compare the bare column.", "请直接比较该列。")].into_iter().chain(first_day).collect()
            }
            Cause::WrappedColumn { .. } => vec![say!(
                lang,
                "Move the computation to the value's side and compare the bare column, or store its result in a column with an index.",
                "请把计算移到值的一侧并直接比较该列，或者把计算结果存入一个带索引的列。"
            )],
            Cause::LeadingWildcard { .. } if self.is_postgres() => vec![say!(
                lang,
                "Match the start of the text if that is enough. Otherwise, a GIN index with gin_trgm_ops, from the extension pg_trgm, serves patterns of three characters or more.",
                "如果业务允许，请改为前缀匹配。否则可以用 pg_trgm 扩展创建 gin_trgm_ops 的 GIN 索引，它适用于三个字符以上的模式。"
            )],
            Cause::LeadingWildcard { .. } => vec![say!(
                lang,
                "Match the start of the text if that is enough. Otherwise, use a FULLTEXT index with MATCH … AGAINST, which finds words and so can return other rows.",
                "如果业务允许，请改为前缀匹配。否则请使用 FULLTEXT 索引和 MATCH … AGAINST；它按词匹配，结果可能有所不同。"
            )],
            Cause::DeepOffset => vec![say!(
                lang,
                "Ask for each page by the last row of the page before, and not by an offset. The columns of the order must not be NULL.",
                "请按上一页的最后一行来取下一页，不要使用 OFFSET。排序列不能为 NULL。"
            )],
            Cause::LargeRead(Usage::Aggregates) => {
                vec![say!(
                    lang,
                    "Keep a summary table, or run it less often or on a replica.",
                    "请维护一张汇总表，或者降低执行频率、改在从库上执行。"
                )]
            }
            Cause::LargeRead(Usage::Returns) => vec![say!(
                lang,
                "Read only the rows that are needed, in batches by primary key, or run it on a replica.",
                "请只读取需要的行，按主键分批读取，或改在从库上执行。"
            )],
            Cause::LargeRead(Usage::Changes) => {
                vec![say!(
                    lang,
                    "Do the work in batches by primary key, and commit after each.",
                    "请按主键分批处理，每批提交一次。"
                )]
            }
            Cause::LockWait(_) => vec![say!(
                lang,
                "Make the holder commit sooner, or lock fewer rows. An index for this statement would not shorten the wait.",
                "请让持有锁的事务更早提交，或锁定更少的行。为这条语句添加索引不会缩短等待。"
            )],
            Cause::ManyCalls { is_insert: true } => {
                vec![say!(
                    lang,
                    "If the calls come from a loop, insert many rows with one statement.",
                    "如果这些调用来自循环，请用一条语句插入多行。"
                )]
            }
            Cause::ManyCalls { .. } => vec![say!(
                lang,
                "If the calls come from a loop, handle many keys with one statement or a join.",
                "如果这些调用来自循环，请用一条语句或一次关联处理多个键。"
            )],
            Cause::Undetermined(doubt) => vec![self.explain(statement, doubt)],
        };
        sentences.extend(
            explanation
                .rewrite
                .as_ref()
                .map(|rewrite| say!(lang, "The condition becomes: {rewrite}.", "条件改写为：{rewrite}。")),
        );
        if !explanation.indexes.is_empty() {
            let list = self.index_list(&explanation.indexes);
            sentences.push(match explanation.cause {
                Cause::LeadingWildcard { .. } => {
                    say!(lang, "A match of the start needs an index on {list}.", "前缀匹配需要 {list} 上的索引。")
                }
                _ => say!(
                    lang,
                    "It then needs an index on {list}, unless one exists.",
                    "之后还需要 {list} 上的索引（如果尚未创建）。"
                ),
            });
        }
        lang.sentences(&sentences)
    }

    /// A plain EXPLAIN runs nothing, and so is safe for a write too.
    fn explain(&self, statement: &AdvisedStatement, doubt: &Doubt) -> String {
        let lang = self.lang;
        let worst = statement.classes[0]
            .sums
            .worst
            .and_then(|(_, Reverse(at))| Some(format!("{}:{}", self.analysis.log_at(at)?.name, at.line)));
        let place = worst.unwrap_or_default();
        let command = if self.is_postgres() { "EXPLAIN (VERBOSE)" } else { "EXPLAIN FORMAT=JSON" };
        match doubt {
            Doubt::Unreadable(Unreadable::OtherKind) => say!(
                lang,
                "Look at its longest call, at {place}, and at what else ran then. If it calls a routine, run EXPLAIN on the statements inside.",
                "请查看它最慢的一次调用（{place}）以及同一时间执行的其他语句。如果它调用的是存储过程，请对其中的语句执行 EXPLAIN。"
            ),
            _ => say!(
                lang,
                "Run {command} on its longest call, at {place}.",
                "请对它最慢的一次调用（{place}）执行 {command}。"
            ),
        }
    }

    pub fn expected(&self, statement: &AdvisedStatement, explanation: &Explanation) -> String {
        let lang = self.lang;
        let measured = &statement.measured;
        let time = duration(measured.median_us);
        let after = explanation.expected_rows.map(|after| rows(rounded(after), lang));
        match (&explanation.cause, after, measured.rows_read) {
            (Cause::Undetermined(_), ..) => String::new(),
            (Cause::LockWait(_), ..) => say!(
                lang,
                "Its lock waits, now {wait}, fall to nearly nothing.",
                "锁等待时间从目前的 {wait} 降到接近于零。",
                wait = duration(measured.wait_us)
            ),
            (Cause::ManyCalls { .. }, ..) => say!(
                lang,
                "Far fewer calls than {calls} do the same work.",
                "完成同样的工作所需的调用远少于 {calls} 次。",
                calls = count(measured.calls)
            ),
            (Cause::LargeRead(_), ..) => say!(
                lang,
                "Its total time on this server falls from {total}.",
                "它在这台服务器上的总耗时从 {total} 下降。",
                total = duration(measured.time_us)
            ),
            (_, Some(after), Some(before)) => say!(
                lang,
                "A call reads about {after}, and not {before}.",
                "单次调用约扫描 {after} 行，而不是 {before} 行。",
                before = count(before.round() as u64)
            ),
            (_, Some(after), None) => say!(
                lang,
                "A call reads about {after}, and takes a fraction of its {time}.",
                "单次调用约扫描 {after} 行，耗时远低于目前的 {time}。"
            ),
            (_, None, _) => say!(lang, "A call takes a fraction of its {time}.", "单次调用的耗时远低于目前的 {time}。"),
        }
    }

    pub fn of_index(&self, index: &AdvisedIndex) -> String {
        let lang = self.lang;
        let mut sentences = vec![say!(
            lang,
            "It serves {statements}, and would save about {time}, or {share} of the log's time.",
            "它可加速 {statements} 类语句，约可节省 {time}，占日志总耗时的 {share}。",
            statements = counted(index.served.len() as u64, "statement", lang),
            time = duration(index.saving_us),
            share = percent(index.saving_us, self.server.total_us)
        )];
        let shards = index.shards.len();
        sentences
            .extend((shards > 1).then(|| say!(lang, "Each of {shards} shards needs it.", "{shards} 个分片都需要它。")));
        sentences.extend(index.size_bytes.map(|bytes| {
            say!(
                lang,
                "It takes about {size} MB.",
                "约占 {size} MB。",
                size = count(rounded((bytes as f64 / 1e6).ceil()) as u64)
            )
        }));
        sentences.push(match (index.writes_per_s, index.logged_writes) {
            (Some(rate), _) => say!(
                lang,
                "It slows the table's writes, which change {rate:.1} rows a second.",
                "它会拖慢该表的写入，目前每秒写入 {rate:.1} 行。"
            ),
            (None, 0) => say!(
                lang,
                "It slows the table's writes, whose rate is not known.",
                "它会拖慢该表的写入，写入频率未知。"
            ),
            (None, calls) => say!(
                lang,
                "It slows the table's writes, of which the log has {calls}.",
                "它会拖慢该表的写入，日志中有 {calls} 次。",
                calls = count(calls)
            ),
        });
        sentences.extend((!index.hurt.is_empty()).then(|| {
            say!(
                lang,
                "The server may also take it for {ids}, and be slower with it. Apply the advice on those at the same time, and check their plans.",
                "服务器也可能对 {ids} 选用它，结果反而更慢。请同时落实对这些语句的建议，并检查其执行计划。",
                ids = lang.list(index.hurt.iter().copied().map(query_id_text))
            )
        }));
        sentences.extend((!index.makes_redundant.is_empty()).then(|| {
            say!(
                lang,
                "It starts with the columns of {names}, which becomes redundant. Nothing is dropped for you.",
                "它以 {names} 的列开头，后者因此成为冗余索引。脚本不会删除任何索引。",
                names = lang.list(index.makes_redundant.iter().map(|index| name(index)))
            )
        }));
        lang.sentences(&sentences)
    }
}

pub fn plan_lines(step: &Step, lang: Lang) -> Vec<String> {
    const CONDITION_CHARS: usize = 300;
    let indent = "  ".repeat(step.depth);
    let figures = match (step.rows_read.filter(|_| step.scan.is_some()), step.rows_out) {
        (Some(read), Some(out)) => say!(
            lang,
            "  (reads {read}, keeps {out})",
            "（扫描 {read}，保留 {out}）",
            read = count(read),
            out = count(out)
        ),
        (None, Some(out)) => say!(lang, "  (rows: {out})", "（{out} 行）", out = count(out)),
        _ => String::new(),
    };
    let conditions =
        ["Index Cond", "Filter"].into_iter().zip(&step.conditions).filter(|(_, condition)| !condition.is_empty());
    let conditions = conditions.map(|(label, condition)| {
        format!("{indent}    {label}: {}", crate::wording::shown(condition, CONDITION_CHARS))
    });
    [printable(&format!("{indent}{}{figures}", step.name))].into_iter().chain(conditions).collect()
}

pub fn headline(advice: &Advice, servers: &[ServerAdvice], lang: Lang) -> String {
    /// A smaller rest would not change what to do first.
    const NOTABLE_PART: u64 = 10;
    let sum = |time_us: fn(&ServerAdvice) -> u64| servers.iter().map(time_us).fold(0, u64::saturating_add);
    let total_us = sum(|server| server.total_us);
    let unjudged_us = sum(|server| server.unjudged_us);
    let rest = (unjudged_us > total_us / NOTABLE_PART).then(|| {
        say!(
            lang,
            "Statements past the costliest {MAX_ADVISED_FAMILIES} were not judged, and take {share} of the time.",
            "耗时排在前 {MAX_ADVISED_FAMILIES} 类之后的语句未作分析，它们占总耗时的 {share}。",
            share = percent(unjudged_us, total_us)
        )
    });
    lang.sentences(&[saving(advice, servers, total_us, lang)].into_iter().chain(rest).collect::<Vec<_>>())
}

fn saving(advice: &Advice, servers: &[ServerAdvice], total_us: u64, lang: Lang) -> String {
    const NUMBERS: [&str; 10] = ["One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine", "Ten"];
    let log =
        if servers.len() > 1 { Text("these logs'", "这些日志") } else { Text("this log's", "这份日志") }.get(lang);
    let amount = |number: usize, one: &str, many: &str| match NUMBERS.get(number - 1) {
        Some(word) if lang == Lang::En => format!("{word} {}", if number == 1 { one } else { many }),
        _ => lang.pick(format!("{number} {many}"), number.to_string()),
    };
    let saving_us = advice.indexes.iter().map(|index| index.saving_us).fold(0, u64::saturating_add);
    let advised_us = advice.statements().map(|rows| rows[0].total_time_us).fold(0, u64::saturating_add);
    match (advice.indexes.len(), advice.statements().count()) {
        (0, 0) => say!(
            lang,
            "No logged statement of the application reads, waits or repeats enough to get advice.",
            "日志中应用的语句在扫描行数、锁等待和调用次数上都没有达到需要给出建议的程度。"
        ),
        (0, statements) => say!(
            lang,
            "No index is proposed. {statements} {share} of {log} time.",
            "没有建议添加的索引。{statements} 类语句占{log}总耗时的 {share}。",
            statements = amount(statements, "costly statement takes", "costly statements take"),
            share = percent(advised_us, total_us)
        ),
        (indexes, _) => {
            let is_sure = advice.indexes.iter().any(|index| index.confidence > Confidence::Possible);
            // An estimate never promises all of the time.
            let share = percent(saving_us.min(total_us / 100 * 99), total_us);
            say!(
                lang,
                "{indexes} {would} save about {share} of {log} time.",
                "添加 {indexes} 个索引，{would}节省{log}约 {share} 的耗时。",
                indexes = amount(indexes, "index", "indexes"),
                would = if is_sure { Text("would", "预计可以") } else { Text("may", "有可能") }.get(lang)
            )
        }
    }
}

/// Each step is asked for once: a snapshot only while no snapshot has described any table.
pub fn next_steps(advice: &Advice, servers: &[ServerAdvice], is_fleet: bool, lang: Lang) -> Vec<String> {
    let has_no_statistics = |server: &&ServerAdvice| {
        !server.statements.is_empty() && server.wanted_tables.iter().any(|table| !table.has_statistics)
    };
    let was_asked =
        |server: &&ServerAdvice| server.server.catalog.tables.iter().any(|table| table.statistics.is_some());
    let (asked, unasked): (Vec<_>, Vec<_>) = servers.iter().filter(has_no_statistics).partition(was_asked);
    let mut steps = Vec::new();
    for engine in [Engine::MySql, Engine::Postgres]
        .into_iter()
        .filter(|&engine| unasked.iter().any(|server| server.engine == engine))
    {
        let server = if is_fleet { " --server NAME" } else { "" };
        let client = if engine == Engine::MySql { "mysql --force -h HOST -u USER -p" } else { "psql -h HOST DATABASE" };
        steps.push(say!(
            lang,
            "To check the advice against the tables' indexes and statistics, take a read-only snapshot for this report's folder, and analyse it together with the log: {command}",
            "请针对本报告所在的目录采集一份只读快照，并与日志一起分析，以便对照表的索引和统计信息核实这些建议：{command}",
            command = format!("`qrtz-digest snapshot {} --for REPORT{server} | {client} > db.snapshot`", engine.id())
        ));
    }
    let unseen = asked.iter().flat_map(|server| &server.wanted_tables).filter(|table| !table.has_statistics);
    let unseen: Vec<String> = unseen.take(5).map(|table| table_text(&table.path)).collect();
    steps.extend((!unseen.is_empty()).then(|| {
        say!(
            lang,
            "The snapshot has no statistics of {tables}. Its user may lack SELECT on them, or they are in another database; --schema can give their definitions.",
            "快照中没有 {tables} 的统计信息。采集用户可能缺少 SELECT 权限，或者这些表在其他数据库中；可以用 --schema 提供表结构。",
            tables = lang.list(unseen)
        )
    }));
    let compare = say!(
        lang,
        "Then analyse a new log with this report as --baseline, which compares what was expected with what is measured.",
        "之后以本报告作为 --baseline 分析新的日志，即可对比预期与实测的结果。"
    );
    match advice.indexes.iter().find(|index| index.is_ready) {
        Some(index) => {
            let file = if is_fleet { "indexes/" } else { &index.file };
            steps.push(lang.sentences(&[say!(lang, "Read and run {file}.", "请阅读并执行 {file}。"), compare]))
        }
        None if steps.is_empty() && !advice.rows.is_empty() => steps.push(lang.sentences(&[
            say!(lang, "Follow the advice on the costliest statement.", "请先落实对耗时最多的语句的建议。"),
            compare,
        ])),
        None => {}
    }
    steps
}
