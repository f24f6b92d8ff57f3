use super::*;
use crate::sql::catalog::{self, DataType, IndexMethod, KeyTerm};
use crate::sql::definition::{Index, IndexPart};

fn indexes(dump: &str) -> Vec<String> {
    let mut schema = Schema::default();
    schema.read(dump, |name| name.ends_with("triggers")).unwrap();
    assert_eq!(schema.quartz_tables.len(), 1, "{dump}");
    let describe = |index: &Index| {
        let part = |part: &IndexPart| format!("{}{}", part.column, if part.is_numeric_cast { "::numeric" } else { "" });
        let parts: Vec<_> = index.parts.iter().map(part).collect();
        format!("{}({}){}", index.name, parts.join(","), if index.is_hidden { " hidden" } else { "" })
    };
    schema.quartz_tables.iter().flat_map(|table| &table.indexes).map(describe).collect()
}

#[test]
fn reads_each_form_of_show_create_table() {
    let create = "CREATE TABLE `triggers` (\n  `a` varchar(9) NOT NULL,\n  `b` bigint(13) DEFAULT NULL,\n  PRIMARY KEY (`a`) USING BTREE,\n  \
                  KEY `i` (`a`(4),`b`) /*!80000 INVISIBLE */,\n  KEY `j` (`b` DESC) IGNORED\n) ENGINE=InnoDB `odd`=1";
    for dump in [
        format!("CREATE TABLE `other` (nonsense ^^);\n{create};\n/*!40000 ALTER TABLE `triggers` DISABLE KEYS */;"),
        format!("*** 1. row ***\n       Table: triggers\nCreate Table: {create}\n1 row in set"),
        format!("-- Saved from a web page\n{create}").replace('\n', "\r").replace(' ', "\u{a0}"),
        format!("+---+\n| Table | Create Table |\n+---+\n| triggers | {create} |\n+---+"),
        format!("Table\tCreate Table\ntriggers\t{}\n", create.replace('\n', "\\n")),
    ] {
        assert_eq!(indexes(&dump), ["PRIMARY(a)", "i(a,b) hidden", "j(b) hidden"], "{dump}");
    }
}

#[test]
fn reads_pg_dump() {
    let dump = "\\restrict abc\nCREATE TABLE public.triggers (\n    a character varying(9) NOT NULL,\n    b bigint\n);\n\
                ALTER TABLE public.triggers OWNER TO app;\nALTER TABLE ONLY public.triggers\n    ADD CONSTRAINT pk PRIMARY KEY (a);\n\
                CREATE INDEX i ON public.triggers USING btree (a, ((b)::numeric));\n\
                CREATE INDEX j ON public.triggers USING btree (b) WHERE (b > 0);";
    assert_eq!(indexes(dump), ["PRIMARY(a)", "i(a,b::numeric)", "j(b) hidden"]);
}

fn engines(dump: &str) -> Vec<Engine> {
    let mut schema = Schema::default();
    schema.read(dump, |name| name.ends_with("triggers")).unwrap();
    schema.quartz_tables.iter().map(|table| table.engine).collect()
}

#[test]
fn words_of_mysql_in_a_pg_dump_do_not_change_its_engine() {
    let mysql = "CREATE TABLE `triggers` (a BLOB NULL) ENGINE=InnoDB;";
    for other in [
        "CREATE INDEX i ON cars USING btree (id) WHERE (engine = 'electric'::text);".to_owned(),
        "CREATE TABLE files (blob bytea, CHECK (engine = 'a' OR blob NOT NULL));".to_owned(),
        "COMMENT ON TABLE triggers IS 'Was TABLE `triggers`, with ENGINE=InnoDB';".to_owned(),
        format!("-- Ported; {mysql}"),
        format!("/* Ported from:\n{mysql}\n*/"),
        format!("CREATE FUNCTION f() RETURNS text\n    AS $_$ SELECT '\n{mysql}' $_$;"),
    ] {
        let table =
            "CREATE TABLE triggers (blob bytea, -- `a` blob null\n engine text DEFAULT '`' CHECK (engine = 'a'));";
        assert_eq!(engines(&format!("{other}\n{table}\n{other}")), [Engine::Postgres], "{other}");
    }
}

