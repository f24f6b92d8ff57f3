//! The columns that tell Quartz's statements apart, as a set.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Columns(u64);

macro_rules! columns {
    ($($name:ident)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($name),* }
        const NAMES: &[&str] = &[$(stringify!($name)),*];
        #[allow(dead_code, reason = "some columns are only ever looked up by name")]
        impl Columns { $(pub const $name: Self = Self(1 << Bit::$name as u32);)* }
    };
}

// In the order in which Quartz's own indexes list them.
columns! {
    SCHED_NAME INSTANCE_NAME TRIGGER_NAME TRIGGER_GROUP JOB_NAME JOB_GROUP TRIGGER_STATE NEXT_FIRE_TIME MISFIRE_INSTR
    CALENDAR_NAME ENTRY_ID LOCK_NAME STATE REQUESTS_RECOVERY IS_VOLATILE EXECUTION_GROUP PREFERRED_NODE
    PREFERRED_NODE_AUTO JOB_LISTENER TRIGGER_LISTENER JOB_DATA CRON_EXPRESSION TRIGGER_TYPE PREV_FIRE_TIME
    JOB_CLASS_NAME DESCRIPTION START_TIME END_TIME PRIORITY FIRED_TIME SCHED_TIME LAST_CHECKIN_TIME TIMES_TRIGGERED
    REPEAT_COUNT REPEAT_INTERVAL TIME_ZONE_ID IS_DURABLE IS_NONCONCURRENT MISFIRE_ORIG_FIRE_TIME
}

impl Columns {
    pub const NONE: Self = Self(0);
    pub const TRIGGER_KEY: Self = Self::TRIGGER_NAME.and(Self::TRIGGER_GROUP);
    pub const JOB_KEY: Self = Self::JOB_NAME.and(Self::JOB_GROUP);

    /// Those of `names` that are Quartz's, in any letter case.
    pub fn named<'a>(names: impl IntoIterator<Item = &'a String>) -> Self {
        let bit = |name: &String| NAMES.iter().position(|known| known.eq_ignore_ascii_case(name));
        Self(names.into_iter().filter_map(bit).fold(0, |set, bit| set | 1 << bit))
    }

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub const fn has(self, all: Self) -> bool {
        self.0 & all.0 == all.0
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        NAMES.iter().enumerate().filter(move |(bit, _)| self.0 >> bit & 1 == 1).map(|(_, name)| *name)
    }
}
