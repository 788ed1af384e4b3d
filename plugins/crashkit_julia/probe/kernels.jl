# Writes down each kernel before GPUCompiler.jl or CUDAnative.jl compiles it.
#
# Both offer `compile_hook`, but while it is set GPUCompiler compiles a kernel again at every launch.
# So where its stages can be joined by a method of our own, the hook is left alone.

load("arguments.jl")

"The first of the chains of fields that `value` has, which differ from one release to the next."
function reach(@nospecialize(value), chains::Tuple...)
    for chain in chains
        found = value
        for name in chain
            found = found !== nothing && isdefined(found, name) ? getfield(found, name) : nothing
        end
        found === nothing || return found
    end
    return nothing
end

"The type of the job's function, followed by those of its arguments."
function signature_of(@nospecialize(job))
    whole = reach(job, (:source, :specTypes))
    whole === nothing || return collect(Any, Base.unwrap_unionall(whole).parameters)
    callee = reach(job, (:inner_f,), (:source, :f), (:f,))
    if callee !== nothing && nameof(typeof(callee)) === :KernelWrapper
        callee = getfield(callee, 1)
    end
    of_callee = callee isa Type ? callee : callee === nothing ? reach(job, (:source, :ft)) : typeof(callee)
    return Any[of_callee, reach(job, (:source, :tt), (:tt,)).parameters...]
end

function method_of(@nospecialize(job), types::Vector{Any})
    method = reach(job, (:source, :def))
    method isa Method && return method
    isdefined(types[1], :instance) || return nothing
    matching = collect(methods(types[1].instance, Tuple{types[2:end]...}))
    return isempty(matching) ? nothing : first(matching)
end

function describe_target(@nospecialize(job))
    entries = String[]
    for name in (:cap, :ptx)
        version = reach(job, (:config, :target, name), (:target, name), (name,))
        version isa VersionNumber && push!(entries, entry(string(name), "$(version.major)$(version.minor)"))
    end
    return entries
end

function record_kernel(@nospecialize(job))
    types = signature_of(job)
    method = method_of(job, types)
    is_kernel = reach(job, (:config, :kernel), (:source, :kernel), (:kernel,)) !== false
    # The compiler builds its run-time library in the middle of the first kernel.
    is_kernel || (method !== nothing && Base.moduleroot(method.module) === Main) || return
    name = isdefined(types[1], :instance) ? string(types[1].instance) : "(::$(types[1]))"
    entries = String[entry("name", "$name($(join(String["::$each" for each in types[2:end]], ", ")))")]
    method === nothing || push!(entries, entry("file", string(method.file)), entry("line", string(method.line)))
    append!(entries, describe_target(job))
    rm(joinpath(FOLDER, "kernel.ll"); force = true)
    save("kernel", "w", join(entries))
    is_kernel && save("kernel", "a", join(examine(types)))
    return
end

function record_module(@nospecialize(job), @nospecialize(ir))
    is_inner = reach(job, (:config, :toplevel)) === false || reach(job, (:config, :kernel), (:source, :kernel)) === false
    is_inner || save("kernel.ll", "w", string(ir))
end

"Put a more specific method in front of the stage's generic one. False if the compiler has no such stage."
function join_stage(compiler::Module, name::Symbol, count::Int, before, after)
    all(each -> isdefined(compiler, each), (name, :CompilerJob, :AbstractCompilerTarget)) || return false
    stage, Job = getfield(compiler, name), compiler.CompilerJob
    Job isa UnionAll || return false
    Narrower = Job{<:compiler.AbstractCompilerTarget}
    for method in collect(methods(stage))
        types = method.sig isa DataType ? collect(Any, method.sig.parameters)[2:end] : Any[]
        (length(types) == count && types[1] == Job && Narrower != Job) || continue
        rest = [Symbol(:argument, index) for index in 2:count]
        typed = [:($each::$type) for (each, type) in zip(rest, types[2:end])]
        Core.eval(PROBE, quote
            function (::typeof($stage))(@nospecialize(job::$Narrower), $(typed...); options...)
                $before === nothing || guard($before, job, $(rest...))
                result = invoke($stage, Tuple{$(types...)}, job, $(rest...); options...)
                $after === nothing || guard($after, job, $(rest...))
                return result
            end
        end)
        return true
    end
    return false
end

function set_hook(hook::Ref)
    hook[] === nothing && (hook[] = on_kernel)
    HOOK_TO_KEEP.contents = hook
    return
end

function lift_hook(hook::Ref)
    HOOK_TO_KEEP.contents = nothing
    hook[] === on_kernel && (hook[] = nothing)
    return
end

"The `@device_code` macros refuse to run while a hook is set, and clear it when they end."
function step_aside_for_macros(compiler::Module)
    isdefined(compiler, :emit_hooked_compilation) || return
    expand, hook = compiler.emit_hooked_compilation, compiler.compile_hook
    hasmethod(expand, Tuple{Any,Vararg{Any}}) || return
    Core.eval(PROBE, quote
        function (::typeof($expand))(inner::Function, arguments...)
            expansion = invoke($expand, Tuple{Any,Vararg{Any}}, inner, arguments...)
            guarded = Expr(:try, expansion, false, false, Expr(:call, set_hook, $hook))
            return Expr(:block, Expr(:call, lift_hook, $hook), guarded)
        end
    end)
end

function attach_to(compiler::Module)
    if join_stage(compiler, :check_method, 1, record_kernel, nothing)
        join_stage(compiler, :optimize!, 2, record_module, nothing)
        join_stage(compiler, :prepare_execution!, 2, nothing, record_module)
    elseif isdefined(compiler, :compile_hook)
        set_hook(compiler.compile_hook)
        step_aside_for_macros(compiler)
    elseif !isdefined(compiler, :GPUCompiler)  # The last releases of CUDAnative leave the work to it.
        record("note", "This release of $(nameof(compiler)) has no hook that the probe knows, so no kernel was recorded.")
    end
end
