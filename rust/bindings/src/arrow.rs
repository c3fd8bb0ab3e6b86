//! Zero-copy import of columns and data frames through the Arrow C stream interface.

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{ArrayRef, make_array};
use arrow_schema::{DataType, Field};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

pub fn make_arrow_error(cause: impl std::fmt::Display) -> PyErr {
    PyValueError::new_err(format!("could not read the Arrow data of the input: {cause}"))
}

/// Replaces each string type by the binary type of the same layout. Producers do not guarantee valid UTF-8,
/// so no `&str` may be built from their bytes.
fn replace_string_types(data_type: DataType) -> DataType {
    let replace_field = |field: &Field| field.clone().with_data_type(replace_string_types(field.data_type().clone()));
    match data_type {
        DataType::Utf8 => DataType::Binary,
        DataType::LargeUtf8 => DataType::LargeBinary,
        DataType::Utf8View => DataType::BinaryView,
        DataType::Dictionary(keys, values) => DataType::Dictionary(keys, Box::new(replace_string_types(*values))),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| replace_field(field)).collect()),
        other => other,
    }
}

/// Imports the chunks of a column, or of a data frame as struct arrays. Strings are returned as binary arrays.
///
/// `ArrowArrayStreamReader` is not used because it accepts only struct arrays, so it cannot import a single column.
pub fn import_chunks(source: &Bound<PyAny>) -> PyResult<Vec<ArrayRef>> {
    let capsule = source.call_method0(intern!(source.py(), "__arrow_c_stream__"))?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: a capsule with this name holds an `ArrowArrayStream`. `from_raw` moves it out and marks the original
    // as released, so the capsule's destructor does not release it again.
    let mut stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.cast().as_ptr()) };
    let (Some(get_schema), Some(get_next), Some(_)) = (stream.get_schema(), stream.get_next(), stream.release()) else {
        return Err(make_arrow_error("the stream is already released"));
    };
    let check_status =
        |status| if status == 0 { Ok(()) } else { Err(make_arrow_error(std::io::Error::from_raw_os_error(status))) };
    let (mut schema, mut chunks) = (FFI_ArrowSchema::empty(), Vec::new());
    // SAFETY: the stream is not released, and `get_schema` is its own callback.
    check_status(unsafe { get_schema(&mut stream, &mut schema) })?;
    let data_type = replace_string_types(DataType::try_from(&schema).map_err(make_arrow_error)?);
    loop {
        let mut chunk = FFI_ArrowArray::empty();
        // SAFETY: the stream is not released, and `get_next` is its own callback.
        check_status(unsafe { get_next(&mut stream, &mut chunk) })?;
        if chunk.is_released() {
            return Ok(chunks);
        }
        // SAFETY: a stream's chunks conform to its schema, and `data_type` has the same layout.
        let data = unsafe { from_ffi_and_data_type(chunk, data_type.clone()) };
        chunks.push(make_array(data.map_err(make_arrow_error)?));
    }
}
