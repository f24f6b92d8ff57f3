//! The check that finds who keeps Quartz waiting.
//!
//! A DBA may end the session in its first row. So it starts from the sessions that wait on Quartz's tables, follows each
//! wait to the session that causes it, and calls a session the holder only if that one waits for nobody.

use super::target::is_plain;

/// MySQL 5.7 has no recursive queries, so each link of a chain takes a statement. Quartz behind Quartz, behind a
/// backup, behind an ALTER, behind a transaction makes four links.
const MYSQL_CHAIN_LINKS: usize = 6;
/// One screen. The likeliest candidates come first.
const MAX_ROWS: usize = 20;
/// The first words of statements that need a table to themselves. Quartz runs none of them.
const TABLE_LOCKERS: &str = "alter|create|drop|truncate|rename|optimize|lock|flush";

/// TiDB has no InnoDB, and keeps its locks in TiKV.
pub const TIDB: &str = "SELECT holder.* FROM information_schema.DATA_LOCK_WAITS waits\n\
    JOIN information_schema.CLUSTER_TIDB_TRX holder ON holder.ID = waits.CURRENT_HOLDING_TRX_ID\n\
    WHERE holder.ID NOT IN (SELECT TRX_ID FROM information_schema.DATA_LOCK_WAITS);";

/// Where Quartz's tables are. A name that is unknown, or is not safe in SQL, is empty and matches everything.
pub struct Scope<'a> {
    database: &'a str,
    table_prefix: &'a str,
}

impl<'a> Scope<'a> {
    /// `prefix` is in lower case, and may start with a schema.
    pub fn new(database: &'a str, prefix: &'a str) -> Self {
        let bare_prefix = prefix.rsplit('.').next().unwrap_or_default();
        Self { database: plain_or_empty(database), table_prefix: plain_or_empty(bare_prefix) }
    }
}

fn plain_or_empty(name: &str) -> &str {
    if is_plain(name) { name } else { "" }
}

/// A prepared transaction has no session, and `pg_blocking_pids` gives 0 for it. A user who may not see the statements
/// of others gets every chain in the database.
pub fn postgres(scope: &Scope) -> String {
    let Scope { database, table_prefix } = scope;
    let in_database = if database.is_empty() { String::new() } else { format!(" AND datname = '{database}'") };
    format!(
        "WITH RECURSIVE chain (pid) AS (
  SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity
  WHERE (query ILIKE '%{table_prefix}%' OR query = '<insufficient privilege>'){in_database}
  UNION SELECT unnest(pg_blocking_pids(pid)) FROM chain WHERE pid <> 0)
SELECT pid, usename, client_addr, CASE WHEN pid = 0 THEN 'holder: a prepared transaction, see pg_prepared_xacts'
  WHEN cardinality(pg_blocking_pids(pid)) = 0 THEN 'holder' ELSE 'waits too' END AS role,
  application_name, state, now() - xact_start AS open_for, left(query, 60) AS last_statement
FROM chain LEFT JOIN pg_stat_activity USING (pid)
WHERE cardinality(pg_blocking_pids(pid)) = 0 OR query ~* '^[[:space:]]*({TABLE_LOCKERS}|vacuum|reindex|cluster)'
ORDER BY cardinality(pg_blocking_pids(pid)) > 0, xact_start LIMIT {MAX_ROWS};"
    )
}

/// Sets `@waits` to a query for pairs of a waiter and a session in its way, from the views that this user can read.
///
/// Two metadata locks conflict only if one is stronger than those of plain reads and writes. A request that waits also
/// holds up later ones, so it counts like a lock that was granted.
const MYSQL_WAITS: &str = "\
SET @views = (SELECT GROUP_CONCAT(DISTINCT LOWER(TABLE_NAME) ORDER BY LOWER(TABLE_NAME)) FROM information_schema.COLUMNS
  WHERE TABLE_SCHEMA IN ('information_schema', 'performance_schema') AND PRIVILEGES LIKE '%select%'
  AND TABLE_NAME IN ('INNODB_LOCK_WAITS', 'data_lock_waits', 'metadata_locks', 'threads'));
