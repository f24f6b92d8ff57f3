//! The value of `--misfire-threshold`, on the command line and in the config file.

use std::str::FromStr;

use jiff::SignedDuration;
use serde::{Deserialize, Deserializer};

/// A bare number is in milliseconds, as in Quartz's own setting. A smaller one than this was meant as seconds.
const LEAST_MS: u64 = 1000;
/// Some applications give a threshold of weeks, to turn misfires off.
const MOST_MS: u64 = 366 * 86_400_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold {
    pub ms: u64,
}

impl FromStr for Threshold {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bare = text.parse::<u64>().ok().map(|number| if number < LEAST_MS { number * 1000 } else { number });
        let ms = bare.or_else(|| u64::try_from(text.parse::<SignedDuration>().ok()?.as_millis()).ok());
        ms.filter(|ms| (1..=MOST_MS).contains(ms)).map(|ms| Self { ms }).ok_or("give a time such as 12s, 2m or 12000")
    }
}

impl<'de> Deserialize<'de> for Threshold {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(input)?;
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_can_be_written_as_quartz_or_a_person_does() {
        for text in ["12s", "12000", "12000ms", "12"] {
            assert_eq!(text.parse(), Ok(Threshold { ms: 12_000 }), "{text}");
        }
        assert!(["0", "-5s", "soon"].iter().all(|text| text.parse::<Threshold>().is_err()));
    }
}
