# Loaded by a program that `reduce --source` has instrumented. `source/watching.py` reads what it writes:
# one note a line, with tabs between the fields. It runs on Julia 1.0 and later.
module CrashkitNotes

VERSION >= v"1.6" && Core.eval(@__MODULE__, Expr(:meta, :optlevel, 0))

const PASSED = zeros(Bool, 1 << 20)

note(line::String) = open(file -> println(file, line), ENV["CRASHKIT_NOTES"], "a")

"The statement with this number is about to run."
@noinline function at(number::Int)
    PASSED[number] && return
    PASSED[number] = true
    note(string("at\t", number))
    return
end

"The expression with this number has this value."
@inline function seen(number::Int, value)
    PASSED[number] || Base.invokelatest(describe, number, value)
    return value
end

function describe(number::Int, @nospecialize(value))
    PASSED[number] = true
    text = Mocks.attempt(Mocks.like, value)
    text === nothing || note(string("value\t", number, "\t", text))
    return
end

# What follows runs once, so it is not worth compiling.
module Mocks
    VERSION >= v"1.6" && foreach(each -> Core.eval(@__MODULE__, each), (Expr(:meta, :compile, 3), Expr(:meta, :infer, 0)))
    include("mocks.jl")
end

function instances(method::Method)
    isdefined(Base, :specializations) && return collect(Any, Base.specializations(method))
    known, found = method.specializations, Any[]
    if known isa Core.SimpleVector
        append!(found, Any[known[index] for index in 1:length(known) if isassigned(known, index)])
    elseif known !== nothing
        Base.visit(each -> push!(found, each), known)
    end
    return filter(each -> each isa Core.MethodInstance, found)
end

"""
Infer the `calls`, which tells with which types they would call the functions in `names`. Then compile those
one at a time, so that the last note names the first that the compiler dies of.
"""
function narrow(calls::Vector{String}, names::Vector{String})
    evaluated(text) = Mocks.attempt(Core.eval, Main, Meta.parse(text; raise = false))
    for call in map(evaluated, calls)
        call === nothing || Mocks.attempt(Base.return_types, call[1], call[2])
    end
    pending = Any[]
    for name in names
        callee = evaluated(name)
        for method in (callee isa Function ? collect(methods(callee)) : Method[])
            Base.moduleroot(method.module) === Main || continue
            found = instances(method)
            note(string(isempty(found) ? "idle\t" : "used\t", method.line))
            for each in found
                Base.isdispatchtuple(each.specTypes) && push!(pending, (name, callee, each.specTypes))
            end
        end
    end
    for (name, callee, signature) in pending
        types = collect(Any, signature.parameters)[2:end]
        note(string("method\t", name, "\t", join(map(Mocks.named, types), "\x1f")))
        precompile(callee, (types...,))
    end
    note("survived")
end

end
