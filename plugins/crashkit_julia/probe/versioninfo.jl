# Prints `versioninfo()`. Usage: julia versioninfo.jl VARIABLE...
#
# It lists every variable with JULIA in its name, tokens included, so all but those given are dropped first.
using InteractiveUtils

for name in collect(keys(ENV))
    occursin("JULIA", uppercase(name)) && !(name in ARGS) && delete!(ENV, name)
end
versioninfo()
