//! What the JVM writes about its memory: the lines of a GC log, an OutOfMemoryError, and the figures in a thread dump.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

/// A heap that can still grow keeps 40% free after a full collection. One at its limit never fills its survivor spaces,
/// which can be over a tenth of it.
const FULL_PERCENT: u64 = 85;

/// Unified logging, since Java 9.
static UNIFIED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"Pause Full.* [0-9]+[KMG]->(?<used>[0-9]{1,12}[KMG])\((?<size>[0-9]{1,12}[KMG])\) (?<ms>[0-9]{1,9})[.,][0-9]+ms",
    )
});
/// In Java 8 the figures of the whole heap are the only ones that no name of a space stands before.
static LEGACY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[^:] +[0-9]+[KMG]->(?<used>[0-9]{1,12}[KMG])\((?<size>[0-9]{1,12}[KMG])\)"));
static LEGACY_TIME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u), (\d{1,6})[.,](\d{3})\d* secs\]"));
/// The summary that `kill -3` prints after the threads has a line like this for each generation.
static GENERATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m-u)^ [A-Za-z][\w -]+ total (?:reserved \d+K, committed )?(?<size>\d{1,12})K, used (?<used>\d{1,12})K")
});

pub struct FullCollection {
    pub pause_ms: u64,
    pub left_heap_full: bool,
}

fn kibibytes(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.len() - 1);
    Some(number.parse::<u64>().ok()? << (10 * "KMG".find(unit)?))
}

/// `text` is one record of a GC log.
pub fn full_collection(text: &str) -> Option<FullCollection> {
    let (heap, pause_ms) = match UNIFIED.captures(text) {
        Some(found) => {
            let pause_ms = found["ms"].parse().ok()?;
            (Some(found), pause_ms)
        }
        None => {
            let (_, rest) = text.split_once("[Full GC")?;
            let time = LEGACY_TIME.captures_iter(rest).last()?;
            (LEGACY.captures(rest), format!("{}{}", &time[1], &time[2]).parse().ok()?)
        }
    };
    let sizes = heap.and_then(|heap| kibibytes(&heap["used"]).zip(kibibytes(&heap["size"])));
    let left_heap_full = sizes.is_some_and(|(used, size)| size > 0 && used >= size / 100 * FULL_PERCENT);
    Some(FullCollection { pause_ms, left_heap_full })
}

/// How full the heap is by the summary at the end of a thread dump, if it has one.
pub fn used_percent(dump: &str) -> Option<u64> {
    let summary = &dump[memchr::memmem::find(dump.as_bytes(), b"\nHeap\n")?..];
    let sum =
        |name: &str| GENERATION.captures_iter(summary).filter_map(|found| found[name].parse::<u64>().ok()).sum::<u64>();
    sum("used").saturating_mul(100).checked_div(sum("size"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_collector_tells_its_pause_and_what_it_left() {
        for (line, expected) in [
            ("[9.1s][info][gc] GC(70) Pause Full (G1 Compaction Pause) 386M->385M(386M) 292.801ms", (292, true)),
            ("[9.1s][info][gc] GC(2) Pause Full (System.gc()) 33M->11M(365M) 24.103ms", (24, false)),
            (
                "1.2: [Full GC (Ergonomics) [PSYoungGen: 512K->0K(900K)] [ParOldGen: 8000K->8000K(8100K)] \
                 8512K->8000K(9000K), [Metaspace: 30K->30K(10000K)], 1.2503 secs] [Times: user=1.0 sys=0.0, real=1.25 secs]",
                (1250, true),
            ),
            (
                "1.2: [Full GC (System.gc()) 1.2: [Tenured: 900K->900K(1000K), 0.0100 secs] 2000K->900K(9000K), 0.0200 secs]",
                (20, false),
            ),
        ] {
            let found = full_collection(line).unwrap();
            assert_eq!((found.pause_ms, found.left_heap_full), expected, "{line}");
        }
        assert!(full_collection("[9.1s][info][gc,start] GC(70) Pause Full (Allocation Failure)").is_none());
    }

    #[test]
    fn the_generations_of_a_heap_summary_are_added_up() {
        let summary = "\nHeap\n def new generation   total 1000K, used 900K [0x0)\n  eden space 900K, 100% used\n \
            tenured generation   total 3000K, used 3000K [0x0)\n Metaspace       used 300K, committed 400K\n";
        assert_eq!(used_percent(summary), Some(97));
    }
}
