//! Numbers and their units, as platform files and settings write them.

use crate::input::quoted;

// Within this range, no product or quotient of a few figures overflows or rounds to zero.
const LARGEST: f64 = 1e30;
const SMALLEST: f64 = 1e-30;

const SHORT_PREFIXES: [&str; 9] = ["", "k", "M", "G", "T", "P", "E", "Z", "Y"];
const BINARY_PREFIXES: [&str; 9] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "Zi", "Yi"];
const LONG_PREFIXES: [&str; 9] = ["", "kilo", "mega", "giga", "tera", "peta", "exa", "zeta", "yotta"];

/// A positive speed, in flops a second.
pub(crate) fn speed(text: &str) -> Result<f64, String> {
    above_zero(text, speed_or_zero(text)?)
}

/// The speed of a power state that is not in use, which may be a sleeping one.
pub(crate) fn speed_or_zero(text: &str) -> Result<f64, String> {
    let scale = |unit: &str| match unit.strip_suffix("flops") {
        Some(prefix) => power(&LONG_PREFIXES, 1000.0, prefix),
        None => power(&SHORT_PREFIXES, 1000.0, unit.strip_suffix('f')?),
    };
    not_below_zero(text, measure(text, "`f`, `Gf` or `megaflops`", scale)?)
}

/// A positive bandwidth, in bytes a second.
pub(crate) fn bandwidth(text: &str) -> Result<f64, String> {
    above_zero(text, bandwidth_or_zero(text)?)
}

/// A bandwidth where zero stands for no link.
pub(crate) fn bandwidth_or_zero(text: &str) -> Result<f64, String> {
    let scale = |unit: &str| {
        let (prefix, bytes) = match unit.strip_suffix("Bps") {
            Some(prefix) => (prefix, 1.0),
            None => (unit.strip_suffix("bps")?, 0.125),
        };
        Some(bytes * power(&SHORT_PREFIXES, 1000.0, prefix).or(power(&BINARY_PREFIXES, 1024.0, prefix))?)
    };
    not_below_zero(text, measure(text, "`MBps`, `Gbps` or `GiBps`", scale)?)
}

/// A duration of zero or more, in seconds.
pub(crate) fn duration(text: &str) -> Result<f64, String> {
    not_below_zero(text, signed_duration(text)?)
}

/// A positive duration, in seconds.
pub(crate) fn positive_duration(text: &str) -> Result<f64, String> {
    above_zero(text, signed_duration(text)?)
}

/// A coefficient in seconds, which a fitted line may make negative.
pub(crate) fn signed_duration(text: &str) -> Result<f64, String> {
    measure(text, "`s`, `ms`, `us` or `ns`", |unit| match unit {
        "w" => Some(604_800.0),
        "d" => Some(86_400.0),
        "h" => Some(3600.0),
        "m" => Some(60.0),
        "s" => Some(1.0),
        "ms" => Some(1e-3),
        "us" => Some(1e-6),
        "ns" => Some(1e-9),
        "ps" => Some(1e-12),
        _ => None,
    })
}

/// A bare number of either sign.
pub(crate) fn number(text: &str) -> Result<f64, String> {
    in_range(text, text.trim().parse().map_err(|_| format!("{} is not a number", quoted(text)))?)
}

/// A bare number of zero or more.
pub(crate) fn non_negative(text: &str) -> Result<f64, String> {
    not_below_zero(text, number(text)?)
}

/// A bare number above zero.
pub(crate) fn positive(text: &str) -> Result<f64, String> {
    above_zero(text, number(text)?)
}

/// A whole number in decimal digits.
pub(crate) fn whole(text: &str) -> Result<u32, String> {
    text.trim().parse().map_err(|_| format!("{} is not a whole number from 0 to {}", quoted(text), u32::MAX))
}

/// A whole number of one or more.
pub(crate) fn count(text: &str) -> Result<u32, String> {
    let count = text.trim().parse().ok().filter(|&count| count > 0);
    count.ok_or_else(|| format!("{} is not a whole number from 1 to {}", quoted(text), u32::MAX))
}

/// The value that goes with the word `text`, in any letter case.
pub(crate) fn one_of<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    match choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim())) {
        Some(&(_, value)) => Ok(value),
        None => {
            let words: Vec<&str> = choices.iter().map(|&(word, _)| word).collect();
            Err(format!("{} is not supported; the choices are {}", quoted(text), words.join(", ")))
        }
    }
}

fn power(prefixes: &[&str], base: f64, prefix: &str) -> Option<f64> {
    let exponent = prefixes.iter().position(|&known| known == prefix)?;
    Some((0..exponent).fold(1.0, |scale, _| scale * base))
}

fn measure(text: &str, examples: &str, scale_of: impl Fn(&str) -> Option<f64>) -> Result<f64, String> {
    let trimmed = text.trim();
    let digits = trimmed.trim_end_matches(char::is_alphabetic);
    let unit = &trimmed[digits.len()..];
    let value: f64 = digits
        .trim_end()
        .parse()
        .map_err(|_| format!("{} is not a number with a unit such as {examples}", quoted(text)))?;
    let scale = if unit.is_empty() { Some(1.0) } else { scale_of(unit) };
    let scale = scale.ok_or_else(|| format!("unknown unit {}; use one such as {examples}", quoted(unit)))?;
    in_range(text, value * scale)
}

fn in_range(text: &str, value: f64) -> Result<f64, String> {
    if value == 0.0 || (SMALLEST..=LARGEST).contains(&value.abs()) {
        return Ok(value);
    }
    Err(format!("{} is outside the range from {SMALLEST:e} to {LARGEST:e}", quoted(text)))
}

fn above_zero(text: &str, value: f64) -> Result<f64, String> {
    if value > 0.0 { Ok(value) } else { Err(format!("{} is not above zero", quoted(text))) }
}

fn not_below_zero(text: &str, value: f64) -> Result<f64, String> {
    if value >= 0.0 { Ok(value.abs()) } else { Err(format!("{} is negative", quoted(text))) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_scale_their_number() {
        assert_eq!(speed("2.5Gf"), Ok(2.5e9));
        assert_eq!(speed("400megaflops"), Ok(4e8));
        assert_eq!(speed("2e9f"), Ok(2e9));
        assert_eq!(speed("1Ef"), Ok(1e18));
        assert_eq!(speed("1E3"), Ok(1000.0));
        assert_eq!(bandwidth("10Gbps"), Ok(1.25e9));
        assert_eq!(bandwidth("64MiBps"), Ok(67_108_864.0));
        assert_eq!(bandwidth(" 3 kBps "), Ok(3000.0));
        assert_eq!(duration("2m"), Ok(120.0));
        assert_eq!(duration("0.5ms"), Ok(5e-4));
        assert_eq!(duration("0"), Ok(0.0));
    }

    #[test]
    fn a_unit_in_the_wrong_case_is_refused_because_case_tells_bits_from_bytes() {
        assert!(bandwidth("1gbps").unwrap_err().starts_with("unknown unit `gbps`"));
        assert!(speed("1GF").unwrap_err().starts_with("unknown unit `GF`"));
    }

    #[test]
    fn figures_that_would_stall_a_run_are_refused() {
        for text in ["0", "-1", "inf", "nan", "1e999", "1e-300", "", "fast"] {
            assert!(bandwidth(text).is_err() && speed(text).is_err() && positive(text).is_err(), "{text}");
        }
        assert_eq!(duration("-1us"), Err("`-1us` is negative".into()));
    }
}
