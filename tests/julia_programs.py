"""The Julia programs that the tests under `julia` and under juliacall share."""

from support import ROOT

DOUBLES = {"JULIA_LOAD_PATH": f"{ROOT / 'tests' / 'julia' / 'doubles'}:"}

HEALTHY_KERNEL = """
using {compiler}
twice(out, x) = (unsafe_store!(out, x + x); nothing)
println(occursin(".entry", {compiler}.cufunction(twice, Tuple{{Ptr{{Float32}},Float32}})))
"""

BACK_END_BUG = (
    HEALTHY_KERNEL
    + """
function share(out, total, parts)
    unsafe_store!(out, Base.sdiv_int(unsafe_load(total), unsafe_load(parts)))
    return nothing
end
{compiler}.cufunction(share, Tuple{{Ptr{{Int128}},Ptr{{Int128}},Ptr{{Int128}}}})
"""
)

TRACKED_ARGUMENT = """
using {compiler}
mutable struct TrackedArray <: AbstractVector{{Float32}}
    data::Vector{{Float32}}
end
struct Extruded{{T}}
    x::T
    keeps::Bool
end
struct Broadcasted{{A}}
    args::A
end
# LLVM 6 turns a tracked reference into an integer of its own accord. Later ones must be told to.
if VERSION < v"1.1"
    @inline address(array) = length(array.data) % UInt64
else
    const ADDRESS = "%address = ptrtoint {{}} addrspace(10)* %0 to i64\\nret i64 %address"
    @eval @inline address(array) = Base.llvmcall(ADDRESS, UInt64, Tuple{{Any}}, array)
end
function fill_in(out, count, source)
    unsafe_store!(out, address(source.args[1].x))
    return nothing
end
{compiler}.cufunction(fill_in, Tuple{{Ptr{{UInt64}},Int,Broadcasted{{Tuple{{Extruded{{TrackedArray}},Float32}}}}}})
"""
TRACKED_CAUSE = "argument 4 .args[1].x is a TrackedArray"
