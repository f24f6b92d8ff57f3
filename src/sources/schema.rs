//! Tables and indexes from what `mysqldump --no-data`, `SHOW CREATE TABLE` or `pg_dump -s` print.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use sqlparser::ast::{
    AlterTableOperation, ColumnDef, ColumnOption, Expr, IndexColumn, ObjectName, Statement, TableConstraint,
};
use sqlparser::dialect::{Dialect, MySqlDialect, PostgreSqlDialect};
use sqlparser::parser::{Parser, ParserError};

use crate::engine::Engine;
use crate::sql::definition::{Index, IndexPart, Table};
use crate::sql::{Lexer, TableName, Token};

#[derive(Debug, Default)]
pub struct Schema {
    pub tables: Vec<Table>,
    /// For each of `tables`, what is needed to give it its indexes.
    details: Vec<TableDetails>,
}

#[derive(Debug)]
struct TableDetails {
    /// The schema that its name gives, or else that its place in the dump gives.
    schema: Option<String>,
    /// The columns that have a collation of their own, with its name.
    collations: Vec<(String, String)>,
}

/// What the lines so far have chosen for a name that does not say.
#[derive(Default)]
struct Scope {
    database: Option<String>,
    /// The first schema of PostgreSQL's `search_path`.
    schema: Option<String>,
}

impl Scope {
    /// MySQL's databases are its schemas.
    fn schema_of(&self, name: &TableName, engine: Engine) -> Option<String> {
        let chosen = if engine == Engine::MySql { &self.database } else { &self.schema };
        name.schema.as_deref().or(chosen.as_deref()).map(|schema| unquoted(schema).to_owned())
    }
}

fn unquoted(name: &str) -> &str {
    name.trim_matches('"')
}

/// A statement on a wanted table that could not be read. Passing over it could make an index look missing.
#[derive(Debug)]
pub struct Unreadable {
    pub line: usize,
}

/// A statement that defines a table or an index, or a line that names the database or schema. `SHOW CREATE TABLE` puts the
/// statement after a label, a tab or a border. A comment and the start of a function's body match too, to be passed over.
static LANDMARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?imx)
        (?: ^ | ; | \| | \t | ^Create\ Table: ) \ *
        (?<statement>
            (?: CREATE\s+(?:UNLOGGED\s+)?TABLE\s+(?:IF\s+NOT\s+EXISTS\s+)?
              | ALTER\s+TABLE\s+(?:IF\s+EXISTS\s+)?(?:ONLY\s+)?
              | CREATE\s+(?:UNIQUE\s+)?INDEX\s[^;(]*?\bON\s+(?:ONLY\s+)? )
            (?<table> [^\s(;]+ ) )
        | ^ (?: USE\s+ | \\connect\s+ | --\ Host:.*\ Database:\ ) [`"]? (?<database> [^`";\s]+ )
        | ^ SET\s+search_path\s*(?:=|TO)\s* ["']? (?<schema> [^"',;\s]+ )
        | ^ \ * (?: --.* | /\* (?: [^!] (?s:.*?) )?? \*/ )
        | \bAS\s+ (?<body_quote> \$\w*\$ )"#,
    )
    .expect("a valid pattern")
});
/// MySQL's and MariaDB's words for an index that the planner does not see, spelled as the parser reads them.
static HIDDEN_MARK: LazyLock<Regex> = LazyLock::new(|| {
    let options = r"( USING \w+| KEY_BLOCK_SIZE=\d+| COMMENT '([^']|'')*')*";
    Regex::new(&format!(r"\){options} (/\*!\d+ INVISIBLE \*/|INVISIBLE|IGNORED)")).expect("a valid pattern")
});
/// pgAdmin names one for each index, and the parser does not read it.
static TABLESPACE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)\s(?:USING\s+INDEX\s+)?TABLESPACE\s+(?:"[^"]*"|\w+)"#).expect("a valid pattern")
});
const HIDDEN_COMMENT: &str = "COMMENT 'hidden from the planner'";

