//! No module imports a later stage. The order of the stages is that of the table in `docs/architecture.md`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::run::in_project;

fn pattern(text: &str) -> Regex {
    Regex::new(text).unwrap()
}

/// The top-level modules that each row of the table names in its first column.
fn stages() -> Vec<BTreeSet<String>> {
    let page = std::fs::read_to_string(in_project("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| In `src/`")).skip(2);
    let module = pattern(r"`(\w+)[^`]*`");
    let modules = |row: &str| {
        module.captures_iter(row.split('|').nth(1).unwrap()).map(|found| found[1].to_owned()).collect::<BTreeSet<_>>()
    };
    rows.take_while(|line| line.starts_with('|')).map(modules).collect()
}

/// Tests drive the whole program, so they may import any stage. rustfmt ends an inline module at the line's start.
fn without_tests_and_comments(source: &str) -> String {
    static IGNORED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?ms)^#\[cfg\((?:all\()?test\b[^\n]*\s+(?:pub\S* )?mod \w+(?:;| \{.*?^\})|^ *//[^\n]*")
    });
    IGNORED.replace_all(source, "").into_owned()
}

/// The top-level modules that `code` names by a path from the crate's root. Its own module is `depth` levels below that.
fn imports(code: &str, depth: usize) -> BTreeSet<String> {
    static ROOT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bcrate::|\b(?:super::)+"));
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+|[{},*]"));
    let is_root = |path: &str| path == "crate::" || path.matches("super").count() >= depth;
    let mut names = BTreeSet::new();
    for root in ROOT.find_iter(code).filter(|found| is_root(found.as_str())) {
        let mut braces = 0;
        let mut starts_path = true;
        for token in TOKEN.find_iter(&code[root.end()..]).map(|token| token.as_str()) {
            match token {
                "{" => braces += 1,
                "}" => braces -= 1,
                "," => starts_path = braces == 1,
                name if std::mem::take(&mut starts_path) => _ = names.insert(name.to_owned()),
                _ => {}
            }
            if braces == 0 {
                break;
            }
        }
    }
    names
}

/// The imports of the module in `file` and of all below it, each with the file that has it.
fn imports_below(file: &Path, depth: usize) -> Vec<(PathBuf, String)> {
    let code = without_tests_and_comments(&std::fs::read_to_string(file).unwrap());
    let mut all: Vec<_> = imports(&code, depth).into_iter().map(|name| (file.to_owned(), name)).collect();
    let folder = if file.ends_with("mod.rs") { file.parent().unwrap().to_owned() } else { file.with_extension("") };
    for child in declared_modules(&code) {
        all.extend(imports_below(&file_of(&folder, &child), depth + 1));
    }
    all
}

fn declared_modules(code: &str) -> Vec<String> {
    static DECLARATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(?:pub\S* )?mod (\w+);"));
    DECLARATION.captures_iter(code).map(|found| found[1].to_owned()).collect()
}

fn file_of(folder: &Path, module: &str) -> PathBuf {
    let file = folder.join(format!("{module}.rs"));
    if file.exists() { file } else { folder.join(module).join("mod.rs") }
}

#[test]
fn no_module_imports_a_later_stage() {
    let stages = stages();
    let stage_of = |module: &str| {
        let stage = stages.iter().position(|modules| modules.contains(module));
        stage.unwrap_or_else(|| panic!("docs/architecture.md does not list `{module}`"))
    };
    let root = without_tests_and_comments(&std::fs::read_to_string(in_project("src/lib.rs")).unwrap());
    let modules = BTreeSet::from_iter(declared_modules(&root));
    assert_eq!(modules, stages.iter().flatten().cloned().collect(), "the table lists the modules of src/lib.rs");
    let mut faults = Vec::new();
    for module in &modules {
        for (file, imported) in imports_below(&file_of(&in_project("src"), module), 1) {
            if stage_of(&imported) > stage_of(module) {
                faults.push(format!("{} imports `{imported}`", file.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_way_to_write_an_import_is_found() {
    let source = "use crate::a::{b, c};\nuse crate::{d::{e, f}, g};\n// crate::h\n\
        fn i() { super::super::j::k(); super::l(); $crate::m::n }\n\
        #[cfg(test)]\nmod tests {\n    use crate::o;\n}\nuse crate::p;\n";
    assert_eq!(Vec::from_iter(imports(&without_tests_and_comments(source), 2)), ["a", "d", "g", "j", "m", "p"]);
}
