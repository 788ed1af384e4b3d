# Describes this process, and follows what it includes and loads. `journal.py` reads the result.
#
# Every program pays for this file, so it is interpreted, keeps to the methods that a system image has
# compiled already, and includes the rest only where it is needed.
# Docstrings and most macros would have to be compiled too, which is why there are none.
const PROBE = @__MODULE__
if VERSION >= v"1.6"  # What `@compiler_options compile=min optimize=0 infer=false` expands to.
    Core.eval(PROBE, Expr(:meta, :compile, 3))
    Core.eval(PROBE, Expr(:meta, :optlevel, 0))
    Core.eval(PROBE, Expr(:meta, :infer, 0))
end

const HERE = dirname(Base.source_path())
const FOLDER = joinpath(ENV["CRASHKIT_JOURNAL"], string("julia.", string(getpid())))
# The `compile_hook` that the probe has set, if any. The program may clear it, and inference puts it back.
const HOOK_TO_KEEP = Core.Box(nothing)
mkdir(FOLDER)

# Write `text` to a file of the journal. No descriptor stays open for the program to close or inherit.
function save(name::String, mode::String, text::String)
    file = open(joinpath(FOLDER, name), mode)
    unsafe_write(file, pointer(text), UInt(sizeof(text)))
    close(file)
    return length(text)  # Keeps `text` alive until it is written.
end

# One fact: a key and a value, each ended by a zero byte, which no path or argument can hold.
entry(key::String, value::String) = string(key, "\0", value, "\0")
record(key::String, value::String) = save("process", "a", entry(key, value))

# Call `step(arguments...)` so that no fault in it reaches the program.
function guard(@nospecialize(step), @nospecialize(arguments...))
    try
        Base.invokelatest(step, arguments...)
    catch error
        error isa InterruptException && rethrow()
        try
            reason = first(sprint(showerror, error), 200)
            record("note", string("The probe could not record everything (", reason, ")."))
        catch
        end
    end
    return nothing
end

load(name::String) = Base.include(PROBE, joinpath(HERE, name))

function describe_process()
    record("version", Base.VERSION_STRING)
    record("llvm", isdefined(Base, :libllvm_version_string) ? Base.libllvm_version_string : string(Base.libllvm_version))
    record("executable", joinpath(Sys.BINDIR, Base.julia_exename()))
    record("cwd", pwd())
    record("program", PROGRAM_FILE)
    has_command = isfile("/proc/self/cmdline")
    save("command", "w", has_command ? read("/proc/self/cmdline", String) : join(["julia"; PROGRAM_FILE; ARGS; ""], "\0"))
    names = open(joinpath(ENV["CRASHKIT_JOURNAL"], "variables"), "r")
    while (name = readline(names)) != ""
        haskey(ENV, name) && record("variable", string(name, "=", ENV[name]))
    end
    close(names)
    describe_project()
end

function describe_project()
    project = Base.active_project()
    project === nothing || record("project", project)
end

function included(@nospecialize(into), path::String)
    startswith(path, HERE) || record("file", abspath(path))
end

is_gpu_compiler(name::Symbol) = name === :GPUCompiler || name === :CUDAnative

function loaded(package::Base.PkgId)
    describe_project()
    path = Base.locate_package(package)
    path === nothing || record("package", string(package.name, "=", path))
    is_gpu_compiler(Symbol(package.name)) && watch_kernels(Base.root_module(package))
end

function watch_kernels(compiler::Module)
    isdefined(PROBE, :attach_to) || load("kernels.jl")
    Core.eval(PROBE, :(attach_to($compiler)))
end

on_include(@nospecialize(into), @nospecialize(path)) = guard(included, into, String(path))
on_load(@nospecialize(package)) = guard(loaded, package)
on_kernel(@nospecialize(job)) = guard(Core.eval, PROBE, Expr(:call, :record_kernel, QuoteNode(job)))
on_exit() = guard(leave)

# Julia deletes its temporary files after this. One of them may be what ptxas has just refused.
function leave()
    if isdefined(Base.Filesystem, :TEMP_CLEANUP) && getfield(Base.Filesystem.TEMP_CLEANUP, :count) > 0
        load("leftovers.jl")
    end
    save("exited", "w", "")
end

guard(describe_process)
if haskey(ENV, "CRASHKIT_PRINTS_MODULES")  # LLVM has read its options, and a child Julia must not.
    record("prints_modules", "")
    ENV["JULIA_LLVM_ARGS"] = pop!(ENV, "CRASHKIT_PRINTS_MODULES")
end
push!(Base.include_callbacks, on_include)
push!(Base.package_callbacks, on_load)
atexit(on_exit)
guard(load, "methods.jl")
for package in Any[Base.loaded_modules_array()...]  # A startup file or a system image may have loaded one.
    is_gpu_compiler(nameof(package)) && guard(watch_kernels, package)
end
