"Stands in for Preferences.jl. The one preference that is set keeps PythonCall from loading CondaPkg."
module Preferences

macro load_preference(name, default = nothing)
    return :($(esc(name)) == "exe" ? "python" : $(esc(default)))
end

end
