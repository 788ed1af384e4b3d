# The target side of crashkit in a Julia process, loaded with `-L` or by the probe of a Python.
#
# It runs on Julia 1.0 and later with Base alone, and must never break or change the program: what
# goes wrong in here becomes a note. It lives in a module of its own that `Main` cannot see.
if haskey(ENV, "CRASHKIT_JOURNAL")
    try
        Base.include(Module(:CrashkitProbe), joinpath(dirname(Base.source_path()), "process.jl"))
    catch
        # The capture is over, or its disk is full. The host notices a process without a journal.
    end
end
nothing
