"""Call stacks without frame pointers: at every instruction of real code, and from real perf."""

import ctypes
import platform
import re
import struct
from pathlib import Path

import pytest

from aarch64 import under_qemu
from harness import BUILD, SOURCE, build, function, mpiprof, need, report, run

CUT = "[cut stacks]"
AARCH64_ROOT = "/usr/aarch64-linux-gnu"
REGISTER_MASK = {"x86_64": 0xFF0FFF, "aarch64": 0x1FFFFFFFF}
INSTRUCTION_REGISTER = {"x86_64": 8, "aarch64": 32}

PATHS = [
    ["main", "outer", "realigned", "variable_array", "many_registers", "leaf"],
    ["main", "outer", "signalled", "on_signal", "in_handler"],
]
FUNCTIONS = {name for path in PATHS for name in path}
NO_RULES = ("-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


def perf_record(kind, body):
    body += bytes(-len(body) % 8)
    user_mode = 2
    return struct.pack("<IHH", kind, user_mode, 8 + len(body)) + body


def in_pages(start, size, offset):
    lead = start % 4096
    return start - lead, lead + size + -(lead + size) % 4096, offset - lead


def build_id_record(path, size):
    vdso_address = ctypes.PYFUNCTYPE(ctypes.c_ulong, ctypes.c_ulong)(("getauxval", ctypes.CDLL(None)))(33)
    image = ctypes.string_at(vdso_address, size) if path == "[vdso]" else Path(path).read_bytes()
    note = re.search(rb"\x04\0\0\0(.)\0\0\0\x03\0\0\0GNU\0", image, re.DOTALL)
    build_id = image[note.end():][:note[1][0]]
    return perf_record(67, struct.pack("<i24s", -1, build_id) + path.encode() + b"\0")


def write_perf_data(machine, mappings, samples):
    """What perf record --call-graph dwarf would send through a pipe."""
    mask = REGISTER_MASK[machine]
    ip_tid_period_registers_stack = 0x3103
    attribute = struct.pack("<IIQQQ48xQI36x", 1, 128, 0, 1, ip_tid_period_registers_stack, mask, 65528)
    data = bytearray(b"PERFILE2" + struct.pack("<Q", 16))
    data += perf_record(64, attribute + struct.pack("<Q", 1))
    for start, size, offset, path in mappings:
        start, size, offset = in_pages(start, size, offset)
        data += build_id_record(path, size)
        data += perf_record(1, struct.pack("<IIQQQ", 1, 1, start, size, offset) + path.encode() + b"\0")
    for registers, stack in samples:
        head = struct.pack("<QIIQQ", registers[INSTRUCTION_REGISTER[machine]], 1, 1, 1, 2)
        size = struct.pack("<Q", len(stack))
        data += perf_record(9, head + struct.pack(f"<{len(registers)}Q", *registers) + size + stack + size)
    Path("perf.data").write_bytes(data)


def module_path(name, machine):
    if name.startswith("linux-vdso"):
        return "[vdso]"
    in_root = Path(AARCH64_ROOT + name)
    return str(in_root) if machine != platform.machine() and in_root.exists() else name


def step_through(machine, *flags):
    """Runs chain.c, built with `flags`, instruction by instruction. Gives the mappings and the samples."""
    if machine == "x86_64" != platform.machine():
        pytest.skip("stepping by the trap flag takes an x86-64 processor")
    emulator = [] if machine == platform.machine() else ["qemu-aarch64", "-L", AARCH64_ROOT]
    need(*emulator[:1])
    compiler = f"{machine}-linux-gnu-gcc" if emulator else "gcc"
    library = build("unwind/chain.c", "-shared", "-fPIC", "-nostartfiles", "-Wl,-z,lazy,-z,separate-code",
                    *flags, compiler=compiler, name="libchain.so")
    program = build("unwind/stepper.c", str(library), "-Wl,-z,now", compiler=compiler)
    lines = [line.split() for line in run(*emulator, program).stdout.splitlines()]
    mappings = [(int(start, 16), int(size), int(offset), module_path(name, machine))
                for start, size, offset, name in lines]

    layout = struct.Struct(f"<{REGISTER_MASK[machine].bit_count() + 1}Q")
    samples = []
    with open("samples", "rb") as file:
        while head := file.read(layout.size):
            *registers, depth = layout.unpack(head)
            samples.append((registers, file.read(depth)))
    return mappings, samples


def stacks_of(machine, mappings, samples):
    """The stacks that mpiprof finds, outermost frame first, once for each sample."""
    write_perf_data(machine, mappings, samples)
    stacks = []
    for line in mpiprof("report", "--format=folded", "--no-match", "perf.data").stdout.splitlines():
        frames, count = line.rsplit(" ", 1)
        stacks += [frames.split(";")] * int(count)
    assert len(stacks) == len(samples)
    return stacks


def own_frames(stack):
    return [name for name in stack if name in FUNCTIONS]


def is_true(stack):
    """Whether the frames are a stretch of a real path, with none left out; from main on, unless it is cut."""
    frames = own_frames(stack)
    starts = range(6) if stack[0] == CUT else [0]
    return any(path[start:start + len(frames)] == frames for path in PATHS for start in starts)


def in_library(machine, mappings, samples):
    (code,) = [range(start, start + size) for start, size, _, path in mappings if "libchain" in path]
    return [sample for sample in samples if sample[0][INSTRUCTION_REGISTER[machine]] in code]


@pytest.mark.parametrize("machine, flags", [
    ("x86_64", ()),
    ("x86_64", ("-fno-asynchronous-unwind-tables",)),  # .debug_frame
    ("x86_64", ("-fuse-ld=lld",)),  # a PLT without rules
    ("aarch64", ("-fomit-frame-pointer",)),
    ("aarch64", ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")),
    ("aarch64", ("-mbranch-protection=pac-ret+leaf",)),
])
def test_every_instruction_has_its_true_stack(work, machine, flags):
    if "-fuse-ld=lld" in flags:
        need("ld.lld")
    mappings, samples = step_through(machine, *flags)
    stacks = stacks_of(machine, mappings, samples)

    assert [stack for stack in stacks if not is_true(stack)] == []
    assert all(path in map(own_frames, stacks) for path in PATHS)
    assert any(stack[-1].endswith("@plt") for stack in stacks)
    # The stepper's own pushf has no rule.
    assert {stack[-1] for stack in stacks if stack[0] != "_start"} <= {"main", "on_signal"}


def offset_of_walk(runtime):
    symbols = run("nm", "--demangle", "--defined-only", runtime).stdout
    walk, exported = (int(re.search(rf"(?m)^(\w+) . {name}$", symbols)[1], 16)
                      for name in (r"mpiprof::walk_interrupted\(.*\)", "__gmon_start__"))
    return walk - exported


def walks_in_process(machine, source, *flags):
    """The stacks that the runtime finds at each instruction, outermost frame first."""
    if machine == "x86_64" != platform.machine():
        pytest.skip("stepping by the trap flag takes an x86-64 processor")
    emulator = [] if machine == platform.machine() else under_qemu("max,pauth-impdef=on")
    prefix = f"{machine}-linux-gnu-" if emulator else ""
    library = build(source, "-shared", "-fPIC", "-nostartfiles", "-Wl,-z,lazy,-z,separate-code", *flags,
                    compiler=f"{prefix}gcc", name="libchain.so")
    walker = build("unwind/own_walk.cpp", "-c", "-fPIC", "-std=c++20", "-fno-exceptions", f"-I{SOURCE}",
                   compiler=f"{prefix}g++")
    program = build("unwind/stepper.c", "-DWALKS", str(walker), str(library), "-rdynamic", "-Wl,-z,now",
                    "-ldl", compiler=f"{prefix}gcc")
    runtime = emulator[-1].split("=")[1] if emulator else BUILD / "lib/mpiprof/libmpiprof-runtime.so"
    result = mpiprof("--tool=none", "--no-report", "-o", "run", *emulator, program,
                     env={"WALK_OFFSET": str(offset_of_walk(runtime))})
    return [line.split()[1:] for line in result.stdout.splitlines() if line.startswith("stack ")]


@pytest.mark.parametrize("machine, flags", [
    ("x86_64", ()),
    ("x86_64", ("-fuse-ld=lld",)),
    ("x86_64", (*NO_RULES, "-fomit-frame-pointer")),
    ("x86_64", (*NO_RULES, "-O0", "-fstack-protector-all", "-fcf-protection")),
    ("aarch64", ("-fomit-frame-pointer",)),
    ("aarch64", ("-mbranch-protection=pac-ret+leaf",)),
    ("aarch64", (*NO_RULES, "-fomit-frame-pointer")),
    ("aarch64", (*NO_RULES, "-O0", "-fstack-protector-all", "-mbranch-protection=standard")),
])
def test_the_runtime_finds_the_true_stack_at_every_instruction(work, machine, flags):
    if "-fuse-ld=lld" in flags:
        need("ld.lld")
    stacks = walks_in_process(machine, "unwind/chain.c", *flags)
    paths = [[name for name in path if name != "on_signal"] for path in PATHS]  # dladdr does not know it

    assert [stack for stack in stacks if stack[0] == "cut"] == []
    assert [stack for stack in stacks
            if not any(path[:len(own_frames(stack))] == own_frames(stack) != [] for path in paths)] == []
    assert all(path in map(own_frames, stacks) for path in paths)


@pytest.mark.parametrize("kernel",
                         ["moves_its_stack", "has_wrong_rules", "leaves_by_a_branch", "calls_or_aborts"])
def test_the_runtime_leaves_hand_written_kernels(work, kernel):
    stacks = walks_in_process("x86_64", "unwind/kernels.c", f"-DKERNEL={kernel}")
    inside = [stack for stack in stacks if kernel in stack]

    assert len(inside) > 5 and [stack for stack in stacks if stack[0] == "cut"] == []
    assert {tuple(stack[stack.index("main"):stack.index(kernel)]) for stack in inside} == {("main", "outer")}


def test_aarch64_fixture_really_signs_its_return_addresses(work):
    if platform.machine() == "aarch64" and "paca" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor has no pointer authentication")
    _, samples = step_through("aarch64", "-mbranch-protection=pac-ret+leaf")
    assert any(registers[30] >> 48 for registers, _ in samples)


@pytest.mark.parametrize("machine", REGISTER_MASK)
def test_code_without_rules_is_passed_by_its_frame_pointer(work, machine):
    mappings, samples = step_through(machine, *NO_RULES, "-fno-omit-frame-pointer")
    stacks = stacks_of(machine, mappings, samples)

    assert [stack for stack in stacks if not is_true(stack)] == []
    assert PATHS[1] in [own_frames(stack) for stack in stacks if stack[0] == "_start"]


@pytest.mark.parametrize("machine", REGISTER_MASK)
def test_code_without_rules_or_frame_pointer_cuts_the_stack_and_says_so(work, machine):
    mappings, samples = step_through(machine, *NO_RULES, "-fomit-frame-pointer")
    stacks = stacks_of(machine, mappings, in_library(machine, mappings, samples))

    assert [stack for stack in stacks if not is_true(stack)] == []
    assert all(stack[0] == CUT for stack in stacks if "many_registers" in stack)
    warnings = str(report("perf.data")["warnings"])
    assert "without call-frame information" in warnings and "libchain.so" in warnings
    assert "--stack-size" not in warnings


def test_garbage_on_the_stack_invents_no_frame(work):
    machine = platform.machine()
    mappings, samples = step_through(machine)
    samples = in_library(machine, mappings, samples)
    # An address in mapped code, but no call has left it there.
    bait = struct.pack("<Q", samples[0][0][INSTRUCTION_REGISTER[machine]])
    stacks = stacks_of(machine, mappings, [(registers, bait * 512) for registers, _ in samples])

    assert {stack[0] for stack in stacks} == {CUT}
    assert max(map(len, stacks)) <= (3 if machine == "aarch64" else 2)  # the link register is still good


def profile_deep(*options, flags=()):
    need("perf")
    program = build("unwind/deep.c", *flags, compiler="gcc")
    mpiprof("--tool=perf", "--no-report", "-o", "run", *options, program)
    return report("run")


def test_a_large_frame_cuts_the_stack_and_the_remedy_is_given(work):
    document = profile_deep()
    (warning,) = [str(warning) for warning in document["warnings"] if "cut" in str(warning)]
    assert "large_frame" in warning and "--stack-size=65528" in warning
    assert CUT in mpiprof("report", "--tree", "run").stdout


def test_the_remedy_for_a_large_frame_works(work):
    document = profile_deep("--stack-size=65528")
    assert function(document, "main")["total"] >= function(document, "spin")["total"] > 0
    assert "cut" not in str(document["warnings"])


@pytest.mark.parametrize("values", ["20000", "(20000 + (clock() < 0))"], ids=["fixed", "automatic"])
def test_a_frame_beyond_the_largest_copy_leads_to_the_sampler(work, values):
    flags = (f"-DVALUES={values}",)
    (warning,) = [str(warning) for warning in profile_deep(flags=flags)["warnings"] if "cut" in str(warning)]
    assert "--stack-size" not in warning and "again with mpiprof --tool=sample" in warning
    mpiprof("--tool=sample", "--no-report", "-o", "again", build("unwind/deep.c", *flags, compiler="gcc"))
    assert "cut" not in str(report("again")["warnings"])


def test_a_static_program_is_not_simply_sent_to_the_sampler(work):
    assert "link the program with" in str(profile_deep(flags=("-DVALUES=20000", "-static"))["warnings"])


@pytest.mark.parametrize("tool", ["perf", "sample"])
@pytest.mark.parametrize("source, library, compiler", [
    ("unwind/sampled_stacks.c", "-ldl", "gcc"), ("unwind/fiber.cpp", "-lboost_context", "g++")])
def test_a_coroutines_whole_stack_is_no_cut_stack(work, tool, source, library, compiler):
    need(*["perf"] * (tool == "perf"))
    program = build(source, library, compiler=compiler)
    mpiprof(f"--tool={tool}", "--no-report", "-o", "run", program, "coroutine")
    stacks = re.findall(".*;burn", mpiprof("report", "--format=folded", "run").stdout)
    assert stacks and not any(stack.startswith(CUT) for stack in stacks)


@pytest.mark.parametrize("flag, warns", [("-fomit-frame-pointer", True), ("-fno-omit-frame-pointer", False)])
def test_frame_pointer_stacks_name_the_modules_that_break_them(work, flag, warns):
    document = profile_deep("--call-graph=fp", flags=(flag,))
    assert ("deep (" in str(document["warnings"])) == warns
    assert not warns or "--call-graph=dwarf" in str(document["warnings"])
