# A delivery depot: routes over a road network, a queue at the loading bays, and a forecast of demand.
# It works as it stands. The benchmark plants a reproducer's definitions and its call at the two marks.
using LinearAlgebra
using Printf
using Random

module Heaps

export Heap, enqueue!, dequeue!

"A binary min-heap of values with priorities."
struct Heap{T}
    keys::Vector{Float64}
    values::Vector{T}
end
Heap{T}() where {T} = Heap{T}(Float64[], T[])

Base.length(heap::Heap) = length(heap.keys)
Base.isempty(heap::Heap) = isempty(heap.keys)

function swap!(heap::Heap, i::Int, j::Int)
    heap.keys[i], heap.keys[j] = heap.keys[j], heap.keys[i]
    heap.values[i], heap.values[j] = heap.values[j], heap.values[i]
    return j
end

function enqueue!(heap::Heap, key::Real, value)
    push!(heap.keys, key)
    push!(heap.values, value)
    child = length(heap)
    while child > 1 && heap.keys[child ÷ 2] > heap.keys[child]
        child = swap!(heap, child, child ÷ 2)
    end
    return heap
end

function dequeue!(heap::Heap)
    swap!(heap, 1, length(heap))
    key, value = pop!(heap.keys), pop!(heap.values)
    parent = 1
    while 2parent <= length(heap)
        child = 2parent
        if child < length(heap) && heap.keys[child + 1] < heap.keys[child]
            child += 1
        end
        heap.keys[parent] <= heap.keys[child] && break
        parent = swap!(heap, parent, child)
    end
    return key, value
end

end

using .Heaps

struct Point
    x::Float64
    y::Float64
end
Base.:-(a::Point, b::Point) = Point(a.x - b.x, a.y - b.y)
distance(a::Point, b::Point) = hypot((a - b).x, (a - b).y)

struct Network
    places::Vector{Point}
    roads::Vector{Vector{Pair{Int,Float64}}}
end

function connect!(network::Network, from::Int, to::Int)
    span = distance(network.places[from], network.places[to])
    push!(network.roads[from], to => span)
    push!(network.roads[to], from => span)
    return network
end

"Each place has a road to the one before it, and to those within `reach`."
function random_network(rng::AbstractRNG, count::Int; reach = 25.0)
    places = [Point(100rand(rng), 100rand(rng)) for _ in 1:count]
    network = Network(places, [Pair{Int,Float64}[] for _ in 1:count])
    for to in 2:count, from in 1:(to - 1)
        if from == to - 1 || distance(places[from], places[to]) < reach
            connect!(network, from, to)
        end
    end
    return network
end

function shortest_paths(network::Network, origin::Int)
    best = fill(Inf, length(network.places))
    best[origin] = 0.0
    frontier = enqueue!(Heap{Int}(), 0.0, origin)
    while !isempty(frontier)
        reached, place = dequeue!(frontier)
        reached > best[place] && continue
        for (next, span) in network.roads[place]
            if reached + span < best[next]
                best[next] = reached + span
                enqueue!(frontier, best[next], next)
            end
        end
    end
    return best
end

function distance_table(network::Network)
    count = length(network.places)
    table = zeros(count, count)
    for origin in 1:count
        table[:, origin] = shortest_paths(network, origin)
    end
    return table
end

function tour_length(table::Matrix{Float64}, tour::Vector{Int})
    total = table[tour[end], tour[1]]
    @inbounds for stop in 2:length(tour)
        total += table[tour[stop - 1], tour[stop]]
    end
    return total
end

function greedy_tour(table::Matrix{Float64})
    tour = [1]
    visited = falses(size(table, 1))
    visited[1] = true
    while length(tour) < length(visited)
        nearest, shortest = 0, Inf
        for place in eachindex(visited)
            if !visited[place] && table[tour[end], place] < shortest
                nearest, shortest = place, table[tour[end], place]
            end
        end
        visited[nearest] = true
        push!(tour, nearest)
    end
    return tour
end

"Reverse stretches of the tour for as long as that shortens it."
function untangle!(tour::Vector{Int}, table::Matrix{Float64})
    improved = true
    while improved
        improved = false
        for i in 2:(length(tour) - 1), j in (i + 1):length(tour)
            after = tour[mod1(j + 1, length(tour))]
            old = table[tour[i - 1], tour[i]] + table[tour[j], after]
            new = table[tour[i - 1], tour[j]] + table[tour[i], after]
            if new < old - 1e-9
                reverse!(tour, i, j)
                improved = true
            end
        end
    end
    return tour
end

mutable struct Tally
    count::Int
    mean::Float64
    squares::Float64
    largest::Float64
end
Tally() = Tally(0, 0.0, 0.0, -Inf)

function record!(tally::Tally, value::Real)
    tally.count += 1
    step = value - tally.mean
    tally.mean += step / tally.count
    tally.squares += step * (value - tally.mean)
    tally.largest = max(tally.largest, value)
    return tally
end

deviation(tally::Tally) = tally.count > 1 ? sqrt(tally.squares / (tally.count - 1)) : 0.0

function Base.show(io::IO, tally::Tally)
    @printf(io, "%.2f ± %.2f (at most %.2f)", tally.mean, deviation(tally), tally.largest)
end

# DEFINITIONS

@enum Event arrival departure

