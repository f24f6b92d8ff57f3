//! `indexes.sql`, and in a fleet one such script for each server. They are apart from `fixes.sql`, which never touches the application's tables.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::file::File;
use super::script::Script;
use crate::lang::{Lang, say};
use crate::report::model::advice::{INDEXES_FILE, IndexRow};
use crate::report::model::document::Report;
use crate::report::model::words::confidence_word;

pub fn files<'a>(report: &'a Report) -> Vec<File<'a>> {
    let lang = report.wording.lang;
    let mut by_file = BTreeMap::<&str, Vec<&IndexRow>>::from([(INDEXES_FILE, Vec::new())]);
    report.advice.indexes.iter().for_each(|index| by_file.entry(&index.file).or_default().push(index));
    let has_others = by_file.len() > 1;
    let file = |(name, indexes): (&'a str, Vec<&'a IndexRow>)| {
        File::new(name, move |out| match &indexes[..] {
            [] => out.write_all(without_indexes(has_others, lang).as_bytes()),
            _ => write(out, name, &indexes, lang),
        })
    };
    by_file.into_iter().map(file).collect()
}

fn without_indexes(is_fleet: bool, lang: Lang) -> String {
    let mut script = Script::new(lang);
    match is_fleet {
        false => script.nothing_to_run(),
        true => script.comment(&say!(
            lang,
            "Each server has other tables. On each, run its own file from the folder indexes.",
            "各台服务器的表不同。请在每台服务器上执行 indexes 目录中对应的文件。"
        )),
    }
    script.text
}

/// A thousand shards make megabytes of SQL, so it is written shard by shard.
fn write(out: &mut dyn Write, file: &str, indexes: &[&IndexRow], lang: Lang) -> io::Result<()> {
    let mut script = Script::new(lang);
    script.instructions(file, Some(indexes[0].engine), indexes.iter().any(|index| index.is_ready));
    let doubt = say!(
        lang,
        "This index is commented out, because the input does not show the table's definition. Add a snapshot taken with --for, or --schema.",
        "输入中没有该表的结构，因此这个索引被注释掉了。请补充一份用 --for 采集的快照，或使用 --schema。"
    );
    for index in indexes {
        script.text += "\n";
        script.comment(&format!("{} ({}): {}", index.index_id, confidence_word(index.confidence, lang), index.title()));
        script.comment(&index.summary);
        for fix in index.fixes() {
            script.change(&fix, Some(doubt.as_str()).filter(|_| !index.is_ready));
            out.write_all(std::mem::take(&mut script.text).as_bytes())?;
        }
    }
    Ok(())
}
