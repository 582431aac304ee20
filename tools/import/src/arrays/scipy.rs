//! The sparse matrices that `scipy.sparse.save_npz` writes. CSR is streamed; CSC and COO are sorted in memory.

use std::iter::Peekable;

use annfile::{MAX_SPARSE_DIM, Value};
use anyhow::{Context, Result, bail, ensure};

use super::matrix::Matrix;
use super::scalar::{Kind, Scalar};
use crate::sparse::{entry_of, index_of};
use crate::wording::quoted;
use crate::{Found, Options, Purpose, Reader, Rows};

/// Every sparse matrix has these arrays.
pub const TELLING_ARRAYS: [&str; 3] = ["format", "shape", "data"];
/// With those, all that belong to the matrix.
pub const OTHER_ARRAYS: [&str; 5] = ["indices", "indptr", "row", "col", "_is_array"];

const CHUNK_NUMBERS: usize = 1 << 14;

/// Opens the array of a name as one column of all its items.
pub type OpenArray<'a> = &'a dyn Fn(&str) -> Result<Matrix>;

pub fn open(array: OpenArray, notes: Vec<String>, options: &Options) -> Result<Box<dyn Reader>> {
    ensure!(
        matches!(options.purpose, Purpose::Vectors | Purpose::Queries),
        "it is a SciPy sparse matrix, of which only vectors can be made"
    );
    ensure!(
        options.vector_column.is_none(),
        "it is one SciPy sparse matrix, so --vector-column does not apply"
    );
    let format = read_format(array("format")?)?;
    ensure!(
        ["csr", "csc", "coo"].contains(&format.as_str()),
        "it is a SciPy matrix in the format {}, but only csr, csc and coo are read; save matrix.tocsr()",
        quoted(&format)
    );
    let (rows, columns) = read_shape(Numbers::open(array, "shape")?)?;
    let data = Numbers::open(array, "data")?;
    let mut found = Found { expected_rows: Some(rows.into()), notes, ..Found::default() };
    found.set_sparse(columns as usize, data.len(), rows.into());
    let is_boolean = data.scalar().kind == Kind::Boolean;
    let order = match format.as_str() {
        "csr" => Order::ByRows(Box::new(Compressed::open(array, data, rows, columns)?)),
        "csc" => Order::sorted(Compressed::open(array, data, columns, rows)?.into_columns()?),
        _ => Order::sorted(read_coordinates(array, data, rows, columns)?),
    };
    Ok(Box::new(SparseReader { found, order, is_boolean, rows, row: 0 }))
}

fn read_format(mut array: Matrix) -> Result<String> {
    let mut item = Vec::new();
    let name = (array.read(1, &mut item)? == 1).then(|| array.shape.scalar.value(&item)).transpose()?;
    let Some(Value::Text(name)) = name else { bail!("its array \"format\" holds no text") };
    Ok(name)
}

fn read_shape(mut shape: Numbers) -> Result<(u32, u32)> {
    let axes = shape.len();
    ensure!(axes == 2, "it must be a 2-D matrix of rows by columns, but it is {axes}-D");
    let (rows, columns) = (shape.next()?, shape.next()?);
    let fits = |length: f64| f64::from(length as u32) == length;
    ensure!(
        fits(rows) && fits(columns) && columns >= 1.0,
        "its shape is {rows} by {columns}, but it must have columns, and at most {MAX_SPARSE_DIM} of either"
    );
    Ok((rows as u32, columns as u32))
}

/// An array of any type of number, read in order.
struct Numbers {
    name: &'static str,
    array: Matrix,
    chunk: std::vec::IntoIter<f64>,
}

impl Numbers {
    fn open(array: OpenArray, name: &'static str) -> Result<Self> {
        let numbers = Numbers { name, array: array(name)?, chunk: Vec::new().into_iter() };
        let scalar = numbers.scalar();
        ensure!(
            scalar.is_integer() || (name == "data" && matches!(scalar.kind, Kind::Float | Kind::Boolean)),
            "array \"{name}\" holds {scalar}, which cannot be read there"
        );
        Ok(numbers)
    }

    /// It must be as long as `data`.
    fn beside(data: &Numbers, array: OpenArray, name: &'static str) -> Result<Self> {
        let numbers = Numbers::open(array, name)?;
        let (own, other) = (numbers.len(), data.len());
        ensure!(own == other, "it is damaged: array \"{name}\" has length {own}, but \"data\" has {other}");
        Ok(numbers)
    }

    fn scalar(&self) -> Scalar {
        self.array.shape.scalar
    }

    fn len(&self) -> u64 {
        self.array.expected_rows.unwrap_or(0)
    }

    /// Whether there was more.
    fn refill(&mut self) -> Result<bool> {
        let mut bytes = Vec::new();
        let count =
            self.array.read(CHUNK_NUMBERS, &mut bytes).with_context(|| format!("array \"{}\"", self.name))?;
        self.chunk = self.scalar().doubles(&bytes).into_iter();
        Ok(count > 0)
    }

