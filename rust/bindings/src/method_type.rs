//! Sparing Python the bound method that it would make for each call of a callable in a class.

#![allow(unsafe_code)]

use std::ptr::null_mut;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyType;

/// A subclass for which `thing.method(...)` calls `method(thing, ...)` at once, as with a function.
/// That must be what the base's `__get__` leads to. Only a type that is made in C can say so.
#[pyfunction]
pub fn method_type<'py>(base: &Bound<'py, PyType>) -> PyResult<Bound<'py, PyAny>> {
    base.getattr("__get__")?;
    let mut slots = [ffi::PyType_Slot { slot: 0, pfunc: null_mut() }];
    let mut spec = ffi::PyType_Spec {
        name: c"fastbow.core.native.Method".as_ptr(),
        basicsize: 0,
        itemsize: 0,
        flags: (ffi::Py_TPFLAGS_DEFAULT | ffi::Py_TPFLAGS_METHOD_DESCRIPTOR) as _,
        slots: slots.as_mut_ptr(),
    };
    // SAFETY: the name is static, the slots end in a zero, and the sizes of 0 inherit the layout of
    // the live base. The call returns a new reference or null.
    unsafe {
        Bound::from_owned_ptr_or_err(
            base.py(),
            ffi::PyType_FromSpecWithBases(&mut spec, base.as_ptr()),
        )
    }
}
