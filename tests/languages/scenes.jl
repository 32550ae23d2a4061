# scenes.jl LIBCALLERS: each allocation has a size of its own, by which a test finds it.
const native = ARGS[1]

start() = ccall((:start, native), Cvoid, ())

@inline function inlined(size)
    ccall((:cuMemAlloc_v2, "libcuda.so.1"), Cint, (Ref{UInt64}, Csize_t), Ref{UInt64}(0), size) # inlined
end

@noinline function leak(size)
    status = inlined(size) # leak
    status == 0 || error(status)
    nothing
end

@noinline function two_lines()
    leak(1001) # first
    leak(1002) # second
    nothing
end

# Together its frames are larger than libunwind is willing to guess at.
@noinline function large_frames(depth)
    buffer = Ref{NTuple{8000,UInt8}}()
    GC.@preserve buffer ccall(:getcwd, Ptr{Cvoid}, (Ptr{Cvoid}, Csize_t), buffer, 8000)
    depth == 0 ? leak(1003) : large_frames(depth - 1) # large
    GC.@preserve buffer ccall(:getcwd, Ptr{Cvoid}, (Ptr{Cvoid}, Csize_t), buffer, 8000)
    nothing
end

called_back() = leak(1007) # called back

@noinline function in_task(size)
    start()
    leak(size) # task
    nothing
end

@noinline function through_base()
    Base.invokelatest(leak, 1004) # dynamic
    nothing
end

function main()
    start()
    two_lines() # main
    large_frames(5) # main large
    through_base() # main dynamic
    ccall((:call_back, native), Cvoid, (Ptr{Cvoid},), @cfunction(called_back, Cvoid, ())) # main calls
    fetch(@async in_task(1005))
    ccall((:leak_on_thread, native), Cvoid, (Csize_t, Cint), 1006, 0)
    # New stacks on several threads, while others compile and collect.
    @sync for _ in 1:8
        Threads.@spawn begin
            Base.invokelatest(eval(:(() -> (in_task(2000); nothing))))
            GC.gc(false)
        end
    end
    # Julia's own unwinder still works.
    println(any(frame -> frame.func == :main, stacktrace()))
end

main()
