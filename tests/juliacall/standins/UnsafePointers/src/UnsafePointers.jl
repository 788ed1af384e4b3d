"Stands in for UnsafePointers.jl: a pointer whose fields are pointers too, read with `[]` or `[!]`."
module UnsafePointers

struct UnsafePtr{T} <: Ref{T}
    address::Ptr{T}
    UnsafePtr{T}(address::Ptr) where {T} = new{T}(Ptr{T}(address))
end
UnsafePtr(address::Ptr{T}) where {T} = UnsafePtr{T}(address)

Base.pointer(at::UnsafePtr) = getfield(at, :address)
Base.unsafe_convert(::Type{Ptr{T}}, at::UnsafePtr) where {T} = Ptr{T}(pointer(at))
Base.convert(::Type{UnsafePtr{T}}, address::Ptr) where {T} = UnsafePtr{T}(address)
(::Type{P})(at::UnsafePtr) where {P<:Ptr} = P(pointer(at))
Base.:(==)(at::UnsafePtr, address::Ptr) = pointer(at) == address

function Base.getproperty(at::UnsafePtr{T}, name::Symbol) where {T}
    index = Base.fieldindex(T, name)
    return UnsafePtr{fieldtype(T, index)}(pointer(at) + fieldoffset(T, index))
end

followed(value) = value isa Ptr ? UnsafePtr(value) : value
Base.getindex(at::UnsafePtr, index::Integer = 1) = followed(unsafe_load(pointer(at), index))
Base.getindex(at::UnsafePtr, ::typeof(!)) = unsafe_load(pointer(at))
Base.setindex!(at::UnsafePtr, value, index::Integer = 1) = unsafe_store!(pointer(at), value, index)

end
