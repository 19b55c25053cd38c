//! How an error in an input file speaks of the user's text.

pub(crate) use smpi_report::InputError;

/// User text as a message shows it: in backquotes, with control characters escaped, and cut if long.
pub(crate) fn quoted(text: &str) -> String {
    const LONGEST: usize = 80;
    let shown: String = text.chars().take(LONGEST).collect();
    let cut = if shown.len() < text.len() { "..." } else { "" };
    format!("`{}{cut}`", shown.escape_debug())
}

/// The end of a message about an unknown `word`: a question naming the nearest candidate, if one is near.
pub(crate) fn suggestion<S: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = S>) -> String {
    // Edit distance is quadratic, and nobody mistypes at this length.
    const LONGEST: usize = 256;
    if word.len() > LONGEST {
        return String::new();
    }
    let word = word.to_ascii_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref().len() <= LONGEST)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.as_ref().to_ascii_lowercase()), candidate))
        .min_by_key(|(distance, _)| *distance)
        .filter(|(distance, candidate)| 2 * distance <= word.len().max(candidate.as_ref().len()))
        .map_or_else(String::new, |(_, candidate)| format!("; did you mean {}?", quoted(candidate.as_ref())))
}