#[test]
fn a_table_is_mysqls_by_its_quotes_types_or_options() {
    for table in [
        "`triggers` (a int)",
        "triggers (a varchar(9), `b` int)",
        "triggers (a decimal(9, 2), b BLOB)",
        "triggers (a BIGINT(13) NULL)",
        "triggers (a int)\nENGINE InnoDB",
        "triggers (a int) DEFAULT CHARSET=utf8",
    ] {
        assert_eq!(engines(&format!("CREATE TABLE {table};")), [Engine::MySql], "{table}");
    }
}

#[test]
fn reads_the_indexes_of_navicat_and_pgadmin() {
    let table = r#"CREATE TABLE "public"."triggers" ("a" varchar(9) COLLATE "pg_catalog"."default", b int8, c text COLLATE "C");"#;
    for (columns, expected) in [
        (
            r#"("a" COLLATE "pg_catalog"."default" "pg_catalog"."text_ops" ASC NULLS LAST, "b" "pg_catalog"."int8_ops" ASC)"#,
            "i(a,b)",
        ),
        (r#"(a varchar_pattern_ops, (b::numeric) "pg_catalog"."numeric_ops" ASC NULLS LAST)"#, "i(a,b::numeric)"),
        (
            r#"(a COLLATE pg_catalog."default" ASC NULLS LAST, (b::numeric) ASC NULLS LAST) TABLESPACE pg_default"#,
            "i(a,b::numeric)",
        ),
        (
            r#"(c COLLATE pg_catalog."C") INCLUDE(b) WITH (FILLFACTOR=90, deduplicate_items=True) TABLESPACE pg_default"#,
            "i(c)",
        ),
        ("(a) TABLESPACE pg_default WHERE b > 0", "i(a) hidden"),
        (r#"(a COLLATE "C")"#, "i(a) hidden"),
    ] {
        let dump = format!("{table}\nCREATE INDEX IF NOT EXISTS i\n    ON public.triggers USING btree\n    {columns};");
        assert_eq!(indexes(&dump), [expected], "{dump}");
    }
    let mysql = "CREATE TABLE `triggers`  (`a` varchar(9) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,\n  \
                 INDEX `i`(`a` ASC) USING BTREE\n) ENGINE = InnoDB;\nCREATE INDEX j ON jobs.triggers (a);";
    assert_eq!(indexes(mysql), ["i(a)", "j(a)"]);
}

#[test]
fn an_index_goes_to_its_table_however_each_is_named() {
    let index_counts = |dump: &str| {
        let mut schema = Schema::default();
        schema.read(dump, |_| true).unwrap();
        schema.quartz_tables.iter().map(|table| table.indexes.len()).collect::<Vec<_>>()
    };
    for (tables, index_on, expected) in [
        (&["app.triggers"][..], "TRIGGERS", &[1][..]),
        (&["triggers"], r#""app"."triggers""#, &[1]),
        (&["public.triggers", "app.triggers"], "triggers", &[1, 0]),
        (&["app.triggers", "triggers"], "app.triggers", &[1, 0]),
        (&["app.triggers"], "other.triggers", &[0]),
        (&[r#""Triggers""#], "triggers", &[0]),
    ] {
        let creations: String = tables.iter().map(|name| format!("CREATE TABLE {name} (a int);\n")).collect();
        assert_eq!(index_counts(&format!("{creations}CREATE INDEX i ON {index_on} (a);")), expected, "{tables:?}");
    }
    let in_schema = |schema, statement| format!("SET search_path = {schema}, pg_catalog;\n{statement};\n");
    let table = "CREATE TABLE triggers (a int)";
    let dump = in_schema("one", table) + &in_schema("two", table) + &in_schema("one", "CREATE INDEX i ON triggers (a)");
    assert_eq!(index_counts(&dump), [1, 0]);
}

#[test]
fn an_unreadable_index_is_an_error_and_not_a_missing_index() {
    let dump = "CREATE TABLE triggers (a int);\nCREATE INDEX i ON triggers (a,, b);";
    assert_eq!(Schema::default().read(dump, |_| true).unwrap_err().line, 2);
}

#[test]
fn an_index_is_hidden_whatever_options_come_first() {
    let dump = "CREATE TABLE `triggers` (`a` int, KEY `i` (`a`) USING BTREE COMMENT 'it''s off' /*!80000 INVISIBLE */, \
                KEY `j` (`a`) USING BTREE IGNORED, KEY `k` (`a`) COMMENT 'IGNORED');";
    assert_eq!(indexes(dump), ["i(a) hidden", "j(a) hidden", "k(a)"]);
}

#[test]
fn a_statement_that_only_names_a_key_is_passed_over() {
    let dump = "CREATE TABLE triggers (a int PRIMARY KEY);\nALTER TABLE triggers CLUSTER ON triggers_pkey;";
    assert_eq!(indexes(dump), ["PRIMARY(a)"]);
}

fn schemas(dumps: &[&str]) -> Vec<Schema> {
    let mut schema = Schema::default();
    dumps.iter().for_each(|dump| schema.read(dump, |name| name.ends_with("triggers")).unwrap());
    schema.by_engine().into_iter().filter(|schema| schema.engine().is_some()).collect()
}

fn catalog_of(dumps: &[&str]) -> Catalog {
    let [schema] = schemas(dumps).try_into().expect("one engine");
    schema.catalog()
}

fn outline(table: &catalog::Table) -> String {
    let key = |key: &catalog::IndexKey| {
        let term = match &key.term {
            KeyTerm::Column(column) => column.clone(),
            KeyTerm::Function { name, column } => format!("{name}({column})"),
            KeyTerm::Expression { columns } => format!("[{}]", columns.join(" ")),
        };
        let prefix = key.prefix_chars.map(|chars| format!(":{chars}")).unwrap_or_default();
        format!(
            "{term}{prefix}{}{}",
            " desc".repeat(key.is_descending.into()),
            " ops".repeat(key.has_pattern_ops.into())
        )
    };
    let index = |index: &catalog::Index| {
        let marks = [
            (index.is_primary, " primary"),
            (index.is_unique && !index.is_primary, " unique"),
            (index.is_partial, " partial"),
            (index.is_hidden, " hidden"),
            (!index.included.is_empty(), " including"),
            (index.method == IndexMethod::TextSearch, " search"),
            (index.method == IndexMethod::Other, " other"),
        ];
        let marks: String = marks.iter().filter(|(is_set, _)| *is_set).map(|(_, mark)| *mark).collect();
        format!("; {}({}){marks}", index.name, Vec::from_iter(index.keys.iter().map(key)).join(", "))
    };
    let column = |column: &catalog::Column| format!("{}{}", column.name, "!".repeat((!column.is_nullable).into()));
    let columns = Vec::from_iter(table.columns.iter().map(column)).join(" ");
    let indexes: String = table.indexes.iter().map(index).collect();
    format!("{}{}: {columns}{indexes}", "view ".repeat(table.is_view.into()), table.path.name)
}

fn outlines(dumps: &[&str]) -> Vec<String> {
    catalog_of(dumps).tables.iter().map(outline).collect()
}

#[test]
fn reads_the_applications_tables_from_mysqldump() {
    let dump = r"-- MySQL dump 10.13  Distrib 8.4.2
-- Host: db    Database: app
-- Server version	8.4.2
DROP TABLE IF EXISTS `订单`;
CREATE TABLE `订单` (
  `id` bigint(20) unsigned zerofill NOT NULL AUTO_INCREMENT COMMENT 'a; UNIQUE, (',
  `key` varchar(40) CHARACTER SET utf8 DEFAULT NULL UNIQUE,
  `note` text,
  `state` enum('a','b') NOT NULL DEFAULT 'a',
  `at` datetime(3) DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3),
  `buyer` int,
  PRIMARY KEY (`id`),
  KEY `mixed` (`note`(20),`at` DESC),
  KEY `day` ((cast(`at` as date)),(lower(`key`)),(concat(`key`,_utf8mb4'x',`note`))),
  FULLTEXT KEY `words` (`note`) /*!50100 WITH PARSER `ngram` */ ,
  CONSTRAINT `to_buyer` FOREIGN KEY (`buyer`) REFERENCES `buyer` (`id`),
  CONSTRAINT `to_self` FOREIGN KEY (`id`) REFERENCES `other` (`id`),
  CONSTRAINT `sane` CHECK ((`id` > 0))
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin
/*!50100 PARTITION BY HASH (`id`) PARTITIONS 4 */;
INSERT INTO `订单` VALUES (1,'x; DROP TABLE 订单;');
DELIMITER ;;
CREATE PROCEDURE p() BEGIN
  ALTER TABLE `订单` DROP INDEX `mixed`;
END ;;
DELIMITER ;
/*!50001 CREATE VIEW `recent` AS SELECT 1 AS `id`*/;
/*!50001 CREATE ALGORITHM=UNDEFINED */
/*!50013 DEFINER=`root`@`%` SQL SECURITY DEFINER */
/*!50001 VIEW `recent` AS select `o`.`id` AS `id`,max(1,2) AS `top` from `订单` `o` */;";
    assert_eq!(
        outlines(&[dump]),
        [
            "订单: id! key note state! at buyer; key(key) unique; PRIMARY(id) primary; mixed(note:20, at desc); \
             day(date(at), lower(key), [key note]); words(note) search; to_buyer(buyer)",
            "view recent: id top"
        ]
    );
    let catalog = catalog_of(&[dump]);
    assert_eq!(catalog.version.as_deref(), Some("8.4.2"));
    assert_eq!(catalog.tables[0].path.database.as_deref(), Some("app"));
    let text = |max_chars, character_set: &str, collation: Option<&str>| {
        let character_set = Some(character_set.to_owned());
        DataType::Text(catalog::TextType {
            max_chars,
            is_padded: false,
            character_set,
            collation: collation.map(str::to_owned),
        })
    };
    assert_eq!(
        Vec::from_iter(catalog.tables[0].columns.iter().map(|column| column.data_type.clone())),
        [
            DataType::Integer { bytes: 8 },
            text(Some(40), "utf8mb3", None),
            text(None, "utf8mb4", Some("utf8mb4_bin")),
            DataType::Enum,
            DataType::Timestamp { has_zone: false },
            DataType::Integer { bytes: 4 },
        ]
    );
}

#[test]
fn reads_the_applications_tables_from_pg_dump() {
    let dump = r#"-- Dumped from database version 15.3 (Debian 15.3-1)
CREATE DATABASE app WITH TEMPLATE = template0 ENCODING = 'UTF8' LOCALE = 'C';
\connect app
CREATE TYPE public.mood AS ENUM ('a');
CREATE TABLE public."Audit" (
    "Id" bigint NOT NULL,
    key character varying(40),
    at timestamp(3) with time zone DEFAULT now() NOT NULL,
    mood public.mood,
    tags text[]
);
CREATE VIEW public.recent AS
 SELECT a."Id", a.key AS name FROM public."Audit" a;
ALTER TABLE ONLY public."Audit" ADD CONSTRAINT "PK_Audit" PRIMARY KEY ("Id");
ALTER TABLE ONLY public."Audit" ADD CONSTRAINT fk FOREIGN KEY (key) REFERENCES public.other(key);
CREATE UNIQUE INDEX a ON public."Audit" USING btree (lower((key)::text), at DESC) INCLUDE (mood) WHERE (key <> 'x');
CREATE INDEX b ON public."Audit" USING btree (key varchar_pattern_ops, ((at)::date), ((key || 'x'::text)));
CREATE INDEX c ON public."Audit" USING gin (key public.gin_trgm_ops);
CREATE INDEX d ON public."Audit" USING gin (tags);"#;
    assert_eq!(
        outlines(&[dump]),
        [
            "Audit: Id! key at! mood tags; PK_Audit(Id) primary; a(lower(key), at desc) unique partial including; \
             b(key ops, date(at), [key]); c(key) search; d(tags) other",
            "view recent: Id name"
        ]
    );
    let catalog = catalog_of(&[dump]);
    assert_eq!(catalog.version.as_deref(), Some("15.3"));
    let table = &catalog.tables[0];
    assert_eq!((table.path.database.as_deref(), table.path.schema.as_deref()), (Some("app"), Some("public")));
    assert_eq!(table.columns[1].data_type.encoding().collation.as_deref(), Some("C"));
    let types = Vec::from_iter(table.columns[2..].iter().map(|column| column.data_type.clone()));
    assert_eq!(types, [DataType::Timestamp { has_zone: true }, DataType::Enum, DataType::Other]);
}

#[test]
fn migrations_are_applied_in_turn() {
    let mysql = [
        "create table t (id int auto_increment primary key, a int, b int, c int, key (a), key ab (a, b), key bc (b, c));\n\
         create table gone (id int); create table copy like t;",
        "ALTER TABLE t\nDROP INDEX a,\nADD COLUMN d int NOT NULL AFTER a,\nADD UNIQUE (d), DROP COLUMN b, CHANGE c e bigint NOT NULL;\n\
         ALTER TABLE t ALTER INDEX ab INVISIBLE, RENAME INDEX bc TO e; DROP TABLE IF EXISTS gone, never;\n\
         RENAME TABLE t TO u; DROP INDEX bc ON copy; CREATE INDEX i USING BTREE ON u (E);",
    ];
    assert_eq!(
        outlines(&mysql),
        [
            "u: id! a e! d!; PRIMARY(id) primary; ab(a) hidden; e(e); d(d) unique; i(e)",
            "copy: id! a b c; PRIMARY(id) primary; a(a); ab(a, b)"
        ]
    );
    let postgres = [
        "CREATE INDEX early ON t (c);",
        "CREATE TABLE t (id bigserial PRIMARY KEY, a int UNIQUE, b int, c int); CREATE INDEX ON t (a, b); CREATE INDEX ON t (c, id);",
        "CREATE TABLE IF NOT EXISTS t (id int); ALTER TABLE t DROP b, DROP CONSTRAINT t_a_key, ALTER c SET NOT NULL;\n\
         ALTER TABLE t RENAME c TO d; ALTER INDEX t_c_id_idx RENAME TO late; DROP INDEX CONCURRENTLY IF EXISTS public.late;\n\
         CREATE INDEX IF NOT EXISTS early ON t (a);",
    ];
    assert_eq!(outlines(&postgres), ["t: id! a d!; t_pkey(id) primary; early(d)"]);
}

#[test]
fn a_table_that_is_not_wholly_understood_is_left_out() {
    for statements in [
        "CREATE TABLE bad (a int, KEY i (a,,));",
        "CREATE TABLE bad (a int, b varchar(9;",
        "CREATE TABLE bad (a int COMMENT 'open);",
        "CREATE TABLE bad (a int); CREATE INDEX i ON bad (a b c d);",
        "CREATE TABLE bad (a int); ALTER TABLE bad ADD INDEX i;",
        "CREATE TABLE bad (a int); ALTER TABLE bad ADD INDEX i (unknown);",
        "CREATE TABLE bad AS SELECT 1; CREATE INDEX i ON bad (a);",
        "CREATE TABLE bad (a int); CREATE TABLE bad (a int, KEY (a));",
    ] {
        assert_eq!(outlines(&[&format!("{statements}\nCREATE TABLE `good` (a int);")]), ["good: a"], "{statements}");
    }
}

#[test]
fn a_dump_that_shows_no_engine_is_read_for_both() {
    let read = schemas(&["CREATE TABLE Orders (id int);"]);
    assert!(read.iter().all(Schema::is_engine_assumed));
    assert_eq!(
        Vec::from_iter(read.iter().map(|schema| outline(&schema.catalog().tables[0]))),
        ["Orders: id", "orders: id"]
    );
}

#[test]
fn thousands_of_tables_are_read_in_linear_time() {
    let table = |number| format!("| t{number} | CREATE TABLE `t{number}` (`a` int, KEY `i` (`a`)) ENGINE=InnoDB |\n");
    let dump: String = (0..5000).map(table).collect();
    let started = std::time::Instant::now();
    assert_eq!(catalog_of(&[&dump]).tables.len(), 5000);
    assert!(started.elapsed().as_secs() < 20);
}