Base.@kwdef struct Settings
    bays::Int = 3
    arrivals_per_hour::Float64 = 10.0
    loadings_per_hour::Float64 = 4.0
    hours::Float64 = 200.0
end

mutable struct Yard
    free::Int
    waiting::Vector{Float64}
    delays::Tally
    events::Heap{Event}
end

function start_loading!(yard::Yard, rng, settings::Settings, now::Float64)
    yard.free -= 1
    record!(yard.delays, now - popfirst!(yard.waiting))
    enqueue!(yard.events, now + randexp(rng) / settings.loadings_per_hour, departure)
    return yard
end

function simulate(rng::AbstractRNG, settings::Settings)
    yard = Yard(settings.bays, Float64[], Tally(), Heap{Event}())
    enqueue!(yard.events, 0.0, arrival)
    while !isempty(yard.events)
        now, event = dequeue!(yard.events)
        if event == departure
            yard.free += 1
        elseif now < settings.hours
            push!(yard.waiting, now)
            enqueue!(yard.events, now + randexp(rng) / settings.arrivals_per_hour, arrival)
        end
        if yard.free > 0 && !isempty(yard.waiting)
            start_loading!(yard, rng, settings, now)
        end
    end
    # CALL
    return yard.delays
end

"The mean delay that queueing theory expects, by Erlang's C formula."
function expected_delay(settings::Settings)
    load = settings.arrivals_per_hour / settings.loadings_per_hour
    blocked = 1.0
    for bay in 1:settings.bays
        blocked = load * blocked / (bay + load * blocked)
    end
    waits = blocked / (1 - load / settings.bays * (1 - blocked))
    return waits / (settings.bays * settings.loadings_per_hour - settings.arrivals_per_hour)
end

abstract type Forecaster end

struct Smoothing <: Forecaster
    weight::Float64
end

struct Seasonal <: Forecaster
    period::Int
end

function forecast(model::Smoothing, history::Vector{Float64})
    level = first(history)
    for value in history
        level += model.weight * (value - level)
    end
    return level
end

features(model::Seasonal, day::Int) = [1.0, day, sinpi(2day / model.period), cospi(2day / model.period)]

function forecast(model::Seasonal, history::Vector{Float64})
    normal, right = zeros(4, 4), zeros(4)
    for (day, value) in enumerate(history)
        row = features(model, day)
        for i in 1:4
            right[i] += row[i] * value
            for j in 1:4
                normal[i, j] += row[i] * row[j]
            end
        end
    end
    return dot(lu(normal) \ right, features(model, length(history) + 1))
end

function backtest(model::Forecaster, history::Vector{Float64}; warm_up::Int = 21)
    misses = Tally()
    for day in warm_up:(length(history) - 1)
        record!(misses, abs(forecast(model, history[1:day]) - history[day + 1]))
    end
    return misses
end

function demand(rng::AbstractRNG, days::Int)
    return map(1:days) do day
        100 + 0.4day + 15sinpi(2day / 7) + 3randn(rng)
    end
end

"First fit, the heaviest parcel first. Returns the load of each van."
function pack(parcels::Vector{Float64}, capacity::Float64)
    vans = Float64[]
    for parcel in sort(parcels; rev = true)
        parcel <= capacity || throw(ArgumentError("no van can take $parcel kg"))
        van = findfirst(load -> load + parcel <= capacity, vans)
        if van === nothing
            push!(vans, parcel)
        else
            vans[van] += parcel
        end
    end
    return vans
end

"The smallest stock that covers the demand of `share` of the days, found by bisection."
function safety_stock(history::Vector{Float64}, share::Float64)
    low, high = extrema(history)
    while high - low > 0.01
        middle = (low + high) / 2
        if count(<=(middle), history) >= share * length(history)
            high = middle
        else
            low = middle
        end
    end
    return high
end

function order_size(history::Vector{Float64}; fixed_cost = 90.0, holding_cost = 0.05)
    daily = sum(history) / length(history)
    return sqrt(2daily * fixed_cost / holding_cost)
end

function plan_routes(rng::AbstractRNG)
    table = distance_table(random_network(rng, 40))
    @assert table ≈ table'
    tour = greedy_tour(table)
    before = tour_length(table, tour)
    after = tour_length(table, untangle!(tour, table))
    @assert after <= before && isperm(tour)
    @printf("tour: %.1f km, down from %.1f\n", after, before)
end

function plan_vans(rng::AbstractRNG)
    parcels = [5 + 120rand(rng) for _ in 1:200]
    vans = pack(parcels, 800.0)
    @assert sum(vans) ≈ sum(parcels)
    println("vans: ", length(vans), " for ", round(Int, sum(parcels)), " kg")
end

function plan_bays(rng::AbstractRNG)
    for bays in 3:5
        settings = Settings(; bays)
        delays = simulate(rng, settings)
        println("$bays bays: ", delays, " h; in theory ", round(expected_delay(settings); digits = 2))
    end
end

function plan_stock(rng::AbstractRNG)
    history = demand(rng, 90)
    for model in (Smoothing(0.3), Seasonal(7))
        println(nameof(typeof(model)), " misses by ", backtest(model, history))
    end
    @printf("keep %.0f, order %.0f at a time\n", safety_stock(history, 0.95), order_size(history))
end

const STEPS = [plan_routes, plan_vans, plan_bays, plan_stock]

function main(seed::Int)
    rng = MersenneTwister(seed)
    for step in STEPS
        step(rng)
    end
end

main(2024)
