# Saves the newest PTX among the temporary files that Julia is about to delete.

let candidates = String[]
    for path in collect(keys(Base.Filesystem.TEMP_CLEANUP))
        append!(candidates, isdir(path) ? [joinpath(path, name) for name in readdir(path)] : [path])
    end
    filter!(path -> endswith(path, ".ptx") && isfile(path), candidates)
    isempty(candidates) || cp(last(sort(candidates; by = mtime)), joinpath(FOLDER, "leftover.ptx"); force = true)
end
