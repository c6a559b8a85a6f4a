"""A vector of 16 float32 lanes for Numba, which LLVM maps to whatever SIMD registers the CPU has."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core.datamodel.models import PrimitiveModel

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
# An intrinsic is called without its first parameter, which its type does not say.
intrinsic: Any = extending.intrinsic


class _Lanes(types.Type):
    pass


@extending.register_model(_Lanes)
class _LanesModel(PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_lanes = _Lanes("Lanes")


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """Return array[row] of a C-contiguous [rows, LANES] array, unchecked."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values), align=4, typ=_VECTOR)

    return _lanes(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, row: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values), align=4)

    return types.void(array, types.intp, _lanes), generate


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Return a number in every lane."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float32), generate


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, total: Any) -> Any:
    """Return left * right + total."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.fadd(builder.fmul(*values[:2], flags=["contract"]), values[2], flags=["contract"])

    return _lanes(_lanes, _lanes, _lanes), generate


@intrinsic
def where_above(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes where left > right, and `otherwise` in the rest."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values[:2]), *values[2:])

    return _lanes(_lanes, _lanes, _lanes, _lanes), generate


def _address(context: Any, builder: Any, array: Any, values: Any) -> Any:
    data = context.make_array(array)(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [values[1]])
