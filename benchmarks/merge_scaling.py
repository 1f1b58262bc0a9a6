"""Times the merge of generated files, each ten times the size of the last.

python -m benchmarks.merge_scaling
"""

from benchmarks.merge import cpu_time
from merge import merge_file

SIZES = (100, 1000, 10_000)
FUNCTIONS = {
    "shop.py": "def ship{n}({name}):\n    pack({name}, {first})\n    send({name}, {second})\n\n\n",
    "shop.c": "void ship{n}(int {name}) {{\n    pack({name}, {first});\n    send({name}, {second});\n}}\n\n",
}
# What ours and theirs change, and in every how many functions (None: in one).
WORKLOADS = {
    "one function": ({"first": 1}, {"second": 2}, None),
    "every tenth function": ({"first": 1}, {"second": 2}, 10),
    "a rename in every tenth": ({"name": "order"}, {"second": "item"}, 10),
}


def write(template: str, size: int, edit: dict[str, object], every: int | None) -> bytes:
    plain = {"name": "item", "first": 0, "second": 0}
    edited = range(0, size, every) if every else [size // 2]
    return "".join(
        template.format(n=n, **plain | (edit if n in edited else {})) for n in range(size)
    ).encode()


def seconds(path: str, size: int, ours: dict, theirs: dict, every: int | None) -> float:
    versions = [write(FUNCTIONS[path], size, edit, every) for edit in ({}, ours, theirs)]
    times = []
    for _ in range(3):
        start = cpu_time()
        merged = merge_file(*versions, path)
        times.append(cpu_time() - start)
        if merged.method not in ("syntax", "rename"):
            raise SystemExit(f"{path} with {size} functions was not merged by syntax: {merged.conflicts}")
    return min(times)


def main() -> None:
    print(f"CPU time for {', '.join(map(str, SIZES))} functions, best of three")
    for path in FUNCTIONS:
        for name, workload in WORKLOADS.items():
            small, medium, large = (seconds(path, size, *workload) for size in SIZES)
            times = ", ".join(f"{each * 1000:.0f}" for each in (small, medium, large))
            print(f"{path}, {name}: {times} ms ({medium / small:.1f}x, {large / medium:.1f}x)")


if __name__ == "__main__":
    main()