    #[inline]
    fn next(&mut self) -> Result<f64> {
        loop {
            if let Some(number) = self.chunk.next() {
                return Ok(number);
            }
            ensure!(self.refill()?, "it is damaged: array \"{}\" ends too soon", self.name);
        }
    }

    #[inline]
    fn next_below(&mut self, limit: u32) -> Result<u32> {
        let number = self.next()?;
        ensure!(
            (0.0..limit.into()).contains(&number),
            "it is damaged: array \"{}\" holds {number}, but that axis has length {limit}",
            self.name
        );
        index_of(number)
    }

    /// An array's checksum is tested at its end.
    fn finish(&mut self) -> Result<()> {
        while self.refill()? {}
        Ok(())
    }
}

/// The rows of CSR, or the columns of CSC.
struct Compressed {
    ends: Numbers,
    indices: Numbers,
    data: Numbers,
    /// Of each row or column.
    length: u32,
    position: u64,
}

impl Compressed {
    fn open(array: OpenArray, data: Numbers, count: u32, length: u32) -> Result<Self> {
        let (mut ends, indices) =
            (Numbers::open(array, "indptr")?, Numbers::beside(&data, array, "indices")?);
        let (found, needed) = (ends.len(), u64::from(count) + 1);
        ensure!(
            found == needed,
            "it is damaged: array \"indptr\" has length {found}, but its shape needs {needed}"
        );
        ensure!(ends.next()? == 0.0, "it is damaged: array \"indptr\" does not begin with 0");
        Ok(Compressed { ends, indices, data, length, position: 0 })
    }

    fn read_next(&mut self, mut take: impl FnMut(u32, f64)) -> Result<()> {
        let (start, end, most) = (self.position, self.ends.next()?, self.data.len());
        ensure!(
            (start as f64..=most as f64).contains(&end),
            "it is damaged: array \"indptr\" goes from {start} to {end}, among {most} entries"
        );
        self.position = end as u64;
        for _ in start..self.position {
            take(self.indices.next_below(self.length)?, self.data.next()?);
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.indices.finish().and_then(|()| self.data.finish())
    }

    fn into_columns(mut self) -> Result<Vec<Cell>> {
        let mut cells = Vec::new();
        for column in 0..(self.ends.len() - 1) as u32 {
            self.read_next(|row, value| cells.push(Cell { row, column, value }))?;
        }
        self.finish().map(|()| cells)
    }
}

struct Cell {
    row: u32,
    column: u32,
    value: f64,
}

fn read_coordinates(array: OpenArray, mut data: Numbers, rows: u32, columns: u32) -> Result<Vec<Cell>> {
    let (mut row, mut column) =
        (Numbers::beside(&data, array, "row")?, Numbers::beside(&data, array, "col")?);
    let mut cells = Vec::new();
    for _ in 0..data.len() {
        cells.push(Cell {
            row: row.next_below(rows)?,
            column: column.next_below(columns)?,
            value: data.next()?,
        });
    }
    Ok(cells)
}

enum Order {
    ByRows(Box<Compressed>),
    Sorted(Peekable<std::vec::IntoIter<Cell>>),
}

impl Order {
    fn sorted(mut cells: Vec<Cell>) -> Order {
        cells.sort_unstable_by_key(|cell| (cell.row, cell.column));
        Order::Sorted(cells.into_iter().peekable())
    }
}

struct SparseReader {
    found: Found,
    order: Order,
    is_boolean: bool,
    rows: u32,
    row: u32,
}

impl SparseReader {
    /// As in SciPy, a column that is stored twice has the sum of its values, and a sum of booleans is true.
    fn read_row(&mut self, cells: &mut Vec<(u32, f64)>) -> Result<()> {
        cells.clear();
        match &mut self.order {
            Order::ByRows(rows) => rows.read_next(|column, value| cells.push((column, value)))?,
            Order::Sorted(all) => {
                let own = std::iter::from_fn(|| all.next_if(|cell| cell.row == self.row));
                cells.extend(own.map(|cell| (cell.column, cell.value)));
            }
        }
        cells.sort_by_key(|&(column, _)| column);
        cells.dedup_by(|later, first| {
            let is_repeated = later.0 == first.0;
            if is_repeated {
                first.1 = if self.is_boolean { first.1.max(later.1) } else { first.1 + later.1 };
            }
            is_repeated
        });
        cells.iter().try_for_each(|&(column, value)| entry_of(column, value).map(drop))
    }
}

impl Reader for SparseReader {
    fn found(&self) -> &Found {
        &self.found
    }

    fn read(&mut self, max_rows: usize, rows: &mut Rows) -> Result<()> {
        let mut cells = Vec::new();
        while self.row < self.rows && rows.count < max_rows && !rows.sparse.is_full() {
            self.read_row(&mut cells).with_context(|| format!("row {}", self.row))?;
            rows.sparse.push_row(cells.iter().map(|&(column, value)| (column, value as f32)));
            (self.row, rows.count) = (self.row + 1, rows.count + 1);
        }
        match &mut self.order {
            Order::ByRows(stored) if self.row == self.rows => stored.finish(),
            _ => Ok(()),
        }
    }
}
