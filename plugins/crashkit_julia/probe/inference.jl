# Stands between the runtime and type inference, for the crashes that come before any IR exists.
#
# The runtime calls inference in the frozen world that the compiler was built in, and moving it to
# today's would recompile the compiler. An opaque closure brings its own world along, so the stand-in
# can be called from the old one, and it calls the real inference there.
#
# The stand-in uses builtins and foreign calls alone. Anything else might need inference, which is itself.

const WORLD = cglobal(:jl_typeinf_world, UInt)
const FROZEN = Core.Intrinsics.pointerref(WORLD, 1, 1)
const INFERENCE = Core.svec(FROZEN, Core.Compiler.typeinf_ext_toplevel)
const BY_THREAD = Any[]
while length(BY_THREAD) < Threads.maxthreadid()
    push!(BY_THREAD, stream(string("inferred-", Base.dec(UInt(length(BY_THREAD)), 1, false))))
end
const INFERRED = Core._apply_iterate(iterate, Core.tuple, BY_THREAD)

# `ccall`, less the calls that convert its arguments.
function foreign(name::Symbol, @nospecialize(result), types::Core.SimpleVector, @nospecialize(arguments...))
    return Expr(:foreigncall, QuoteNode(name), result, types, 0, QuoteNode(:ccall), arguments...)
end
shown(@nospecialize(value)) = foreign(:jl_static_show, Csize_t, Core.svec(Ptr{Cvoid}, Any), :file, value)
put(byte::Int) = foreign(:ios_putc, Cint, Core.svec(Cint, Ptr{Cvoid}), Core.Intrinsics.trunc_int(Cint, byte), :file)
const ENTERED = put(62)  # >
const LEFT = put(60)  # <
const THREW = put(33)  # !
const TAB = put(9)
const END = put(10)

const STAND_IN = Core.eval(PROBE, :(Base.Experimental.@opaque (arguments...) -> begin
    hook = getfield(HOOK_TO_KEEP, :contents)
    if isa(hook, Base.RefValue) && getfield(hook, :x) === nothing
        setfield!(hook, :x, on_kernel)
    end
    instance = getfield(arguments, 1)
    method = getfield(instance, :def)
    thread = Core.Intrinsics.sext_int(Int, $(foreign(:jl_threadid, Int16, Core.svec())))
    if isa(method, Module) || Core.Intrinsics.sle_int(nfields(INFERRED), thread)  # Or a foreign thread.
        return Core._apply_iterate(iterate, Core._call_in_world, INFERENCE, arguments)
    end
    file = getfield(INFERRED, Core.Intrinsics.add_int(thread, 1))
    $ENTERED; $(shown(:(getfield(method, :file))))
    $TAB; $(shown(:(getfield(method, :line))))
    $TAB; $(shown(:(getfield(instance, :specTypes)))); $END
    try
        inferred = Core._apply_iterate(iterate, Core._call_in_world, INFERENCE, arguments)
        $LEFT; $END
        return inferred
    catch
        $THREW; $END
        $(foreign(:jl_rethrow, Union{}, Core.svec()))
    end
end))

Core.eval(PROBE, foreign(:jl_set_typeinf_func, Cvoid, Core.svec(Any), :STAND_IN))
Core.Intrinsics.pointerset(WORLD, FROZEN, 1, 1)
