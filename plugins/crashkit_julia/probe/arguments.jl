# Finds what keeps a kernel's argument from being plain bits.

const MAX_DEPTH = 16
const MAX_FINDINGS = 8

is_mutable(type::DataType) = isdefined(Base, :ismutabletype) ? Base.ismutabletype(type) : type.mutable

"A type, a symbol or a value without fields is known by its identity alone, and GPU compilers accept it."
function is_acceptable(@nospecialize(type))
    type <: Type && return true
    return isbitstype(type) || (isconcretetype(type) && fieldcount(type) == 0 && !(type <: Union{Array,String}))
end

"Why a value of this type is a reference, in the word that `kernels.py` has a cure for."
function sort_of(@nospecialize(type))
    type === Core.Box && return "box"
    type <: Type && return "type"
    isconcretetype(type) || return "abstract"
    type <: Union{AbstractString,Symbol} && return "text"
    type <: Array && return "array"
    type <: AbstractArray && return "wrapper"
    return is_mutable(type) ? "mutable" : "container"
end

"Each `(path, type, holder)` in a value of `type` that is a reference. An array is named, not its innards."
function references!(found::Vector{Any}, @nospecialize(type), path::String, @nospecialize(holder), depth::Int)
    (isbitstype(type) || length(found) >= MAX_FINDINGS) && return found
    if sort_of(type) != "container" || depth >= MAX_DEPTH
        return push!(found, (path, type, holder))
    end
    for index in 1:fieldcount(type)
        step = type <: Tuple ? "[$index]" : ".$(fieldname(type, index))"
        references!(found, fieldtype(type, index), path * step, type <: Tuple ? holder : type, depth + 1)
    end
    return found
end

"The findings for a signature. As in GPUCompiler's own message, the function is argument 1."
function examine(types::Vector{Any})
    entries = String[]
    for (position, type) in enumerate(types)
        is_acceptable(type) && continue
        for (path, culprit, holder) in references!(Any[], type, "", nothing, 0)
            fields = (position, path, culprit, holder === nothing ? "" : nameof(holder), sort_of(culprit))
            push!(entries, entry("argument", join(String[string(each) for each in fields], "\x1f")))
        end
    end
    return entries
end
