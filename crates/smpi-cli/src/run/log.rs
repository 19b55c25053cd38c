//! The few lines of SimGrid's log that scripts read, on standard error, and the `--log` settings that shape them.

use anyhow::{Context, Result, bail};

const LEVELS: [&str; 7] = ["trace", "debug", "verbose", "info", "warning", "error", "critical"];
const VERBOSE: usize = 2;
const INFO: usize = 3;
const OF_REPLAY: &[&str] = &["smpi_replay", "smpi", "root"];
/// The widest field and the most decimals in a layout.
const WIDEST: usize = 255;

#[derive(Default)]
pub struct Log {
    /// By category, the latest last.
    layouts: Vec<(String, Vec<Piece>)>,
    thresholds: Vec<(String, usize)>,
}

enum Piece {
    Text(char),
    Field { letter: char, width: usize, decimals: Option<usize>, is_left_aligned: bool },
}

struct Entry<'a> {
    /// The category and those above it, innermost first.
    categories: &'a [&'a str],
    /// A rank and its host.
    speaker: Option<(u32, &'a str)>,
    level: usize,
    clock: f64,
    message: String,
}

impl Log {
    /// From the values of all `--log` flags, each of which may hold several settings.
    pub fn new(flags: &[String]) -> Result<Log> {
        let mut log = Log::default();
        for setting in flags.iter().flat_map(|flag| flag.split_whitespace()) {
            log.apply(setting).with_context(|| format!("--log={}", setting.escape_debug()))?;
        }
        Ok(log)
    }

    fn apply(&mut self, setting: &str) -> Result<()> {
        // It hides source locations, which no layout here has.
        if setting == "no_loc" {
            return Ok(());
        }
        let parts = setting.split_once(':').and_then(|(name, value)| Some((name.split_once('.')?, value)));
        let ((category, key), value) = parts.context("the setting is not CATEGORY.KEY:VALUE")?;
        if key == "fmt" {
            self.layouts.push((category.to_owned(), parse_layout(value)?));
        } else if !key.is_empty() && "threshold".starts_with(key) {
            let level = LEVELS.iter().position(|level| level.eq_ignore_ascii_case(value));
            let level = level.with_context(|| format!("the level must be one of {}", LEVELS.join(", ")))?;
            if level < VERBOSE {
                bail!("levels below `verbose` are not supported");
            }
            self.thresholds.push((category.to_owned(), level));
        } else if !(key.starts_with("app") && value == "stderr") {
            bail!("`{}` is not supported; only `fmt` and `threshold` are", key.escape_debug());
        }
        Ok(())
    }

    /// What the last rank of a replay says.
    pub fn simulation_time(&self, (rank, host): (u32, &str), clock: f64, seconds: f64) {
        let (speaker, message) = (Some((rank, host)), format!("Simulation time {seconds:.6}"));
        self.print(&Entry { categories: OF_REPLAY, speaker, level: INFO, clock, message });
    }

    pub fn shows_actions(&self) -> bool {
        self.threshold(OF_REPLAY) <= VERBOSE
    }

    /// A line of a trace that has just ended.
    pub fn action(&self, (rank, host): (u32, &str), line: &str, [start, clock]: [f64; 2]) {
        let message = format!("{} {:.6}", line.replace(char::is_control, "?"), clock - start);
        self.print(&Entry {
            categories: OF_REPLAY,
            speaker: Some((rank, host)),
            level: VERBOSE,
            clock,
            message,
        });
    }

    /// For `smpi/display-timing`.
    pub fn final_clock(&self, clock: f64) {
        // Six significant digits, as in SimGrid.
        let rounded: f64 = format!("{clock:.5e}").parse().unwrap_or(clock);
        let message = format!("Simulated time: {rounded} seconds.");
        self.print(&Entry {
            categories: &["smpi_utils", "smpi", "root"],
            speaker: None,
            level: INFO,
            clock,
            message,
        });
    }

    /// For `-map`.
    pub fn placement(&self, rank: usize, host: &str) {
        let message = format!("[rank {rank}] -> {host}");
        self.print(&Entry { categories: &["smpi", "root"], speaker: None, level: INFO, clock: 0.0, message });
    }

