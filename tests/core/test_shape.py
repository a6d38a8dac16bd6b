from dataclasses import fields

from treadid.core import Shape
from treadid.core._native import ffi


def test_shape_is_laid_out_as_the_c_struct_it_is_unpacked_from():
    in_c = [(name, field.type.cname) for name, field in ffi.typeof("tid_shape").fields]
    c_types = {float: "double", bool: "_Bool"}
    assert [(field.name, c_types[field.type]) for field in fields(Shape)] == in_c
