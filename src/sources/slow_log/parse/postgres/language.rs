//! The server's words in each `lc_messages` language, as in the catalogues of PostgreSQL 15. One file can mix them.

use memchr::memchr_iter;

use crate::sources::slow_log::parse::event::{Failure, Notice};

/// The word between a line's prefix and its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    Log,
    /// ERROR, FATAL or PANIC.
    Error,
    /// WARNING, NOTICE, INFO or DEBUG.
    Remark,
    Detail,
    Context,
    Statement,
    /// HINT, QUERY, LOCATION or BACKTRACE.
    OtherFollowUp,
}

impl Label {
    pub fn is_follow_up(self) -> bool {
        !matches!(self, Self::Log | Self::Error | Self::Remark)
    }

    #[inline]
    pub fn named(word: &[u8]) -> Option<Self> {
        match word {
            b"LOG" => Some(Self::Log),
            b"DETAIL" => Some(Self::Detail),
            _ => labels().find(|(known, _)| *known == word).map(|(_, label)| label),
        }
    }
}

#[rustfmt::skip]
const LABELS: &[(Label, &[&str])] = &[
    (Label::Log, &["LOG", "日志", "СООБЩЕНИЕ"]),
    (Label::Detail, &["DETAIL", "详细信息", "詳細", "DÉTAIL", "ПОДРОБНОСТИ", "DETALLE"]),
    (Label::Error, &["ERROR", "FATAL", "PANIC", "错误", "致命错误", "比致命错误还过分的错误", "FEHLER", "PANIK", "ERREUR", "ОШИБКА", "ВАЖНО", "ПАНИКА"]),
    (Label::Statement, &["STATEMENT", "语句", "文", "ANWEISUNG", "INSTRUCTION ", "ОПЕРАТОР", "SENTENCIA"]),
    (Label::Context, &["CONTEXT", "上下文", "文脈", "ZUSAMMENHANG", "CONTEXTE ", "КОНТЕКСТ", "CONTEXTO"]),
    (Label::Remark, &["WARNING", "NOTICE", "INFO", "DEBUG", "警告", "注意", "信息", "调试", "WARNUNG", "HINWEIS", "ATTENTION", "ПРЕДУПРЕЖДЕНИЕ", "ЗАМЕЧАНИЕ", "ИНФОРМАЦИЯ", "ОТЛАДКА"]),
    (Label::OtherFollowUp, &[
        "HINT", "QUERY", "LOCATION", "BACKTRACE", "提示", "查询", "位置", "ヒント", "問い合わせ", "場所", "TIPP", "ANFRAGE", "ORT",
        "ASTUCE ", "REQUÊTE ", "EMPLACEMENT ", "ПОДСКАЗКА", "ЗАПРОС", "ПОЛОЖЕНИЕ", "CONSULTA", "UBICACIÓN",
    ]),
];

fn labels() -> impl Iterator<Item = (&'static [u8], Label)> {
    LABELS.iter().flat_map(|(label, words)| words.iter().map(|word| (word.as_bytes(), *label)))
}

/// No `log_line_prefix` in use comes near this length.
const MAX_PREFIX_BYTES: usize = 1024;

/// A labelled line, in its parts.
#[derive(Clone, Copy)]
pub struct Labelled<'a> {
    pub prefix: &'a [u8],
    pub label: Label,
    /// Where the text starts.
    pub text_start: usize,
    /// The server writes two spaces after the label. Some exports leave one.
    pub has_two_spaces: bool,
}