SET @weak = '^(INTENTION_EXCLUSIVE|SHARED_(HIGH_PRIO|READ|WRITE.*|UPGRADABLE)|BACKUP_(.*DML|DDL|ALTER_COPY|COMMIT))$';
SET @waits = CONCAT_WS(' UNION ALL ', 'SELECT NULL AS waiter, NULL AS holder',
  CONCAT('SELECT w.trx_mysql_thread_id, h.trx_mysql_thread_id FROM (SELECT ', CASE
    WHEN @views LIKE '%innodb_lock_waits%' THEN 'requesting_trx_id a, blocking_trx_id b FROM information_schema.INNODB_LOCK_WAITS'
    WHEN @views LIKE '%data_lock_waits%' THEN 'REQUESTING_ENGINE_TRANSACTION_ID a, BLOCKING_ENGINE_TRANSACTION_ID b
      FROM performance_schema.data_lock_waits' END,
    ') pairs JOIN information_schema.INNODB_TRX w ON w.trx_id = a
    JOIN information_schema.INNODB_TRX h ON h.trx_id = b AND h.trx_lock_structs > 0'),
  IF(@views LIKE '%metadata_locks%threads%', 'SELECT wt.PROCESSLIST_ID, ht.PROCESSLIST_ID
    FROM performance_schema.metadata_locks w JOIN performance_schema.metadata_locks h ON w.OBJECT_TYPE = h.OBJECT_TYPE
      AND w.OBJECT_SCHEMA <=> h.OBJECT_SCHEMA AND w.OBJECT_NAME <=> h.OBJECT_NAME
    JOIN performance_schema.threads wt ON wt.THREAD_ID = w.OWNER_THREAD_ID
    JOIN performance_schema.threads ht ON ht.THREAD_ID = h.OWNER_THREAD_ID
    WHERE w.LOCK_STATUS = ''PENDING'' AND NOT (w.LOCK_TYPE REGEXP @weak AND h.LOCK_TYPE REGEXP @weak)
      AND NOT (w.LOCK_TYPE REGEXP ''READ_ONLY|NO_WRITE'' AND h.LOCK_TYPE LIKE ''SHARED_READ%'')', NULL));";

const MYSQL_SESSIONS: &str =
    "information_schema.PROCESSLIST p LEFT JOIN information_schema.INNODB_TRX t ON t.trx_mysql_thread_id = p.ID";
const MYSQL_IS_WAITING: &str =
    "IFNULL(t.trx_state = 'LOCK WAIT' OR p.STATE REGEXP '^Waiting for .*(lock|flush)$', FALSE)";

/// By default MariaDB and MySQL 5.7 do not record who holds a metadata lock. Then the rows are candidates, and say so.
/// An open transaction is the likeliest only if someone waits for a row or for a whole table: by itself it stops no
/// other statement. Next come other users than those who wait, and sessions that have done nothing since the wait began.
///
/// `@waiters` lists the sessions that wait on Quartz's tables or to commit, and `@blockers` those in their way. A prepared
/// XA transaction whose session has gone has the id 0. Users are compared as numbers, which have no collation to clash.
pub fn mysql(scope: &Scope) -> String {
    let Scope { database, table_prefix } = scope;
    let follow_links = "EXECUTE link; ".repeat(MYSQL_CHAIN_LINKS);
    format!(
        "SET SESSION group_concat_max_len = 1048576, @waiters = NULL, @blockers = NULL;
{MYSQL_WAITS}
SET @waiters = (SELECT GROUP_CONCAT(p.ID) FROM {MYSQL_SESSIONS}
  WHERE {MYSQL_IS_WAITING}
  AND (LOWER(p.INFO) = 'commit' OR LOWER(p.INFO) LIKE '%{table_prefix}%') AND (p.DB = '{database}' OR p.INFO LIKE '%{database}%'));
SET @link = CONCAT('SELECT GROUP_CONCAT(DISTINCT holder) INTO @blockers FROM (', @waits, ') waits
  WHERE waiter <> holder AND FIND_IN_SET(waiter, CONCAT_WS('','', @waiters, @blockers))');
PREPARE link FROM @link; {follow_links}DEALLOCATE PREPARE link;
SELECT MAX(IF(is_waiting, TIME, NULL)), GROUP_CONCAT(IF(is_waiting, CRC32(USER), NULL)), GROUP_CONCAT(IF(is_blocker AND NOT is_waiting, ID, NULL)),
  MAX(is_waiting AND (trx_state = 'LOCK WAIT' OR LOWER(INFO) REGEXP '^[[:space:]]*({TABLE_LOCKERS})'))
INTO @waited_s, @waiting_users, @holders, @suspects_transaction
FROM (SELECT p.*, t.trx_state, FIND_IN_SET(p.ID, @blockers) AS is_blocker,
  {MYSQL_IS_WAITING} AS is_waiting
  FROM {MYSQL_SESSIONS}) s WHERE is_blocker OR FIND_IN_SET(ID, @waiters);
SELECT ID, USER, HOST, ELT(kind, 'holder', 'candidate (unproven)', 'waits too') AS role, COMMAND, TIME, trx_started, LEFT(INFO, 60) AS statement
FROM (SELECT p.ID, p.USER, p.HOST, p.COMMAND, p.TIME, p.INFO, t.trx_started, CASE
    WHEN {MYSQL_IS_WAITING}
    THEN IF(FIND_IN_SET(p.ID, CONCAT_WS(',', @waiters, @blockers)) AND LOWER(p.INFO) REGEXP '^[[:space:]]*({TABLE_LOCKERS})', 3, NULL)
    WHEN FIND_IN_SET(p.ID, @holders) THEN 1
    WHEN @holders IS NULL AND @waited_s IS NOT NULL AND NOT IFNULL(FIND_IN_SET(0, @blockers), 0)
      AND p.ID <> CONNECTION_ID() AND p.COMMAND NOT REGEXP '^(Daemon|Binlog)' THEN 2 END AS kind
  FROM {MYSQL_SESSIONS}
  UNION ALL SELECT 0, NULL, NULL, 'see XA RECOVER', NULL, NULL, NULL, IF(FIND_IN_SET(0, @blockers), 1, NULL)) s
WHERE kind IS NOT NULL
ORDER BY kind, @suspects_transaction IS TRUE AND (trx_started <= NOW() - INTERVAL @waited_s - 1 SECOND) IS TRUE DESC,
  FIND_IN_SET(CRC32(USER), @waiting_users) > 0, TIME < @waited_s - 1, TIME LIMIT {MAX_ROWS};"
    )
}
