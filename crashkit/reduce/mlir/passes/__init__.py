"""The passes, in the order in which they run. A new reduction is one file here and one line below."""

from crashkit.reduce.mlir.passes.arguments import drop_arguments
from crashkit.reduce.mlir.passes.attributes import drop_attributes
from crashkit.reduce.mlir.passes.carried import drop_carried_values
from crashkit.reduce.mlir.passes.constants import make_constants
from crashkit.reduce.mlir.passes.cuts import cut_functions
from crashkit.reduce.mlir.passes.deletion import delete_operations, delete_unused_alone
from crashkit.reduce.mlir.passes.hoisting import hoist_regions
from crashkit.reduce.mlir.passes.inlining import inline_calls
from crashkit.reduce.mlir.passes.locations import drop_locations
from crashkit.reduce.mlir.passes.operands import drop_optional_operands
from crashkit.reduce.mlir.passes.results import drop_results, drop_results_alone
from crashkit.reduce.mlir.passes.shapes import shrink_shapes
from crashkit.reduce.mlir.passes.symbols import drop_unused_symbols
from crashkit.reduce.mlir.passes.threads import forward_threaded_values
from crashkit.reduce.mlir.passes.unnesting import unnest_modules
from crashkit.reduce.mlir.passes.wrappers import bypass_wrappers

ROUNDS = (
    # Few tests, each of which can remove much.
    (cut_functions, drop_unused_symbols, forward_threaded_values, drop_results, inline_calls),
    # A test or two for each operation.
    (
        delete_operations,
        hoist_regions,
        drop_carried_values,
        drop_results_alone,
        delete_unused_alone,
        bypass_wrappers,
        drop_arguments,
        unnest_modules,
        drop_optional_operands,
        make_constants,
    ),
    # For the reader's sake.
    (shrink_shapes, drop_attributes, drop_locations),
)
