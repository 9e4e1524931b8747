"""Products of 8-bit matrices on processors with AVX2 but no VNNI, summed in 16 bits.

Libraries widen each pair of products at once, which takes a second multiplication. Here 16 products
are added first. The rounding keeps each such group's norm so small that, by the Cauchy-Schwarz
inequality, the sum fits.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import alloca_once, for_range, get_or_insert_function, intp_t
from numba.extending import intrinsic

from gopray.models.kernels import F32, kernel

ZERO = 128
# A group is a pair of neighbours from each of a row's eight parts. A word has two groups' pairs.
PARTS, WORD = 8, 4
BLOCK = PARTS * WORD
# The largest norms before rounding, which adds up to 2. Then their product is under 2 ** 15.
INPUT_NORM, WEIGHT_NORM = 210, 152
# The tile whose sums fill the registers.
ROWS, VECTORS, LANES = 5, 2, 8
COLUMNS = VECTORS * LANES
I8, I16, I32 = (ir.VectorType(ir.IntType(bits), 256 // bits) for bits in (8, 16, 32))
FLOATS = ir.VectorType(ir.FloatType(), LANES)


class ShortSums:
    """`(levels - ZERO) @ weight.T`, times each output's step."""

    def __init__(self, weight: np.ndarray, steps: np.ndarray) -> None:
        self.panels, self.outputs = _panels(weight), len(steps)
        self.steps = np.pad(steps, (0, -len(steps) % COLUMNS))

    def __call__(self, levels: np.ndarray) -> np.ndarray:
        padded = _multiply(_tiles(levels.view(np.int32)), self.panels, self.steps)
        return np.ascontiguousarray(padded[: len(levels), : self.outputs])


@kernel
def _panels(weight: np.ndarray) -> np.ndarray:
    """The weights in the order of their use. Each block ends with the sums that cancel `ZERO`."""
    blocks, words = weight.shape[1] // BLOCK, weight.view(np.int32)
    panels = np.zeros((-(-len(weight) // COLUMNS), blocks, PARTS + 1, COLUMNS), np.int32)
    halves = panels.view(np.int16)
    for output in range(len(weight)):
        panel, column = divmod(output, COLUMNS)
        for block in range(blocks):
            low, high = 0, 0
            for part in range(PARTS):
                word = part * blocks + block
                panels[panel, block, part, column] = words[output, word]
                low += weight[output, WORD * word] + weight[output, WORD * word + 1]
                high += weight[output, WORD * word + 2] + weight[output, WORD * word + 3]
            halves[panel, block, PARTS, 2 * column] = -ZERO * low
            halves[panel, block, PARTS, 2 * column + 1] = -ZERO * high
    return panels


@kernel
def _tiles(words: np.ndarray) -> np.ndarray:
    """The inputs in the order of their use."""
    blocks = words.shape[1] // PARTS
    tiles = np.zeros((-(-len(words) // ROWS), blocks, PARTS, ROWS), np.int32)
    for row in range(len(words)):
        source, target, place = words[row], tiles[row // ROWS], row % ROWS
        for block in range(blocks):
            for part in range(PARTS):
                target[block, part, place] = source[part * blocks + block]
    return tiles


@kernel
def _multiply(tiles: np.ndarray, panels: np.ndarray, steps: np.ndarray) -> np.ndarray:
    result = np.empty((len(tiles) * ROWS, len(steps)), F32)
    for panel in range(len(panels)):
        weights, scales = panels[panel].ctypes.data, steps[panel * COLUMNS :].ctypes.data
        for tile in range(len(tiles)):
            inputs, outputs = tiles[tile].ctypes.data, result[tile * ROWS, panel * COLUMNS :]
            _tile(inputs, weights, scales, outputs.ctypes.data, tiles.shape[1], len(steps))
    return result


def _type_tile(
    _: Any, inputs: Any, weights: Any, scales: Any, outputs: Any, blocks: Any, width: Any
) -> tuple[Any, Any]:
    """The first four are addresses. LLVM does not find these instructions in plain loops."""
    return types.void(inputs, weights, scales, outputs, blocks, width), _emit_tile


_tile: Any = intrinsic(_type_tile)


def _emit_tile(_: Any, code: Any, __: Any, arguments: list[Any]) -> None:
    inputs, weights, scales, outputs = (
        code.inttoptr(own, ir.PointerType()) for own in arguments[:4]
    )
    blocks, width = arguments[4:]
    sums = {place: alloca_once(code, I32, zfill=True) for place in np.ndindex(ROWS, VECTORS)}
    widen = _instruction(code, "pmadd.wd", I16, I32)
    with for_range(code, blocks) as block:
        totals = _emit_block(
            code,
            _after(code, inputs, PARTS * ROWS, block.index),
            _after(code, weights, (PARTS + 1) * COLUMNS, block.index),
        )
        for place, total in totals.items():
            wide = code.call(widen, [total, I16([1] * I16.count)])
            code.store(code.add(code.load(sums[place]), wide), sums[place])
    for (row, vector), own in sums.items():
        scale = _load(code, scales, vector * LANES, FLOATS)
        target = _after(code, _after(code, outputs, row, width), vector * LANES)
        code.store(code.fmul(code.sitofp(code.load(own), FLOATS), scale), target, align=WORD)


def _emit_block(code: Any, inputs: Any, weights: Any) -> dict[tuple[int, ...], Any]:
    """The 16-bit sums of each row and vector. They may wrap on the way, but not in the end."""
    pairs = _instruction(code, "pmadd.ub.sw", I8, I16)
    starts = [_load(code, weights, PARTS * COLUMNS + n * LANES, I16) for n in range(VECTORS)]
    totals = {place: starts[place[1]] for place in np.ndindex(ROWS, VECTORS)}
    for part in range(PARTS):
        columns = [_load(code, weights, part * COLUMNS + n * LANES, I8) for n in range(VECTORS)]
        for row in range(ROWS):
            word = _load(code, inputs, part * ROWS + row, ir.VectorType(I32.element, 1))
            spread = code.bitcast(code.shuffle_vector(word, word, I32(None)), I8)
            for vector, column in enumerate(columns):
                total = code.add(totals[row, vector], code.call(pairs, [spread, column]))
                # Through an empty instruction, or LLVM reorders the sums and runs out of registers.
                totals[row, vector] = code.asm(
                    ir.FunctionType(I16, [I16]), "", "=x,0", [total], True
                )
    return totals


def _instruction(code: Any, name: str, of: Any, to: Any) -> Any:
    kind = ir.FunctionType(to, [of, of])
    return get_or_insert_function(code.module, kind, f"llvm.x86.avx2.{name}")


def _after(code: Any, address: Any, words: int, times: Any = None) -> Any:
    count = intp_t(words) if times is None else code.mul(intp_t(words), times)
    return code.gep(address, [count], source_etype=I32.element)


def _load(code: Any, address: Any, words: int, kind: Any) -> Any:
    return code.load(_after(code, address, words), align=WORD, typ=kind)
