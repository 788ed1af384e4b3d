# A healthy program that compiles 300 small methods of its own, each with a loop over an array.
for index in 1:300
    name = Symbol(:weigh, index)
    @eval function $name(values::Vector{Float64})
        total = 0.0
        for (position, value) in enumerate(values)
            total += position % $(index + 1) == 0 ? sqrt(abs(value)) : value * $index
        end
        return total
    end
    @eval $name([1.0, 2.0, 3.0])
end
