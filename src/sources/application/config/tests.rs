use super::*;

const QUARTZ: &str = "spring.quartz.properties.org.quartz.";
const JDBC: &str = "spring.quartz.job-store-type=jdbc\n";

/// `~` in a text stands for the prefix of Quartz's keys in Spring Boot.
fn folder(files: &[(&str, &str)]) -> Layers {
    let read = |(path, text): &(&str, &str)| {
        let text = text.replace('~', QUARTZ);
        Syntax::of(text.as_bytes(), path.trim_start_matches("config/")).expect(path).read(text.as_bytes()).unwrap()
    };
    let read: Vec<File> = files.iter().map(read).collect();
    let named = files.iter().zip(&read).map(|((path, _), file)| NamedFile {
        file,
        name: path.trim_start_matches("config/"),
        shown_name: (*path).to_owned(),
        is_in_config_folder: path.starts_with("config/"),
    });
    let mut layers = Layers::default();
    layers.add_folder(&named.collect::<Vec<_>>());
    layers
}

fn workers(text: &str) -> Option<Value> {
    folder(&[("settings", text)]).get(Key::Workers)
}

fn yaml(value: &str) -> String {
    format!("spring:\n  quartz:\n    properties:\n      org.quartz.threadPool.threadCount: {value}\n")
}

#[test]
fn a_setting_is_found_in_each_form() {
    for text in [
        "# Quartz\r\norg.quartz.threadPool.threadCount = 25 \r\n",
        "org.quartz.threadPool.threadCount: \\\n  25\n",
        "quartz.threadPool.maxConcurrency=25\n",
        "~threadPool.threadCount=25\n",
        "spring.quartz.properties[org.quartz.threadPool.threadCount]=25\n",
        "spring:\n  quartz.properties:\n    org:\n      quartz: {threadPool: {threadCount: '25'}}\n",
        "server:\n  port: 80\nspring:\n  profiles:\n    active: @profile@\n  quartz:\n    properties:\n      '[org.quartz.threadPool.threadCount]': 25\n",
        &format!("a: &many 25\n{}", yaml("*many")),
        &format!("shop:\n  workerCount: 25\n{}", yaml("${shop.worker-count:5}")),
        "%dev.quarkus.quartz.thread-count=2\n%prod,qa.quarkus.quartz.thread-count=25\nquarkus.quartz.thread-count=5\n",
        "quarkus:\n  quartz:\n    thread-count: 25\n",
        "{\n  // Workers\n  \"Quartz\": {\"quartz.threadPool.maxConcurrency\": \"25\", \"a\": \"//,}\",},\n}",
        "{\n  \"Quartz\": {\"ThreadPool\": {\"MaxConcurrency\": 25}}\n}",
    ] {
        assert_eq!(workers(text), Some(Value::Number(25)), "{text}");
    }
}

#[test]
fn a_key_in_another_spelling_or_place_sets_nothing_and_is_noted() {
    for key in [
        "~threadPool.thread-count",
        "~threadpool.threadCount",
        "~scheduler.threadCount",
        "org.quartz.threadPool.threadCount",
        "spring.quartz.org.quartz.threadPool.threadCount",
        "spring.quartz.properties.threadPool.threadCount",
    ] {
        let layers = folder(&[("application.properties", &format!("{JDBC}{key}=25\n"))]);
        assert_eq!(layers.get(Key::Workers), Some(Value::Number(10)), "{key}");
        let ignored = &layers.schedulers().next().unwrap()[0].ignored_keys[0];
        assert_eq!(ignored.spelled, key.replace('~', QUARTZ));
        assert_eq!(ignored.wanted, format!("{QUARTZ}threadPool.threadCount"));
    }
}

