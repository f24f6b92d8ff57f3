//! One list that both declares modules and collects what they define, so that none can be left out.

/// `cargo fmt` does not look inside a macro, so it needs these modules' files as arguments. `.ci/run` checks them all.
macro_rules! roster {
    ($(#[$doc:meta])* $list:ident: $type:ty = the $item:ident of each in [$($module:ident,)*]) => {
        $(mod $module;)*

        $(#[$doc])*
        pub static $list: &[&$type] = &[$(&$module::$item),*];
    };
}

pub(crate) use roster;
