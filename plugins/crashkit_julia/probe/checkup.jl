# The doctor's trial: describe this Julia and its project, and compile a tiny function.
#
# It loads none of the project's packages, which may precompile for minutes and download artifacts.
tell(name, value) = open(io -> println(io, name, '\t', value), ENV["CRASHKIT_ANSWERS"], "a")

# By lines, since old Julias have no TOML parser in Base.
function absent_packages(project)
    absent = String[]
    section = ""
    for line in eachline(project)
        line = strip(line)
        if startswith(line, "[")
            section = line
        elseif startswith(section, "[deps]") && (entry = match(r"^\"?(\w+)\"?\s*=", line)) !== nothing
            name = String(entry[1])
            Base.find_package(name) === nothing && push!(absent, name)
        end
    end
    return absent
end

tell("version", VERSION)
tell("llvm", Base.libllvm_version)
tell("cpu", Sys.CPU_NAME)

tell("step", "reading the project")
project = Base.active_project()
if project !== nothing && isfile(project)
    tell("project", project)
    tell("absent", join(absent_packages(project), " "))
end

tell("step", "compiling a tiny function")
@noinline triangle(n) = sum(i for i in 1:n)
Base.invokelatest(triangle, 4) == 10 || error("the result is not 10")
tell("done", "")
