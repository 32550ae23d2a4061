"""What is measured, in which modes, and against which targets."""

from dataclasses import dataclass, field, replace

Variables = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Mode:
    name: str
    shim: bool = True
    variables: Variables = ()
    sanitizer: str = ""  # the tool of compute-sanitizer that it runs under


@dataclass(frozen=True)
class Row:
    """One line of the table: a request to a program in a mode."""

    label: str
    mode: Mode
    command: tuple[str, ...]  # a path in the build, or a framework's name; then arguments
    request: str


@dataclass(frozen=True)
class Target:
    """The most time a row may take: a multiple of the fastest of `peers`, or else seconds."""

    row: str
    bound: float
    peers: tuple[str, ...] = ()
    speed_up: bool = False  # instead, the row must be at least this many times as fast
    added: bool = False  # instead, the row may take this many seconds more


@dataclass(frozen=True)
class Benchmark:
    name: str
    title: str
    rows: list[Row]
    targets: list[Target] = field(default_factory=list)
    family: str = ""  # consecutive benchmarks of one family share their workers
    rounds: int = 1  # a multiplier for --rounds
    copies: int = 1  # processes for each row, used in turn: memory layout can move a time by 1%
    rest: float = 0  # seconds to pause before each repetition


BARE = Mode("bare", shim=False)
DEFAULT = Mode("default")
FAST = Mode(
    "fast",
    variables=(("GPUSHIM_WAIT", "never"), ("GPUSHIM_FILL", "none"), ("GPUSHIM_KEEP_ASYNC", "on")),
)
NO_STACKS = Mode("no-stacks", variables=(*FAST.variables, ("GPUSHIM_STACK_DEPTH", "0")))
FLOOR = Mode("floor", shim=False)
ASYNC = Mode("async", shim=False)
OWN_CACHE = Mode("own-cache", shim=False)
PINNED = Mode("pinned", shim=False)
PEER = Mode("peer", shim=False)
NO_TENSORS = Mode("no-tensors", variables=(("GPUSHIM_STACK_DEPTH", "0"),))
HISTORY = Mode("history", shim=False)  # torch.cuda.memory._record_memory_history
CHECKS = [
    *(Mode(check, variables=(("GPUSHIM_CHECK", check),)) for check in ("guard", "digest")),
    *(Mode(tool, shim=False, sanitizer=tool) for tool in ("memcheck", "initcheck")),
]
MODES = [
    BARE,
    DEFAULT,
    FAST,
    NO_STACKS,
    FLOOR,
    ASYNC,
    OWN_CACHE,
    PINNED,
    PEER,
    NO_TENSORS,
    HISTORY,
    *CHECKS,
]

# Requests that the runner serves itself; see workers.py.
START, REPORT = "(start)", "(report)"

UNCACHED = (("PYTORCH_NO_CUDA_MEMORY_CACHING", "1"),)
UNMODIFIED = (BARE, DEFAULT, FAST)
BESIDE_ASYNC = Target("fast", 1.1, ("async",))
NO_LOSS = Target("default", 1.01, ("bare",))


def rows(command: tuple[str, ...], request: str, *modes: Mode) -> list[Row]:
    return [Row(mode.name, mode, command, request) for mode in modes]


def speed_up(bound: float) -> Target:
    return Target("default", bound, ("bare",), speed_up=True)


def program(name: str, bound: float | None = None) -> Benchmark:
    """`bound` is its least speed-up. Without one, it is compared with floor_pool.cuh."""
    table = rows(("bench/programs",), name, *UNMODIFIED)
    table += [] if bound else rows(("bench/programs", "floor"), name, FLOOR)
    table += rows(("bench/programs", "async"), name, ASYNC)
    target = speed_up(bound) if bound else Target("default", 1.15, ("floor",))
    return Benchmark(name, name, table, [target, BESIDE_ASYNC], family="programs")


