"Stands in for MacroTools.jl: `name_` matches one expression, `name_Type` one of a type, and `name__` the rest."
module MacroTools

isexpr(value, heads...) = value isa Expr && (isempty(heads) || value.head in heads)

slot(pattern) = pattern isa Symbol ? match(r"^([a-z]+)(__?)([A-Z]\w*)?$", string(pattern)) : nothing
slots(pattern) = pattern isa Expr ? mapreduce(slots, vcat, pattern.args; init = Symbol[]) :
    slot(pattern) === nothing ? Symbol[] : [Symbol(slot(pattern)[1])]
parts(expression) = filter(each -> !(each isa LineNumberNode), expression.args)

function matches(pattern, value, bound)
    isexpr(pattern, :block) && length(parts(pattern)) == 1 && return matches(parts(pattern)[1], value, bound)
    if (named = slot(pattern)) !== nothing
        bound[Symbol(named[1])] = value
        return named[3] === nothing || value isa getfield(Base, Symbol(named[3]))
    end
    pattern isa Expr || return pattern == value
    isexpr(value, pattern.head) || return false
    wanted, given = parts(pattern), parts(value)
    if !isempty(wanted) && (rest = slot(last(wanted))) !== nothing && rest[2] == "__"
        pop!(wanted)
        length(given) >= length(wanted) || return false
        bound[Symbol(rest[1])], given = given[(length(wanted) + 1):end], given[1:length(wanted)]
    end
    return length(wanted) == length(given) && all(pair -> matches(pair..., bound), zip(wanted, given))
end

macro capture(value, pattern)
    assignments = [:($(esc(name)) = get(bound, $(QuoteNode(name)), nothing)) for name in slots(pattern)]
    return quote
        bound = Dict{Symbol,Any}()
        matched = matches($(QuoteNode(pattern)), $(esc(value)), bound)
        $(assignments...)
        matched
    end
end

end
