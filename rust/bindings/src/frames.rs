//! Factorizes Arrow string columns, and encodes small data frames as matrices. pandas and polars have a fixed
//! overhead of up to 0.5 ms per column for these operations.

use ahash::AHashMap;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray, downcast_dictionary_array, downcast_integer_array, types};
use arrow_schema::DataType;
use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::arrow::{import_chunks, make_arrow_error};
use crate::convert::create_array;

const MISSING_CODE: i32 = -1;

/// Assigns consecutive integer codes to distinct strings, in order of first appearance.
#[derive(Default)]
struct StringFactorizer<'a> {
    codes: AHashMap<&'a [u8], i32>,
    categories: Vec<&'a [u8]>,
}

impl<'a> StringFactorizer<'a> {
    /// Writes each value's index in `categories`, or `MISSING_CODE`. Returns `None` if `chunk` is not a string array.
    fn factorize_chunk(&mut self, chunk: &'a dyn Array, codes: &mut [i32]) -> Option<()> {
        downcast_dictionary_array!(
            chunk => self.factorize_dictionary(chunk.keys_iter(), chunk.values().as_binary_view_opt()?, codes)?,
            DataType::Binary => {
                convert_values(chunk.as_binary::<i32>(), codes, MISSING_CODE, |value| self.get_or_insert_code(value))
            }
            DataType::LargeBinary => {
                convert_values(chunk.as_binary::<i64>(), codes, MISSING_CODE, |value| self.get_or_insert_code(value))
            }
            DataType::BinaryView => {
                convert_values(chunk.as_binary_view(), codes, MISSING_CODE, |value| self.get_or_insert_code(value))
            }
            _ => return None,
        );
        Some(())
    }

    /// Factorizes a polars categorical. Dictionary entries that no key refers to get no code.
    fn factorize_dictionary(
        &mut self,
        keys: impl Iterator<Item = Option<usize>>,
        dictionary: &'a BinaryViewArray,
        codes: &mut [i32],
    ) -> Option<()> {
        let mut key_codes = vec![None; dictionary.len()];
        for (code, key) in codes.iter_mut().zip(keys) {
            *code = match key {
                Some(key) => {
                    *key_codes.get_mut(key)?.get_or_insert_with(|| self.get_or_insert_code(dictionary.value(key)))
                }
                None => MISSING_CODE,
            };
        }
        Some(())
    }

    #[inline(always)]
    fn get_or_insert_code(&mut self, value: &'a [u8]) -> i32 {
        self.codes.get(value).copied().unwrap_or_else(|| self.insert_category(value))
    }

    #[inline(never)]
    fn insert_category(&mut self, value: &'a [u8]) -> i32 {
        let code = self.categories.len() as i32;
        self.codes.insert(value, code);
        self.categories.push(value);
        code
    }

    fn clear(&mut self) {
        self.codes.clear();
        self.categories.clear();
    }

    /// Decodes with validation, because pyarrow does not guarantee that strings are valid UTF-8.
    fn decode_categories<'py>(&self, py: Python<'py>) -> impl Iterator<Item = PyResult<Bound<'py, PyString>>> {
        self.categories.iter().map(move |category| PyString::from_bytes(py, category))
    }
}

/// Converts to the Python tuple `(codes, categories)`.
type CodesAndCategories<'py> = (Bound<'py, PyArray1<i32>>, Vec<Bound<'py, PyString>>);

/// Returns the code of each value (-1 if missing) and the distinct strings, like `pandas.factorize`.
#[pyfunction]
pub fn factorize_text<'py>(py: Python<'py>, column: &Bound<'py, PyAny>) -> PyResult<CodesAndCategories<'py>> {
    let (chunks, mut factorizer) = (import_chunks(column)?, StringFactorizer::default());
    let codes = create_array(py, count_rows(&chunks), |mut codes| {
        let factorize_chunk = |chunk| factorizer.factorize_chunk(chunk, codes.split_off_mut(..chunk.len())?);
        let result = py.detach(|| chunks.iter().map(AsRef::as_ref).try_for_each(factorize_chunk));
        result.ok_or_else(|| make_arrow_error(format!("expected a string column, got {}", chunks[0].data_type())))
    })?;
    Ok((codes, factorizer.decode_categories(py).collect::<PyResult<_>>()?))
}

