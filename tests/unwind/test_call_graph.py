"""The call graph's frame sizes and edges, against GCC's own account of what it compiled."""

import json
import re

import pytest
from harness.firmware import build, source_file
from harness.run import run
from harness.unwinding import INSPECT

CPUS = {
    "m0": ["-mcpu=cortex-m0"],
    "m4f": ["-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"],
}

SOURCE = """
#define KEEP __attribute__((noipa))
volatile int sink;
volatile float real;
KEEP void use(volatile void *p) { sink = *(volatile char *)p; }
KEEP int leaf(int a) { return a + 1; }
KEEP int small(void) { char b[10]; use(b); return sink; }
KEEP int large(void) { char b[1000]; use(b); return sink; }
KEEP int huge(void) { char b[70000]; use(b); return sink; }
KEEP int tail(int a) { return leaf(a + sink); }
KEEP int early(int a) { if (a) return 1; char b[64]; use(b); return sink; }
KEEP int recursive(int a) { if (a) sink = recursive(a - 1); return sink; }
KEEP int many(int a, int b, int c, int d, int e, int f) { return leaf(a) + b + c + d + e + f; }
KEEP int spills(void) { return many(sink, sink, sink, sink, sink, sink) + 1; }
KEEP void floats(void) { float a = real, b = real; leaf(0); real = a; real = b; }
KEEP int varies(int n) { char b[n]; use(b); return sink; }
int main(void)
{
    floats();
    sink = small() + large() + huge() + tail(1) + early(1) + recursive(2) + spills() + varies(9);
}
"""


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("opt", ["-O0", "-Os", "-O2"])
def test_frame_sizes_and_callees_are_those_that_gcc_reports(cpu, opt, tmp_path):
    output = tmp_path / "main.o"
    command = ["arm-none-eabi-gcc", "-mthumb", *CPUS[cpu], opt, "-c", source_file(SOURCE)]
    run([*command, "-fstack-usage", "-fcallgraph-info", "-o", output])
    graph = json.loads(run([INSPECT, "graph", build(output, cpu=cpu)]).stdout)

    usage = re.findall(r":(\w+)\t(\d+)\t(\w+)", output.with_suffix(".su").read_text())
    sizes = {name: int(size) if kind == "static" else None for name, size, kind in usage}
    assert len(sizes) == 13 and sizes["varies"] is None
    assert {name: graph[name]["frame_size"] for name in sizes} == sizes

    edges = r'sourcename: "(\w+)" targetname: "(\w+)"'
    calls = set(re.findall(edges, output.with_suffix(".ci").read_text()))
    assert {(name, callee) for name in sizes for callee in graph[name]["callees"]} == calls
