//! Carries out the life cycles that `smpi leakcheck --mpiexec` runs on a real MPI, as the calls of a program.

use std::collections::BTreeMap;
use std::rc::Rc;

use smpi_calls::constants::{self, COMM_SELF, COMM_WORLD, ERR_OTHER, ERRORS_RETURN, SUCCESS};
use smpi_leakcheck::{Case, Cycle, Expression, Run, Statement, Variable, Variant};
use smpi_program::in_memory::{self, Array, Mpi};

use super::{FEW_STEPS, IGNORE, IN_PLACE, MANY_STEPS, RANKS};

/// Those with larger buffers are slow, and run once.
const MOST_WORDS_OF_SMALL: usize = 4096;

/// Each joins the case of its name, or becomes a case.
pub(in crate::cases) fn add_to(cases: &mut Vec<Case>) {
    for cycle in Cycle::all() {
        let known = cases.iter().position(|case| case.name() == cycle.name);
        let case = Case::new(cycle.name, move |_| runs(&cycle));
        let case = match known {
            Some(position) => cases.swap_remove(position).and(case),
            None => case,
        };
        cases.push(case);
    }
}

fn runs(cycle: &Cycle) -> Vec<Run> {
    let variants = Vec::from_iter(cycle.variants().into_iter().map(Rc::new));
    let mut runs = Vec::new();
    for ranks in cycle.fewest_ranks..=RANKS as usize {
        let small = variants.iter().filter(|variant| variant.words <= MOST_WORDS_OF_SMALL);
        runs.extend(small.map(|variant| run(variant, ranks, FEW_STEPS)));
    }
    let large = variants.iter().filter(|variant| variant.words > MOST_WORDS_OF_SMALL);
    runs.extend(large.map(|variant| run(variant, 2, 1)));
    runs.push(run(&variants[0], RANKS as usize, MANY_STEPS / 2));
    runs
}

fn run(variant: &Rc<Variant>, ranks: usize, steps: usize) -> Run {
    let variant = Rc::clone(variant);
    Run::new(format!("{},repeats={steps}", variant.run_name(ranks)), move |sim, _| {
        let variant = Rc::clone(&variant);
        in_memory::run(sim.ranks(ranks), async move |mpi| {
            call!(mpi, Init(0, 0));
            call!(mpi, Comm_set_errhandler(COMM_WORLD, ERRORS_RETURN));
            call!(mpi, Comm_set_errhandler(COMM_SELF, ERRORS_RETURN));
            let mut rank = Interpreter::new(mpi, &variant);
            for _ in 0..steps {
                rank.carry_out(&variant.statements).await;
                call!(mpi, Barrier(COMM_WORLD));
                rank.literals.clear();
                mpi.end_step().await;
            }
            call!(mpi, Finalize());
        })
    })
}

/// One rank's memory.
struct Interpreter<'a> {
    mpi: &'a Mpi,
    variables: BTreeMap<&'a str, Storage>,
    /// The lists and strings of this step.
    literals: Vec<Array<u8>>,
}

struct Storage {
    memory: Array<u8>,
    element_bytes: usize,
    is_array: bool,
}

