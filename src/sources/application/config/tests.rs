use super::*;

fn named(file_name: &str, text: &str) -> Layers {
    Syntax::of(text.as_bytes(), "").expect("a configuration").read(text.as_bytes(), file_name).unwrap()
}

fn workers(text: &str) -> Option<Value> {
    named("application.yml", text).get(Key::Workers)
}

fn yaml(value: &str) -> String {
    format!("spring:\n  quartz:\n    properties:\n      org.quartz.threadPool.threadCount: {value}\n")
}

#[test]
fn a_setting_is_found_in_each_spelling() {
    for text in [
        "# Quartz\r\norg.quartz.threadPool.threadCount = 25 \r\n",
        "org.quartz.threadPool.threadCount: \\\n  25\n",
        "quartz.threadPool.maxConcurrency=25\n",
        "spring.quartz.properties.org.quartz.threadPool.threadCount=25\n",
        "spring.quartz.properties[org.quartz.threadPool.threadCount]=25\n",
        "spring:\n  quartz.properties:\n    org:\n      quartz: {threadPool: {threadCount: '25'}}\n",
        "server:\n  port: 80\nspring:\n  profiles:\n    active: @profile@\n  quartz:\n    properties:\n      '[org.quartz.threadPool.threadCount]': 25\n",
    ] {
        assert_eq!(workers(text), Some(Value::Number(25)), "{text}");
    }
}

#[test]
fn each_pool_gives_its_size_and_quartzs_own_comes_first() {
    let size = |text: &str| named("a.properties", text).pool_size();
    for name in ["hikari.maximum-pool-size", "hikari.maximumPoolSize", "druid.maxActive", "tomcat.max-active"] {
        let shared = format!("spring.datasource.{name}=30\n");
        assert_eq!(size(&shared), Some(30), "{name}");
        assert_eq!(size(&format!("{shared}org.quartz.dataSource.jobs.maxConnections=8\n")), Some(8));
    }
    assert_eq!(size("org.quartz.dataSource.a.maxConnections=8\norg.quartz.dataSource.b.maxConnections=9\n"), None);
    assert_eq!(size("spring.quartz.job-store-type=jdbc\n"), None);
}

#[test]
fn a_placeholder_a_template_and_an_alias_are_unknown() {
    for value in ["${THREADS}", "${THREADS:25}", "'#{cores * 2}'", "@threads@", "{{ .Values.threads }}", "*many"] {
        assert_eq!(workers(&format!("a: &many 25\n{}", yaml(value))), Some(Value::Unknown), "{value}");
    }
}

#[test]
fn profiles_give_a_value_only_where_they_agree() {
    let profile = |name: &str, settings: &str| format!("---\nspring.config.activate.on-profile: {name}\n{settings}");
    assert_eq!(workers(&(yaml("5") + &profile("prod", &yaml("5")))), Some(Value::Number(5)));
    assert_eq!(workers(&(yaml("5") + &profile("prod", "a: 1\n"))), Some(Value::Number(5)));
    assert_eq!(workers(&(yaml("5") + &profile("prod", &yaml("50")))), Some(Value::Unknown));
    assert_eq!(workers(&(profile("dev", &yaml("5")) + &profile("prod", "a: 1\n"))), Some(Value::Unknown));

    let mut files = named("application.yml", &yaml("5"));
    files.extend(&named("application-prod.yml", &yaml("50")));
    assert_eq!(files.get(Key::Workers), Some(Value::Unknown));
}

#[test]
fn other_files_are_no_configuration_and_bad_syntax_gives_only_its_line() {
    for text in ["[mysqld]\nslow_query_log=1\n", "services:\n  quartz:\n    image: a\n", "Set org.quartz.a=1 first.\n"]
    {
        assert!(Syntax::of(text.as_bytes(), "").is_none(), "{text}");
    }
    assert_eq!(Syntax::Yaml.read(yaml("a: b").as_bytes(), "a.yml").unwrap_err().line, 4);
}