/// The first label of a line that is not a continuation.
pub fn find_label(line: &[u8]) -> Option<Labelled<'_>> {
    if line.starts_with(b"\t") {
        return None;
    }
    memchr_iter(b':', &line[..line.len().min(MAX_PREFIX_BYTES)]).find_map(|colon| {
        let (head, tail) = line.split_at(colon);
        let may_end_label = |&last: &u8| last.is_ascii_uppercase() || last == b' ' || !last.is_ascii();
        if !tail.starts_with(b": ") || !head.last().is_some_and(may_end_label) {
            return None;
        }
        let common = ["LOG", "DETAIL"].map(str::as_bytes).into_iter().find(|word| head.ends_with(word));
        let word = common.or_else(|| {
            labels().map(|(word, _)| word).filter(|word| head.ends_with(word)).max_by_key(|word| word.len())
        })?;
        let prefix = &head[..colon - word.len()];
        let has_two_spaces = tail.starts_with(b":  ");
        let text_start = colon + 2 + usize::from(has_two_spaces);
        (has_two_spaces || !prefix.last().is_some_and(|last| last.is_ascii_alphabetic() || *last == b'_'))
            .then_some(Labelled { prefix, label: Label::named(word)?, text_start, has_two_spaces })
    })
}

/// The words of the messages that carry statements and durations.
pub struct Words {
    pub duration: &'static str,
    pub statement: &'static str,
    pub parse: &'static str,
    pub bind: &'static str,
    pub fetch: &'static str,
    pub execute: &'static str,
}

#[rustfmt::skip]
pub const LANGUAGES: &[Words] = &[
    Words { duration: "duration:", statement: "statement:", parse: "parse", bind: "bind", fetch: "execute fetch from", execute: "execute" },
    Words { duration: "执行时间:", statement: "语句:", parse: "解析", bind: "绑定", fetch: "执行FETCH操作", execute: "执行" },
    Words { duration: "期間:", statement: "文:", parse: "パース", bind: "バインド", fetch: "取り出し実行", execute: "実行" },
    Words { duration: "Dauer:", statement: "Anweisung:", parse: "Parsen", bind: "Binden", fetch: "Ausführen Fetch von", execute: "Ausführen" },
    Words { duration: "durée :", statement: "instruction :", parse: "analyse", bind: "lien", fetch: "exécute fetch à partir de", execute: "exécute" },
    Words { duration: "продолжительность:", statement: "оператор:", parse: "разбор", bind: "сообщение Bind", fetch: "выборка из", execute: "выполнение" },
    Words { duration: "duración:", statement: "sentencia:", parse: "parse:", bind: "bind", fetch: "ejecutar fetch desde", execute: "ejecutar" },
];

/// Chinese and Russian word the duration of a fastpath call differently.
pub const OTHER_DURATIONS: [&str; 2] = ["持续时间:", "продолжительность "];

/// What a message without a statement tells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum News {
    Failed(Failure),
    Refused,
    /// The statement was not run, because an earlier one in its transaction had failed.
    Aborted,
    StillWaiting,
    Acquired,
}