impl<'a> Interpreter<'a> {
    fn new(mpi: &'a Mpi, variant: &'a Variant) -> Interpreter<'a> {
        let storage = |c_type, elements, is_array| {
            let element_bytes = size_of_type(c_type);
            Storage { memory: mpi.array(&vec![0; elements * element_bytes]), element_bytes, is_array }
        };
        let own = variant.variables.iter();
        let own = own.map(|it| (&*it.name, storage(it.c_type, Variable::ELEMENTS, it.is_array)));
        let buffers = ["data", "result", "room"].map(|name| (name, storage("int", variant.words, true)));
        let lists = ["ones", "ascending"].map(|name| (name, storage("int", mpi.size() as usize + 2, true)));
        let variables = BTreeMap::from_iter(own.chain(buffers).chain(lists));
        let write = |name: &str, index: i32, value: i32| {
            mpi.write(variables[name].memory.address() + 4 * i64::from(index), value);
        };
        write("data", 0, mpi.rank() + 1);
        for index in 0..mpi.size() + 2 {
            write("ones", index, 1);
            write("ascending", index, index);
        }
        Interpreter { mpi, variables, literals: Vec::new() }
    }

    async fn carry_out(&mut self, statements: &[Statement]) {
        for statement in statements {
            match statement {
                Statement::Call { function, arguments, fails } => {
                    let typed = arguments.iter().zip(function.parameters.iter().map(Variable::type_for));
                    let words = Vec::from_iter(typed.map(|(argument, c_type)| self.pass(argument, c_type)));
                    let code = self.mpi.call(&function.name, &words).await;
                    assert_eq!(code != i64::from(SUCCESS), *fails, "{} returns {code}", function.name);
                }
                Statement::Set(target, value) => {
                    self.mpi.write(self.address(target), self.value(value) as i32)
                }
                Statement::Expect(condition) => assert!(self.value(condition) != 0, "not {condition}"),
                Statement::If(condition, _) if self.value(condition) == 0 => {}
                Statement::If(_, inner) => Box::pin(self.carry_out(inner)).await,
                Statement::Until(condition, inner) => loop {
                    Box::pin(self.carry_out(inner)).await;
                    if self.value(condition) != 0 {
                        break;
                    }
                },
            }
        }
    }

    fn pass(&mut self, argument: &Expression, c_type: &str) -> i64 {
        let literal = match argument {
            Expression::Text(text) => self.mpi.string(text),
            Expression::Name(name) if name == "file_name" => self.mpi.string("cycle"),
            Expression::List(_) => self.mpi.array(&self.bytes(argument, c_type)),
            _ => return self.value(argument),
        };
        self.literals.push_mut(literal).address()
    }

    fn bytes(&self, item: &Expression, c_type: &str) -> Vec<u8> {
        match item {
            Expression::List(items) => items.iter().flat_map(|item| self.bytes(item, c_type)).collect(),
            _ => self.value(item).to_le_bytes()[..size_of_type(c_type)].to_vec(),
        }
    }

    fn address(&self, place: &Expression) -> i64 {
        let (name, index) = match place {
            Expression::Name(name) => (name, 0),
            Expression::Element(name, index) => (name, self.value(index)),
            _ => panic!("{place} has no address"),
        };
        let storage = &self.variables[name.as_str()];
        storage.memory.address() + index * storage.element_bytes as i64
    }

    /// Variables are read as `int`s, which hold any address of a rank in memory.
    fn value(&self, expression: &Expression) -> i64 {
        match expression {
            Expression::Number(number) => *number,
            Expression::Name(name) => match self.variables.get(name.as_str()) {
                Some(storage) if storage.is_array => storage.memory.address(),
                Some(storage) => self.mpi.read(storage.memory.address()).into(),
                None => self.given(name),
            },
            Expression::Element(..) => self.mpi.read(self.address(expression)).into(),
            Expression::Group(inner) => self.value(inner),
            Expression::Unary('&', operand) => self.address(operand),
            Expression::Unary('-', operand) => -self.value(operand),
            Expression::Unary(_, operand) => (self.value(operand) == 0).into(),
            Expression::Binary(operator, operands) => {
                apply(operator, operands.each_ref().map(|it| self.value(it)))
            }
            Expression::Conditional(parts) => {
                self.value(&parts[if self.value(&parts[0]) != 0 { 1 } else { 2 }])
            }
            Expression::Text(_) | Expression::List(_) => panic!("{expression} can only be an argument"),
        }
    }

    fn given(&self, name: &str) -> i64 {
        let mpi = self.mpi;
        match name {
            "rank" => mpi.rank().into(),
            "size" => mpi.size().into(),
            "next" => ((mpi.rank() + 1) % mpi.size()).into(),
            "previous" => ((mpi.rank() + mpi.size() - 1) % mpi.size()).into(),
            "succeed" => mpi.callback(async |_, _| SUCCESS),
            "fail" => mpi.callback(async |_, _| ERR_OTHER),
            "MPI_COMM_DUP_FN" | "MPI_TYPE_DUP_FN" => {
                mpi.callback(async |mpi, [_, _, _, value, copy, flag]| {
                    mpi.write(copy, value);
                    mpi.write(flag, 1);
                    SUCCESS
                })
            }
            "NULL" | "MPI_COMM_NULL_COPY_FN" | "MPI_WIN_NULL_COPY_FN" => 0,
            "MPI_STATUS_IGNORE" | "MPI_STATUSES_IGNORE" => IGNORE,
            "MPI_IN_PLACE" => IN_PLACE,
            "MPI_UNWEIGHTED" => Mpi::UNWEIGHTED,
            _ => {
                let all = constants::ALL.iter().map(|it| (it.name, it.value));
                let mut all = all.chain(constants::DATATYPES.iter().map(|it| (it.name, it.value)));
                let found = all.find(|(known, _)| name.strip_prefix("MPI_") == Some(known));
                found.unwrap_or_else(|| panic!("there is no {name}")).1.into()
            }
        }
    }
}

fn apply(operator: &str, [left, right]: [i64; 2]) -> i64 {
    match operator {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "%" => left % right,
        "==" => (left == right).into(),
        "!=" => (left != right).into(),
        "<" => (left < right).into(),
        ">" => (left > right).into(),
        ">=" => (left >= right).into(),
        "&&" => (left != 0 && right != 0).into(),
        _ => panic!("there is no operator {operator}"),
    }
}

/// In the simulator's `mpi.h`.
fn size_of_type(c_type: &str) -> usize {
    match c_type {
        "MPI_Status" => 20,
        "MPI_Aint" | "MPI_Count" | "MPI_Offset" | "MPI_File" | "void *" => 8,
        _ => 4,
    }
}
