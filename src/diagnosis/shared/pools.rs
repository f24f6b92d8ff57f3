//! Advice on a connection pool, in the keys of the pool that the application uses.

use crate::diagnosis::prelude::*;
use crate::sources::application::config::Framework;
use crate::sources::application::pool::PoolKind;

sentences! {
    enum PoolAdvice {
        JavaSize =>
            "Its size is set by org.quartz.dataSource.NAME.maxConnections (Spring Boot: spring.datasource.hikari.maximum-pool-size, or a @QuartzDataSource).",
            "连接池大小的配置项：org.quartz.dataSource.NAME.maxConnections（Spring Boot 中为 spring.datasource.hikari.maximum-pool-size，或单独的 @QuartzDataSource）。";
        DotNetSize =>
            "Its size is set by Maximum Pool Size in the connection string.",
            "连接池大小由连接字符串中的 Maximum Pool Size 决定。";
        Size { key: &'static str } =>
            "Its size is set by {key}.",
            "连接池大小的配置项：{key}。";
        DetectLeak { keys: Text } =>
            "To find the code that keeps the connections, set {keys}.",
            "要找出占着连接不还的代码，请设置 {keys}。";
        Reclaims =>
            "The pool then also closes each connection that has been out for that long, so choose a time above that of the longest job.",
            "连接池届时还会关闭借出超过该时长的连接，因此这个时长应大于最长任务的耗时。";
    }
}

pub fn size(client: Client, evidence: &Evidence) -> Box<dyn Sentence> {
    let key = match evidence.application.pool_kind() {
        _ if client == Client::DotNet => return boxed(PoolAdvice::DotNetSize),
        _ if evidence.application.settings().any(|layers| layers.uses(Framework::Quarkus)) => {
            "quarkus.datasource.jdbc.max-size"
        }
        None | Some(PoolKind::Hikari) => return boxed(PoolAdvice::JavaSize),
        Some(PoolKind::Druid) => "maxActive (Spring Boot: spring.datasource.druid.max-active)",
        Some(PoolKind::C3p0) => "maxPoolSize (Quartz: org.quartz.dataSource.NAME.maxConnections)",
        Some(PoolKind::Tomcat) => "maxActive (Spring Boot: spring.datasource.tomcat.max-active)",
        Some(PoolKind::Dbcp) => "maxTotal (Spring Boot: spring.datasource.dbcp2.max-total)",
        Some(PoolKind::Agroal) => "maxSize (Quarkus: quarkus.datasource.jdbc.max-size)",
    };
    boxed(PoolAdvice::Size { key })
}

pub fn leak_detection(evidence: &Evidence) -> Vec<Box<dyn Sentence>> {
    let kind = evidence.application.pool_kind();
    let keys = match kind {
        None => Text(
            "HikariCP's leakDetectionThreshold, or Druid's removeAbandoned and logAbandoned",
            "HikariCP 的 leakDetectionThreshold，或 Druid 的 removeAbandoned 和 logAbandoned",
        ),
        Some(PoolKind::Hikari) => Text("HikariCP's leakDetectionThreshold", "HikariCP 的 leakDetectionThreshold"),
        Some(PoolKind::Druid) => Text(
            "Druid's removeAbandoned, logAbandoned and removeAbandonedTimeout, beside the data source's url",
            "Druid 的 removeAbandoned、logAbandoned 和 removeAbandonedTimeout（与数据源的 url 同级）",
        ),
        Some(PoolKind::C3p0) => Text(
            "c3p0's debugUnreturnedConnectionStackTraces and unreturnedConnectionTimeout",
            "c3p0 的 debugUnreturnedConnectionStackTraces 和 unreturnedConnectionTimeout",
        ),
        Some(PoolKind::Tomcat) => Text(
            "the Tomcat pool's removeAbandoned, logAbandoned and removeAbandonedTimeout",
            "Tomcat 连接池的 removeAbandoned、logAbandoned 和 removeAbandonedTimeout",
        ),
        Some(PoolKind::Dbcp) => Text(
            "DBCP's removeAbandonedOnBorrow, logAbandoned and removeAbandonedTimeout",
            "DBCP 的 removeAbandonedOnBorrow、logAbandoned 和 removeAbandonedTimeout",
        ),
        Some(PoolKind::Agroal) => Text(
            "Agroal's leakTimeout (Quarkus: quarkus.datasource.jdbc.leak-detection-interval)",
            "Agroal 的 leakTimeout（Quarkus 中为 quarkus.datasource.jdbc.leak-detection-interval）",
        ),
    };
    let reclaims =
        kind.filter(|kind| !matches!(kind, PoolKind::Hikari | PoolKind::Agroal)).map(|_| PoolAdvice::Reclaims);
    [PoolAdvice::DetectLeak { keys }].into_iter().chain(reclaims).map(boxed).collect()
}