#[test]
fn the_pool_is_the_one_that_quartz_gets() {
    let of_quartz = "~jobStore.dataSource=q\n~dataSource.q.maxConnections=8\n~dataSource.other.maxConnections=9\n";
    let own_store = "~jobStore.class=org.quartz.impl.jdbcjobstore.JobStoreTX\n";
    let hikari = "spring.datasource.hikari.maximumPoolSize=30\n";
    let dynamic = "@dynamic.druid.max-active=30\n@dynamic.datasource.master.url=a\n@dynamic.datasource.b.url=b\n\
                   @dynamic.datasource.b.druid.max-active=7\n";
    for (text, size) in [
        (hikari.to_owned(), Some(30)),
        ("@druid.maxActive=30\n".to_owned(), Some(30)),
        ("@tomcat.max-active=30\n".to_owned(), None),
        (format!("{hikari}@tomcat.max-active=7\n@type=org.apache.tomcat.jdbc.pool.DataSource\n"), Some(7)),
        (format!("{hikari}@type=com.alibaba.druid.pool.DruidDataSource\n"), None),
        (format!("{hikari}@druid.max-active=7\n"), None),
        (format!("{JDBC}{hikari}@quartz.url=jdbc:mysql://db/jobs\n"), None),
        (format!("{JDBC}{hikari}shop.quartz.callback.url=https://shop.example\n"), Some(30)),
        (format!("{JDBC}{hikari}{of_quartz}"), Some(30)),
        (format!("{hikari}{of_quartz}{own_store}"), Some(8)),
        // Which of the two it is depends on Spring's release.
        (format!("{JDBC}{hikari}{of_quartz}{own_store}"), None),
        (dynamic.to_owned(), Some(30)),
        (format!("{dynamic}@dynamic.primary=b\n"), Some(7)),
        (JDBC.to_owned(), None),
        ("quarkus.quartz.datasource=q\nquarkus.datasource.\"q\".jdbc.max-size=7\n".to_owned(), Some(7)),
        (
            "quartz.jobStore.dataSource=q\nquartz.dataSource.q.connectionString=Host=a;Maximum Pool Size=7\n"
                .to_owned(),
            Some(7),
        ),
    ] {
        let text = text.replace('@', "spring.datasource.");
        assert_eq!(folder(&[("settings", &text)]).pool_size(), size, "{text}");
    }
}

#[test]
fn what_the_environment_or_the_build_fills_in_is_unknown() {
    for value in ["${THREADS}", "${THREADS:25}", "'#{cores * 2}'", "@threads@", "{{ .Values.threads }}", "*map", "${b}"]
    {
        assert_eq!(workers(&format!("a: &map {{c: 1}}\nb: ${{b}}\n{}", yaml(value))), Some(Value::Unknown), "{value}");
    }
}

#[test]
fn a_text_that_placeholders_make_huge_is_unknown() {
    let padded = |bytes| format!("spring.a={}x\n~scheduler.instanceId=${{spring.a}}${{spring.a}}\n", "x".repeat(bytes));
    let ids = [10, 2000, 50_000].map(|bytes| folder(&[("settings", &padded(bytes))]).get(Key::InstanceId));
    assert_eq!(ids, [Value::Other, Value::Unknown, Value::Unknown].map(Some));
}

/// A search to the end of the text for each opening would take minutes.
#[test]
fn what_is_never_closed_is_read_in_linear_time() {
    let start = std::time::Instant::now();
    let text = format!("~threadPool.threadCount=25\na={}\n", "{{@a@".repeat(40_000));
    assert_eq!(workers(&text), Some(Value::Number(25)));
    for opening in ["/* \"\"", "\\\"//\n,]"] {
        let text = format!("{{\"Quartz\": {}", opening.repeat(40_000));
        assert!(Syntax::Json.read(text.as_bytes()).is_err(), "{opening}");
    }
    assert!(start.elapsed().as_secs() < 30);
}

#[test]
fn documents_apply_by_their_profiles_and_the_last_one_wins() {
    let with = |active: &str, expression: &str| {
        let profile = format!("---\nspring.config.activate.on-profile: {expression}\n{}", yaml("50"));
        workers(&format!("{active}\n{}{profile}", yaml("5")))
    };
    for (active, expression, count) in [
        ("spring.profiles.active: prod", "prod", 50),
        ("spring.profiles.active: prod", "dev", 5),
        ("spring.profiles.active: prod", "'!dev'", 50),
        ("spring.profiles.active: [prod, eu]", "prod & !(us | eu)", 5),
        ("spring.profiles.active: prod", "[qa, prod]", 50),
        ("spring.profiles: {active: prod, group: {prod: [db]}}", "db", 50),
        ("spring.profiles: {active: prod, include: db}", "db", 50),
    ] {
        assert_eq!(with(active, expression), Some(Value::Number(count)), "{active} {expression}");
    }
    assert_eq!(with("spring.profiles.active: ${PROFILE}", "default"), Some(Value::Unknown));
    assert_eq!(with("a: 1", "prod"), Some(Value::Unknown));
    assert_eq!(workers(&format!("{}---\n{}", yaml("5"), yaml("6"))), Some(Value::Number(6)));
}