impl Schema {
    /// Adds the tables of `dump` whose names are `wanted`. Nothing else is parsed, so nothing else can fail.
    pub fn read(&mut self, dump: &str, wanted: impl Fn(&str) -> bool) -> Result<(), Unreadable> {
        // Lines may end in CR alone, and a dump copied from a web page has no-break spaces.
        let dump = &dump.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
        let landmarks = landmarks(dump);
        let wanted_statement = |found: &Captures| {
            let statement = found.name("statement").filter(|_| wanted(found["table"].trim_end_matches(['`', '"'])))?;
            // `mysql -B` heads its output with "Create Table", and the next line starts with the table's name.
            (!dump[statement.end()..].starts_with("\tCREATE")).then_some(statement.start())
        };
        let mut tables = landmarks
            .iter()
            .filter_map(wanted_statement)
            .map(|start| &dump[start..])
            .filter(|text| creates_table(text));
        let is_mysql = tables.any(has_mysql_syntax);
        let engine = if is_mysql { Engine::MySql } else { Engine::Postgres };
        let mut scope = Scope::default();
        for found in &landmarks {
            if let Some(name) = found.name("database") {
                scope = Scope { database: Some(name.as_str().to_owned()), schema: None };
            } else if let Some(name) = found.name("schema") {
                scope.schema = Some(name.as_str().to_owned());
            } else if let Some(start) = wanted_statement(found) {
                let text = statement_at(&dump[start..], engine);
                let has =
                    |word| text.to_uppercase().split(|c: char| c.is_whitespace() || c == '(').any(|own| own == word);
                let adds_key = has("ADD") && ["KEY", "INDEX", "UNIQUE"].into_iter().any(has);
                match parse(&text, engine) {
                    Ok(parsed) => self.apply(parsed, engine, &scope),
                    Err(_) if text.to_uppercase().starts_with("ALTER") && !adds_key => {}
                    Err(_) => return Err(Unreadable { line: dump[..start].matches('\n').count() + 1 }),
                }
            }
        }
        Ok(())
    }

    /// MySQL's tables, and PostgreSQL's.
    pub fn by_engine(self) -> [Self; 2] {
        let mut schemas = [Self::default(), Self::default()];
        for (table, details) in self.tables.into_iter().zip(self.details) {
            let own = &mut schemas[usize::from(table.engine == Engine::Postgres)];
            own.tables.push(table);
            own.details.push(details);
        }
        schemas
    }

    fn apply(&mut self, statement: Statement, engine: Engine, scope: &Scope) {
        let (name, indexes): (_, Vec<Index>) = match statement {
            Statement::CreateTable(table) => {
                let columns = table.columns.iter().map(|column| column.name.value.clone()).collect();
                let name = table_name(&table.name, engine);
                let collations = table.columns.iter().filter_map(column_collation).collect();
                self.details.push(TableDetails { schema: scope.schema_of(&name, engine), collations });
                self.tables.push(Table {
                    engine,
                    database: scope.database.clone(),
                    name,
                    columns,
                    indexes: Vec::new(),
                });
                let is_key = |option: &ColumnOption| matches!(option, ColumnOption::PrimaryKey(_));
                let keyed = table.columns.iter().filter(|column| column.options.iter().any(|def| is_key(&def.option)));
                let inline = keyed.map(|column| Index {
                    name: "PRIMARY".to_owned(),
                    parts: vec![IndexPart { column: column.name.value.clone(), is_numeric_cast: false }],
                    is_hidden: false,
                });
                (
                    table.name.clone(),
                    inline.chain(table.constraints.iter().filter_map(|key| constraint_index(key, engine))).collect(),
                )
            }
            Statement::CreateIndex(index) => {
                let is_btree = index.using.as_ref().is_none_or(|kind| kind.to_string().eq_ignore_ascii_case("btree"));
                let name = index.name.as_ref().map(|name| table_name(name, engine).name).unwrap_or_default();
                let place = self.place_of(&index.table_name, engine, scope);
                let has_other_collation =
                    place.is_some_and(|place| self.details[place].collates_otherwise(&index.columns));
                let is_hidden = index.predicate.is_some() || !is_btree || has_other_collation;
                (index.table_name, vec![Index { name, parts: parts(&index.columns), is_hidden }])
            }
            Statement::AlterTable(alter) => {
                let added = alter.operations.iter().filter_map(|operation| match operation {
                    AlterTableOperation::AddConstraint { constraint, .. } => constraint_index(constraint, engine),
                    _ => None,
                });
                (alter.name.clone(), added.collect())
            }
            _ => return,
        };
        if let Some(place) = self.place_of(&name, engine, scope) {
            self.tables[place].indexes.extend(indexes);
        }
    }

