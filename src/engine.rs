//! The two families of database server.

use serde::{Deserialize, Serialize};

/// MariaDB, Percona Server and TiDB count as MySQL: they share its SQL and its log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[value(rename_all = "lower")]
pub enum Engine {
    MySql,
    Postgres,
}

impl Engine {
    pub fn id(self) -> &'static str {
        match self {
            Self::MySql => "mysql",
            Self::Postgres => "postgres",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::MySql => "MySQL",
            Self::Postgres => "PostgreSQL",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    MySql,
    MariaDb,
    TiDb,
}

/// The version that a server of the MySQL family reports, such as `10.11.6-MariaDB-log`.
#[derive(Clone, Copy, Debug)]
pub struct Version {
    pub product: Product,
    pub numbers: [u64; 3],
}

impl Version {
    pub fn of(text: &str) -> Option<Self> {
        let product = [("MariaDB", Product::MariaDb), ("TiDB", Product::TiDb)]
            .into_iter()
            .find_map(|(word, product)| text.contains(word).then_some(product));
        let mut parts = text.split(['.', '-']).map_while(|part| part.parse().ok());
        let numbers = [(); 3].map(|()| parts.next().unwrap_or(0));
        (numbers[0] > 0 || product == Some(Product::TiDb))
            .then_some(Self { product: product.unwrap_or(Product::MySql), numbers })
    }
}
