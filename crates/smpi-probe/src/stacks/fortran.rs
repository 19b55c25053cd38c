//! Mends the line of a Fortran call.
//!
//! gfortran gives a call through a generic interface, as most of `use mpi` is, the first or last line of its
//! procedure. The source says where the call really is.

const ENDINGS: &[&str] = &[".f", ".for", ".f90", ".f95", ".f03", ".f08"];
const PROCEDURES: &[&str] = &["program", "subroutine", "function"];

pub(crate) fn is_fortran(file: &str) -> bool {
    ENDINGS.iter().any(|ending| file.to_lowercase().ends_with(ending))
}

/// The lines of the procedure around `line` that make `call`, or none if `line` itself may be right.
pub(super) fn lines_calling(source: &str, line: u32, call: &str) -> Vec<u32> {
    let source = source.to_lowercase();
    let code: Vec<_> = source.lines().map(|text| text.split('!').next().unwrap_or_default().trim()).collect();
    let words = |index: usize| {
        code[index].split(|c: char| !c.is_alphanumeric() && c != '_').filter(|it| !it.is_empty())
    };
    let calls = |index: &usize| words(*index).any(|word| word.eq_ignore_ascii_case(call));
    let is_boundary = |index: &usize| {
        let names_procedure = |word: &str| PROCEDURES.contains(&word.strip_prefix("end").unwrap_or(word));
        matches!(code[*index], "end" | "contains")
            || !code[*index].contains(['\'', '"']) && words(*index).any(names_procedure)
    };
    let Some(given) = (line as usize).checked_sub(1).filter(|&index| index < code.len()) else {
        return Vec::new();
    };
    let statement = (0..given).rev().take_while(|&index| code[index].ends_with('&')).last().unwrap_or(given);
    if (statement..=given).any(|index| calls(&index)) {
        return Vec::new();
    }
    let is_last = is_boundary(&given) && code[given].starts_with("end");
    let is_first = is_boundary(&statement) && !is_last;
    let start = if is_first { given } else { (0..given).rfind(is_boundary).unwrap_or(0) };
    let end = if is_last { given } else { (given + 1..code.len()).find(is_boundary).unwrap_or(code.len()) };
    (start..end).filter(calls).map(|index| index as u32 + 1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "program solve\n  CALL MPI_COMM_DUP(a, b, e)\n  ! call MPI_Comm_dup(a, c, e)\ncontains\n\
        subroutine split()\n  call MPI_Comm_dup(a, &\n    d, e)\n  call MPI_Comm_dup(a, f, e)\nend subroutine\nend\n";

    #[test]
    fn a_procedures_first_or_last_line_stands_for_its_own_calls() {
        assert_eq!(lines_calling(SOURCE, 1, "MPI_Comm_dup"), [2]);
        assert_eq!(lines_calling(SOURCE, 9, "MPI_Comm_dup"), [6, 8]);
    }

    #[test]
    fn a_line_of_the_call_itself_is_kept() {
        assert!([2, 6, 7, 8, 99].iter().all(|&line| lines_calling(SOURCE, line, "MPI_Comm_dup").is_empty()));
    }
}