    /// The table that a later statement means. Either may quote the name, and either may leave out the schema.
    fn place_of(&self, name: &ObjectName, engine: Engine, scope: &Scope) -> Option<usize> {
        let name = table_name(name, engine);
        let schema = scope.schema_of(&name, engine);
        let is_namesake = |table: &Table| match engine {
            _ if table.engine != engine => false,
            Engine::MySql => table.name.name.eq_ignore_ascii_case(&name.name),
            Engine::Postgres => unquoted(&table.name.name) == unquoted(&name.name) && table.database == scope.database,
        };
        let closeness = |place: usize| match (self.details[place].schema.as_deref(), schema.as_deref()) {
            (own, wanted) if own == wanted => Some(2),
            (Some("public"), None) => Some(1),
            (None, _) | (_, None) => Some(0),
            _ => None,
        };
        let namesakes = (0..self.tables.len()).filter(|&place| is_namesake(&self.tables[place]));
        namesakes.filter_map(|place| Some((closeness(place)?, place))).max().map(|(_, place)| place)
    }
}

impl TableDetails {
    /// PostgreSQL uses an index for a comparison only if both have the same collation, and Quartz's have the column's.
    fn collates_otherwise(&self, columns: &[IndexColumn]) -> bool {
        columns.iter().any(|column| {
            let Expr::Collate { expr, collation } = &column.column.expr else { return false };
            let name = part(expr).column;
            let own = self.collations.iter().find(|(column, _)| column.eq_ignore_ascii_case(&name));
            own.map_or("default", |(_, collation)| collation) != collation_name(collation)
        })
    }
}

fn column_collation(column: &ColumnDef) -> Option<(String, String)> {
    column.options.iter().find_map(|definition| match &definition.option {
        ColumnOption::Collation(collation) => Some((column.name.value.clone(), collation_name(collation))),
        _ => None,
    })
}

fn collation_name(collation: &ObjectName) -> String {
    unquoted(&table_name(collation, Engine::Postgres).name).to_owned()
}

/// The matches of `LANDMARK` outside the bodies of PostgreSQL's functions.
fn landmarks(dump: &str) -> Vec<Captures<'_>> {
    let mut landmarks = Vec::new();
    let mut offset = 0;
    while let Some(found) = LANDMARK.captures_at(dump, offset) {
        offset = found.get_match().end();
        match found.name("body_quote").map(|quote| quote.as_str()) {
            Some(quote) => offset += dump[offset..].find(quote).map_or(0, |length| length + quote.len()),
            None => landmarks.push(found),
        }
    }
    landmarks
}

fn creates_table(statement: &str) -> bool {
    statement.starts_with(['C', 'c'])
        && statement.split_whitespace().take(3).any(|word| word.eq_ignore_ascii_case("TABLE"))
}

/// Whether the `CREATE TABLE` that starts `text` has something that PostgreSQL would refuse: a name in backticks, or one of
/// MySQL's column types or table options, each in its place.
fn has_mysql_syntax(text: &str) -> bool {
    const TYPES: [&str; 7] = ["blob", "mediumblob", "longblob", "mediumtext", "longtext", "tinyint", "datetime"];
    const TYPES_WITH_WIDTH: [&str; 4] = ["bigint", "int", "integer", "smallint"];
    const TABLE_OPTIONS: [&str; 7] = ["engine", "default", "charset", "character", "collate", "comment", "row_format"];
    let is_one_of =
        |token: Token, words: &[&str]| matches!(token, Token::Word(_)) && words.iter().any(|word| token.is_named(word));
    let mut tokens = Lexer::new(text.as_bytes(), Engine::Postgres).peekable();
    let mut depth = 0_usize;
    // A column's definition starts with its name, and its type is the next token.
    let mut tokens_of_column = 0_usize;
    while let Some(token) = tokens.next() {
        tokens_of_column += 1;
        match token {
            Token::Symbol(b"`") => return true,
            Token::Symbol(b";") => return false,
            Token::Symbol(b")") if depth == 1 => {
                return tokens.next().is_some_and(|next| is_one_of(next, &TABLE_OPTIONS));
            }
            Token::Symbol(b")") => depth = depth.saturating_sub(1),
            Token::Symbol(b"(") if depth == 0 => {
                depth = 1;
                tokens_of_column = 0;
            }
            Token::Symbol(b"(") => depth += 1,
            Token::Symbol(b",") if depth == 1 => tokens_of_column = 0,
            _ if depth == 1 && tokens_of_column == 2 => {
                let has_width = is_one_of(token, &TYPES_WITH_WIDTH) && tokens.peek() == Some(&Token::Symbol(b"("));
                if has_width || is_one_of(token, &TYPES) {
                    return true;
                }
            }
            _ => {}
        }
    }
    false
}

