//! What Quartz's job store asks of the database. The names are this project's own.

use crate::lang::Text;

/// Whether an operation runs while the TRIGGER_ACCESS lock is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnderLock {
    Always,
    /// Depends on the caller, or on `acquireTriggersWithinLock` and the batch size.
    Sometimes,
    Never,
}

macro_rules! operations {
    ($($variant:ident $id:literal $name:literal $lock:ident $english:literal $chinese:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum Operation { $($variant),* }

        impl Operation {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn id(self) -> &'static str {
                match self { $(Self::$variant => $id),* }
            }

            pub fn chinese_name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn under_lock(self) -> UnderLock {
                match self { $(Self::$variant => UnderLock::$lock),* }
            }

            pub fn purpose(self) -> Text {
                match self { $(Self::$variant => Text($english, $chinese)),* }
            }
        }
    };
}

operations! {
    AcquireTriggers "acquire-triggers" "轮询触发器" Sometimes
        "The poll: finds the next triggers to fire, by TRIGGER_STATE and NEXT_FIRE_TIME. Once for each batch fired, and every 23 to 30 s when idle."
        "轮询：按 TRIGGER_STATE 和 NEXT_FIRE_TIME 查找下一批要触发的触发器。每批触发执行一次，空闲时每 23 到 30 秒一次。";
    MisfireCount "misfire-count" "统计错过的触发" Never
        "Counts the triggers that are too late. Once a minute on each node, and without pause while there are many."
        "统计已错过触发时间的触发器。每个节点每分钟一次，积压时连续执行。";
    MisfireScan "misfire-scan" "列出错过的触发" Always
        "Lists the triggers that are too late. Java Quartz fetches them all, handles 20, and asks again."
        "列出已错过触发时间的触发器。Java 版每次取回全部，只处理 20 个，然后再查。";
    RowLock "row-lock" "获取行锁" Never
        "Takes the cluster's lock on a LOCKS row, two or three times in each firing. All of its time is waiting."
        "对 LOCKS 表的一行加锁，每次触发两到三次。其耗时全部是锁等待。";
    LockInsert "lock-insert" "创建锁记录" Never "Creates a LOCKS row at its first use." "首次使用时插入 LOCKS 表的锁记录。";
    TriggerStateUpdate "trigger-state-update" "更新触发器状态" Sometimes "Claims, releases or pauses one trigger." "获取、释放或暂停一个触发器。";
    FiredInsert "fired-insert" "写入触发记录" Sometimes "Records that a trigger was acquired." "记录某个触发器已被获取。";
    TriggerRead "trigger-read" "读取触发器" Sometimes "Reads one trigger by its key, three times in each firing." "按主键读取一个触发器，每次触发三次。";
    TriggerDetailRead "trigger-detail-read" "读取调度规则" Sometimes "Reads one trigger's schedule from its detail table." "从明细表读取一个触发器的调度规则。";
    JobRead "job-read" "读取任务" Sometimes "Reads one job by its key, twice in each firing." "按主键读取一个任务，每次触发两次。";
    FiredUpdate "fired-update" "标记执行中" Always "Marks a firing as executing." "把一次触发标记为执行中。";
    TriggerUpdate "trigger-update" "写回触发时间" Always "Stores a trigger's next fire time after a firing or a misfire." "触发或错过触发之后，写回下次触发时间。";
    TriggerDetailWrite "trigger-detail-write" "写入调度规则" Always "Writes a trigger's detail row along with the trigger." "随触发器一起写入其明细行。";
    JobTriggersStateUpdate "job-triggers-state-update" "阻塞或恢复任务" Always "Blocks or frees the triggers of a job that may not run twice at once." "阻塞或恢复某个禁止并发任务的全部触发器。";
    FiredByJob "fired-by-job" "检查任务是否在执行" Always "Checks whether a job is running." "检查某个任务是否正在执行。";
    FiredDelete "fired-delete" "删除触发记录" Always "Removes the record of a finished firing." "删除已完成的触发记录。";
    JobDataUpdate "job-data-update" "保存任务数据" Always "Stores a job's changed JOB_DATA." "保存任务改动过的 JOB_DATA。";
    JobForTrigger "job-for-trigger" "查找所属任务" Always "Reads the job of a trigger that is being removed." "删除触发器时读取它所属的任务。";
    TriggerDelete "trigger-delete" "删除触发器" Always "Removes a trigger after its last firing, or on request." "最后一次触发之后或应请求删除触发器。";
    TriggersForJob "triggers-for-job" "列出任务的触发器" Sometimes "Lists or counts one job's triggers." "列出或统计某个任务的触发器。";
    ClusterCheckin "cluster-checkin" "节点心跳" Never "Reports that a node is alive, every 7.5 s." "节点心跳，每 7.5 秒一次。";
    ClusterStateRead "cluster-state-read" "读取节点心跳" Never "Reads the nodes' check-ins to find failed ones." "读取各节点的心跳，找出失效节点。";
    ClusterNodeDelete "cluster-node-delete" "删除失效节点" Always "Forgets a failed node." "删除失效节点的记录。";
    FiredByInstance "fired-by-instance" "按节点查触发记录" Sometimes "Lists one node's firings, at start and in recovery." "启动和故障恢复时列出某个节点的触发记录。";
    FiredByTrigger "fired-by-trigger" "按触发器查触发记录" Sometimes "Lists one trigger's firings." "列出某个触发器的触发记录。";
    FiredPurge "fired-purge" "清除触发记录" Always "Removes the firings of a failed or restarted node." "清除失效或重启节点的触发记录。";
    NodeRelease "node-release" "释放节点的触发器" Always "Quartz.NET frees the triggers that were pinned to a failed node." "Quartz.NET 释放固定在失效节点上的触发器。";
    RecoverStates "recover-states" "启动时重置状态" Always "Resets triggers' states when a scheduler starts outside a cluster." "非集群调度器启动时重置触发器状态。";
    TriggersByState "triggers-by-state" "按状态查触发器" Always "Lists the triggers in one state when a scheduler starts outside a cluster." "非集群调度器启动时列出处于某状态的触发器。";
    TriggerInsert "trigger-insert" "新增触发器" Always "Stores a new trigger." "保存新的触发器。";
    JobWrite "job-write" "写入任务" Always "Stores, changes or removes a job." "新增、修改或删除任务。";
    GroupStateUpdate "group-state-update" "暂停或恢复组" Always "Pauses or resumes a group of triggers." "暂停或恢复一组触发器。";
    PausedGroup "paused-group" "已暂停的组" Sometimes "Reads or changes which groups are paused." "读取或修改已暂停的组。";
    ListTriggers "list-triggers" "列出触发器" Never "Lists or counts triggers, for the API and dashboards." "为 API 和管理页面列出或统计触发器。";
    ListJobs "list-jobs" "列出任务" Never "Lists or counts jobs, for the API and dashboards." "为 API 和管理页面列出或统计任务。";
    ListFirings "list-firings" "列出触发记录" Never "Quartz.NET lists or counts firings, for the API and dashboards." "Quartz.NET 为 API 和管理页面列出或统计触发记录。";
    Calendar "calendar" "日历" Sometimes "Reads or changes calendars." "读取或修改日历。";
    ClearAll "clear-all" "清空数据" Always "Empties a scheduler's tables on request." "应请求清空某个调度器的数据。";
    SchemaProbe "schema-probe" "检查表结构" Never "Quartz.NET checks at start which columns exist." "Quartz.NET 启动时检查有哪些列。";
    Listener "listener" "监听器" Sometimes "Reads or changes listeners. Quartz 1.x only." "读取或修改监听器，仅 Quartz 1.x 使用。";
    Unrecognised "unrecognised" "未识别" Never
        "SQL on a Quartz table that fits none of Quartz's shapes. It comes from the application, a custom delegate or a newer release."
        "访问 Quartz 表但不符合任何已知形态的 SQL，来自应用、自定义 delegate 或更新的版本。";
}

impl Operation {
    /// Searches TRIGGERS by state and fire time.
    pub fn is_polling(self) -> bool {
        matches!(self, Self::AcquireTriggers | Self::MisfireCount | Self::MisfireScan)
    }

    /// Reads one row by its key and waits for no lock, so its time shows what a cheap statement costs on the server.
    pub fn is_key_lookup(self) -> bool {
        matches!(self, Self::TriggerRead | Self::TriggerDetailRead | Self::JobRead | Self::ClusterStateRead)
    }
}
