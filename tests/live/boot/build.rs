//! The Spring Boot application's classes and libraries, built once with Maven.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::run::in_project;

pub const SOURCES: &str = "tests/live/boot/application";

static OUTPUT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("boot");
    // Maven would leave the jars of other versions on the class path.
    _ = fs::remove_dir_all(&folder);
    let mut maven = Command::new("mvn");
    maven.current_dir(in_project(SOURCES)).env("MAVEN_OPTS", "-XX:TieredStopAtLevel=1");
    maven.args(["--batch-mode", "--quiet", &format!("-Doutput={}", folder.display())]);
    let built = maven.args(["compile", "dependency:copy-dependencies"]).output().expect("Maven is installed");
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stdout));
    folder
});

pub fn classes() -> PathBuf {
    OUTPUT.join("classes")
}

/// Each library's file name and path.
pub fn jars() -> impl Iterator<Item = (String, PathBuf)> {
    let entries = fs::read_dir(OUTPUT.join("dependency")).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name().into_string().unwrap(), entry.path()))
}

pub fn jar(library: &str) -> PathBuf {
    let is_version = |rest: &str| rest.starts_with(|first: char| first.is_ascii_digit());
    let found = jars().find(|(name, _)| name.strip_prefix(&format!("{library}-")).is_some_and(is_version));
    found.unwrap_or_else(|| panic!("Maven fetched no {library}")).1
}
