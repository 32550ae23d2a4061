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

# Its frame is larger than libunwind is willing to guess at.
@noinline function large_frame()
    buffer = Ref{NTuple{40000,UInt8}}()
    GC.@preserve buffer ccall(:memset, Ptr{Cvoid}, (Ptr{Cvoid}, Cint, Csize_t), buffer, 0, 40000)
    leak(1003) # large
    nothing
end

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
    large_frame() # main large
    through_base() # main dynamic
    fetch(@async in_task(1005))
    ccall((:leak_on_thread, native), Cvoid, (Csize_t, Cint), 1006, 0)
    # New stacks on several threads, while others compile and collect.
    @sync for i in 1:8
        Threads.@spawn begin
            Base.invokelatest(eval(:(() -> (in_task($(2000 + i)); nothing))))
            GC.gc(false)
        end
    end
    # Julia's own unwinder still works.
    println(any(frame -> frame.func == :main, stacktrace()))
end

main()