def application(name: str, title: str, *targets: Target) -> Benchmark:
    table = rows(("bench/applications",), name, *UNMODIFIED)
    return Benchmark(name, title, table, list(targets), family="applications")


def copy(direction: str, title: str, mib: int, bound: float) -> Benchmark:
    table = rows(("bench/copies",), f"{direction} {mib}", BARE, DEFAULT)
    if direction != "untouched":
        table += rows(("bench/copies", "pinned"), f"{direction} {mib}", PINNED)
    targets = [speed_up(bound if mib >= 64 else 1)]
    return Benchmark(
        f"copy-{direction}", f"{title}, {mib} MiB", table, targets, family="copies", rounds=2
    )


def unpooled(name: str, title: str, added: float | None) -> Benchmark:
    table = rows(("bench/objects",), name, BARE, DEFAULT)
    targets = [Target("default", added, ("bare",), added=True)] if added else []
    return Benchmark(name, title, table, targets, family="objects", copies=2)


def torch(name: str, title: str, request: str, *targets: Target) -> Benchmark:
    modes = [replace(mode, variables=mode.variables + UNCACHED) for mode in UNMODIFIED]
    modes.append(
        replace(ASYNC, variables=(("PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync"),))
    )
    table = rows(("torch",), request, *modes, OWN_CACHE)
    return Benchmark(name, title, table, [*targets, BESIDE_ASYNC], family="torch", copies=2)


def training(name: str, title: str, package: str) -> Benchmark:
    table = rows((package,), "step", BARE, DEFAULT, NO_TENSORS)
    table += rows((package, "history"), "step", HISTORY)
    targets = [
        Target("default", 1.03, ("bare",)),
        Target("default", 1, ("history",)),
        Target("no-tensors", 1.01, ("bare",)),
    ]
    return Benchmark(name, title, table, targets, rounds=8, copies=6)


def pair(name: str, title: str, threads: int, fast: float, no_stacks: float | None) -> Benchmark:
    peers = {
        "cudaMallocAsync": "cudaMallocAsync",
        "CUB": "cub",
        "PyTorch": "bench/peer-torch.so",
        "RMM": "bench/peer-rmm.so",
    }
    shimmed = (DEFAULT, FAST, NO_STACKS)
    table = rows(("bench/pair", "cuMemAlloc"), str(threads), BARE, *shimmed)
    for mode in shimmed:
        label = f"{mode.name}, by cudaMalloc"
        table.append(Row(label, mode, ("bench/pair", "cudaMalloc"), str(threads)))
    table += [Row(label, PEER, ("bench/pair", peer), str(threads)) for label, peer in peers.items()]
    targets = [Target("fast", fast, tuple(peers))]
    if no_stacks:
        targets.append(Target("no-stacks", no_stacks, tuple(peers)))
    return Benchmark(name, title, table, targets, family="pair")


def full_device(mode: Mode) -> Benchmark:
    """One for each mode, since only one process at a time can fill the device."""
    sizes = {"2 MiB": "2", "256 MiB": "256", "1 GiB": "1024", "4 GiB": "4096"}
    table = [Row(f"{mode.name}, {size}", mode, ("bench/full",), mib) for size, mib in sizes.items()]
    small, *large = (row.label for row in table)
    targets = [Target(label, 1.5, (small,)) for label in large if mode.shim]
    return Benchmark("full", "free, device 90% full", table, targets)


def checked(
    name: str, command: tuple[str, ...], request: str, variables: Variables = ()
) -> Benchmark:
    modes = [replace(mode, variables=mode.variables + variables) for mode in (BARE, *CHECKS)]
    targets = [Target("guard", 1.5, ("bare",)), Target("digest", 3, ("bare",))]
    table = rows(command, request, *modes)
    return Benchmark(f"hunt-{name}", f"{name}, checked", table, targets, family="hunt")