fn count_rows(chunks: &[ArrayRef]) -> usize {
    chunks.iter().map(|chunk| chunk.len()).sum()
}

/// Encodes a data frame of numeric, boolean and string columns as a matrix of shape (columns, rows).
///
/// `column_encodings` has one entry per column: a dictionary from category to code for a string column, otherwise None.
/// Missing values become NaN. Returns None if a category is absent from a non-empty dictionary, so that the
/// caller can try its other spellings.
#[pyfunction]
pub fn encode_frame<'py>(
    py: Python<'py>,
    frame: &Bound<'py, PyAny>,
    column_encodings: Vec<Option<Bound<'py, PyDict>>>,
) -> PyResult<Option<Bound<'py, PyArray2<f64>>>> {
    let (chunks, mut factorizer, mut chunk_codes) = (import_chunks(frame)?, StringFactorizer::default(), Vec::new());
    let mut has_unknown_category = false;
    let matrix = create_array(py, (column_encodings.len(), count_rows(&chunks)), |mut remaining_output| {
        for (column_index, category_codes) in column_encodings.iter().enumerate() {
            let make_dtype_error =
                || make_arrow_error(format!("column {column_index} does not have the expected dtype"));
            for chunk in &chunks {
                let column = chunk.as_struct_opt().and_then(|frame| frame.columns().get(column_index));
                let column = column.ok_or_else(make_dtype_error)?;
                let output = remaining_output.split_off_mut(..column.len()).ok_or_else(make_dtype_error)?;
                let Some(category_codes) = category_codes else {
                    convert_numeric_column(column, output).ok_or_else(make_dtype_error)?;
                    continue;
                };
                // Factorizing first needs only one Python dictionary lookup per distinct string.
                factorizer.clear();
                chunk_codes.resize(output.len(), 0);
                factorizer.factorize_chunk(column, &mut chunk_codes).ok_or_else(make_dtype_error)?;
                let get_fitted_code = |category: PyResult<_>| {
                    category_codes.get_item(category?)?.map_or(Ok(f64::NAN), |code| code.extract())
                };
                let fitted_codes: Vec<f64> =
                    factorizer.decode_categories(py).map(get_fitted_code).collect::<PyResult<_>>()?;
                has_unknown_category |= !category_codes.is_empty() && fitted_codes.iter().any(|code| code.is_nan());
                // `MISSING_CODE` wraps to an out-of-range index, which gives NaN.
                let values = chunk_codes.iter().map(|&code| fitted_codes.get(code as usize));
                convert_values(values, output, f64::NAN, |&code| code);
            }
        }
        Ok(())
    })?;
    Ok((!has_unknown_category).then_some(matrix))
}

/// Returns `None` if `column` is neither numeric nor boolean.
fn convert_numeric_column(column: &dyn Array, output: &mut [f64]) -> Option<()> {
    downcast_integer_array!(
        column => convert_values(column, output, f64::NAN, |value| value as f64),
        DataType::Float64 => convert_values(column.as_primitive::<types::Float64Type>(), output, f64::NAN, f64::from),
        DataType::Float32 => convert_values(column.as_primitive::<types::Float32Type>(), output, f64::NAN, f64::from),
        DataType::Boolean => convert_values(column.as_boolean(), output, f64::NAN, f64::from),
        _ => return None,
    );
    Some(())
}

fn convert_values<T, U: Copy>(
    values: impl IntoIterator<Item = Option<T>>,
    output: &mut [U],
    missing_value: U,
    mut convert: impl FnMut(T) -> U,
) {
    output.iter_mut().zip(values).for_each(|(target, value)| *target = value.map_or(missing_value, &mut convert));
}
