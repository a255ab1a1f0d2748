"""A builder of ONNX graphs, whose tensors take NumPy's operators."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partialmethod
from itertools import count
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import GraphProto, NodeProto, ValueInfoProto, helper, numpy_helper

from discrim.core.arrays import dense, is_sparse, to_host
from discrim.core.errors import TooLargeError
from discrim.core.types import Array

# Old versions, which hold all that is needed, so that old runtimes load the file.
OPSET, ML_OPSET, IR_VERSION = 15, 3, 8
ML = "ai.onnx.ml"
MAX_BYTES = 2 * 10**9  # Protobuf stops at 2^31.
_BLOCK_CELLS = 2**17
_NARROW = 64


@dataclass
class Graph:
    """A list of nodes, each after those that it reads."""

    opset: int = OPSET
    names: Iterator[str] = field(default_factory=lambda: (f"t{i}" for i in count()))
    nodes: list[NodeProto] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)  # of the constants, in any inner graph too

    def add(self, op: str, inputs: Sequence["Tensor"], dtype: DTypeLike, **more: Any) -> "Tensor":
        """Add a node with one output of this dtype. `more` are its attributes."""
        name = next(self.names)
        self.nodes.append(helper.make_node(op, [each.name for each in inputs], [name], **more))
        return Tensor(self, name, np.dtype(dtype))

    def constant(self, values: Array, dtype: DTypeLike) -> "Tensor":
        """Add an array, which may be sparse or on a device."""
        self.reserve(np.dtype(dtype).itemsize * prod(np.shape(values)))
        values = dense(values) if is_sparse(values) else to_host(values)
        return self.add("Constant", [], dtype, value=numpy_helper.from_array(values.astype(dtype)))

    def reserve(self, size: int) -> None:
        """Count so many more bytes."""
        self.require_room(size)
        self.sizes.append(size)

    def require_room(self, size: float) -> None:
        """Refuse a graph that so many more bytes would take past the limit of the format."""
        if sum(self.sizes) + size > MAX_BYTES:
            raise TooLargeError(
                f"The graph would take over {(sum(self.sizes) + size) / 1e9:,.1f} GB, and an ONNX "
                "file holds 2 GB. Fit on fewer columns, or use a linear model."
            )

    def finished(self, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]) -> GraphProto:
        """Return the graph between some of its tensors."""
        return helper.make_graph(self.nodes, "discrim", inputs, outputs)


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph. An array or a number beside it becomes a constant of its dtype."""

    graph: Graph
    name: str
    dtype: np.dtype
    __array_ufunc__ = None  # so that `array + tensor` comes here

    def like(self, other: Array) -> "Tensor":
        """Return an operand as a tensor of this dtype."""
        if isinstance(other, Tensor):
            return other.astype(self.dtype)
        return self.graph.constant(other, self.dtype)

    def apply(self, op: str, *others: Array, **attributes: Any) -> "Tensor":
        """Apply an operator whose operands and result share one dtype."""
        return self.graph.add(op, [self, *map(self.like, others)], self.dtype, **attributes)

    def _reflected(self, op: str, other: Array) -> "Tensor":
        return self.like(other).apply(op, self)

    def _compared(self, op: str, other: Array) -> "Tensor":
        return self.graph.add(op, [self, self.like(other)], bool)

    def _indexed(self, op: str, *indices: Array, **attributes: Any) -> "Tensor":
        whole = [i if isinstance(i, Tensor) else self.graph.constant(i, np.int64) for i in indices]
        return self.graph.add(op, [self, *whole], self.dtype, **attributes)

    def _reduced(self, op: str, axis: int = 1, keepdims: bool = True) -> "Tensor":
        if op == "ReduceSum" or self.graph.opset >= 18:
            return self._indexed(op, [axis], keepdims=int(keepdims))
        return self.apply(op, axes=[axis], keepdims=int(keepdims))

    __add__ = partialmethod(apply, "Add")
    __sub__ = partialmethod(apply, "Sub")
    __mul__ = partialmethod(apply, "Mul")
    __truediv__ = partialmethod(apply, "Div")
    __matmul__ = partialmethod(apply, "MatMul")
    __and__ = partialmethod(apply, "And")
    __or__ = partialmethod(apply, "Or")
    __neg__ = partialmethod(apply, "Neg")
    __abs__ = partialmethod(apply, "Abs")
    __radd__ = partialmethod(_reflected, "Add")
    __rsub__ = partialmethod(_reflected, "Sub")
    __rmul__ = partialmethod(_reflected, "Mul")
    __rtruediv__ = partialmethod(_reflected, "Div")
    __ge__ = partialmethod(_compared, "GreaterOrEqual")
    __le__ = partialmethod(_compared, "LessOrEqual")
    equals = partialmethod(_compared, "Equal")
    maximum = partialmethod(apply, "Max")
    minimum = partialmethod(apply, "Min")
    exp = partialmethod(apply, "Exp")
    log = partialmethod(apply, "Log")
    sum = partialmethod(_reduced, "ReduceSum")
    max = partialmethod(_reduced, "ReduceMax")
    squared_norms = partialmethod(_reduced, "ReduceSumSquare")
    reshape = partialmethod(_indexed, "Reshape")

    @property
    def T(self) -> "Tensor":
        """The transpose."""
        return self.apply("Transpose")

    def astype(self, dtype: DTypeLike) -> "Tensor":
        """Convert to another dtype."""
        if self.dtype == dtype:
            return self
        return self.graph.add("Cast", [self], dtype, to=_element_type(dtype))

    def take(self, indices: Array, axis: int = 1) -> "Tensor":
        """Pick columns, or entries along another axis."""
        return self._indexed("Gather", indices, axis=axis)

    def first(self, number: "int | Tensor", axis: int = 1) -> "Tensor":
        """Keep the first columns, or entries along another axis."""
        return self._indexed(
            "Slice", [0], number if isinstance(number, Tensor) else [number], [axis]
        )

    def argmax(self) -> "Tensor":
        """Return the position of each row's first largest entry."""
        return self.graph.add("ArgMax", [self], np.int64, axis=1, keepdims=0)

    def unless(self, condition: "Tensor", other: Array) -> "Tensor":
        """Take `other` where the condition holds."""
        return self.graph.add("Where", [condition, self.like(other), self], self.dtype)

    def is_number(self) -> "Tensor":
        """Mark what is not NaN. A comparison with a scalar would take onnxruntime far longer."""
        return self.equals(self)

    def looked_up(self, table: dict[Any, int]) -> "Tensor":
        """Replace each text or integer by its entry in a table, or by NaN if it has none."""
        keys = {"keys_strings" if self.dtype == object else "keys_int64s": list(table)}
        values = {"values_floats": list(map(float, table.values())), "default_float": np.nan}
        return self.graph.add("LabelEncoder", [self], np.float32, domain=ML, **keys, **values)

    def named(self, name: str) -> "Tensor":
        """Return the same values under a name."""
        self.graph.nodes.append(helper.make_node("Identity", [self.name], [name]))
        return Tensor(self.graph, name, self.dtype)

    def declared(self, shape: Sequence[int | str | None], about: str = "") -> ValueInfoProto:
        """Describe an input or an output."""
        return helper.make_tensor_value_info(self.name, _element_type(self.dtype), shape, about)


