"Stands in for Tables.jl: the functions that PythonCall adds methods to."
module Tables

for name in (:columns, :rows, :columnaccess, :rowaccess, :columnnames, :getcolumn, :materializer, :schema)
    @eval function $name end
end
istable(value) = false

end