    fn threshold(&self, categories: &[&str]) -> usize {
        innermost(&self.thresholds, categories).copied().unwrap_or(INFO)
    }

    fn print(&self, entry: &Entry) {
        if entry.level < self.threshold(entry.categories) {
            return;
        }
        let Entry { categories: [category, ..], clock, message, .. } = entry else { return };
        let speaker =
            entry.speaker.map_or(String::new(), |(rank, host)| format!("{host}:{rank}:({}) ", rank + 1));
        match innermost(&self.layouts, entry.categories) {
            Some(layout) => eprint!("{}", layout.iter().map(|piece| piece.render(entry)).collect::<String>()),
            None => eprintln!(
                "[{speaker}{clock:.6}] [{category}/{}] {message}",
                LEVELS[entry.level].to_uppercase()
            ),
        }
    }
}

fn innermost<'s, T>(settings: &'s [(String, T)], categories: &[&str]) -> Option<&'s T> {
    let of = |category: &&str| settings.iter().rfind(|(name, _)| name == category);
    categories.iter().find_map(of).map(|(_, value)| value)
}

fn parse_layout(text: &str) -> Result<Vec<Piece>> {
    let (mut pieces, mut rest) = (Vec::new(), text.chars());
    while let Some(character) = rest.next() {
        if character != '%' {
            pieces.push(Piece::Text(character));
            continue;
        }
        let after = rest.as_str().trim_start_matches(|c: char| c.is_ascii_digit() || "-.".contains(c));
        let shape = &rest.as_str()[..rest.as_str().len() - after.len()];
        let number = |digits: &str| match digits.parse() {
            Ok(number @ ..=WIDEST) => Ok(number),
            _ if digits.is_empty() => Ok(0),
            _ => bail!("`%{shape}` is no width and precision of at most {WIDEST}"),
        };
        let unsigned = shape.strip_prefix('-').unwrap_or(shape);
        let (width, decimals) =
            unsigned.split_once('.').map_or((unsigned, None), |(width, decimals)| (width, Some(decimals)));
        let (width, decimals) = (number(width)?, decimals.map(number).transpose()?);
        rest = after.chars();
        pieces.push(match rest.next() {
            Some('%') => Piece::Text('%'),
            Some('n') => Piece::Text('\n'),
            Some('e') => Piece::Text(' '),
            Some(letter @ ('m' | 'r' | 'd' | 'h' | 'a' | 'P' | 'i' | 'c' | 'p')) => {
                Piece::Field { letter, width, decimals, is_left_aligned: shape.starts_with('-') }
            }
            other => bail!(
                "`%{}` is not supported; a layout may use %m %r %d %h %a %P %i %c %p %n %e",
                String::from_iter(other)
            ),
        });
    }
    Ok(pieces)
}

impl Piece {
    fn render(&self, entry: &Entry) -> String {
        let (letter, width, decimals, is_left_aligned) = match *self {
            Piece::Text(character) => return character.to_string(),
            Piece::Field { letter, width, decimals, is_left_aligned } => {
                (letter, width, decimals, is_left_aligned)
            }
        };
        let text = match letter {
            'r' | 'd' => format!("{:.*}", decimals.unwrap_or(6), entry.clock),
            'h' => entry.speaker.map_or("", |(_, host)| host).to_owned(),
            'a' | 'P' => entry.speaker.map_or("maestro".to_owned(), |(rank, _)| rank.to_string()),
            'i' => entry.speaker.map_or(0, |(rank, _)| rank + 1).to_string(),
            'c' => entry.categories[0].to_owned(),
            'p' => LEVELS[entry.level].to_uppercase(),
            _ => entry.message.clone(),
        };
        let most = decimals.filter(|_| !"rdi".contains(letter)).unwrap_or(usize::MAX);
        let text: String = text.chars().take(most).collect();
        if is_left_aligned { format!("{text:<width$}") } else { format!("{text:>width$}") }
    }
}