/// The statement that starts `text`. A table's options, after its columns, are left off: they say nothing of indexes.
fn statement_at(text: &str, engine: Engine) -> String {
    let is_table = creates_table(text);
    let (mut lexer, mut depth) = (Lexer::new(text.as_bytes(), engine), 0_usize);
    for token in lexer.by_ref() {
        match token {
            Token::Symbol(b"(") => depth += 1,
            Token::Symbol(b")") if depth == 1 && is_table => break,
            Token::Symbol(b")") => depth = depth.saturating_sub(1),
            Token::Symbol(b";") => break,
            _ => {}
        }
    }
    // `mysql -B` prints line breaks as `\n`.
    let statement = String::from_utf8_lossy(&text.as_bytes()[..lexer.offset()]).replace("\\n", " ");
    let statement = TABLESPACE.replace_all(&statement, "");
    HIDDEN_MARK.replace_all(&statement, format!(") {HIDDEN_COMMENT}")).into_owned()
}

fn parse(statement: &str, engine: Engine) -> Result<Statement, ParserError> {
    let dialect: &dyn Dialect = if engine == Engine::MySql { &MySqlDialect {} } else { &PostgreSqlDialect {} };
    Parser::new(dialect).try_with_sql(statement)?.parse_statement()
}

fn table_name(name: &ObjectName, engine: Engine) -> TableName {
    let mut parts =
        name.0.iter().rev().filter_map(|part| part.as_ident()).map(|ident| match (engine, ident.quote_style) {
            (Engine::Postgres, None) => ident.value.to_ascii_lowercase(),
            (Engine::Postgres, Some(_)) => ident.to_string(),
            _ => ident.value.clone(),
        });
    TableName { name: parts.next().unwrap_or_default(), schema: parts.next() }
}

fn constraint_index(constraint: &TableConstraint, engine: Engine) -> Option<Index> {
    let (name, parts) = match constraint {
        TableConstraint::PrimaryKey(key) => (Some("PRIMARY".to_owned()), parts(&key.columns)),
        TableConstraint::Unique(key) => {
            (key.index_name.as_ref().or(key.name.as_ref()).map(|name| name.value.clone()), parts(&key.columns))
        }
        TableConstraint::Index(key) => (key.name.as_ref().map(|name| name.value.clone()), parts(&key.columns)),
        // InnoDB makes an index for each foreign key.
        TableConstraint::ForeignKey(key) if engine == Engine::MySql => (
            None,
            key.columns
                .iter()
                .map(|column| IndexPart { column: column.value.clone(), is_numeric_cast: false })
                .collect(),
        ),
        _ => return None,
    };
    Some(Index { name: name.unwrap_or_default(), parts, is_hidden: constraint.to_string().contains(HIDDEN_COMMENT) })
}

fn parts(columns: &[IndexColumn]) -> Vec<IndexPart> {
    columns.iter().map(|column| part(&column.column.expr)).collect()
}

fn part(expression: &Expr) -> IndexPart {
    let plain = |column| IndexPart { column, is_numeric_cast: false };
    match expression {
        Expr::Identifier(column) => plain(column.value.clone()),
        Expr::Nested(inner) | Expr::Collate { expr: inner, .. } => part(inner),
        Expr::Cast { expr, data_type, .. } if ["NUMERIC", "DECIMAL"].contains(&data_type.to_string().as_str()) => {
            IndexPart { is_numeric_cast: true, ..part(expr) }
        }
        // MySQL's prefix of a column, `name(100)`, parses as a call.
        Expr::Function(call) if call.args.to_string().trim_matches(['(', ')']).parse::<u32>().is_ok() => {
            plain(table_name(&call.name, Engine::MySql).name)
        }
        other => plain(other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn indexes(dump: &str) -> Vec<String> {
        let mut schema = Schema::default();
        schema.read(dump, |name| name.ends_with("triggers")).unwrap();
        assert_eq!(schema.tables.len(), 1, "{dump}");
        let describe = |index: &Index| {
            let part =
                |part: &IndexPart| format!("{}{}", part.column, if part.is_numeric_cast { "::numeric" } else { "" });
            let parts: Vec<_> = index.parts.iter().map(part).collect();
            format!("{}({}){}", index.name, parts.join(","), if index.is_hidden { " hidden" } else { "" })
        };
        schema.tables.iter().flat_map(|table| &table.indexes).map(describe).collect()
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
        schema.tables.iter().map(|table| table.engine).collect()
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
            let dump =
                format!("{table}\nCREATE INDEX IF NOT EXISTS i\n    ON public.triggers USING btree\n    {columns};");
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
            schema.tables.iter().map(|table| table.indexes.len()).collect::<Vec<_>>()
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
        let dump =
            in_schema("one", table) + &in_schema("two", table) + &in_schema("one", "CREATE INDEX i ON triggers (a)");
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
}
