"""Vector code for AVX2, for the loop that the compiler does not keep in registers by itself."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

LANES = 8
FLOATS, INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_SHORTS, _BYTES = ir.VectorType(ir.IntType(16), 16), ir.VectorType(ir.IntType(8), 32)


class Vectors:
    """Emits instructions on the arrays that a Numba intrinsic was given. No index is checked."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder = context, builder
        self.kinds = {id(one): kind for one, kind in zip(arguments, signature.args, strict=True)}

    def shape(self, array: Any) -> list[Any]:
        return cgutils.unpack_tuple(self.builder, self._opened(array).shape)

    def load(self, kind: Any, array: Any, *index: Any) -> Any:
        return self.builder.load(self._address(kind, array, *index), align=4)

    def repeat(self, kind: Any, array: Any, *index: Any) -> Any:
        """One element, in every lane."""
        element = self.load(kind.element, array, *index)
        first = self.builder.insert_element(kind(None), element, cgutils.int32_t(0))
        return self.builder.shuffle_vector(first, first, INTEGERS(None))

    def store(self, vector: Any, array: Any, *index: Any) -> None:
        self.builder.store(vector, self._address(vector.type, array, *index), align=4)

    def prefetch(self, array: Any, *index: Any) -> None:
        """Into the second-level cache. An address past the end does no harm."""
        address = self._address(cgutils.int8_t, array, *index)
        self._call("llvm.prefetch.p0", ir.VoidType(), address, *map(cgutils.int32_t, (0, 2, 1)))

    def multiply_add(self, inputs: Any, weights: Any, total: Any) -> Any:
        """In integer vectors, each lane holds four uint8 inputs or four int8 weights."""
        if total.type == FLOATS:
            return self._call("llvm.fmuladd.v8f32", FLOATS, inputs, weights, total)
        both = (self.builder.bitcast(vector, _BYTES) for vector in (inputs, weights))
        pairs = self._call("llvm.x86.avx2.pmadd.ub.sw", _SHORTS, *both)
        fours = self._call("llvm.x86.avx2.pmadd.wd", INTEGERS, pairs, _SHORTS([1] * 16))
        return self.builder.add(total, fours)

    def _opened(self, array: Any) -> Any:
        return self.context.make_array(self.kinds[id(array)])(self.context, self.builder, array)

    def _address(self, kind: Any, array: Any, *index: Any) -> Any:
        places = [cgutils.intp_t(place) if isinstance(place, int) else place for place in index]
        address = cgutils.get_item_pointer(
            self.context, self.builder, self.kinds[id(array)], self._opened(array), places
        )
        return self.builder.bitcast(address, kind.as_pointer())

    def _call(self, name: str, kind: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(kind, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, arguments)
