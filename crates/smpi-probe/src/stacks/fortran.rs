//! What only the source of a Fortran program tells: the line of a call, and what is allocatable.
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

/// Whether all that `line` allocates is allocatable. `None` if it has an `allocate` of something declared elsewhere.
pub(super) fn is_allocatable(source: &str, line: u32) -> Option<bool> {
    let source = source.to_lowercase();
    let lines = Vec::from_iter(source.lines().map(|text| text.split('!').next().unwrap_or_default().trim()));
    let given = (line as usize).checked_sub(1).filter(|&index| index < lines.len())?;
    let statements = |lines: &[&str]| lines.join("\n").replace("&\n", " ").replace('&', " ");
    let start = (0..given).rev().take_while(|&index| lines[index].ends_with('&')).last().unwrap_or(given);
    let (all, rest) = (statements(&lines), statements(&lines[start..]).replace([' ', '\t'], ""));
    // An assignment allocates only what is allocatable.
    let statement = rest.lines().next()?;
    let lists = statement.match_indices("allocate(").filter(|(at, _)| !statement[..*at].ends_with("de"));
    let mut allocated = lists.flat_map(|(at, start)| names_in(&statement[at + start.len()..]));
    allocated.try_fold(true, |so_far, name| {
        let declarations = all.split(['\n', ';']).filter_map(|statement| statement.split_once("::"));
        let its_own = declarations
            .filter(|(_, list)| names_in(&list.replace("=>", ",=").replace(' ', "")).contains(&name));
        let attributes = String::from_iter(its_own.map(|(attributes, _)| attributes));
        let [is_allocatable, is_pointer] = ["allocatable", "pointer"].map(|word| attributes.contains(word));
        (is_allocatable != is_pointer).then_some(so_far && is_allocatable)
    })
}

/// The last name of each item of a list with no spaces, which ends at its closing bracket. Options have none.
fn names_in(list: &str) -> Vec<String> {
    let mut depth = 0;
    let outside = list.chars().map_while(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        (depth >= 0).then_some((depth == 0 && c != ')').then_some(c))
    });
    let items = String::from_iter(outside.flatten());
    let names = items.split(',').filter(|item| !item.contains('='));
    names.filter_map(|item| item.rsplit(['%', ':']).next()).map(str::to_owned).collect()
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
    fn declarations_tell_allocatables_from_pointers() {
        let source = "real, ALLOCATABLE :: a(:), &\n b(:,:)\nreal, pointer :: p(:) => null()\n\
            allocate(a(n), grid(i)%b(n, 2), stat=e)\nallocate (a(1), &\n p(3))\nallocate(other(2))\na = [a, 1.0]";
        assert_eq!(
            [4, 5, 6, 7, 8].map(|line| is_allocatable(source, line)),
            [Some(true), Some(false), Some(false), None, Some(true)]
        );
    }

    #[test]
    fn a_line_of_the_call_itself_is_kept() {
        assert!([2, 6, 7, 8, 99].iter().all(|&line| lines_calling(SOURCE, line, "MPI_Comm_dup").is_empty()));
    }
}