#[test]
fn files_override_each_other_in_springs_order() {
    let names = [
        "bootstrap.yml",
        "application.yml",
        "application.properties",
        "jobs.yml",
        "config/application.yml",
        "application-a.yml",
        "application-b.yml",
        "jobs-a.yml",
    ];
    let texts: Vec<String> = (1..=names.len())
        .map(|count| match names[count - 1] {
            "application.properties" => {
                format!("spring.config.import=optional:jobs.yml\n~threadPool.threadCount={count}\n")
            }
            "bootstrap.yml" => format!("spring.profiles.active: a,b\n{}", yaml("1")),
            _ => yaml(&count.to_string()),
        })
        .collect();
    for count in 1..=names.len() {
        let files: Vec<(&str, &str)> = (0..count).rev().map(|index| (names[index], &*texts[index])).collect();
        assert_eq!(folder(&files).get(Key::Workers), Some(Value::Number(count as u64)), "{}", names[count - 1]);
    }
}

#[test]
fn dotnet_runs_in_production_unless_it_is_told_otherwise() {
    let [base, production, development] =
        [5, 25, 2].map(|count| format!("{{\"Quartz\": {{\"quartz.threadPool.maxConcurrency\": {count}}}}}"));
    let files = [
        ("appsettings.Development.json", &*development),
        ("appsettings.json", &*base),
        ("appsettings.Production.json", &*production),
    ];
    assert_eq!(folder(&files).get(Key::Workers), Some(Value::Number(25)));
    assert_eq!(folder(&files[..2]).get(Key::Workers), Some(Value::Number(5)));
}

#[test]
fn a_java_applications_own_keys_under_quartz_are_not_dotnets() {
    assert!(!folder(&[("jobs.properties", "quartz.cron=0 0 1 * * ?\nquartz.scheduler.instanceName=a\n")]).is_dotnet());
    assert!(folder(&[("quartz.properties", "quartz.jobStore.clustered=true\n")]).is_dotnet());
}

#[test]
fn quartzs_own_file_is_certain_only_where_spring_boot_has_no_settings_for_quartz() {
    let beside = |spring: &str| {
        folder(&[("quartz.properties", "org.quartz.threadPool.threadCount=25\n"), ("application.properties", spring)])
    };
    let shared = beside("spring.datasource.hikari.maximum-pool-size=30\n");
    assert_eq!((shared.number(Key::Workers, None), shared.pool_size()), (Some(25), Some(30)));
    assert_eq!(beside(JDBC).get(Key::Workers), Some(Value::Unknown));
}

#[test]
fn quarkus_counts_a_bare_threshold_in_seconds() {
    for (text, ms) in [("90", 90_000), ("2m", 120_000), ("PT5S", 5000), ("500ms", 500)] {
        let layers = folder(&[("application.properties", &format!("quarkus.quartz.misfire-threshold={text}\n"))]);
        assert_eq!(layers.number(Key::MisfireThresholdMs, None), Some(ms), "{text}");
    }
}

#[test]
fn other_files_are_no_configuration_and_bad_syntax_gives_only_its_line() {
    for text in [
        "[mysqld]\nslow_query_log=1\n",
        "services:\n  quartz:\n    image: a\n",
        "Set org.quartz.a=1 first.\n",
        "{\"quartz\": {\"a\": 1}}\n{\"quartz\": {\"a\": 2}}\n",
    ] {
        assert!(Syntax::of(text.as_bytes(), "").is_none(), "{text}");
    }
    assert!(Syntax::of(b"url=jdbc:mysql://db/quartz\nmaxActive=9\n", "jdbc.properties").is_some());
    assert_eq!(Syntax::Yaml.read(yaml("a: b").as_bytes()).unwrap_err().line, 4);
    assert_eq!(Syntax::Json.read(b"{/* a\nb */\n\"Quartz\": }").unwrap_err().line, 3);
}
