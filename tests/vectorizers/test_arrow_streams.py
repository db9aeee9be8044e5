"""A producer that breaks the rules of Arrow's C interface gets an error, and no crash."""

import ctypes
import gc
import weakref
from ctypes import CFUNCTYPE, POINTER, c_int, c_int64, c_void_p

import numpy as np
import pyarrow as pa
import pytest
from fastbow import CountVectorizer
from fastbow.core import native

TEXTS = ["red kite", "a text of more than twelve bytes"]
COLUMNS = {
    "strings": lambda texts: pa.array(texts, pa.string()),
    "large": lambda texts: pa.array(texts, pa.large_string()),
    "views": lambda texts: pa.array(texts, pa.string_view()),
    "keys": lambda texts: pa.array(texts, pa.string()).dictionary_encode(),
}


class Array(ctypes.Structure):
    """The fields of an ArrowArray, as far as the tests need them."""


Array._fields_ = [
    *((name, c_int64) for name in ("length", "null_count", "offset", "n_buffers", "n_children")),
    ("buffers", POINTER(c_void_p)),
    ("children", c_void_p),
    ("dictionary", POINTER(Array)),
]
Callback = CFUNCTYPE(c_int, c_void_p, c_void_p)
GET_SCHEMA, GET_NEXT = range(2)
callbacks_of = ctypes.PYFUNCTYPE(POINTER(c_void_p), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Spoiled:
    """pyarrow's stream of a column, with ``spoil`` applied to what one callback fills in."""

    def __init__(self, column, spoil, callback=GET_NEXT):
        self.column, self.spoil, self.callback = pa.chunked_array([column]), spoil, callback

    def __arrow_c_stream__(self, schema):
        capsule = self.column.__arrow_c_stream__(schema)
        callbacks = callbacks_of(capsule, b"arrow_array_stream")
        original = Callback(callbacks[self.callback])

        def call(stream, answer):
            status = original(stream, answer)
            if self.callback == GET_SCHEMA:
                self.spoil(ctypes.cast(answer, POINTER(c_void_p)))
            elif (array := Array.from_address(answer)).n_buffers:
                self.spoil(array)
            return status

        self.kept_alive = Callback(call)
        callbacks[self.callback] = ctypes.cast(self.kept_alive, c_void_p)
        return capsule


def setting(**fields):
    return lambda array: [setattr(array, name, value) for name, value in fields.items()]


def without_buffer(number):
    return lambda array: array.buffers.__setitem__(number, None)


def counts(column):
    vectorizer = CountVectorizer(missing="empty", vocabulary=["kite", "twelve"])
    return vectorizer.transform(column).toarray().tolist()


FAULTS = {
    "negative length": (setting(length=-1), r"length is negative \(-1\)"),
    "negative offset": (setting(offset=-(2**40)), "offset is negative"),
    "huge length": (setting(length=2**62), "offset .* are too large"),
    "overflow": (setting(offset=2**63 - 1), "offset .* are too large"),
    "no list of buffers": (setting(buffers=None), "buffers are missing"),
    "too few buffers": (setting(n_buffers=1), "buffers are missing"),
    "negative number of buffers": (setting(n_buffers=-1), "buffers are missing"),
    "no validity": (setting(null_count=1), "buffer of validity bits is missing"),
    "no places": (without_buffer(1), "buffer of (offsets|views|keys) is missing"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("kind", COLUMNS)
def test_a_malformed_array_is_refused(kind, fault):
    spoil, cause = FAULTS[fault]
    with pytest.raises(ValueError, match=f"malformed: its {cause}"):
        counts(Spoiled(COLUMNS[kind](TEXTS), spoil))


def test_a_refused_array_is_released():
    offsets, text = np.array([0, 4], np.int32), np.frombuffer(b"kite", np.uint8).copy()
    buffers, held = [None, pa.py_buffer(offsets), pa.py_buffer(text)], weakref.ref(text)
    with pytest.raises(ValueError, match="malformed"):
        counts(Spoiled(pa.Array.from_buffers(pa.string(), 1, buffers), setting(length=-1)))
    del buffers, text
    gc.collect()
    assert held() is None


@pytest.mark.parametrize("fault", FAULTS)
def test_a_malformed_dictionary_is_refused(fault):
    spoil, cause = FAULTS[fault]
    with pytest.raises(ValueError, match=f"malformed: its dictionary's {cause}"):
        counts(Spoiled(COLUMNS["keys"](TEXTS), lambda array: spoil(array.dictionary.contents)))


def test_a_missing_dictionary_is_refused():
    with pytest.raises(ValueError, match="its dictionary is missing"):
        counts(Spoiled(COLUMNS["keys"](TEXTS), setting(dictionary=None)))


@pytest.mark.parametrize(
    ("kind", "buffer", "row"),
    [("strings", 2, 0), ("large", 2, 0), ("views", 2, 1), ("views", 3, 1)],
)
def test_missing_text_is_refused_by_row(kind, buffer, row):
    with pytest.raises(ValueError, match=f"at row {row}: the buffer that holds its text is miss"):
        counts(Spoiled(COLUMNS[kind](TEXTS), without_buffer(buffer)))


def test_a_schema_without_a_format_holds_no_text():
    stream = Spoiled(pa.array(TEXTS), lambda fields: fields.__setitem__(0, None), GET_SCHEMA)
    assert not native.arrow_holds_text(stream.__arrow_c_stream__(None))


@pytest.mark.parametrize("kind", COLUMNS)
def test_what_producers_may_leave_out(kind):
    make = COLUMNS[kind]
    assert counts(Spoiled(make(TEXTS), setting(null_count=-1))) == [[1, 0], [0, 1]]
    assert counts(Spoiled(make([None, "kite"]), setting(null_count=-1))) == [[0, 0], [1, 0]]
    assert counts(Spoiled(make(TEXTS), setting(length=0, buffers=None))) == []


def test_empty_strings_need_no_text_buffer():
    assert counts(Spoiled(pa.array(["", ""]), without_buffer(2))) == [[0, 0], [0, 0]]