/// Phrases found anywhere in an error's text. The first match wins.
#[rustfmt::skip]
pub const ERRORS: &[(News, &[&str])] = &[
    (News::Failed(Failure::Deadlock), &[
        "deadlock detected", "检测到死锁", "デッドロックを検出しました", "Verklemmung (Deadlock) entdeckt", "interblocage (deadlock) détecté",
        "обнаружена взаимоблокировка", "se ha detectado un deadlock",
    ]),
    (News::Failed(Failure::LockTimeout), &[
        "due to lock timeout", "could not obtain lock on", "由于锁超时", "上获得锁", "ロックのタイムアウト", "ロックを取得できませんでした",
        "Zeitüberschreitung einer Sperre", "konnte Sperre für", "pour l'obtention des verrous", "n'a pas pu obtenir un verrou",
        "тайм-аута блокировки", "не удалось получить блокировку", "espera de candados", "no se pudo bloquear un candado",
    ]),
    (News::Failed(Failure::StatementTimeout), &[
        "due to statement timeout", "由于语句执行超时", "ステートメントのタイムアウト", "Zeitüberschreitung der Anfrage",
        "pour l'exécution de l'instruction", "отменено из-за тайм-аута", "espera de sentencias",
        "statement due to user request", "由于用户请求而正在取消查询", "ユーザーからの要求により文を", "wegen Benutzeraufforderung",
        "à la demande de l'utilisateur", "отменено по запросу пользователя", "una petición del usuario",
    ]),
    (News::Failed(Failure::Serialization), &[
        "could not serialize access", "无法串行访问", "アクセスの直列化ができませんでした", "konnte Zugriff nicht serialisieren",
        "n'a pas pu sérialiser un accès", "не удалось сериализовать доступ", "no se pudo serializar el acceso",
    ]),
    (News::Aborted, &[
        "current transaction is aborted", "当前事务被终止", "トランザクションがアボート", "aktuelle Transaktion wurde abgebrochen",
        "la transaction est annulée", "текущая транзакция прервана", "transacción abortada",
    ]),
    (News::Refused, &[
        "too many clients already", "too many connections for", "remaining connection slots are reserved", "已经有太多的客户", "的连接太多了",
        "已保留的连接位置", "クライアント数が多すぎます", "の接続が多すぎます", "残りの接続スロット", "zu viele Verbindungen",
        "verbleibenden Verbindungen sind", "trop de clients", "trop de connexions", "emplacements de connexions restants",
        "слишком много клиентов", "слишком много подключений", "оставшиеся слоты подключений", "demasiados clientes",
        "demasiadas conexiones", "conexiones restantes están reservadas",
    ]),
];

/// Phrases found anywhere in an error that ends a session and quotes no statement.
#[rustfmt::skip]
pub const SESSION_ERRORS: &[(Notice, &[&str])] = &[
    (Notice::FailedLogin, &[
        "pg_hba.conf", "authentication failed for user", "认证失败", "認証に失敗しました", "Authentifizierung für Benutzer",
        "échouée pour l'utilisateur", "не прошёл проверку подлинности", "falló para el usuario",
        "is not permitted to log in", "进行登录", "ログインが許可されません", "keine Berechtigung zum Einloggen",
        "n'est pas autorisé à se connecter", "вход запрещён", "no se le permite conectarse",
    ]),
    (Notice::IdleTimeout, &[
        "due to idle-in-transaction timeout", "由于空载事务超时", "トランザクション中アイドルタイムアウト", "in inaktiver Transaktion",
        "délai d'inactivité en transaction", "тайм-аута простоя в транзакции", "transacciones abiertas inactivas",
    ]),
];

/// How the messages about a crash start.
#[rustfmt::skip]
pub const CRASHES: &[(Notice, &[&str])] = &[
    (Notice::Crash, &[
        "terminating any other active server processes", "中断任何其它已激活的服务器进程", "他の活動中のサーバープロセスを終了",
        "aktive Serverprozesse werden abgebrochen", "arrêt des autres processus serveur actifs",
        "завершение всех остальных активных серверных процессов", "terminando todos los otros procesos de servidor",
    ]),
    (Notice::CrashRecovery, &[
        "database system was not properly shut down", "数据库系统没有正确的关闭", "データベースシステムは正しくシャットダウンされていません",
        "Datenbanksystem wurde nicht richtig heruntergefahren", "le système de bases de données n'a pas été arrêté proprement",
        "система БД была остановлена нештатно", "el sistema de bases de datos no fue apagado apropiadamente",
    ]),
];

/// How the messages of `log_lock_waits` start.
pub const PROCESS: [&str; 7] = ["process ", "进程", "プロセス", "Prozess ", "le processus ", "процесс ", "el proceso "];

#[rustfmt::skip]
pub const WAITS: &[(News, &[&str])] = &[
    (News::StillWaiting, &["still waiting for", "仍然等待", "で待機しています", "wartet immer noch", "toujours en attente", "продолжает ожидать", "aún espera"]),
    (News::Acquired, &[" acquired ", "后获取", "を獲得しました", " erlangte ", " a acquis ", " получил ", " adquirió "]),
];