BENCHMARKS = [
    program("chain"),
    # The driver clears freed memory in the background, which would slow the next mode down.
    replace(program("large", 1.4), rest=0.1),
    program("normalize"),
    program("sort"),
    program("staging", 4.5),
    application("solver", "a solver that downloads each step"),
    application("images", "an image pipeline"),
    application("pitched", "allocate pitched memory, launch, free", speed_up(4)),
    application("queries", "cudaMallocAsync with a sync each step"),
    application("particles", "particles: kernels only", NO_LOSS),
    *(
        copy(direction, title, mib, bound)
        for direction, title, bound in (
            ("up", "upload", 3.5),
            ("rows", "2D upload", 3.5),
            ("down", "download", 2.5),
            ("untouched", "download into untouched pages", 6),
        )
        for mib in (3, 16, 64, 512)
    ),
    pair("pair", "allocate+free pair", 1, fast=0.5, no_stacks=0.15),
    pair("pair-threads", "the same, 8 threads", 8, fast=1, no_stacks=None),
    Benchmark(
        "launches",
        "10,000 launches a round",
        rows(("bench/launch",), "launches", BARE, DEFAULT),
        [NO_LOSS],
        family="launch",
        rounds=15,
        copies=8,
    ),
    Benchmark(
        "hook",
        "added to a launch",
        rows(("bench/launch",), "hook", BARE, DEFAULT, FAST),
        [Target("default", 20e-9), Target("fast", 20e-9)],
        family="launch",
        rounds=4,
        copies=4,
    ),
    unpooled("event", "make and destroy an event", 300e-9),
    unpooled("stream", "make and destroy a stream", None),
    unpooled("async", "a pair by cudaMallocAsync", 600e-9),
    unpooled("pinned", "a pair of 4 KiB of pinned memory", 600e-9),
    unpooled("crowded", "a pair of 4 KiB among 1,000 streams", 600e-9),
    full_device(BARE),
    full_device(DEFAULT),
    full_device(FAST),
    Benchmark(
        "start",
        "added to a start without CUDA",
        rows(("/bin/true",), START, DEFAULT),
        [Target("default", 1e-3)],
        rounds=30,
    ),
    Benchmark(
        "report",
        "exit report, small program",
        rows(("examples/runtime-static",), REPORT, DEFAULT),
        [Target("default", 0.3)],
    ),
    torch("torch", "PyTorch layer, own cache off", "layer", speed_up(2.8)),
    torch("torch-upload", "the same, uploading and reading", "upload", speed_up(2)),
    Benchmark(
        "torch-cached",
        "PyTorch layer, own cache on, 2 events a step",
        rows(("torch",), "events", BARE, DEFAULT, NO_TENSORS),
        [Target("default", 1.03, ("bare",)), Target("no-tensors", 1.01, ("bare",))],
        rounds=8,
        copies=6,
    ),
    Benchmark(
        "torch-move",
        "PyTorch moves a model and its batches",
        rows(("torch", "move"), "move", *UNMODIFIED),
    ),
    training("resnet", "ResNet-18 training step", "torchvision"),
    training("gpt", "small GPT-2 training step", "transformers"),
    Benchmark(
        "torch-report",
        "exit report, PyTorch",
        rows(("torch",), REPORT, replace(DEFAULT, variables=UNCACHED)),
        [Target("default", 2)],
    ),
    Benchmark(
        "cupy",
        "CuPy expression, own pool off",
        rows(("cupy", "off"), "expression", *UNMODIFIED)
        + rows(("cupy", "async"), "expression", ASYNC)
        + rows(("cupy", "own"), "expression", OWN_CACHE),
        [speed_up(3.6), BESIDE_ASYNC],
        rounds=3,
        copies=3,
    ),
    *(
        checked(name, ("bench/programs",), name)
        for name in ("chain", "large", "normalize", "sort", "staging", "multiply")
    ),
    checked("cupy", ("cupy", "off"), "expression"),
    checked("torch", ("torch",), "short", UNCACHED),
]
