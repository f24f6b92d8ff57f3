//! `indexes.sql`, and in a fleet one such script for each server. They are apart from `fixes.sql`, which people run unread.

use std::collections::BTreeMap;

use super::script::Script;
use crate::lang::{Lang, say};
use crate::report::model::advice::{INDEXES_FILE, IndexRow};
use crate::report::model::document::Report;
use crate::report::model::words::confidence_word;

pub fn files(report: &Report) -> Vec<(String, String)> {
    let lang = report.wording.lang;
    let mut by_file = BTreeMap::<&str, Vec<&IndexRow>>::new();
    report.advice.indexes.iter().for_each(|index| by_file.entry(&index.file).or_default().push(index));
    let mut files: Vec<_> =
        by_file.iter().map(|(file, indexes)| (file.to_string(), script(file, indexes, lang))).collect();
    if !by_file.contains_key(INDEXES_FILE) {
        let mut pointer = Script::new(lang);
        match by_file.is_empty() {
            true => pointer.nothing_to_run(),
            false => pointer.comment(&say!(
                lang,
                "Each server has other tables. On each, run its own file from the folder indexes.",
                "各台服务器的表不同。请在每台服务器上执行 indexes 目录中对应的文件。"
            )),
        }
        files.push((INDEXES_FILE.to_owned(), pointer.text));
    }
    files
}

fn script(file: &str, indexes: &[&IndexRow], lang: Lang) -> String {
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
        index.fixes.iter().for_each(|fix| script.change(fix, Some(doubt.as_str()).filter(|_| !index.is_ready)));
    }
    script.text
}
