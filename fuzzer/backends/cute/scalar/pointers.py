"""The ways from a tensor to an element in CuTe DSL, most of them through a pointer."""

# By its form, what follows the tensor, given the element's row, its slot and the row's width.
ELEMENTS = {
    None: "[{0}, {1}]",
    "chained": "[{0}, None][{1}]",
    "linear": "[{0} + THREADS * {1}]",
    "iterator": ".iterator[{0} * {2} + {1}]",
    "raw": ".iterator.raw_ptr()[{0} * {2} + {1}]",
}
# By its form, the body of a function that loads what lies `at` elements past `pointer`.
# The lanes that a mask turns off may lie outside the array.
LOADS = {
    "volatile": "return (pointer + at + 1 - 1).load(is_volatile=True)",
    "counted": "return (pointer + at).load(count=1)[0]",
    "masked": "return (pointer + at).masked_load(cutlass.vector.create_mask([4], [1]))[0]",
    "gathered": "offsets = cutlass.Vector.from_elements((at, at + 2**30), cutlass.Int32)\n"
    "return pointer.masked_gather(offsets, cutlass.vector.create_mask([2], [1]))[0]",
    "addressed": "address = pointer.toint() + at * (pointer.dtype.width // 8)\n"
    "return cutlass.inttoptr(address, cutlass.AddressSpace.gmem, pointer.dtype).load()",
}