def _element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def concat(parts: Sequence[Tensor], axis: int = 1) -> Tensor:
    """Put tensors side by side."""
    return parts[0].apply("Concat", *parts[1:], axis=axis) if len(parts) > 1 else parts[0]


def in_blocks(function: Callable[[Tensor], Tensor], X: Tensor, width: int) -> Tensor:
    """Apply a function that makes `width` numbers for each row to a few rows at a time.

    Those numbers then take the memory of one block, however many rows a caller sends.
    """
    if width <= _NARROW:
        return function(X)
    graph = X.graph
    inner = Graph(graph.opset, graph.names, [], graph.sizes)
    block = Tensor(inner, next(graph.names), X.dtype)
    result = function(block)
    body = inner.finished([block.declared([None, None])], [result.declared([None, None])])

    shape = graph.add("Shape", [X], np.int64)
    n, p = shape.take([0], axis=0), shape.take([1], axis=0)
    blocks = n / max(_BLOCK_CELLS // width, 64) + 1
    height = ((n + blocks - 1) / blocks).maximum(1)
    padded = X._indexed("Pad", (blocks * height - n) * [0, 0, 1, 0])
    stack = padded.reshape(concat([blocks, height, p], axis=0))
    results = graph.add("Scan", [stack], result.dtype, body=body, num_scan_inputs=1)
    return results.apply("Flatten", axis=2).first(n, axis=0)
