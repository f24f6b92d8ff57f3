//! The job that a comment on a statement names. Nothing else of a comment is kept.

use std::sync::LazyLock;

use regex::Regex;

use crate::engine::Engine;
use crate::sql::{Lexer, offset_in};

/// sqlcommenter writes `job='a'`, and Rails' query logs `job:a`.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:/\*|--|,)\s*(?<key>job|controller|action|route)\s*[=:]\s*'?(?<value>[^',*\s]+)")
        .expect("a valid pattern")
});
static CLASS_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)(?:/\*|--)\s*((?:[A-Za-z_]\w*\.)+[A-Z][\w$]*(?:[.#][a-zA-Z]\w*)?)\s*(?:\*/|$)")
        .expect("a valid pattern")
});
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new("%([0-7][0-9A-Fa-f])").expect("a valid pattern"));
/// The characters of code's names and of routes' patterns.
static CODE_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[\w./:#$<>{}^\\-]{1,150}$").expect("a valid pattern"));

pub fn job(sql: &[u8], engine: Engine) -> Option<String> {
    let mut comments = String::new();
    let mut last_end = 0;
    for token in Lexer::new(sql, engine) {
        let start = offset_in(sql, token.text());
        comments += &String::from_utf8_lossy(&sql[last_end..start]);
        last_end = start + token.text().len();
    }
    comments += &String::from_utf8_lossy(&sql[last_end..]);
    let tag = |key: &str| {
        let found = TAG.captures_iter(&comments).find(|found| &found["key"] == key)?;
        let decode = |escape: &regex::Captures| char::from(u8::from_str_radix(&escape[1], 16).unwrap_or(0)).to_string();
        Some(ESCAPE.replace_all(&found["value"], decode).into_owned()).filter(|value| CODE_NAME.is_match(value))
    };
    let handler = || match (tag("controller"), tag("action")) {
        (Some(controller), Some(action)) => Some(format!("{controller}#{action}")),
        (controller, action) => controller.or(action),
    };
    let route = || tag("route").map(|route| without_ids(&route));
    tag("job").or_else(handler).or_else(route).or_else(|| Some(CLASS_NAME.captures(&comments)?[1].to_owned()))
}

/// Some frameworks give the request's path for its route.
fn without_ids(route: &str) -> String {
    let is_id = |part: &str| {
        part.trim_start_matches('v').len() > 1 && part.contains(|c: char| c.is_ascii_digit())
            || part.parse::<u8>().is_ok()
    };
    route.split('/').map(|part| if is_id(part) { "?" } else { part }).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_name_of_code_is_kept() {
        for (sql, expected) in [
            ("/* job='a.b.Mail',traceparent='00-1' */ SELECT 1", Some("a.b.Mail")),
            ("SELECT 1 /*action='show',controller='users',db_driver='x'*/", Some("users#show")),
            ("SELECT 1 /*application:Shop,job:Billing::SendJob*/", Some("Billing::SendJob")),
            ("SELECT 1 /*route='%2Fv2%2Fusers%2F1234'*/", Some("/v2/users/?")),
            ("/* com.shop.dao.OrderMapper.findOpen */ SELECT 1", Some("com.shop.dao.OrderMapper.findOpen")),
            ("-- Shop.Jobs.Cleanup\nSELECT 1", Some("Shop.Jobs.Cleanup")),
            ("/* job='ann%40example.org' */ SELECT 1", None),
            ("/* load com.shop.Order */ SELECT '/* job=a */'", None),
        ] {
            assert_eq!(job(sql.as_bytes(), Engine::Postgres).as_deref(), expected, "{sql}");
        }
    }
}
