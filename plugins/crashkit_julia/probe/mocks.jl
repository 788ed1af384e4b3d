# Writes the code for a value with the type and the shape of another. It holds none of the other's data, apart
# from whole numbers and symbols that stand alone, which are sizes and choices more often than not, and the keys
# of a small dictionary.

const MAX_LENGTH = 200
const MAX_ELEMENTS = 8

"The result of the call, or `nothing` if it throws or gives a text that is too long to be a mock."
function attempt(@nospecialize(step), @nospecialize(arguments...))
    try
        result = Base.invokelatest(step, arguments...)
        return result isa String && (length(result) > MAX_LENGTH || '\n' in result) ? nothing : result
    catch
        return nothing
    end
end

named(@nospecialize(type)) = replace(string(type), r"\bMain\." => "")
listed(texts) = string("(", join(texts, ", "), length(texts) == 1 ? ",)" : ")")
is_number(@nospecialize(type)) = type <: Number && isconcretetype(type)

function one_of(@nospecialize(type))
    type in (Int, Float64, Float32, Bool) && return repr(one(type))
    return string(named(type), "(1)")
end

function filled(@nospecialize(element), sizes, @nospecialize(sample))
    shape = join(sizes, ", ")
    is_number(element) && return string("ones(", named(element), isempty(sizes) ? "" : ", ", shape, ")")
    empty = string("Array{", named(element), "}(undef, ", shape, ")")
    sample === nothing && return empty
    return isconcretetype(element) ? string("fill(", like(sample), ", ", shape, ")") : string("fill!(", empty, ", ", like(sample), ")")
end

"Throws for what cannot be written down, such as a closure or an open file."
function like(@nospecialize(value))::String
    type = typeof(value)
    value isa Union{Int,Bool,Symbol,Nothing,Missing,UnitRange{Int},Base.OneTo{Int}} && return repr(value)
    value isa Union{Type,Enum} && return named(value)
    value isa Val && return string(named(type), "()")
    value isa Number && return one_of(type)
    value isa AbstractString && return "\"\""
    value isa Char && return "'a'"
    value isa Union{Function,IO,Module,Task,Ptr} && error("no mock")
    if value isa Tuple
        length(value) <= MAX_ELEMENTS && return listed(Any[like(each) for each in value])
        return string("ntuple(_ -> ", like(value[1]), ", ", length(value), ")")
    elseif value isa NamedTuple
        return listed(Any[string(key, " = ", like(value[key])) for key in keys(value)])
    elseif value isa AbstractArray && (Base.moduleroot(parentmodule(type)) !== Main)
        sample = value isa Array && !isempty(value) && isassigned(value, 1) ? value[1] : nothing
        text = filled(eltype(value), size(value), sample)
        is_plain = value isa Array || parentmodule(type) === Base
        return is_plain ? text : string(nameof(type), "(", text, ")")  # Such as CuArray and Diagonal.
    elseif value isa Dict
        entries = keytype(value) <: Union{Symbol,String} && length(value) <= MAX_ELEMENTS ? collect(value) : ()
        return string(named(type), "(", join(Any[string(repr(key), " => ", like(each)) for (key, each) in entries], ", "), ")")
    end
    Base.moduleroot(parentmodule(type)) === Main || value isa Base.RefValue || error("no mock")
    fields = Any[like(getfield(value, index)) for index in 1:fieldcount(type)]
    return string(value isa Ref ? "Ref" : nameof(type), "(", join(fields, ", "), ")")
end
